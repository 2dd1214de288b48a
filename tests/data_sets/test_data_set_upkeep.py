"""The commands that look after a store with data sets, and those that are killed midway."""

import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import embank
from support.disks import Disk, simulate_small_disk
from support.programs import (
    ROOT,
    count_entries,
    fail,
    list_datasets,
    list_views,
    one_by_default,
    succeed,
    wait_until,
)
from support.stores import LARGE, SMALL, SYNTHETIC, copy_store, flip, repair, sentences, serving


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blob_bytes(store):
    return sum(path.stat().st_size for path in Path(store).glob("db/*.blob"))


def fill(store, model, views=(LARGE,), **named):
    """Defines data sets, and stores their vectors."""
    with serving(store, f"--model={model}") as bank:
        for name, inputs in named.items():
            dataset = bank.dataset(name, inputs, {"n": range(len(inputs))})
            for options in views:
                bank.view(**options).warm(dataset, progress=False)


def test_ls_tells_each_views_coverage(tiny):
    inputs = sentences("a", 30)
    with serving("bank", f"--model={tiny}") as bank:
        dataset = bank.dataset("reviews/train", inputs + inputs[:10], {"label": [1] * 40})
        large, small = bank.view(**LARGE), bank.view(**SMALL)
        values = large.get(dataset[:30]).values
        small.get([*inputs[:5], ["other"]])
        bank.view(pool="max").get([["unrelated"]])
        (listed,) = list_datasets("bank")
    assert (listed["name"], listed["id"], listed["inputs"]) == (dataset.name, dataset.id, 40)
    assert listed["bytes"] == next(Path("bank/datasets").iterdir()).stat().st_size
    views = {view["id"]: view for view in listed["views"]}
    assert {key: view["stored"] for key, view in views.items()} == {large.id: 40, small.id: 10}
    assert values.nbytes < views[large.id]["bytes"] < 1.05 * values.nbytes
    printed = succeed("ls", "--store=bank")
    assert "data set reviews/train: 40 inputs; columns label (int64)" in printed
    assert "25%" in printed


@pytest.mark.parametrize("seed", range(3))
def test_rm_frees_just_what_no_other_data_set_uses(tiny, seed):
    rng = random.Random(seed)
    pool = sentences("pool", 300)
    named = {name: rng.choices(pool[:280], k=150) for name in "abc"}
    named["d"] = embank.in_documents([pool[:20]])
    options = [LARGE, SMALL, {"level": "word", "context": 5}]
    with serving("bank", f"--model={tiny}") as bank:
        views = [bank.view(**each) for each in options]
        values = [view.get(pool) for view in views]
        for name, inputs in named.items():
            views[2].warm(bank.dataset(name, inputs), progress=False)
        succeed("backup", "--store=bank", "backup")
        before, entries = blob_bytes("bank"), count_entries("backup")
        every = {tuple(getattr(each, "words", each)) for name in named for each in named[name]}

        for name in rng.sample(sorted(named), 4):
            del named[name]
            reader = threading.Thread(target=lambda: [views[0].get(pool[280:]) for _ in range(50)])
            reader.start()
            assert "removed 1 data set" in succeed("rm", "--store=bank", f"--dataset={name}")
            reader.join()
            assert bank.datasets() == sorted(named)
            used = {tuple(getattr(each, "words", each)) for name in named for each in named[name]}
            kept = [
                at
                for at, words in enumerate(pool)
                if tuple(words) in used or tuple(words) not in every
            ]
            for view, expected in zip(views[:2], values, strict=False):
                assert np.flatnonzero(view.stored(pool)).tolist() == kept
                batch = view.get([pool[at] for at in kept])
                assert batch.values.tobytes() == b"".join(expected[at].tobytes() for at in kept)
            assert all(views[2].stored(bank.dataset(other)).all() for other in named)
            assert blob_bytes("bank") < before * (len(kept) / len(pool) + 0.05)
        assert bank.status().damaged == 0
    assert repair("bank")["was_whole"]  # Nothing that was removed is left for it to find.
    assert not list(Path("bank/datasets").iterdir())
    assert (count_entries("backup"), len(list_datasets("backup"))) == (entries, 4)
    assert "0 damaged" in succeed("verify", "--store=backup")


def test_rm_takes_a_view_that_is_left_empty_and_spares_a_replaced_versions_entries(tiny):
    fill("bank", tiny, a=sentences("a", 10), b=sentences("a", 5))
    fill("bank", tiny, b=sentences("b", 3))
    assert "5 entries" in succeed("rm", "--store=bank", "--dataset=a")
    assert 'no data set "a"' in fail("rm", "--store=bank", "--dataset=b", "--dataset=a")
    assert "can't be a data set's name" in fail("rm", "--store=bank", "--dataset=../db")
    assert "8 entries" in succeed("rm", "--store=bank", "--dataset=b")
    assert (list_views("bank"), blob_bytes("bank"), list_datasets("bank")) == ([], 0, [])


