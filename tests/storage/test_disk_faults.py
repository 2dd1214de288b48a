"""The real programs on a disk that fills up, loses power or flips a bit."""

import itertools
import re
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import embank
from support.disks import Disk
from support.programs import count_entries, fail, list_views, one_by_default, succeed, wait_until
from support.stores import LARGE, SYNTHETIC, copy_store, flip, largest, sentences

DURABLE_AFTER = 5


@pytest.fixture
def disk(tmp_path):
    return Disk(tmp_path)


@pytest.fixture
def daemon(serve, tiny, disk):
    flags = [SYNTHETIC, "--metrics=127.0.0.1:0", "--cache-size=32MB"]
    return serve(tiny, flags=flags, **disk.options)


def write_until_refused(view):
    """Returns the error, and the values of what was taken before it."""
    taken = {}
    while True:
        try:
            values = view.get(sentences(f"round{len(taken)}", 200)).values.copy()
        except embank.InputError as error:
            return error, taken
        taken[len(taken)] = values


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("space", "disk is full"),
        ("quota", "quota exceeded"),
        ("space .blob", "disk is full"),
        ("quota .sst", "quota exceeded"),
    ],
)
def test_on_a_full_disk_hits_go_on_and_writes_come_back(daemon, disk, how, message):
    view = daemon.client().view(**LARGE)
    stored = view.get(sentences("stored", 50)).values.copy()
    assert daemon.fetch("/healthz")[0] == 200

    disk.fill(how)
    error, taken = write_until_refused(view)
    assert message in str(error)
    assert not error.is_fault_of_inputs
    batch = view.get(sentences("stored", 50))
    assert batch.hits == 50
    assert np.array_equal(batch.values, stored)
    wait_until(lambda: not daemon.is_serving("embank.store"))
    assert message in succeed("status", f"--store={daemon.store}")
    assert (daemon.fetch("/healthz")[0], daemon.fetch("/readyz")[0]) == (503, 200)
    assert "embank_store_error 1" in daemon.fetch("/metrics")[1]
    assert list_views(daemon.store)
    time.sleep(1.2)  # For attempts to recover that fail.

    disk.free()
    wait_until(lambda: daemon.is_serving("embank.store"))
    assert view.get(sentences("later", 50)).hits == 0
    assert daemon.fetch("/healthz")[0] == 200
    daemon.restart(signal.SIGKILL)
    assert view.get(sentences("stored", 50) + sentences("later", 50)).hits == 100
    for round, values in taken.items():
        batch = view.get(sentences(f"round{round}", 200))
        assert batch.hits == 200
        assert np.array_equal(batch.values, values)


def test_views_come_and_go_when_only_the_last_file_does_not_fit(daemon, disk):
    view = daemon.client().view(**LARGE)
    disk.fill("space .dbtmp")  # RocksDB's options, which it writes after each such change.
    view.get(sentences("stored", 50))
    (listed,) = list_views(daemon.store)
    succeed("rm", f"--view={listed['id']}", f"--store={daemon.store}")
    assert not list(daemon.store.glob("db/*.blob"))
    assert [view.get(sentences("stored", 50)).hits for _ in range(2)] == [0, 50]


def test_a_store_opens_without_room_to_write_out_its_log(daemon, disk):
    view = daemon.client().view(**LARGE)
    view.get(sentences("logged", 50))
    daemon.stop(signal.SIGKILL)
    disk.fill("space .blob")
    daemon.start()
    assert view.get(sentences("logged", 50)).hits == 50
    (listed,) = list_views(daemon.store)
    disk.free()
    wait_until(lambda: daemon.status().store_error is None)
    succeed("rm", f"--view={listed['id']}", f"--store={daemon.store}")


def test_a_daemon_stops_on_a_full_disk_and_its_store_opens_later(daemon, disk):
    view = daemon.client().view(**LARGE)
    view.get(sentences("stored", 50))
    disk.fill()
    write_until_refused(view)
    assert daemon.stop() == 0

    store = f"--store={daemon.store}"
    assert "disk is full: free some space" in fail("serve", store, **disk.options)
    disk.free()
    daemon.start()
    assert view.get(sentences("stored", 50)).hits == 50


@pytest.mark.parametrize(("how", "lines"), [("space .sst", 3), ("space .blob", 20_000)])
def test_an_encode_on_a_full_disk_fails_and_goes_on_later(target, disk, how, lines):
    Path("a.txt").write_text("".join(f"line {i}{' word' * 20}\n" for i in range(lines)))
    encode = ["encode", "a.txt", *target, SYNTHETIC, "--level=word", "--cache-size=32MB"]
    disk.fill(how)
    assert "disk is full" in fail(*encode, "--out=a.npy", "--on-error=skip", **disk.options)
    assert not Path("a.npy").exists()
    disk.free()
    succeed(*encode, **disk.options)
    assert count_entries("store") == lines
    succeed("verify", "--store=store")


