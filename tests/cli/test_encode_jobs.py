"""Whole jobs of `embank encode`: several views, config files, costs and interruptions."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import embank
from support import models
from support.programs import count_entries, fail, list_views, run, succeed, suspend, wait_until
from support.reference import assert_close

TEXTS = [f"Rain hit Oslo {number} times" for number in range(600)]


@pytest.fixture
def target(target):
    Path("a.txt").write_text("\n".join(TEXTS))
    return target


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return models.write_encoder(tmp_path_factory.mktemp("other"), seed=1)


def test_several_models_and_views_in_one_run(target, tiny, other):
    flags = [f"--model=a={tiny}", f"--model=b={other}", "--store=store", "--dtype=float16"]
    views = ["--view=words level=word layers=-1,-2", "--view=asked model=b prompt='query: '"]
    summary = succeed("encode", "a.txt", *flags, *views, "--out=x.npy")
    assert re.findall(r"^(\S+): 600 inputs", summary, re.MULTILINE) == [
        "a.words",
        "b.words",
        "asked",
    ]
    with embank.launch([], "store") as bank:
        for name, view, inputs in [
            (
                "a.words",
                bank.view("a", level="word", layers=[-1, -2], dtype="float16"),
                map(str.split, TEXTS),
            ),
            ("asked", bank.view("b", prompt="query: ", dtype="float16"), TEXTS),
        ]:
            assert view.get(inputs).values.tobytes() == np.load(f"x.{name}.npy").tobytes()
        assert bank.status().computed == 0


def test_models_that_take_turns_are_each_loaded_once(target, serve, tiny, other):
    daemon = serve(tiny, other, flags=["--max-loaded=1"])
    Path("a.txt").write_text("\n".join(f"text {number}" for number in range(3000)))
    succeed("encode", "a.txt", f"--model={tiny}", f"--model={other}", f"--server={daemon.address}")
    assert (daemon.status().computed, daemon.status().model_loads) == (6000, 2)


CONFIG = """
store = "bank"
model = ["small=./model"]
cache_size = "64MB"
idle-timeout = 0.5  # Only serve has this,
on-error = "skip"   # and only encode this.

[view.words]
level = "word"
layers = [-1, -2]

