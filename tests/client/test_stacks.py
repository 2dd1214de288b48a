"""Several views in one request, and several models on one device."""

import pickle
import re
import threading

import numpy as np
import pytest
import torch

import embank
from embank.torch import Collate, Embedding
from support import models
from support.reference import WORD_LISTS

SENTENCES = [[f"word{number}", "of", "many"][: 1 + number % 3] for number in range(600)]


@pytest.fixture(scope="module")
def names(tiny, tmp_path_factory):
    others = [
        models.write_encoder(tmp_path_factory.mktemp(name), name) for name in ("roberta", "mpnet")
    ]
    return [str(folder) for folder in (tiny, *others)]


@pytest.fixture(scope="module")
def daemon(serve_module, names):
    return serve_module(*names)


@pytest.mark.parametrize("padded", [False, True])
def test_a_stack_is_its_views_concatenated(daemon, names, way, padded):
    bank = daemon.client(way)
    views = [
        bank.view(names[0], level="word", layers="all", dtype="float16"),
        bank.view(names[1], level="word", dtype="int8"),
        bank.view(names[0], level="word", pool="mean", dtype="bfloat16"),
    ]
    inputs = WORD_LISTS + SENTENCES * 3  # More than one message for each view.
    stack = pickle.loads(pickle.dumps(embank.Stack(views)))
    batch = stack.get(inputs, padded=padded)
    expected = np.concatenate([view.get(inputs).values for view in views], 1)
    assert stack.width == expected.shape[1]
    assert np.array_equal(batch.values, expected)
    x, mask = batch.padded()
    assert np.array_equal(x[mask], expected)
    assert torch.equal(batch.to_torch()[0], torch.from_numpy(x))
    assert batch.parts[0].values.dtype == np.float16
    assert torch.equal(Embedding(stack)(WORD_LISTS)[0], Collate(stack)(WORD_LISTS)[0])


def test_views_whose_rows_differ_come_side_by_side(bank, names):
    views = [bank.view(names[0]), *(bank.view(name, level="token") for name in names[:2])]
    batch = embank.Stack(views).get(["Rain hit Oslo unbelievably", "Again"], padded=True)
    for view, part in zip(views, batch.parts, strict=True):
        assert np.array_equal(part.values, view.get(["Rain hit Oslo unbelievably", "Again"]).values)
    with pytest.raises(ValueError, match=r"batch\.parts"):
        batch.padded()


def test_a_hit_is_an_input_that_every_view_has(bank, names):
    first, second = (bank.view(name, layers=1) for name in names[:2])
    first.get(["a", "b"])
    second.get(["b", "c"])
    stack = embank.Stack([first, second])
    assert stack.get(["a", "b", "c"]).hits == 1
    assert stack.warm(["a", "b", "d"], progress=False) == (3, 2, 0)
    with pytest.raises(ValueError, match="one daemon"):
        embank.Stack([first, embank.Client(f"{bank.address[:-1]}store/embank.sock").view(names[0])])


def most_workers_at_once(log):
    changes = [
        1 if verb == "started" else -1 for verb in re.findall(r"(started|stopped) worker", log)
    ]
    return max(np.cumsum(changes))


def test_models_under_a_limit_are_not_loaded_for_every_batch(serve, names, bank):
    daemon = serve(*names, flags=["--max-loaded=1"])
    stack = embank.Stack(daemon.client().view(name, level="word") for name in names)
    batches = list(stack.batches(SENTENCES, 8))
    expected = embank.Stack(bank.view(name, level="word") for name in names).get(SENTENCES)
    np.testing.assert_allclose(
        np.concatenate([b.values for b in batches]), expected.values, atol=1e-4
    )
    # For the first batch, for those fetched ahead, and for all the rest of the 75.
    assert daemon.status().model_loads <= 4 * len(names)
    # The worker stops whenever it has no model, so it would have stayed up had two been loaded.
    assert daemon.status().worker_starts == daemon.status().model_loads
    assert most_workers_at_once(daemon.log) == 1


def test_a_busy_model_makes_way(serve, names):
    bank = serve(*names, flags=["--max-loaded=1"]).client(timeout=120)
    busy, other = bank.view(names[0]), bank.view(names[1])
    busy.get(["loaded"])
    done = threading.Event()

    def keep_busy():
        number = 0
        while not done.is_set():
            busy.get([f"text {(number := number + 1)}"])

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        assert other.get(["my turn"]).hits == 0
    finally:
        done.set()
        thread.join()
    assert bank.status().model_loads <= 3
