"""The Python client, and the C++ client within `embank get`, when daemons die during one call."""

import contextlib
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import embank
from support.programs import WAYS, run, wait_until

PATIENCE = 5  # That of `embank get --server`.


@pytest.fixture
def held_worker(tmp_path):
    """The flag for a worker that keeps misses waiting, and what lets it start."""
    program, gate = tmp_path / "worker", tmp_path / "gate"
    program.write_text(
        f'#!/bin/sh\nwhile [ ! -e {gate} ]; do sleep 0.05; done\nexec embank-worker "$@"\n'
    )
    program.chmod(0o755)
    return f"--worker-program={program}", gate.touch


@pytest.fixture
def waiting(serve, tiny, held_worker):
    """What kills and restarts a daemon once every kind of client waits on it, and their ends."""
    flag, release = held_worker
    daemon = serve(tiny, flags=[flag])

    def get_in_python(way):
        try:
            return f"{len(daemon.client(way, reconnect_timeout=PATIENCE).view().get([way]))} row"
        except embank.Unavailable as error:
            return str(error)

    def get_in_cpp():
        finished = run("get", "C++", "--model", tiny, "--server", daemon.address)
        return finished.stderr or f"{len(finished.stdout.splitlines())} row"

    def kill():
        wait_until(lambda: daemon.status().misses == len(calls))
        daemon.restart(signal.SIGKILL)

    def finish():
        release()
        return [call.result() for call in calls]

    with ThreadPoolExecutor(len(WAYS) + 1) as pool:
        calls = [*(pool.submit(get_in_python, way) for way in WAYS), pool.submit(get_in_cpp)]
        yield kill, finish
        release()


def test_each_daemon_that_is_lost_gets_the_whole_wait(waiting):
    kill, finish = waiting
    kill()
    time.sleep(PATIENCE + 0.1)
    for _ in range(3):
        kill()
    assert finish() == ["1 row"] * 4


def test_a_call_that_every_daemon_dies_on_ends(waiting):
    kill, finish = waiting
    for _ in range(5):
        kill()
    assert ["went away 5 times during one call" in end for end in finish()] == [True] * 4


def test_a_launched_daemon_may_die_twice_in_one_call(tiny, tmp_path, held_worker, monkeypatch):
    flag, release = held_worker
    program = tmp_path / "embank"
    program.write_text(f'#!/bin/sh\nexec embank "$@" {flag}\n')
    program.chmod(0o755)
    monkeypatch.setattr("embank._client._RECONNECT_TIMEOUT", 0.5)
    with (
        ThreadPoolExecutor() as pool,
        embank.launch(tiny, tmp_path / "store", program=program) as bank,
        contextlib.ExitStack() as at_end,
    ):
        at_end.callback(release)
        call = pool.submit(bank.view().get, ["Rain"])
        killed = set()
        for pause in (0, 0.6):
            wait_until(lambda: (status := bank.status()).misses and status.pid not in killed)
            time.sleep(pause)
            pid = bank.status().pid
            os.kill(pid, signal.SIGKILL)
            killed.add(pid)
        release()
        assert len(call.result()) == 1


def test_a_refusal_is_not_taken_for_silence(serve, tiny, tmp_path):
    (tmp_path / "token").write_text("a-token-that-is-long-enough")
    guarded, free = serve(tiny, flags=[f"--token-file={tmp_path}/token"]), serve(tiny)
    down = f"unix:{tmp_path}/none"
    with pytest.raises(embank.Unauthenticated):
        embank.Client([down, guarded.tcp_address])
    refusal = run("get", "a", "--model", tiny, "--server", down, "--server", guarded.tcp_address)
    assert ("token" in refusal.stderr, "no embank daemon" in refusal.stderr) == (True, False)
    assert embank.Client([guarded.tcp_address, free.address]).status().pid == free.process.pid
