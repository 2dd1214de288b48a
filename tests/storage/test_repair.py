"""A store whose files don't add up is refused untouched, and `embank repair` brings it back."""

import itertools
import json
import shlex
import shutil
import struct

import numpy as np
import pytest

import embank
from released.make_store import columns, to_input
from support.disks import Disk
from support.programs import ROOT, count_entries, fail, list_views, one_by_default, run, succeed
from support.stores import (
    ENDINGS,
    LARGE,
    SYNTHETIC,
    Sample,
    contents,
    copy_store,
    cut,
    flip,
    input_key,
    largest,
    repair,
    seal,
    sentences,
    serving,
)


@pytest.fixture(scope="module")
def samples(serve_module, tiny):
    return {name: Sample(serve_module, tiny, ending) for name, ending in ENDINGS.items()}


@pytest.fixture(params=ENDINGS)
def sample(request, samples):
    return samples[request.param]


@pytest.fixture
def closed(samples):
    return samples["closed"]


@pytest.fixture(autouse=True)
def in_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Rain hit Oslo\n")


def manifest(store):
    (path,) = store.glob("db/MANIFEST-*")
    return path


def table_with(store, data):
    return next(path for path in sorted(store.glob("db/*.sst")) if data in path.read_bytes())


def first_table(store, view_id):
    tables = [
        path for path in sorted(store.glob("db/*.sst")) if b"generation" not in path.read_bytes()
    ]
    return next(path for path in tables if view_id.encode() in path.read_bytes())


def keep_only_blobs_and_tables(store, _):
    for path in store.glob("db/*"):
        if path.suffix not in (".blob", ".sst", ".log"):
            path.unlink()


def restore_older_manifest(store, sample):
    path = manifest(store)
    path.write_bytes(next(iter(sample.older[f"db/{path.name}"])))