@pytest.mark.parametrize("fault", ["crash", "power cut"])
@pytest.mark.parametrize("words", one_by_default(2, 400), ids=["trickle", "flood"])
def test_only_the_last_seconds_are_lost(daemon, disk, fault, words):
    view = daemon.client(reconnect_timeout=0).view(**LARGE)
    written = {}
    is_over = threading.Event()

    def write():
        for round in itertools.count():
            try:
                values = view.get(sentences(f"round{round}", 20, words)).values
            except embank.Unavailable:
                return
            written[round] = (time.monotonic(), hash(values.tobytes()))
            is_over.wait(0.01 if words == 2 else 0)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        wait_until(lambda: written and time.monotonic() > written[0][0] + DURABLE_AFTER + 1)
        daemon.stop(signal.SIGKILL)
        ended = time.monotonic()
        writing.result()
    if fault == "power cut":
        assert disk.drop_unsynced_writes() > 0
    daemon.start()

    for round, (when, digest) in written.items():
        batch = view.get(sentences(f"round{round}", 20, words))
        assert hash(batch.values.tobytes()) == digest
        if when < ended - DURABLE_AFTER or (fault == "crash" and words == 2):
            assert batch.hits == 20
    assert daemon.status().damaged == 0


def test_a_power_cut_after_an_encode_loses_nothing(target, disk):
    Path("a.txt").write_text("Rain hit Oslo\nAgain\n")
    succeed("encode", "a.txt", *target, SYNTHETIC, **disk.options)
    disk.drop_unsynced_writes()
    assert count_entries("store") == 2


@pytest.fixture(scope="module")
def crashed(serve_module, tiny):
    """A killed daemon's store, with files of every kind; and its inputs and their values."""
    daemon = serve_module(tiny, flags=[SYNTHETIC])
    view = daemon.client().view(**LARGE)
    inputs = [*sentences("flushed", 200), *sentences("logged", 20)]
    view.get(inputs[:200])
    list_views(daemon.store)
    values = view.get(inputs).values.copy()
    daemon.stop(signal.SIGKILL)
    return daemon.store, inputs, values


@pytest.mark.parametrize(
    ("pattern", "where", "least_hits"),
    [
        ("db/*.blob", 0.5, 219),
        ("db/*.blob", 0, 20),
        ("db/*.sst", 0.1, 100),
        ("db/*.sst", 1, 20),
        ("db/*.log", 0.1, 219),
        ("db/OPTIONS-*", 0.5, 220),
        ("db/IDENTITY", 0.5, 220),
        ("owner.json", 0, 220),
    ],
)
def test_a_flipped_bit_costs_only_misses(crashed, serve, tiny, pattern, where, least_hits):
    source, inputs, values = crashed
    daemon = serve(tiny, flags=[SYNTHETIC])
    daemon.stop()
    shutil.rmtree(daemon.store)
    copy_store(source, daemon.store)
    flip(largest(daemon.store, pattern), where)
    daemon.start()
    view = daemon.client().view(**LARGE)
    batch = view.get(inputs)
    assert np.array_equal(batch.values, values)
    assert batch.hits >= least_hits
    succeed("verify", "--drop", f"--store={daemon.store}")
    succeed("verify", f"--store={daemon.store}")
    assert view.get(inputs).hits == len(inputs)
    wait_until(lambda: daemon.is_serving("embank.store"))


def test_a_damaged_table_does_not_stop_writes_when_it_is_compacted(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC])
    view = daemon.client().view(**LARGE)
    view.get(sentences("first", 200))
    daemon.stop()
    flip(largest(daemon.store, "db/*.sst"), 0.1)
    daemon.start()
    for round in range(45):  # More tables than RocksDB lets pile up.
        view.get(sentences(f"round{round}", 5))
        list_views(daemon.store)
    wait_until(lambda: not daemon.is_serving("embank.store"))
    assert "verify --drop" in succeed("status", f"--store={daemon.store}")
    succeed("verify", "--drop", f"--store={daemon.store}")
    wait_until(lambda: daemon.is_serving("embank.store"))
    assert view.get(sentences("round44", 5)).hits == 5


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("FORMAT", "embank store format 2\n", "format 2, and embank .* reads format 1. Upgrade"),
        ("thesis.tex", "precious", "is not an embank store, and is not empty"),
    ],
)
def test_a_folder_that_it_cannot_use_is_left_as_it_is(tiny, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert re.search(message, fail("serve", f"--model={tiny}", f"--store={tmp_path}"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}
