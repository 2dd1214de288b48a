"""`embank.torch`, and clients in the processes that a DataLoader starts."""

import copy
import io
import multiprocessing

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import embank.torch
from support.programs import one_by_default

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*is multi-threaded"
)

SENTENCES = [[f"word{index}"] * (1 + index % 4) for index in range(24)]
TAGS = [[index] * len(words) for index, words in enumerate(SENTENCES)]


@pytest.mark.parametrize("way", ["shared memory", "tcp"])
@pytest.mark.parametrize("method", ["fork", *one_by_default("forkserver", "spawn")])
def test_workers_after_the_parent_has_used_the_view(daemon, way, method):
    view = daemon.client(way).view(level="word")
    expected = view.get(SENTENCES)
    context = multiprocessing.get_context(method)
    if method == "forkserver":
        context.set_forkserver_preload(["torch", "grpc"])
    loader = DataLoader(
        embank.torch.Dataset(SENTENCES, TAGS),
        batch_size=3,
        shuffle=True,
        collate_fn=embank.torch.Collate(view),
        num_workers=4,
        multiprocessing_context=context,
        persistent_workers=method == "spawn",  # Each would import torch again.
        timeout=120,
    )
    for _ in range(3):
        seen = []
        for x, mask, tags in loader:
            seen += tags[:, 0].tolist()
            assert torch.equal(tags != -100, mask)
            assert np.array_equal(
                x[mask], np.concatenate([expected[index] for index in tags[:, 0]])
            )
        assert sorted(seen) == list(range(24))
        assert view.get(SENTENCES).hits == 24


def test_a_batch_that_a_child_inherits_is_never_overwritten(bank):
    view = bank.view(level="word")
    batches = [view.get(SENTENCES[:2])]
    expected = batches[0].values.copy()
    context = multiprocessing.get_context("fork")
    parent_has_moved_on = context.Event()

    def check():
        parent_has_moved_on.wait()
        assert np.array_equal(batches[0].values, expected)

    child = context.Process(target=check)
    child.start()
    batches.clear()
    for _ in range(10):
        view.get(SENTENCES[5:])
    parent_has_moved_on.set()
    child.join()
    assert child.exitcode == 0


def test_a_kept_batch_is_private_on_both_sides_of_a_fork(bank):
    values = bank.view(level="word").get(SENTENCES).values
    for round_number in (1, 2):
        values[0] = round_number
        expected = values.copy()

        def scribble(expected=expected):
            assert np.array_equal(values, expected)
            values[:] = 0

        child = multiprocessing.get_context("fork").Process(target=scribble)
        child.start()
        child.join()
        assert child.exitcode == 0
        assert np.array_equal(values, expected)


def test_collate_takes_inputs_alone_or_with_labels(bank):
    collate = embank.torch.Collate(bank.view(), dtype=torch.float16)
    x, mask, labels = collate([("Rain", 3), ("Snow", 1)])
    assert (x.shape, x.dtype, labels.tolist()) == ((2, 1, 32), torch.float16, [3, 1])
    assert torch.equal(collate(["Rain", "Snow"])[0], x)
    assert mask.all()

    collate = embank.torch.Collate(bank.view(level="word"), pad_to=3, ignore_index=-1)
    assert collate([([], []), (["a", "b"], [4, 5])])[2].tolist() == [[-1, -1, -1], [4, 5, -1]]
    with pytest.raises(ValueError, match=r"1 labels for the 2 rows of \['a', 'b'\]"):
        collate([(["a", "b"], [4])])
    with pytest.raises(TypeError, match="Give each tag its index"):
        collate([([], []), (["a", "b"], ["O", "B"])])


def test_a_replica_of_the_embedding_layer_refuses_text(bank):
    replica = embank.torch.Embedding(bank.view(level="word"))._replicate_for_data_parallel()
    with pytest.raises(RuntimeError, match="outside the DataParallel"):
        replica(SENTENCES)


def test_the_embedding_layer_has_no_state_and_follows_its_model(bank):
    layer = embank.torch.Embedding(bank.view(level="word", dtype="float16"))
    assert (list(layer.parameters()), layer.state_dict(), layer.embedding_dim) == ([], {}, 32)
    head = torch.nn.Linear(32, 2)
    with torch.autocast("cpu"):
        x, _ = layer(SENTENCES)
        head(x).sum().backward()
    assert x.dtype == torch.float32
    assert head.weight.grad.any()

    saved = io.BytesIO()
    torch.save(layer, saved)
    saved.seek(0)
    assert torch.equal(torch.load(saved, weights_only=False)(SENTENCES)[0], x)
    moved, mask = copy.deepcopy(layer).to("meta", torch.bfloat16)(SENTENCES, pad_to=9)
    assert (moved.device.type, moved.dtype, mask.shape) == ("meta", torch.bfloat16, (24, 9))
