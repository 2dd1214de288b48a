"""A daemon holds its store's folder, and never touches what takes that folder's place."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import embank
from support.programs import count_entries, fail, is_running, list_views, succeed, wait_until
from support.stores import LARGE, SYNTHETIC, contents, copy_store, sentences, serving


@pytest.fixture
def daemon(serve, tiny):
    """It has flushed entries, and others that it will write when it stops."""
    daemon = serve(tiny, flags=[SYNTHETIC, "--metrics=127.0.0.1:0"])
    with daemon.client() as bank:
        bank.view(**LARGE).get(sentences("old", 30))
        list_views(daemon.store)
        bank.view(**LARGE).get(sentences("old", 60))
    return daemon


def encode(store, tiny, lines=1000):
    text = "".join(f"line {number}\n" for number in range(lines))
    succeed(
        "encode", "-", f"--model={tiny}", f"--store={store}", SYNTHETIC, "--level=word", input=text
    )


def empty(folder):
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


REMOVALS = {
    "removed": shutil.rmtree,
    "moved": lambda store: store.rename(store.with_name("moved")),
    "emptied": empty,
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_new_store_at_the_same_path_is_left_alone(daemon, tiny, removal):
    REMOVALS[removal](daemon.store)
    encode(daemon.store, tiny)
    with serving(daemon.store) as bank:
        before = contents(daemon.store)
        assert daemon.stop() == 0
        assert contents(daemon.store) == before
        assert (
            json.loads(succeed("status", "--json", f"--store={daemon.store}"))["pid"]
            == bank.status().pid
        )
        with embank.Client(bank.address, shared_memory=False, connect_timeout=0) as again:
            assert again.status().store_error is None
    assert succeed("verify", f"--store={daemon.store}") == "1000 entries in 1 view, 0 damaged\n"


def swap_folders(good, store):
    shutil.rmtree(store)
    good.rename(store)


def swap_databases(good, store):
    shutil.rmtree(store / "db")
    (good / "db").rename(store / "db")


def swap_files(good, store):
    empty(store / "db")
    for path in good.glob("db/*"):
        path.rename(store / "db" / path.name)


@pytest.mark.parametrize("swap", [swap_folders, swap_databases, swap_files])
def test_a_store_that_is_moved_in_is_left_alone_and_so_is_its_backup(daemon, tiny, swap):
    good, backup = daemon.store.with_name("good"), daemon.store.with_name("backup")
    for lines in (300, 600, 1000):
        encode(good, tiny, lines)
    succeed("backup", f"--store={good}", backup)
    swap(good, daemon.store)
    before = contents(daemon.store / "db"), contents(backup)
    with daemon.client() as bank, pytest.raises(embank.InputError, match="moved or replaced"):
        bank.view(**LARGE).get(sentences("new", 1))
    assert daemon.stop() == 0
    assert (contents(daemon.store / "db"), contents(backup)) == before
    for store in (daemon.store, backup):
        assert "1000 entries in 1 view, 0 damaged" in succeed("verify", f"--store={store}")


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_daemon_without_its_store_says_so_and_refuses_misses(daemon, removal):
    bank = daemon.client("tcp")
    view = bank.view(**LARGE)
    REMOVALS[removal](daemon.store)
    with pytest.raises(embank.InputError, match="removed, moved or replaced") as refusal:
        view.get(sentences("new", 1))
    assert not refusal.value.is_fault_of_inputs
    assert "removed, moved or replaced" in bank.status().store_error
    assert view.get(sentences("old", 60)).hits == 60
    wait_until(lambda: not daemon.is_serving("embank.store"))
    assert daemon.fetch("/healthz")[0] == 503
    assert daemon.stop() == 0
    assert not list(daemon.store.glob("*"))


def test_a_moved_store_keeps_all_and_works_again_once_it_is_back(daemon):
    view = daemon.client("tcp").view(**LARGE)
    moved = daemon.store.rename(daemon.store.with_name("moved"))
    wait_until(lambda: not daemon.is_serving("embank.store"))
    moved.rename(daemon.store)
    assert view.get(sentences("old", 70)).hits == 60
    daemon.store.rename(moved)
    daemon.stop()
    assert count_entries(moved) == 70


def test_a_copy_of_a_served_store_does_not_lead_to_its_daemon(daemon, tiny):
    copy = copy_store(daemon.store, daemon.store.with_name("copy"))
    assert "no daemon serves" in fail("status", f"--store={copy}")
    with embank.launch(tiny, copy) as bank:
        assert bank.status().pid != daemon.process.pid
        succeed("rm", f"--store={copy}", f"--model={tiny}")
    assert count_entries(daemon.store) == 60


def test_a_command_on_a_moved_store_does_not_reach_the_store_in_its_place(daemon, tiny):
    moved = daemon.store.rename(daemon.store.with_name("moved"))
    encode(daemon.store, tiny)
    command = ["embank", "rm", f"--store={moved}", f"--model={tiny}"]
    with serving(daemon.store), subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as rm:
        assert "opened it at another path" in rm.stderr.readline()
        daemon.stop()
        assert rm.wait() == 0
    assert (count_entries(moved), count_entries(daemon.store)) == (0, 1000)


@pytest.mark.parametrize("name", ["store", "long" * 30], ids=["short path", "long path"])
def test_launching_again_after_removing_the_store(tiny, name):
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, name)
        with embank.launch(tiny, store) as first:
            first.view().get(["old"])
            old = first.status().pid
        shutil.rmtree(store)
        with embank.launch(tiny, store) as bank:
            assert bank.view().get(["old", "new"]).hits == 0
            wait_until(lambda: not is_running(old))
            new = bank.status().pid
            with embank.Client(bank.address, shared_memory=False, connect_timeout=0) as other:
                assert other.view().get(["old", "new"]).hits == 2
            assert succeed("verify", f"--store={store}") == "2 entries in 1 view, 0 damaged\n"
        wait_until(lambda: not is_running(new))


def test_a_socket_that_another_daemon_has_taken_is_left_alone(daemon, tiny):
    path = daemon.address.removeprefix("unix:")
    for socket in (path, f"{path}.local"):
        os.unlink(socket)
    with serving(daemon.store.with_name("other"), f"--model={tiny}", f"--listen={daemon.address}"):
        daemon.stop()
        assert os.path.exists(path)
        assert os.path.exists(f"{path}.local")


@pytest.mark.parametrize("source", ["backup", "killed"])
def test_no_write_goes_through_a_hard_link(daemon, tiny, source):
    original = daemon.store
    if source == "backup":
        original = daemon.store.with_name("backup")
        succeed("backup", f"--store={daemon.store}", original)
    daemon.stop(signal.SIGKILL)
    linked = daemon.store.with_name("linked")
    shutil.copytree(
        original, linked, copy_function=os.link, ignore=shutil.ignore_patterns("*.sock*")
    )
    before = contents(original)
    with serving(linked) as bank:
        bank.view(**LARGE).get(sentences("new", 10))
        succeed("rm", f"--store={linked}", f"--model={tiny}")
        assert contents(original) == before
        assert count_entries(original) == 60