[view.short]
dimensions = 4
normalize = true
"""


def test_one_config_file_serves_all_commands(target, tiny, serve):
    shutil.copytree(tiny, "job/model")
    Path("job/bank.toml").write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    config = f"--config={Path('job/bank.toml').absolute()}"
    assert re.match(r"words: 600 .*\nshort: 600 ", succeed("encode", "a.txt", config))
    assert [view["options"]["width"] for view in list_views("job/bank")] == ["4", "64"]
    assert "1200 entries" in succeed("ls", "--config=job/bank.toml")
    assert '"hit":true' in succeed("get", TEXTS[0], config, "--view=short")
    assert '"shape":[1,2]' in succeed("get", TEXTS[0], config, "--view=short dimensions=2")

    daemon = serve(flags=[config])
    assert [name.split("@")[0] for name in daemon.status().models] == ["small"]
    succeed("encode", "a.txt", config, "--view=short", f"--server={daemon.address}")
    assert count_entries(daemon.store) == 600


def test_a_model_flag_beside_a_config_file_is_never_passed_over(target, tiny, other):
    Path("a.toml").write_text(f'model = ["a={tiny}", "b={other}"]\n[view.own]\nmodel = "a"')
    flags = ["--config=a.toml", "--store=store"]
    unused = run("encode", "a.txt", *flags, "--model=b")
    assert (unused.returncode, 'no view uses --model "b"' in unused.stderr) == (2, True)

    succeed("encode", "a.txt", *flags, "--model=b", "--view=own", "--view=more level=sentence")
    assert '"hit":true' in succeed("get", TEXTS[0], f"--model={tiny}", "--store=store")
    assert '"hit":true' in succeed("get", TEXTS[0], f"--model={other}", "--store=store")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\nstor = "bank"', 'a.toml:2: there is no setting "stor"'),
        ("threads = many", "a.toml:1: this is not TOML"),
        ('device = "gpu"', "a.toml:1: --device"),
        ('[view.a]\nlevle = "word"', 'a.toml:2: there is no setting "levle"'),
        ('[view]\nlevel = "word"', "a view needs a name"),
        ('[view."../a"]\nlevel = "word"', "can't be named"),
    ],
)
def test_mistakes_in_a_config_file_are_explained(target, text, message):
    Path("a.toml").write_text(text)
    assert message in fail("encode", "a.txt", "--config=a.toml", *target)


def kibibytes(text):
    amount, unit = re.search(r"grow by about ([\d.]+) (\w+)", text).groups()
    return float(amount) * {"B": 1 / 1024, "KiB": 1, "MiB": 1024}[unit]


@pytest.mark.parametrize(("level", "error"), [("sentence", 0.1), ("word", 0.05), ("token", 0.25)])
def test_a_dry_run_tells_the_cost_and_changes_nothing(target, level, error):
    flags = [*target, f"--level={level}", "--layers=all"]
    cost = succeed("encode", "a.txt", "a.txt", *flags, "--dry-run", "--out=x.npy")
    assert "1200 inputs: 0 stored (0%), 1200 to compute (600 distinct)" in cost
    assert [path.name for path in Path().iterdir()] == ["a.txt"]

    succeed("encode", "a.txt", *flags)
    assert kibibytes(cost) == pytest.approx(list_views("store")[0]["bytes"] / 1024, rel=error)
    later = succeed("encode", "a.txt", "-", *flags, "--dry-run", input="new\n" * 200)
    assert "800 inputs: 600 stored (75%), 200 to compute (1 distinct)" in later
    assert count_entries("store") == 600


@pytest.mark.parametrize("is_served", [True, False])
def test_a_dry_run_or_a_wrong_pin_changes_no_name(target, tiny, other, serve, is_served):
    daemon = serve(f"small={tiny}")
    served = daemon.status().models
    if not is_served:
        daemon.stop()
    store = f"--store={daemon.store}"
    listed = succeed("ls", store)
    for model in (other, f"small={other}"):
        assert "600 to compute" in succeed("encode", "a.txt", store, "--model", model, "--dry-run")
    assert "has the fingerprint" in fail("get", "a", store, f"--model=small={other}@{'0' * 64}")
    assert succeed("ls", store) == listed
    assert not is_served or daemon.status().models == served


def test_a_dry_run_counts_many_distinct_inputs_from_a_sample(target):
    lines = "".join(f"{number % 150_000}\n" for number in range(200_000))
    cost = succeed("encode", "-", *target, "--dry-run", input=lines)
    assert int(re.search(r"(\d+) distinct", cost)[1]) == pytest.approx(150_000, rel=0.02)


def test_a_killed_encode_goes_on_where_it_was(target, tiny):
    Path("a.txt").write_text("\n".join(f"text {number}" for number in range(12_000)))
    succeed("encode", "a.txt", f"--model={tiny}", "--store=clean", "--out=clean.npy")
    moments, stored = random.Random(0), [0]
    for _ in range(3):
        command = ["embank", "encode", "a.txt", *map(str, target), "--out=x.npy"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            wait_until(Path("store/db/CURRENT").exists)
            wait_until(lambda: sum(f.stat().st_size for f in Path("store/db").glob("*.log")) > 1e5)
            time.sleep(moments.random() / 20)
            process.kill()
        assert not list(Path().glob("x.*"))
        stored.append(count_entries("store"))
        assert stored[-2] < stored[-1] < 12_000
    assert f"{stored[-1]} hits" in succeed("encode", "a.txt", *target, "--out=x.npy")
    assert "12000 entries in 1 view, 0 damaged" in succeed("verify", "--store=store")
    assert_close(np.load("x.npy"), np.load("clean.npy"), 2e-5)


def test_a_slow_model_gets_many_inputs_at_once(target, serve, tiny):
    daemon = serve(tiny)
    flags = [f"--model={tiny}", f"--server={daemon.address}"]
    succeed("get", "loaded", *flags)
    Path("a.txt").write_text("\n".join(f"{TEXTS[0]} {number}" for number in range(7000)))
    worker = daemon.status().worker_pid
    suspend(worker)
    with subprocess.Popen(["embank", "encode", "a.txt", *flags], stdout=subprocess.PIPE) as job:
        try:
            wait_until(lambda: daemon.count_queued() == 7000)
        finally:
            os.kill(worker, signal.SIGCONT)
        assert b"7000 misses" in job.communicate()[0]


def test_a_full_store_stops_an_encode_that_skips_errors(target):
    finished = run("encode", "a.txt", *target, "--max-store-size=32KB", "--on-error=skip")
    assert finished.returncode == 1
    assert "has reached its --max-store-size of 32.0 KiB" in finished.stderr
