"""A full disk is no trap: `rm` frees space on it, and misses go on once there is room."""

import itertools
import os

import pytest

import embank
from support.disks import mount_small_disk, simulate_small_disk
from support.programs import succeed
from support.stores import LARGE, SMALL, sentences, serving

MIB = 1 << 20


@pytest.fixture(
    params=[simulate_small_disk, pytest.param(mount_small_disk, marks=pytest.mark.extended)]
)
def make_disk(request, tmp_path):
    return lambda size: request.param(tmp_path, size)


def serve_on(disk, tiny):
    environment = {**os.environ, **disk.options.get("env", {})}
    program = disk.options.get("program", "embank")
    return serving(disk.folder / "store", f"--model={tiny}", program=program, env=environment)


def fill(view):
    """Returns how many rounds it has stored whole."""
    with pytest.raises(embank.InputError, match="disk is full"):  # noqa: PT012
        for round in itertools.count():
            view.warm(sentences(f"round{round}", 20, 400), progress=False)
    return round


def remove(disk, view):
    used = disk.used()
    assert "removed 1 view" in succeed(
        "rm", f"--view={view.id}", f"--store={disk.folder}/store", **disk.options
    )
    return used - disk.used()


@pytest.mark.parametrize("is_served", [True, False], ids=["served", "free"])
@pytest.mark.parametrize("is_topped_up", [False, True], ids=["by the store", "to the last byte"])
def test_rm_frees_space_on_a_full_disk(make_disk, tiny, is_served, is_topped_up):
    with make_disk(64 * MIB) as disk:
        with serve_on(disk, tiny) as bank:
            small, large = bank.view(**SMALL), bank.view(**LARGE)
            small.get(sentences("kept", 10))
            fill(large)
            assert disk.used() > 56 * MIB
            assert "disk is full" in bank.status().store_error
            if is_served:
                if is_topped_up:
                    disk.take("other")
                assert remove(disk, large) > 50 * MIB
                assert large.get(sentences("later", 10)).hits == 0
                assert bank.status().store_error is None
        if not is_served:
            for number in range(2 if is_topped_up else 0):
                disk.take(f"before{number}")
                assert "entries" in succeed("ls", f"--store={disk.folder}/store", **disk.options)
                disk.take(f"after{number}")
            assert remove(disk, large) > 50 * MIB
        with serve_on(disk, tiny) as bank:
            assert bank.view(**SMALL).get(sentences("kept", 10)).hits == 10
            assert bank.view(**LARGE).get(sentences("round0", 20, 400)).hits == 0


def test_rm_frees_space_without_a_reserve(make_disk, tiny):
    """A store of the released version has none."""
    with make_disk(32 * MIB) as disk:
        with serve_on(disk, tiny) as bank:
            view = bank.view(**LARGE)
            view.warm(sentences("old", 100, 400), progress=False)
        (disk.folder / "store/reserve").unlink()
        disk.take("other")
        assert remove(disk, view) > 10 * MIB


def test_rm_frees_space_when_the_write_buffers_have_no_room(make_disk, tiny):
    with make_disk(64 * MIB) as disk, serve_on(disk, tiny) as bank:
        old, new = bank.view(**LARGE), bank.view(level="word")
        old.warm(sentences("old", 100, 400), progress=False)
        succeed("ls", f"--store={disk.folder}/store")
        new.warm(sentences("new", 50, 400), progress=False)
        disk.take("other")
        succeed("ls", f"--store={disk.folder}/store")  # Whose flush fails.
        assert remove(disk, old) > 5 * MIB
        assert new.get(sentences("new", 60, 400)).hits == 50


def test_misses_go_on_once_there_is_room(make_disk, tiny):
    with make_disk(160 * MIB) as disk:
        other = disk.take("other", 70 * MIB)
        with serve_on(disk, tiny) as bank:
            view = bank.view(**LARGE)
            rounds = fill(view)
            other.unlink()
            assert view.get(sentences("later", 20, 400)).hits == 0
            assert bank.status().store_error is None
        with serve_on(disk, tiny) as bank:
            for round in range(rounds):
                assert bank.view(**LARGE).stored(sentences(f"round{round}", 20, 400)).all()