MISHAPS = {
    "no CURRENT": lambda store, _: (store / "db/CURRENT").unlink(),
    "empty CURRENT": lambda store, _: cut(store / "db/CURRENT", 0),
    "no manifest": lambda store, _: manifest(store).unlink(),
    "half a manifest": lambda store, _: cut(manifest(store), manifest(store).stat().st_size // 2),
    "manifest less a byte": lambda store, _: cut(manifest(store), -1),
    "flip in the manifest": lambda store, _: flip(manifest(store)),
    "older manifest": restore_older_manifest,
    "only data files": keep_only_blobs_and_tables,
    "no FORMAT": lambda store, _: (store / "FORMAT").unlink(),
    "flip in FORMAT": lambda store, _: flip(store / "FORMAT"),
    "no CURRENT and no lock": lambda store, _: [
        (store / name).unlink() for name in ("db/CURRENT", "embank.lock")
    ],
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_every_command_refuses_and_a_repair_brings_all_back(sample, mishap, tmp_path):
    store = sample.copy(tmp_path / "store")
    MISHAPS[mishap](store, sample)
    before = contents(store)
    for command in (
        ["ls"],
        ["verify"],
        ["verify", "--drop"],
        ["rm", "--model=enc"],
        ["backup", "copy"],
        ["serve"],
        ["get", "Rain", sample.model],
        ["encode", "a.txt", sample.model, "--dry-run"],
    ):
        assert "`embank repair --store " in fail(*command, "--store=store"), command
    assert "embank repair" in fail("merge", "store", "--store=other")
    assert "embank repair" in fail("serve", "--base=store", "--store=other")
    planned = repair(store, "--dry-run")
    assert contents(store) == before

    report = repair(store)
    assert (report["kept"], report["lost"], report["names"]) == (180, 0, ["enc"])
    assert planned == {**report, "set_aside_in": None}
    assert sample.find_hits(store) == sample.entries
    assert repair(store)["was_whole"]


def test_a_file_that_the_manifest_does_not_know_is_not_deleted(closed, tmp_path):
    store = closed.copy(tmp_path / "store")
    shutil.copy(largest(store, "db/*.blob"), store / "db/000999.blob")
    before = contents(store)
    assert "does not know db/000999.blob" in fail("ls", "--store=store")
    assert contents(store) == before
    assert repair(store)["kept"] == 180
    assert succeed("verify", "--store=store") == "180 entries in 2 views, 0 damaged\n"


def test_the_advice_can_be_pasted(closed, tmp_path):
    store = closed.copy(tmp_path / "it's a $store")
    (store / "db/CURRENT").unlink()
    with pytest.raises(embank.Error, match="CURRENT is missing") as refusal:
        embank.launch([], store)
    _, *arguments = shlex.split(str(refusal.value).split("`")[1])
    assert "180 entries kept, 0 lost" in succeed(*arguments)


def test_a_whole_store_is_left_as_it_is(sample, tmp_path):
    store = sample.copy(tmp_path / "store")
    before = contents(store)
    assert succeed("repair", "--store=store").endswith("is whole, and was left as it is.\n")
    assert contents(store) == before


DAMAGE = {
    "blob less a byte": lambda store, _: cut(largest(store, "db/*.blob"), -1),
    "flip in a blob's header": lambda store, _: flip(largest(store, "db/*.blob"), 0),
    "empty table": lambda store, sample: cut(first_table(store, sample.ids["large"]), 0),
    "no table": lambda store, sample: first_table(store, sample.ids["large"]).unlink(),
    "table less a byte": lambda store, sample: cut(
        table_with(store, sample.records["small", 0][1]), -1
    ),
}


@pytest.mark.parametrize("remedy", [["repair"], ["verify", "--drop"]], ids=" ".join)
@pytest.mark.parametrize("damage", DAMAGE)
def test_whole_records_outlive_their_file(closed, damage, remedy, tmp_path):
    store = closed.copy(tmp_path / "store")
    DAMAGE[damage](store, closed)
    damaged = set(contents(store).items()) - set(contents(closed.store).items())
    assert "embank repair" in fail("verify", "--store=store")
    # The records of a blob file are read where they lie, whatever has become of its ends.
    assert (closed.find_hits(store) == closed.entries) == ("blob" in damage)

    succeed(*remedy, "--store=store")
    assert closed.find_hits(store) == closed.entries
    finished = run("verify", "--store=store")
    assert (finished.stdout, finished.stderr) == ("180 entries in 2 views, 0 damaged\n", "")
    for name, data in damaged:
        assert not (store / name).exists()
        if remedy == ["repair"]:
            assert (store / "set-aside/1" / name.removeprefix("db/")).read_bytes() == data


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_merge_takes_the_whole_records_of_a_damaged_store(closed, damage, tmp_path):
    DAMAGE[damage](closed.copy(tmp_path / "store"), closed)
    assert "180 added" in succeed("merge", "store", "--store=merged")
    assert closed.find_hits(tmp_path / "merged") == closed.entries


@pytest.mark.parametrize("pattern", ["db/MANIFEST-*", "db/*.log"])
def test_a_header_on_which_rocksdb_would_hang_is_repaired(samples, pattern, tmp_path):
    killed = samples["killed"]
    store = killed.copy(tmp_path / "store")
    path = largest(store, pattern)
    data = bytearray(path.read_bytes())
    data[7 + int.from_bytes(data[4:6], "little") + 6] ^= 4  # The type of its second fragment.
    path.write_bytes(data)
    assert "embank repair" in fail("ls", "--store=store")
    repair(store)
    assert killed.find_hits(store) == killed.entries


def test_a_damaged_table_block_is_never_parsed(closed, tmp_path):
    store = closed.copy(tmp_path / "store")
    key, record = closed.records["small", 0]
    table = table_with(store, record)
    data = table.read_bytes()
    # The offsets of its entries follow them, and start with 0.
    step = (len(key) + 8 + 4 + len(record)).to_bytes(4, "little")
    at = data.index(bytes(4) + step, data.index(record))
    table.write_bytes(data[:at] + b"\x70" * 40 + data[at + 40 :])
    assert closed.find_hits(store) < closed.entries
    succeed("verify", "--drop", "--store=store")
    assert closed.find_hits(store) == closed.entries


def test_it_tells_what_is_lost(closed, tmp_path):
    store = closed.copy(tmp_path / "store")
    gone, flipped, _ = sorted(store.glob("db/*.blob"))
    gone.unlink()
    flip(flipped, 0.52)
    assert succeed("repair", "--store=store").splitlines()[:3] == [
        f"missing  db/{gone.name}",
        f"damaged  db/{flipped.name}",
        'model    "enc"',
    ]
    store = closed.copy(tmp_path / "again")
    (store / "db" / gone.name).unlink()
    flip(store / "db" / flipped.name, 0.52)
    report = repair(store)
    assert {"id": closed.ids["large"], "kept": 59, "lost": 31} in report["views"]
    assert not report["may_have_lost_more"]
    assert len(closed.find_hits(store)) == report["kept"] == 149


@pytest.mark.parametrize("lost", ["tables", "copy"])
def test_names_are_kept_in_two_places(closed, lost, tmp_path):
    store = closed.copy(tmp_path / "store")
    listed = list_views(closed.copy(tmp_path / "clean"))
    if lost == "copy":
        (store / "catalog").unlink()
    else:
        for path in store.glob("db/*.sst"):
            if b"generation" in path.read_bytes():
                path.unlink()
        assert "embank repair" in run("ls", "--store=store").stderr
    assert list_views(store) == listed
    assert closed.find_hits(store) == closed.entries
    assert repair(store)["names"] == ["enc"]
    (store / "catalog").unlink()
    assert closed.find_hits(store) == closed.entries
    assert run("ls", "--store=store").stderr == ""


def test_a_name_keeps_its_newest_meaning_whichever_copy_is_old(serve, tiny, tiny_copy):
    daemon = serve(f"enc={tiny}")
    old_copy = (daemon.store / "catalog").read_bytes()
    flip(tiny_copy / "model.safetensors", 0.99)
    succeed("get", "Rain", f"--model=enc={tiny_copy}", f"--store={daemon.store}")
    expected = daemon.status().models
    daemon.stop(ENDINGS["killed"])
    for name, lose in {
        "copy": lambda store: (store / "catalog").write_bytes(old_copy),
        "log": lambda store: cut(largest(store, "db/*.log"), 0),
    }.items():
        store = copy_store(daemon.store, daemon.store.with_name(f"{name}-lost"))
        lose(store)
        with serving(store) as bank:
            assert bank.status().models == expected


def test_a_repaired_store_takes_new_entries_and_compactions(closed, tmp_path):
    store = closed.copy(tmp_path / "store")
    (store / "db/CURRENT").unlink()
    repair(store)
    with serving(store) as bank:
        for round in range(9):
            bank.view(**LARGE).get(sentences(f"round{round}", 10))
            list_views(store)
    succeed("backup", "--store=store", "copy")
    assert succeed("verify", "--store=copy") == "270 entries in 2 views, 0 damaged\n"
    assert closed.find_hits(store) == closed.entries


def test_a_repair_leaves_a_hard_linked_backup_alone(closed, tmp_path):
    store = closed.copy(tmp_path / "store")
    succeed("backup", "--store=store", "backup")
    before = contents(tmp_path / "backup")
    (store / "db/CURRENT").unlink()
    repair(store)
    assert contents(tmp_path / "backup") == before


def test_a_served_store_is_not_repaired(serve, tiny):
    daemon = serve(tiny)
    assert "Stop that process first" in fail("repair", f"--store={daemon.store}")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "there is no store"),
        ({"db/000005.sst": "theirs", "db/CURRENT": "theirs"}, "there is no store"),
        ({"FORMAT": "embank store format 2\n", "embank.lock": ""}, "Upgrade embank"),
    ],
)
def test_it_repairs_only_stores_that_it_knows(files, message, tmp_path):
    (tmp_path / "store/db").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "store" / name).write_text(text)
    before = contents(tmp_path)
    assert message in fail("repair", "--store=store")
    assert contents(tmp_path) == before


