"""int8, threads, and several devices."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

import embank
from support import models
from support.programs import ROOT, fail, wait_until
from support.reference import TEXTS, WORD_LISTS

SENTENCES = (ROOT / "examples/demo/corpus/weather.txt").read_text().splitlines()


def cosines(left, right):
    return torch.cosine_similarity(torch.from_numpy(left), torch.from_numpy(right))


def workers_of(daemon):
    return psutil.Process(daemon.process.pid).children()


@pytest.mark.parametrize(
    "model", models.by_size([models.MINILM, models.REAL["bert"], models.REAL["roberta"]])
)
def test_int8_is_close_to_float32_and_a_view_of_its_own(serve, model):
    bank = serve(model).client()
    for level in ("sentence", "token"):
        narrow = bank.view(level=level, precision="int8").get(SENTENCES)
        wide = bank.view(level=level, precision="float32").get(SENTENCES)
        assert (narrow.hits, wide.hits) == (0, 0)
        assert 0.995 < cosines(narrow.values, wide.values).mean() < 0.99999


@pytest.mark.parametrize("architecture", ["bert", "deberta-v2", "modernbert", "mpnet", "qwen3"])
def test_neither_neighbours_nor_threads_change_a_bit(serve, tmp_path, architecture):
    folder = models.write_encoder(tmp_path, architecture, max_position_embeddings=514)
    inputs = [*TEXTS, *WORD_LISTS, *SENTENCES, " ".join(SENTENCES[:12]), " ".join(SENTENCES)]
    with (
        serve(folder, flags=["--threads=1"]).client() as one,
        serve(folder, flags=["--threads=5"]).client() as many,
    ):
        for precision in ("float32", "int8"):
            view = one.view(level="token", precision=precision)
            alone = np.concatenate([view.get([each]).values for each in inputs])
            together = many.view(level="token", precision=precision).get(inputs)
            assert np.array_equal(alone, together.values)
            # This computes one row of the last layer.
            lasts = many.view(pool="last", precision=precision).get(TEXTS[:6]).values
            assert np.array_equal(lasts, [together[i][-1] for i in range(6)])


def test_threads_follow_the_affinity(serve, tiny):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        daemon = serve(tiny)
    finally:
        os.sched_setaffinity(0, allowed)
    daemon.client().view().get(["Rain"])
    assert "(threads: 1)" in daemon.log


def test_each_device_gets_a_worker_and_a_part_of_the_work(serve, tiny, bank):
    daemon = serve(tiny, flags=["--device=cpu,cpu", "--gpu-memory=2GB"])
    view = daemon.client().view()
    view.get([f"warm {i}" for i in range(3000)])
    wait_until(lambda: daemon.status().model_loads == 2)
    first, second = workers_of(daemon)
    assert first.cmdline()[-2:] == ["--gpu-memory", str(2 << 30)]

    texts = [f"text {i}" for i in range(200)]
    first.suspend()
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(view.get, texts)
        wait_until(lambda: daemon.status().computed >= 3050)
        assert not batch.done()
        first.send_signal(signal.SIGKILL)
        assert np.array_equal(batch.result().values, bank.view().get(texts).values)
    assert second.is_running()
    assert daemon.status().computed == 3200


def test_the_other_devices_go_on_without_one_that_fails(serve, tiny):
    daemon = serve(tiny, flags=["--device=cuda:99,cpu"])
    view = daemon.client().view()
    for turn in range(3):
        assert len(view.get([f"{turn} {i}" for i in range(2000)]).values) == 2000
    assert "cuda:99" in wait_until(lambda: daemon.status().worker_error)


def test_max_pooling_does_not_hide_a_nan(serve, tiny_copy):
    bank = serve(tiny_copy).client()
    rain = bank.view().tokenize(["Rain"])[0].ids[1]

    def spoil(tensors):
        tensors["embeddings.word_embeddings.weight"][rain] = float("nan")
        return tensors

    models.rewrite_weights(tiny_copy, spoil)
    with pytest.raises(embank.InputError, match="NaN") as raised:
        bank.view(layers=0, pool="max").get(["Sun", "Rain", "Snow"])
    assert list(raised.value.failures) == [1]


@pytest.mark.parametrize(
    ("devices", "message"),
    [("cuda:99", "cannot use the device cuda:99"), ("cpu,gpu", '"gpu" is not a device')],
)
def test_a_device_that_is_not_there_is_named(tiny, tmp_path, devices, message):
    assert message in fail("get", "a", "--device", devices, "--model", tiny, "--store", tmp_path)
