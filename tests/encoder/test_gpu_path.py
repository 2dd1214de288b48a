"""What can be tested of the GPU's forward pass without one."""

import collections
import functools

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from encoder.gpu_path import stand_ins
from encoder.gpu_path.forward import Forward
from gpu_check import architectures, prefixes
from support.programs import BUILD, describe_model

LIBRARY = BUILD / "tests/forward_bridge.so"
# Each precision with each kernel of attention that takes it.
WAYS = [
    ("float16", "flash"),
    ("float16", "efficient"),
    ("float16", "padded"),
    ("bfloat16", "flash"),
    ("float32", "efficient"),
    ("float32", "padded"),
    ("int8", "efficient"),
]

# Their scores are more than a product, which no fused kernel takes.
HAVE_TERMS = ("deberta-v2", "gemma2", "mpnet", "mt5", "t5", "umt5")


@pytest.fixture(scope="module", params=architectures.VARIANTS)
def case(request):
    case = architectures.Case(request.param)
    spec = describe_model(case.model.config)
    case.open = functools.partial(Forward, LIBRARY, spec, case.tensors())
    return case


class Recorder(TorchDispatchMode):
    """Counts operations, and notes those that a GPU would refuse or would wait for."""

    def __init__(self):
        super().__init__()
        self.counts = collections.Counter()
        self.faults = []

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.__name__.split(".")[0]
        self.counts[name] += 1
        tensors = [each for each in tree_leaves((arguments, options)) if torch.is_tensor(each)]
        devices = {each.device.type for each in tensors if each.dim() > 0 or each.is_meta}
        if len(devices) > 1 or ("meta" in devices and name in ("item", "nonzero", "is_nonzero")):
            self.faults.append(name)
        return function(*arguments, **options or {})


@pytest.mark.parametrize(("precision", "attention"), WAYS)
def test_each_precision_and_kernel_matches_transformers(case, precision, attention):
    with stand_ins.installed():
        difference = case.difference(
            case.open("cpu", precision, attention).all_layers(case.sequences)
        )
    assert difference <= architectures.TOLERANCES[precision]
    assert precision == "float32" or difference > architectures.TOLERANCES["float32"]


@pytest.mark.parametrize(("precision", "attention"), WAYS)
def test_no_tensor_strays_and_the_best_kernel_is_used(case, precision, attention):
    forward = case.open("meta", precision, attention)
    with Recorder() as recorder:
        forward.means(case.sequences)
    assert recorder.faults == []
    has_terms = case.model.config.model_type in HAVE_TERMS
    is_fused = attention != "padded" and not has_terms
    # Every layer of this one has a limited reach.
    is_fused &= (case.model.config.model_type, attention) != ("mistral", "efficient")
    assert (recorder.counts[f"_{attention}_attention_forward"] > 0) == is_fused
    assert sum(count for name, count in recorder.counts.items() if "mm" in name) >= 12


@pytest.mark.parametrize("attention", ["flash", "padded"])
def test_more_sentences_take_no_more_operations(case, attention):
    forward = case.open("meta", "float16", attention)

    def count_operations(sentences):
        with Recorder() as recorder:
            forward.means([[5] * (20 + i % 7) for i in range(sentences)])
        return recorder.counts

    assert count_operations(7) == count_operations(700)


def test_loading_a_layer_at_a_time_gives_the_same_bits(case):
    whole, streamed = (case.open("cpu", "float32", "padded", streams) for streams in (False, True))
    sequences = case.sequences[:6]
    np.testing.assert_array_equal(streamed.all_layers(sequences), whole.all_layers(sequences))


@pytest.mark.parametrize("case", prefixes.CAUSAL, indirect=True)
@pytest.mark.parametrize("attention", ["efficient", "padded"])
def test_sequences_may_share_the_rows_of_a_prefix(case, attention):
    prompt = case.sequences[-1][:9]
    sequences = [prompt + [3 + i] * i for i in range(1, 5)]
    numbers = {}
    starts = (tuple(ids[: end + 1]) for ids in sequences for end in range(len(ids)))
    rows = np.array([numbers.setdefault(start, len(numbers)) for start in starts])
    with stand_ins.installed():
        forward = case.open("cpu", "float32", attention)
        shared, apart = forward.all_layers(sequences, rows), forward.all_layers(sequences)
    np.testing.assert_allclose(shared, apart, atol=1e-5 * np.abs(apart).max())
