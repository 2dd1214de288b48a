"""`embank.launch`."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import time

import pytest

import embank
from support import models
from support.programs import BUILD, ROOT, fail, is_running, succeed, wait_until

RANK = """
import embank, json, sys
bank = embank.launch(models=[sys.argv[1]], store=sys.argv[2], device="cpu")
view = bank.view(sys.argv[1])
for line in sys.stdin:
    view.get([f"{line} {index}" for index in range(50)])
    print(json.dumps(bank.status()._asdict()), flush=True)
"""


def start_rank(model, store):
    return subprocess.Popen(
        [sys.executable, "-c", RANK, model, store],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def step(ranks, text):
    for rank in ranks:
        print(text, file=rank.stdin, flush=True)
    return [json.loads(rank.stdout.readline()) for rank in ranks]


def test_eight_ranks_share_one_daemon_from_first_to_last(tiny, tmp_path):
    ranks = [start_rank(tiny, tmp_path / "store") for _ in range(8)]
    try:
        statuses = step(ranks, "first")
        (pid,) = {status["pid"] for status in statuses}
        assert max(status["computed"] for status in statuses) == 50

        os.kill(pid, signal.SIGKILL)
        statuses = step(ranks, "first")
        (new_pid,) = {status["pid"] for status in statuses}
        assert new_pid != pid
        assert max(status["computed"] for status in statuses) == 0
    finally:
        for rank in ranks:
            rank.communicate()
    wait_until(lambda: not is_running(new_pid))
    assert "the last client has left" in (tmp_path / "store/daemon.log").read_text()


def test_the_daemon_outlives_its_starter_and_adds_models(tiny, tmp_path, monkeypatch):
    models.write_encoder(tmp_path / "other", seed=1)
    with start_rank(tiny, tmp_path / "store") as starter:
        pid = step([starter], "first")[0]["pid"]
        monkeypatch.chdir(tmp_path)
        bank = embank.launch(["other"], "store")
        starter.kill()
    time.sleep(4)  # Longer than the daemon lingers.
    status = bank.status()
    assert (status.pid, len(status.models)) == (pid, 2)
    assert bank.view().model == bank.view("other").model
    with (
        embank.launch([], "store") as nameless,
        pytest.raises(embank.Error, match="several models"),
    ):
        nameless.view()
    view = pickle.dumps(bank.view("other"))
    bank.close()
    wait_until(lambda: not is_running(pid))
    monkeypatch.chdir("/")
    assert len(pickle.loads(view).get(["started again"])) == 1


def test_it_joins_a_daemon_that_an_operator_started(daemon, tiny):
    with embank.launch(tiny, daemon.store) as bank:
        assert bank.status().pid == daemon.process.pid
    with pytest.raises(embank.Error, match="there is no folder"):
        embank.launch("./nothing", daemon.store)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "./nothing"}, "there is no folder"),
        ({"device": "gpu"}, "is not a device"),
        ({"program": "no-such-embank"}, "not on PATH"),
    ],
)
def test_a_failed_start_is_explained(tiny, tmp_path, options, message):
    with pytest.raises(embank.Error, match=message):
        embank.launch(**{"models": tiny, "store": tmp_path / "store", **options})


def test_a_gpu_is_refused_where_the_daemon_computes_on_the_cpu(serve, tiny, tiny_copy):
    daemon = serve(f"enc={tiny}")
    refusal = f"cannot use the device cuda: process {daemon.process.pid} .* computes on the CPU"
    for named in ([], [f"other={tiny_copy}"]):
        with pytest.raises(embank.Error, match=refusal):
            embank.launch(named, daemon.store, device="cuda")
    with pytest.raises(embank.Error, match="is not a device"):
        embank.launch([], daemon.store, device="gpu")
    flags = [f"--model=other={tiny_copy}", f"--store={daemon.store}", "--device=cuda"]
    assert re.search(refusal, fail("encode", "-", *flags, input="Rain"))
    succeed("encode", "-", *flags, "--dry-run", input="Rain")
    for device in ("cpu", "auto"):
        with embank.launch([], daemon.store, device=device) as bank:
            assert (len(bank.status().models), bank.status().worker_starts) == (1, 0)


def test_a_gpu_is_refused_where_there_is_none(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    store = tmp_path / "store"
    with pytest.raises(embank.Error, match="cannot use the device cuda: CUDA shows 0 GPUs"):
        embank.launch(tiny, store, device="cuda")
    # The refused daemon is gone, or this would join it.
    with embank.launch(tiny, store) as bank:
        assert len(bank.view().get(["Rain"])) == 1
        with pytest.raises(embank.Error, match=r"CUDA shows 0 GPUs .* --device auto"):
            embank.launch(tiny, store, device="cuda")
        pid = bank.status().pid
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not is_running(pid))
    # A command that opens the store itself needs its device only for a miss.
    assert '"hit":true' in succeed(
        "get", "Rain", "--model", tiny, "--store", store, "--device=cuda"
    )


def test_ranks_that_name_different_gpus_share_a_daemon(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/fake-cuda"))
    monkeypatch.chdir(ROOT / "tests/support")
    model, store = f"m=python:{sys.executable}:factories:lengths", tmp_path / "store"
    with (
        embank.launch(model, store, device="cuda:1") as first,
        embank.launch("m", store, device="cuda:0") as second,
    ):
        assert first.status().pid == second.status().pid
        assert second.status().worker_starts == 1  # To learn the fingerprint.
