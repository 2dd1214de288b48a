"""Several hosts on one store, where each sees only its own locks."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import embank
from support.disks import PROGRAM
from support.programs import count_entries, fail, succeed, suspend, wait_until

TEXTS = [f"Rain hit Oslo {number} times" for number in range(50)]


@pytest.fixture
def on_host(tmp_path):
    """Gives the options that run a command on the host of some name."""

    def options(name):
        (tmp_path / name).mkdir(exist_ok=True)
        variables = {"FAULTY_DISK": str(tmp_path / name), "FAULTY_DISK_HOST": name}
        return {"program": PROGRAM, "env": variables}

    return options


@pytest.fixture
def start(on_host, target, tmp_path):
    """Starts a daemon on some host. Returns it, and the file of its log."""
    started = []

    def start(host, *flags):
        log = tmp_path / f"{host}.log"
        with log.open("w") as file:
            command = [PROGRAM, "serve", *target, "--device=cpu", *flags]
            started.append(
                subprocess.Popen(command, stderr=file, env=os.environ | on_host(host)["env"])
            )
        return started[-1], log

    yield start
    for process in started:
        process.send_signal(signal.SIGCONT)
        process.terminate()
        process.wait()


def comes_up(process, log):
    wait_until(lambda: "listening on" in log.read_text() or process.poll() is not None)
    return process.poll() is None


@pytest.mark.parametrize("exists", [False, True], ids=["new store", "old store"])
def test_of_hosts_that_start_together_one_gets_the_store(start, target, exists):
    if exists:
        succeed("get", *target, *TEXTS)
    daemons = [start(f"node{number}") for number in range(4)]
    (winner,) = [process for process, log in daemons if comes_up(process, log)]
    for process, log in daemons:
        if process is not winner:
            assert process.returncode == os.EX_TEMPFAIL, log.read_text()
            assert f"in use by process {winner.pid} on host node" in log.read_text()
    winner.terminate()
    assert winner.wait() == 0
    assert count_entries("store") == len(TEXTS) * exists


def test_a_host_holds_the_store_before_it_listens(start, on_host, target, tmp_path):
    succeed("get", *target, *TEXTS)
    # It stays in its start, as one does that downloads a model.
    interpreter = tmp_path / "slow"
    interpreter.write_text('#!/bin/sh\ntouch "$0.started"\nexec sleep 600\n')
    interpreter.chmod(0o755)
    first, _ = start("node1", f"--model=slow=python:{interpreter}:module:function")
    wait_until((tmp_path / "slow.started").exists)
    for command in (["repair"], ["repair", "--dry-run"], ["serve", "--exit-when-unused=1s"]):
        refusal = fail(*command, "--store=store", **on_host("node2"))
        assert f"in use by process {first.pid} on host node1" in refusal


def test_a_host_that_wakes_up_leaves_the_store_to_its_successor(start):
    def connect(log):
        wait_until(lambda: "listening on 127" in log.read_text())
        port = log.read_text().split("listening on 127.0.0.1:")[1].split()[0]
        return embank.Client(f"127.0.0.1:{port}", shared_memory=False)

    old, old_log = start("node1", "--listen=127.0.0.1:0")
    with connect(old_log) as old_bank:
        old_bank.view().get(TEXTS[:20])
        suspend(old.pid)
        for socket in Path("store").glob("embank.sock*"):
            socket.unlink()  # On another host, nothing would answer there.
        new, new_log = start("node2", "--listen=127.0.0.1:0")
        with connect(new_log) as bank:
            assert bank.view().get(TEXTS).hits == 20
            bank.view(level="token").get(TEXTS)
        new.terminate()
        assert new.wait() == 0
        old.send_signal(signal.SIGCONT)
        with pytest.raises(embank.InputError, match="nothing more can be stored"):
            old_bank.view(level="word").get([["Unseen"]])
    old.terminate()
    old.wait()
    assert succeed("verify", "--store=store") == "100 entries in 2 views, 0 damaged\n"
