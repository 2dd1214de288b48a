"""A vector is the same whether or not its input shared a prefix with others of its batch."""

import numpy as np
import pytest

import embank
from gpu_check.architectures import make_model, variant_config
from gpu_check.exactness import save_with_numbers
from gpu_check.prefixes import CAUSAL, check_prefixes, draw_sequences

VIEWS = [
    {"level": "token", "layers": "all"},
    {"level": "token", "max_tokens": 96, "padding": "masked"},
    {"level": "token", "max_tokens": 96, "padding": "unmasked"},
    {"level": "token", "max_tokens": 32, "overflow": "window"},
    {"pool": "mean", "precision": "int8"},
    {"pool": "last", "precision": "bfloat16"},
]


def test_causal_models_match_transformers(tmp_path):
    check_prefixes("cpu", tmp_path)


@pytest.mark.parametrize(
    ("name", "side"), [*((name, "right") for name in (*CAUSAL, "bert")), ("llama", "left")]
)
def test_sharing_changes_no_bit(daemon, tmp_path, name, side):
    model = make_model(variant_config(name), seed=1)
    folder = save_with_numbers(model, tmp_path / "model", pad_token="<pad>", padding_side=side)
    sequences = draw_sequences(1)
    with embank.launch(folder, daemon.store) as one, embank.launch(folder, tmp_path / "b") as other:
        for options in VIEWS:
            alone = np.concatenate([one.view(**options).get([ids]).values for ids in sequences])
            np.testing.assert_array_equal(other.view(**options).get(sequences).values, alone)
