"""The daemon behind a worker that dies, hangs, fails to start or sends nonsense."""

import json
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import embank
from support import models
from support.programs import ROOT, is_running, suspend, wait_until

WORKERS = "embank.worker.v1.WorkerService"
POISONED = pytest.mark.crashes("exited with status 9")
BAD_START = pytest.mark.crashes("exited with status 3")


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return models.write_encoder(tmp_path_factory.mktemp("other"), seed=1)


@pytest.fixture(scope="module")
def fingerprints(serve_module, tiny, other):
    bank = serve_module(tiny, other).client()
    return {str(folder): bank.view(str(folder)).model[-64:] for folder in (tiny, other)}


@pytest.fixture
def serve_faulty(serve, tiny, fingerprints, tmp_path):
    """`first` is a line of shell that runs before each worker."""
    command = [sys.executable, ROOT / "tests/support/faulty_worker.py", json.dumps(fingerprints)]

    def start(*flags, first=""):
        program = tmp_path / "worker"
        program.write_text(f'#!/bin/sh\n{first}\nexec {shlex.join(map(str, command))} "$@"\n')
        program.chmod(0o755)
        return serve(tiny, flags=[f"--worker-program={program}", *flags])

    return start


@pytest.fixture
def faulty(serve_faulty):
    return serve_faulty()


@POISONED
@pytest.mark.parametrize(
    ("bad", "message"),
    [("poison", "exited with status 9"), ("nan", "NaN"), ("short", "wrong size")],
)
def test_an_input_that_breaks_the_worker_fails_alone(faulty, bad, message):
    view = faulty.client().view()
    with pytest.raises(embank.InputError, match=message) as raised:
        view.get(["a", bad, "abc"])
    assert list(raised.value.failures) == [1]
    batch = view.get(["a", "abc"])
    assert (batch.hits, batch.values[:, 0].tolist()) == (2, [1, 3])


def test_a_failed_device_fails_its_waiters_and_shows_in_health(faulty):
    view = faulty.client().view()
    view.get(["a"])
    assert faulty.is_serving(WORKERS)
    with pytest.raises(embank.InputError, match="device cpu has failed: it has fallen") as raised:
        view.get(["a", "lightning", "abc"])
    assert list(raised.value.failures) == [1, 2]
    assert "fallen off the bus" in faulty.status().worker_error
    assert (faulty.is_serving(WORKERS), faulty.is_serving(""), view.get(["a"]).hits) == (
        False,
        True,
        1,
    )

    assert view.get(["abc"]).values[0, 0] == 3
    assert (faulty.status().worker_starts, faulty.status().worker_error) == (2, None)
    assert faulty.is_serving(WORKERS)


@POISONED
def test_such_an_input_spares_those_of_another_model(serve_faulty, tiny, other):
    bank = serve_faulty(f"--model={other}").client()
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(bank.view(str(other)).get, ["takes 2 s"])
        with pytest.raises(embank.InputError, match="exited with status 9"):
            bank.view(str(tiny)).get(["poison in 0.5 s"])
        assert slow.result().values[0, 0] == len("takes 2 s")


@POISONED
def test_such_an_input_fails_alone_on_two_devices(serve_faulty):
    view = serve_faulty("--device=cpu,cpu").client().view()
    with pytest.raises(embank.InputError, match="exited with status 9") as raised:
        view.get(["a", "poison", *map(str, range(50))])
    assert list(raised.value.failures) == [1]


def test_an_input_that_hangs_workers_fails_alone(serve_faulty):
    view = serve_faulty("--worker-timeout=4").client().view()
    with pytest.raises(embank.InputError, match=r"no answer for 4s.*--worker-timeout") as raised:
        view.get(["a", "hang", "abc"])
    assert list(raised.value.failures) == [1]
    assert view.get(["a", "abc"]).hits == 2


@pytest.mark.parametrize("idle_timeout", [3, 60])
def test_a_frozen_worker_is_replaced(serve_faulty, idle_timeout):
    daemon = serve_faulty("--worker-timeout=4", f"--idle-timeout={idle_timeout}")
    view = daemon.client().view()
    view.get(["a"])
    worker = daemon.status().worker_pid
    suspend(worker)
    if idle_timeout == 3:
        wait_until(lambda: not is_running(worker))
    assert view.get(["abc"]).values[0, 0] == 3
    assert not is_running(worker)


@BAD_START
def test_a_start_that_fails_is_tried_again_and_shows_in_health(serve_faulty, tmp_path):
    broken = tmp_path / "broken"
    broken.touch()
    daemon = serve_faulty("--metrics=127.0.0.1:0", first=f"[ -e {broken} ] && exit 3")
    view = daemon.client().view()
    with pytest.raises(embank.InputError, match="exited with status 3 while starting"):
        view.get(["a"])
    assert (daemon.is_serving(WORKERS), daemon.fetch("/healthz")[0]) == (False, 503)

    broken.unlink()
    assert view.get(["a"]).values[0, 0] == 1
    assert (daemon.is_serving(WORKERS), daemon.fetch("/healthz")[0]) == (True, 200)


@BAD_START
@pytest.mark.parametrize("fault", ["exit 3", "sleep 100"])
def test_a_miss_does_not_notice_one_bad_start(serve_faulty, tmp_path, fault):
    daemon = serve_faulty("--worker-timeout=4", first=f"mkdir {tmp_path}/tried && {fault}")
    assert daemon.client().view().get(["a"]).values[0, 0] == 1
    assert "warning" in daemon.log


def test_a_start_that_hangs_holds_up_no_other_device(serve_faulty, tmp_path):
    daemon = serve_faulty("--device=cpu,cpu", first=f"mkdir {tmp_path}/tried && sleep 600")
    assert daemon.client(timeout=60).view().get(["a"]).values[0, 0] == 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_neither_a_frozen_worker_nor_its_child_outlives_the_daemon(serve_faulty, tmp_path, how):
    daemon = serve_faulty(first=f"sleep 100 >/dev/null & echo $! >{tmp_path}/child")
    daemon.client().view().get(["a"])
    worker, child = daemon.status().worker_pid, int((tmp_path / "child").read_text())
    suspend(worker)
    assert daemon.stop(how) == (0 if how == signal.SIGTERM else -how)
    wait_until(lambda: not is_running(worker) and not is_running(child))