@pytest.fixture
def disk(tmp_path):
    with simulate_small_disk(tmp_path, 24 << 20) as small:
        yield small


def run_on(disk, *arguments):
    command = [disk.options["program"], *map(str, arguments)]
    environment = {**os.environ, **disk.options["env"]}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_an_export_that_fills_the_disk_is_taken_out_again(tiny, disk):
    store = disk.folder / "bank"
    fill("source", tiny, big=sentences("big", 20_000, words=2))
    fill(store, tiny, own=sentences("own", 1))
    old = describe(store)
    assert "disk" in run_on(disk, "export", "big", "--store=source", f"--to={store}").stderr
    assert not list(store.glob("datasets/*.undo"))
    assert describe(store) == old
    assert blob_bytes(store) < 100_000


def test_rm_works_on_a_disk_that_is_nearly_full(tiny, disk):
    store = disk.folder / "bank"
    fill(store, tiny, big=sentences("big", 8000, words=2), own=sentences("own", 1))
    disk.take("other", disk.size - disk.used() - 200_000)
    assert "8000 entries" in run_on(disk, "rm", "--dataset=big", f"--store={store}").stdout
    assert (count_entries(store), blob_bytes(store) < 100_000) == (1, True)


def test_a_damaged_version_that_was_replaced_does_not_hold_up_rm(tiny):
    fill("bank", tiny, a=sentences("a", 10), b=sentences("b", 5))
    flip(next(Path("bank/datasets").glob("a.*")), 0.1)
    fill("bank", tiny, a=sentences("new", 3))
    assert "5 entries" in succeed("rm", "--store=bank", "--dataset=b")


def test_merge_adds_data_sets_and_keeps_its_own(tiny):
    fill("ours", tiny, same=sentences("same", 4), clash=sentences("ours", 4))
    fill("theirs", tiny, same=sentences("same", 4), clash=sentences("theirs", 5))
    fill("theirs", tiny, new=sentences("new", 6), broken=sentences("broken", 7))
    flip(next(Path("theirs/datasets").glob("broken.*")), 0.1)
    counts = json.loads(succeed("merge", "--store=ours", "theirs", "--json"))
    assert counts["datasets"] == ["new", "same"]
    assert (counts["conflicting_datasets"], counts["damaged_datasets"]) == (["clash"], ["broken"])
    listed = {each["name"]: each["views"][0]["stored"] for each in list_datasets("ours")}
    assert listed == {"clash": 4, "new": 6, "same": 4}


def test_a_base_and_a_replica_serve_its_data_sets(tiny, serve):
    inputs = sentences("a", 6)
    fill("first", tiny, [LARGE, {}], a=inputs)
    succeed("backup", "--store=first", "base")
    with serve(has_store=False, flags=["--base=base"]).client() as replica:
        assert replica.view().get(replica.dataset("a")).hits == 6
    with serving("bank", "--base=base") as bank:
        shared = bank.dataset("a", inputs, {"n": range(6)})
        assert not Path("bank/datasets").exists()
        assert [each["in_base"] for each in list_datasets("bank")] == [True]
        assert "no data set" in fail("rm", "--store=bank", "--dataset=a")
        assert "--base" in fail("export", "a", "--store=bank", "--to=copy")
        assert len(bank.dataset("a", inputs[:2])) == len(bank.dataset("a")) == 2
        assert bank.view(**LARGE).get(shared).hits == 6
    assert "6 of 6 stored" in succeed("export", "a", "--store=base", "--to=copy")


def test_any_damage_is_noticed_and_defining_again_mends_it(tiny):
    inputs, rng = sentences("a", 20, words=2), random.Random(0)
    columns = {"n": list(range(20)), "tags": inputs}
    with serving("bank", f"--model={tiny}") as bank:
        view = bank.view(**SMALL)
        values = view.get(inputs).values
        for _ in range(60):
            dataset = bank.dataset("a", inputs, columns)
            assert list(dataset) == inputs
            (file,) = Path("bank/datasets").glob("*.dataset")
            size = file.stat().st_size
            with file.open("r+b") as opened:  # In place, under the daemon's mapping.
                at = rng.randrange(size)
                if rng.random() < 0.2:
                    opened.truncate(at)
                else:
                    opened.seek(at)
                    byte = opened.read(1)[0] ^ 1 << rng.randrange(8)
                    opened.seek(at)
                    opened.write(bytes([byte]))
            try:
                batch = view.get(dataset)
                found = batch.values.tobytes(), batch.columns["tags"], list(dataset)
            except embank.Error as error:
                found = str(error)
            assert found == (values.tobytes(), inputs, inputs) or 'set "a" is damaged' in found
            assert "a data set is damaged" in fail("verify", "--store=bank")
        bank.dataset("a", inputs, columns)
        assert "data set a is whole" in succeed("verify", "--store=bank")
        assert len(list(Path("bank/datasets").iterdir())) == 1