def test_a_store_is_made_only_in_an_empty_folder(tiny, tmp_path):
    (tmp_path / "embank.lock").touch()
    before = contents(tmp_path)
    assert "is not empty" in fail("get", "Rain", f"--model={tiny}", "--store=.")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("mishap", ["no CURRENT", "half a manifest"])
def test_a_released_store_is_refused_and_repaired_too(mishap, tmp_path):
    folder = ROOT / "tests/released/format-1"
    store = shutil.copytree(folder / "store", tmp_path / "store")
    MISHAPS[mishap](store, None)
    before = contents(store)
    assert "embank repair" in fail("ls", "--store=store")
    assert contents(store) == before
    assert repair(store)["lost"] == 0
    expected = np.load(folder / "expected.npz")
    with serving(store) as bank:
        for number, line in enumerate((folder / "views.jsonl").read_text().splitlines()):
            view = json.loads(line)
            batch = bank.view(view["model"], **view["options"]).get(
                [*map(to_input, view["inputs"])]
            )
            assert columns(batch)["values"].tobytes() == expected[f"{number}.values"].tobytes()
        assert bank.status().misses == 0


is_killed = pytest.mark.crashes("embank-on-faulty-disk .* signal 9")


def kill_at_each_step(sample, tmp_path, prepare, *command):
    """Yields what is left of a store, for each step at which the command can be killed."""
    for steps in itertools.count():
        store = sample.copy(tmp_path / "store")
        prepare(store)
        if not Disk(tmp_path).run_until_step(steps, *command, "--store=store"):
            assert steps > 8
            return
        yield store
        shutil.rmtree(store)


