"""Weights that stay in their file, and models that run a layer at a time."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import embank
from gpu_check.architectures import make_config, make_model
from gpu_check.exactness import save_with_numbers

MIB = 1 << 20
LIMIT = 640 * MIB
TEXTS = [" ".join(str(3 + (n * i) % 90) for i in range(n)) for n in range(1, 40, 3)]


def write_deep(folder, dtype):
    """Its weights take 400 MiB, and a layer only 2."""
    layers = 400 // dtype.itemsize
    sizes = {"hidden_size": 256, "d_ff": 1152, "d_kv": 16, "num_hidden_layers": layers}
    config = make_config("umt5", vocab_size=100, **sizes)
    with torch.device("meta"):
        model = make_model(config).to(dtype)
    model.to_empty(device="cpu").tie_weights()
    noise = torch.randn(MIB).mul(0.05)
    for number, each in enumerate(model.parameters()):
        each.data.copy_(noise[number : number + each.numel()].view_as(each) + (each.dim() == 1))
    return save_with_numbers(model, folder)


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    return write_deep(tmp_path_factory.mktemp("deep"), torch.bfloat16)


def worker_memory(bank, field):
    status = Path(f"/proc/{bank.status().worker_pid}/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", status)[1])


def odd_sized(dtype):
    """No size is a whole number of panels, and a product has two slices."""
    sizes = {"hidden_size": 36, "intermediate_size": 405, "num_attention_heads": 3}
    return make_model(make_config("gte", vocab_size=100, **sizes)).to(dtype)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_weights_give_the_bits_of_their_float32_copy(serve, tmp_path, dtype):
    narrow = save_with_numbers(odd_sized(dtype), tmp_path / "narrow")
    wide = save_with_numbers(odd_sized(dtype).float(), tmp_path / "wide")
    bank = serve(narrow, wide).client()
    found = [bank.view(each, level="token").get(TEXTS).values for each in (narrow, wide)]
    np.testing.assert_array_equal(*found)


def test_a_model_past_the_limit_keeps_to_it_and_gives_the_same_bits(serve, deep):
    whole, limited = serve(deep).client(), serve(deep, flags=[f"--memory={LIMIT}"]).client()
    options = {"level": "token", "layers": [0, 7, -1]}
    expected = whole.view(**options).get(TEXTS).values
    np.testing.assert_array_equal(limited.view(**options).get(TEXTS).values, expected)
    weights = (deep / "model.safetensors").stat().st_size
    assert worker_memory(whole, "RssFile") > weights > worker_memory(whole, "RssAnon") * 2
    assert worker_memory(limited, "VmHWM") < min(LIMIT, worker_memory(whole, "VmHWM") - weights / 2)

    for precision in ("int8", "bfloat16"):
        views = [bank.view(layers=[3], precision=precision) for bank in (whole, limited)]
        np.testing.assert_array_equal(*(view.get(TEXTS[3:4]).values for view in views))
    assert worker_memory(limited, "VmHWM") < LIMIT


def test_float32_weights_are_streamed_too(serve, tmp_path):
    folder = write_deep(tmp_path / "model", torch.float32)
    daemons = serve(folder), serve(folder, flags=[f"--memory={LIMIT}"])
    banks = [daemon.client() for daemon in daemons]
    np.testing.assert_array_equal(*(bank.view().get(TEXTS[:4]).values for bank in banks))
    assert worker_memory(banks[1], "VmHWM") < 400 * MIB


def test_an_input_past_the_limit_fails_alone(serve, deep):
    bank = serve(deep, flags=[f"--memory={LIMIT}"]).client()
    view = bank.view(layers=[1])
    with pytest.raises(embank.Error, match=r"input 1: .*more than --memory leaves"):
        view.get([TEXTS[2], "7 " * 30_000])
    assert view.stored(TEXTS[2:3]).all()
    assert worker_memory(bank, "VmHWM") < LIMIT


def test_a_limit_that_is_too_low_says_what_is_missing(serve, deep):
    with pytest.raises(embank.Error, match=r"one layer at a time, it needs [\d.]+ MiB more"):
        serve(deep, flags=["--memory=100MB"]).client().view().get(TEXTS[:1])


@pytest.mark.crashes("worker .* exited with status 1")
@pytest.mark.parametrize("change", ["overwrite", "cut", "touch"])
def test_a_mapped_file_that_changes_gives_no_wrong_vector(serve, tmp_path, change):
    folder = save_with_numbers(odd_sized(torch.bfloat16), tmp_path / "model")
    expected = serve(folder).client().view().get(TEXTS).values
    view = serve(folder).client().view()
    view.get(TEXTS[:1])
    path = folder / "model.safetensors"
    if change == "overwrite":
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(bytes(20_000))
    elif change == "cut":
        os.truncate(path, 5000)
    else:
        path.touch()
    if change == "touch":
        np.testing.assert_array_equal(view.get(TEXTS).values, expected)
    else:
        with pytest.raises(embank.Error, match=r"changed|cut short"):
            view.get(TEXTS)
        assert view.stored(TEXTS).sum() == 1


def test_a_mapped_file_that_is_replaced_keeps_serving_the_old_model(serve, tmp_path):
    folder = save_with_numbers(odd_sized(torch.bfloat16), tmp_path / "model")
    expected = serve(folder).client().view().get(TEXTS).values
    view = serve(folder).client().view()
    view.get(TEXTS[:1])
    other = save_with_numbers(odd_sized(torch.float16), tmp_path / "other")
    (other / "model.safetensors").replace(folder / "model.safetensors")
    np.testing.assert_array_equal(view.get(TEXTS).values, expected)
