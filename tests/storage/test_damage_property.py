"""Any one or two files of a store are damaged, and then any command is run.

EMBANK_TEST_DAMAGES sets the number of cases. Each is seeded by its number.
"""

import os
import random
import re

import pytest

from support.programs import run
from support.stores import ENDINGS, SYNTHETIC, Sample, contents, repair

CASES = int(os.environ.get("EMBANK_TEST_DAMAGES", "20"))


@pytest.fixture(scope="module")
def samples(serve_module, tiny):
    return [Sample(serve_module, tiny, ending) for ending in ENDINGS.values()]


def damage(path, older, chance):
    """Returns what it did."""
    data = bytearray(path.read_bytes())
    others = [version for version in older if version != data]
    how = chance.choice(
        ["delete", *["empty", "cut", "flip", "flip"] * bool(data), *["swap"] * 2 * bool(others)]
    )
    # The ends of files hold the most structure.
    at = chance.randrange(len(data) or 1)
    at = chance.choice([at, at, at % 64, len(data) - 1 - at % 64])
    if how == "delete":
        path.unlink()
        return f"delete {path.name}"
    if how == "flip":
        data[at] ^= 1 << chance.randrange(8)
    else:
        data = chance.choice(others) if how == "swap" else data[: at if how == "cut" else 0]
    path.write_bytes(data)
    return f"{how} {path.name} at {at}"


def choose_command(sample, chance):
    """Returns its arguments, and whether it may remove what is intact."""
    inputs = ["encode", "a.txt", sample.model, SYNTHETIC, "--level=word", "--layers=all"]
    return chance.choice(
        [
            (["ls", "--store=store"], False),
            (["verify", "--store=store"], False),
            (["backup", "other", "--store=store"], False),
            (["merge", "store", "--store=other"], False),
            ([*inputs, "--store=store"], False),
            ([*inputs, "--store=store", "--dry-run"], False),
            ([*inputs, "--store=other", "--base=store"], False),
            (["repair", "--dry-run", "--store=store"], False),
            (["verify", "--drop", "--store=store"], False),
            (["rm", f"--view={sample.ids['small']}", "--store=store"], True),
        ]
    )


@pytest.mark.parametrize("seed", range(CASES))
def test_no_intact_record_is_lost_and_no_wrong_one_served(samples, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Rain hit Oslo\n")
    chance = random.Random(seed)
    sample = chance.choice(samples)
    store = sample.copy(tmp_path / "store")
    names = sorted(name for name, data in contents(store).items() if data is not None)
    # Every file can be drawn, and those that a store depends on more often.
    names += [
        name for name in names if re.search(r"MANIFEST|CURRENT|state|catalog|\.log", name)
    ] * 2
    damaged = sorted(set(chance.sample(names, chance.choice([1, 2]))))
    for name in damaged:
        print(damage(store / name, sample.older.get(name, ()), chance))
    intact = sample.find_intact(store)
    before = contents(store)

    command, removes_small = choose_command(sample, chance)
    finished = run(*command)
    print(command, finished.stdout, finished.stderr)
    assert finished.returncode in (0, 1)
    if re.fullmatch(rb"embank store format [2-9]\n", before.get("FORMAT", b"")):
        # It can't be told from the store of a newer version.
        assert "Upgrade embank" in run("repair", "--store=store").stderr
        assert contents(store) == before
        return
    if "was left as it is" in finished.stderr and command[0] != "backup":
        assert contents(store) == before
    if removes_small and finished.returncode == 0:
        intact = {entry for entry in intact if entry[0] != "small"}
    assert sample.find_intact(store) >= intact
    if run("ls", "--store=store").returncode == 0:
        sample.find_hits(store, sample.model)
        assert sample.find_intact(store) >= intact

    report = repair(store)
    print(report)
    if len(damaged) == 1 or "catalog" not in damaged:
        assert report["names"] == ["enc"]
    assert sample.find_hits(store, sample.model) >= intact
    finished = run("verify", "--store=store")
    assert (finished.returncode, finished.stderr) == (0, "")
