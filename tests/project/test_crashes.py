"""The check that fails a test in which a daemon, a command or a worker crashes or hangs at exit."""

import os
import signal
import subprocess
import sys

import pytest

import embank
from support import programs
from support.journal import sitecustomize as journal
from support.programs import run, wait_until

LAUNCH = """
import embank, sys
bank = embank.launch([], sys.argv[1])
print(bank.status().pid, flush=True)
if input():
    bank.status()
"""


def strike(pid, name="KILL"):
    """From a shell, so that it does not count as asked for."""
    subprocess.run(["sh", "-c", f"kill -{name} {pid}"], check=True)
    if name == "KILL":
        wait_until(lambda: journal.start_time(pid) is None)


def write_script(path, lines):
    path.write_text(f"#!/bin/sh\n{lines}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def assert_found(crash_watch):
    def check(pattern):
        with pytest.raises(AssertionError, match=pattern):
            crash_watch.check()

    return check


def test_every_test_is_checked(request):
    assert {"has_no_crash", "module_has_no_crash"} <= set(request.fixturenames)


def test_a_daemon_that_dies_unnoticed(serve, tiny, assert_found):
    daemon = serve(tiny)
    strike(daemon.process.pid)
    assert_found(r"\(embank serve .* was ended by signal 9")
    daemon.start()
    strike(daemon.process.pid)
    daemon.restart(signal.SIGKILL)
    assert_found("was ended by signal 9")


def test_a_signal_that_the_test_sends_is_asked_for(serve, tiny, crash_watch):
    daemon = serve(tiny)
    daemon.restart(signal.SIGKILL)
    daemon.client().view().get(["Rain"])
    os.kill(daemon.status().worker_pid, signal.SIGKILL)
    wait_until(lambda: "was ended by signal 9" in daemon.log)
    crash_watch.check()


def test_a_daemon_that_fails_or_hangs_as_it_stops(serve, tiny, tmp_path, assert_found, monkeypatch):
    lines = "trap 'kill $!; wait $!; exit 3' TERM\nembank \"$@\" &\nwait"
    daemon = serve(tiny, program=write_script(tmp_path / "embank", lines))
    daemon.stop()
    assert_found("exited with status 3")
    daemon = serve(tiny)
    strike(daemon.process.pid, "STOP")
    monkeypatch.setattr(programs, "EXIT_SECONDS", 0.1)
    with pytest.raises(AssertionError, match="hung at exit"):
        daemon.stop()


def test_a_command_that_crashes(tmp_path, assert_found):
    run("ls", program=write_script(tmp_path / "embank", "kill -KILL $$"))
    assert_found(r"embank ls\) was ended by signal 9")


def test_a_worker_that_crashes_and_is_replaced(serve, tiny, assert_found):
    daemon = serve(tiny)
    view = daemon.client().view()
    view.get(["Rain"])
    worker = daemon.status().worker_pid
    strike(worker)
    assert len(view.get(["Snow"])) == 1
    daemon.restart()  # Which empties its log.
    assert_found(f"worker {worker} was ended by signal 9")


@pytest.mark.parametrize(
    ("at_exit", "fate"), [("exit 3", "exited with status 3"), ("sleep 600", "did not exit")]
)
def test_the_worker_of_a_command_at_its_exit(target, tmp_path, assert_found, at_exit, fate):
    worker = write_script(tmp_path / "worker", f'embank-worker "$@"\n{at_exit}')
    assert run("get", "Rain", *target, f"--worker-program={worker}").returncode == 0
    assert_found(rf"worker \d+ {fate}")


def test_a_launched_daemon_and_its_worker(tiny, tmp_path, crash_watch, assert_found):
    with embank.launch(tiny, tmp_path / "store") as bank:
        strike(bank.status().pid)
        view = bank.view()
        assert_found("was ended by signal 9")
        view.get(["Rain"])
        strike(bank.status().worker_pid)
        view.get(["Snow"])
        assert_found(r"worker \d+ was ended by signal 9")
        strike(bank.status().pid, "STOP")
    crash_watch.stop_launched(seconds=0.1)
    assert_found("did not exit")


@pytest.mark.parametrize("script_has_left", [False, True])
def test_a_daemon_that_a_script_has_launched(tmp_path, assert_found, script_has_left):
    command = [sys.executable, "-c", LAUNCH, tmp_path / "store"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as script:
        pid = int(script.stdout.readline())
        if script_has_left:
            strike(pid, "STOP")  # Or it might exit first.
            script.communicate(b"\n")
        strike(pid)
        if not script_has_left:
            script.communicate(b"go on\n")
    assert_found(f"process {pid} .* was ended by signal 9")


@pytest.mark.crashes("was ended by signal 9")
def test_a_mark_allows_what_it_names(serve, tiny, crash_watch):
    daemon = serve(tiny)
    strike(daemon.process.pid)
    with pytest.raises(AssertionError, match="signal 9"):
        crash_watch.check(["did not exit"])
    daemon.start()
    strike(daemon.process.pid)