@is_killed
def test_a_killed_repair_can_be_run_again(samples, tmp_path):
    sample = samples["killed"]

    def damage(store):
        cut(manifest(store), -1)
        cut(largest(store, "db/*.blob"), -1)

    for store in kill_at_each_step(sample, tmp_path, damage, "repair"):
        run("ls", "--store=store")
        assert repair(store)["names"] == ["enc"]
        assert sample.find_hits(store) == sample.entries


@pytest.mark.parametrize(
    "command", one_by_default(["verify", "--drop"], ["ls"], ["rm", "--view"]), ids=" ".join
)
@is_killed
def test_what_a_kill_leaves_opens_by_itself(samples, command, tmp_path):
    sample = samples["killed"]
    kept = sample.entries
    if command[0] == "rm":
        command = [*command, sample.ids["small"]]
        kept = {entry for entry in kept if entry[0] == "large"}

    def prepare(store):
        if command[0] == "verify":
            DAMAGE["table less a byte"](store, sample)

    for store in kill_at_each_step(sample, tmp_path, prepare, *command):
        succeed("verify", "--drop", "--store=store")
        assert sample.find_hits(store) >= kept


@is_killed
def test_a_kill_while_a_store_is_made_leaves_a_folder_that_opens(tiny, tmp_path):
    command = ["get", "Rain", f"--model={tiny}", SYNTHETIC, "--store=store"]
    for steps in range(8):
        assert Disk(tmp_path).run_until_step(steps, *command)
        succeed(*command)
        assert count_entries("store") == 1
        shutil.rmtree("store")


def test_what_a_crash_kept_out_of_the_manifest_is_recovered(samples, tmp_path):
    """As when a flush of entries that bypassed the log is cut off."""
    sample = samples["killed"]
    store = sample.copy(tmp_path / "store")
    cut(largest(store, "db/*.log"), 0)
    blob = next(
        path
        for path in samples["closed"].store.glob("db/*.blob")
        if sample.records["large", 89][1] in path.read_bytes()
    )
    (store / "db/000999.blob").write_bytes(blob.read_bytes()[:-40])
    assert len({at for name, at in sample.find_hits(store) if name == "large"}) == 89
    assert not (store / "db/000999.blob").exists()