@pytest.mark.parametrize("command", [["repair"], ["verify", "--drop"]])
def test_a_damaged_data_set_is_set_aside_and_no_earlier_version_takes_its_place(tiny, command):
    fill("bank", tiny, a=sentences("old", 3), b=sentences("b", 4))
    fill("bank", tiny, a=sentences("a", 5))
    damaged = next(Path("bank/datasets").glob("a.*.dataset"))
    flip(damaged, 0.99)
    assert "is damaged" in list_datasets("bank")[1]["error"]
    assert "cannot tell which entries" in fail("rm", "--store=bank", "--dataset=b")
    assert repair("bank", "--dry-run")["lost_datasets"] == ["a"]
    if command == ["repair"]:
        Path("bank/db/CURRENT").unlink()
    succeed(*command, "--store=bank")
    assert [path.name for path in Path("bank").glob("set-aside/*/a.*")] == [damaged.name]
    with serving("bank") as bank:
        assert bank.datasets() == ["b"]
        assert bank.view(**LARGE).stored(bank.dataset("a", sentences("a", 5))).all()


def test_a_store_of_the_first_release_takes_data_sets():
    released = copy_store(ROOT / "tests/released/format-1/store", Path("bank"))
    views = list_views(released)
    with serving("bank") as bank:
        bank.dataset("new", ["not stored"])
    succeed("rm", "--store=bank", "--dataset=new")
    assert [(each["id"], each["entries"]) for each in list_views(released)] == [
        (each["id"], each["entries"]) for each in views
    ]


def describe(store):
    """What a user can see of it."""
    listed = json.loads(succeed("ls", "--json", f"--store={store}"))
    views = [view for model in listed["models"] for view in model["views"]]
    return (
        {view["id"]: view["entries"] for view in views},
        [(each["id"], each["views"]) for each in listed["datasets"] if not each["replaced"]],
    )


@pytest.mark.crashes("embank-on-faulty-disk .* signal 9")
@pytest.mark.parametrize("command", one_by_default("export", "encode", "import"))
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new(tiny, tmp_path, command):
    Path("old.txt").write_text("".join(f"line {n}\n" for n in range(20)))
    Path("new.txt").write_text("".join(f"line {n}\n" for n in range(10, 40)))
    flags = [f"--model={tiny}", SYNTHETIC, "--level=word", "--layers=all", "--dataset=train"]
    succeed("encode", "new.txt", "--store=source", "--out=x.npy", *flags)
    if command == "encode":  # Its entries are stored one by one, as ever.
        succeed("encode", "new.txt", "--store=old", *flags[:-1])
    succeed("encode", "old.txt", "--store=old", *flags)
    arguments = {
        "encode": ["encode", "new.txt", "--store=bank", *flags],
        "import": ["import", "x.npy", "--inputs=new.txt", "--store=bank", *flags],
        "export": ["export", "train", "--store=source", "--to=bank"],
    }[command]
    disk, old, states = Disk(tmp_path), describe("old"), []
    for steps in itertools.count(1):
        shutil.rmtree("bank", ignore_errors=True)
        copy_store("old", "bank")
        was_killed = disk.run_until_step(steps, *arguments)
        if Path("bank/datasets/import.undo").exists():
            assert "unfinished import" in fail("merge", "--store=other", "bank")
            succeed("verify", "--store=bank")
            succeed("merge", "--store=other", "bank")
        states.append(describe("bank"))
        assert not [path for path in Path("bank/datasets").iterdir() if path.suffix == ".undo"]
        if not was_killed:
            break
    new = states[-1]
    assert [views[0]["stored"] for _, views in new[1]] == [30]
    assert states == [old] * states.count(old) + [new] * states.count(new)
    assert states.count(old) > 1
    assert states.count(new) > 1


@pytest.mark.parametrize("victim", ["command", "both"])
def test_an_import_that_is_killed_midway_is_taken_out_again(serve, tiny, victim):
    Path("x.txt").write_text("".join(f"{n} {'word ' * 40}\n" for n in range(5000)))
    flags = [f"--model={tiny}", SYNTHETIC, "--level=word", "--layers=all"]
    succeed("encode", "x.txt", "--store=source", "--out=x.npy", *flags)
    daemon = serve(tiny, flags=[SYNTHETIC])
    daemon.client().view(**LARGE).get([["0", *["word"] * 40], ["other"]])
    old = describe(daemon.store)
    flags += ["--inputs=x.txt", f"--store={daemon.store}", "--dataset=x"]
    journal = daemon.store / "datasets/import.undo"
    with subprocess.Popen(["embank", "import", "x.npy", *map(str, flags)]) as command:
        wait_until(lambda: journal.exists() and journal.stat().st_size > 32 * 600)
        command.send_signal(signal.SIGSTOP)
        assert 2 < count_entries(daemon.store) < 5001
        if victim == "both":
            daemon.restart(signal.SIGKILL)
        command.kill()
    wait_until(lambda: not journal.exists())
    assert describe(daemon.store) == old
    assert blob_bytes(daemon.store) < 100_000
    assert "4999 imported, 1 stored already" in succeed("import", "x.npy", *flags)