def test_a_released_store_that_once_crashed_opens_by_itself(closed, tmp_path):
    """The released version leaves a half-written blob file for good, and has no state file."""
    store = closed.copy(tmp_path / "store")
    for name in ("db/embank.state", "catalog", "reserve"):
        (store / name).unlink()
    (store / "db/000003.blob").write_bytes(largest(store, "db/*.blob").read_bytes()[:5000])
    assert closed.find_hits(store) == closed.entries
    assert not (store / "db/000003.blob").exists()


def test_a_killed_store_of_the_released_version_survives_any_cut_of_its_manifest(serve, tiny):
    daemon = serve(f"enc={tiny}", flags=[SYNTHETIC])
    daemon.client().view(**LARGE).get(sentences("stored", 30))
    listed = list_views(daemon.store)
    daemon.stop(ENDINGS["killed"])
    for name in ("db/embank.state", "catalog", "reserve"):
        (daemon.store / name).unlink()
    size = manifest(daemon.store).stat().st_size
    for length in range(0, size, size // 16):
        store = copy_store(daemon.store, daemon.store.with_name(f"cut{length}"))
        cut(manifest(store), length)
        run("ls", f"--store={store}")
        report = repair(store)
        assert (report["names"], report["kept"]) == (["enc"], 30), length
        assert list_views(store)[0]["options"] == listed[0]["options"]


def test_a_merge_finds_a_key_that_damage_hides_without_an_error(closed, tmp_path):
    table = first_table(closed.copy(tmp_path / "store"), closed.ids["large"])
    data = bytearray(table.read_bytes())
    data[24] ^= 1  # Its first key's sequence number is then in the future.
    table.write_bytes(data)
    assert "180 added" in succeed("merge", "store", "--store=merged")


def add_newer_records(sample, store):
    """One of an unknown version, and one with an unknown section. Returns inputs and bytes."""
    _, known = sample.records["large", 0]
    bodies = [
        known[:8] + struct.pack("<H", 2) + b"the future".ljust(1014),
        known + struct.pack("<QQ", 99, 16) + b"an extra section",
    ]
    inputs = sentences("newer", 2, words=5)
    keys = [input_key(words) for words in inputs]
    records = [seal(sample.ids["large"], key, body) for key, body in zip(keys, bodies, strict=True)]
    with (store / "db/000999.blob").open("wb") as file:
        for key, record in zip(keys, records, strict=True):
            file.write(struct.pack("<QQ16x", len(key), len(record)) + key + record)
    assert repair(store)["kept"] == 182
    return inputs, records


@pytest.mark.parametrize("step", ["verify --drop", "rebuild", "merge", "repair"])
def test_what_a_newer_version_stored_is_kept_as_it_is(closed, step, tmp_path):
    store = closed.copy(tmp_path / "store")
    inputs, records = add_newer_records(closed, store)
    assert succeed("verify", "--store=store") == "182 entries in 2 views, 0 damaged\n"
    if step == "merge":
        assert "182 added" in succeed("merge", "store", "--store=merged")
        assert "182 equal" in succeed("merge", "store", "--store=merged")
        store = tmp_path / "merged"
    else:
        for path in store.glob("db/*.blob"):
            cut(path, -1)
        if step == "rebuild":
            DAMAGE["empty table"](store, closed)
        succeed(*("repair" if step == "repair" else "verify --drop").split(), "--store=store")

    with serving(store) as bank:
        view = bank.view(**LARGE)
        with pytest.raises(embank.InputError, match="a newer version of embank"):
            view.get(inputs[:1])
        assert view.get(inputs[1:])[0].tobytes() == closed.values["large", 0].tobytes()
    blobs = b"".join(path.read_bytes() for path in store.glob("db/*.blob"))
    assert all(record in blobs for record in records)
    assert count_entries(store) == 182
