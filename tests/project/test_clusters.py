"""Past one machine: shards, Ray, remote workers, bases and replicas."""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import yaml

import embank
from support import models, reference
from support.programs import ROOT, count_entries, fail, list_views, succeed, wait_until
from support.reference import assert_close

TEXTS = [f"Rain hit Oslo {number % 500} times" for number in range(600)]


def assert_like_one_run(store, *flags):
    """The same keys, and the same vectors within rounding."""
    succeed("encode", *flags, "--store=single", "--out=single.npy")
    assert " 0 misses" in succeed("encode", *flags, f"--store={store}", "--out=joined.npy")
    assert count_entries(store) == count_entries("single")
    joined, single = np.load("joined.npy"), np.load("single.npy")
    assert_close(joined, single, 2e-5 if joined.dtype == np.float32 else 5e-3)


@pytest.fixture
def corpus(target):
    Path("corpus").mkdir()
    Path("corpus/a.txt").write_text("\n".join(TEXTS))
    return "corpus/a.txt"


def test_the_slurm_script_gives_what_one_run_does(corpus, tiny):
    flags = [corpus, f"--model={tiny}", "--level=word", "--context=3"]
    for task in (0, 1, 2, 1):
        slurm = {"SLURM_ARRAY_TASK_ID": str(task), "SLURM_ARRAY_TASK_COUNT": "3"}
        script = ROOT / "deploy/slurm/encode.sbatch"
        subprocess.run(["bash", script, "shards", *flags], env=os.environ | slurm, check=True)
    lines = succeed("merge", "--store=bank", "--json", *Path("shards").glob("*.store"))
    counts = list(map(json.loads, lines.splitlines()))
    assert [(each["added"] > 100, each["equal"] + each["conflicts"]) for each in counts] == [
        (True, 0)
    ] * 3
    assert_like_one_run("bank", *flags)


def test_the_kubernetes_jobs_give_what_one_run_does(corpus, tiny):
    def run_pods(name):
        job = yaml.safe_load((ROOT / "deploy/kubernetes" / name).read_text())["spec"]
        (container,) = job["template"]["spec"]["containers"]
        for index in range(job.get("completions", 1)):
            env = {
                "JOB_COMPLETION_INDEX": str(index),
                "MODEL": str(tiny),
                "SCRATCH": f"{name}{index}",
            }
            subprocess.run(
                container["command"] + container["args"], env=os.environ | env, check=True
            )

    run_pods("encode-job.yaml")
    run_pods("merge-job.yaml")
    assert_like_one_run("bank", corpus, f"--model={tiny}", "--level=word", "--dtype=float16")


def test_a_shard_counts_from_zero(corpus, target):
    assert "from 0 to N - 1" in fail("encode", corpus, *target, "--shard=4/4")


def test_a_shard_writes_no_rows_that_would_shift_against_their_records(corpus, target):
    assert "merge the shards" in fail("encode", corpus, *target, "--shard=1/2", "--out=x.npy")
    assert not Path("x.npy").exists()
    succeed("encode", corpus, *target, "--shard=0/1", "--out=x.npy")
    assert len(np.load("x.npy")) == len(TEXTS)


@pytest.mark.extended
@pytest.mark.crashes("embank-ray-.* signal (9|15)$")  # Ray ends the children of its actors.
def test_ray_survives_a_killed_actor(corpus, tiny):
    Path(corpus).write_text("\n".join(f"text {number % 2900}" for number in range(3000)))
    script = ROOT / "tests/support/scripts/ray_cluster.py"
    command = [os.environ["EMBANK_RAY_PYTHON"], script, corpus, tiny, "bank", "report.json"]
    subprocess.run(command, check=True, timeout=600)
    report = json.loads(Path("report.json").read_text())
    # The last 100 texts repeat the first, which may be stored by then.
    assert report["first"].pop("hits") <= 100
    assert report == {
        "nodes_with_actors": 2,
        "killed_midway": True,
        "first": {"inputs": 3001, "skipped": 1, "added": 2900},
        "second": {"inputs": 3001, "hits": 3000, "skipped": 1, "added": 0},
    }
    assert_like_one_run("bank", corpus, f"--model={tiny}")


class LoneWorker:
    def __init__(self, log, model, address="127.0.0.1:0"):
        command = ["embank-worker", f"--listen={address}", f"--model={model}", "--device=cpu"]
        with log.open("w") as file:
            self.process = subprocess.Popen([*command, "--threads=1"], stderr=file)
        wait_until(lambda: "listening on" in log.read_text() or self.process.poll() is not None)
        self.address = log.read_text().split("listening on ")[1].split()[0]


@pytest.fixture
def start_worker(tmp_path):
    started = []

    def start(*arguments):
        started.append(LoneWorker(tmp_path / f"worker{len(started)}.log", *arguments))
        return started[-1]

    yield start
    for worker in started:
        if worker.process.poll() is None:
            worker.process.terminate()
            assert worker.process.wait() == 0


def serve_remotely(serve, model, workers):
    return serve(model, flags=[f"--worker={worker.address}" for worker in workers], device=None)


def test_remote_workers_share_the_misses_and_outlive_each_other(
    serve, start_worker, tiny, tiny_copy
):
    workers = [start_worker(tiny_copy), start_worker(tiny)]
    daemon = serve_remotely(serve, tiny, workers)
    view = daemon.client().view()
    assert_close(view.get(TEXTS).values, reference.sentence_vectors(tiny, TEXTS))
    wait_until(lambda: all(f"at {worker.address}" in daemon.log for worker in workers))

    texts = [f"text {number}" for number in range(6000)]
    killer = threading.Thread(
        target=lambda: (
            wait_until(lambda: daemon.status().computed > 700) and workers[0].process.kill()
        )
    )
    killer.start()
    assert view.warm(texts, progress=False).inputs == 6000
    killer.join()
    assert (daemon.status().computed, daemon.status().worker_starts) == (6500, 0)

    workers[1].process.kill()
    with pytest.raises(embank.InputError, match=r"the worker at 127\.0\.0\.1:\d+ does not answer"):
        view.get(["unseen"])
    start_worker(tiny, workers[0].address)
    assert view.get(["unseen", TEXTS[0]]).hits == 1


def test_a_remote_worker_loads_only_its_own_models(serve, start_worker, tiny, tmp_path):
    worker = start_worker(models.write_encoder(tmp_path / "other", seed=1))
    with pytest.raises(embank.InputError, match=f"{worker.address}: the worker has no model"):
        serve_remotely(serve, tiny, [worker]).client().view().get(["Rain"])
    refusal = subprocess.run(
        ["embank-worker", "--listen=127.0.0.1:0"], capture_output=True, text=True
    )
    assert (refusal.returncode, "--model" in refusal.stderr) == (1, True)


@pytest.fixture
def base(corpus, tiny):
    succeed("encode", corpus, f"--model=small={tiny}", "--store=store", "--out=x.npy")
    succeed("backup", "--store=store", "base")
    return Path("base").absolute()


def describe(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def test_daemons_share_a_base_and_keep_their_misses(serve, base):
    before = describe(base)
    for daemon in [serve(flags=[f"--base={base}"]) for _ in range(2)]:
        batch = daemon.client().view("small").get([*TEXTS, "new"])
        assert (batch.hits, batch.values[:-1].tobytes()) == (600, np.load("x.npy").tobytes())
        views = list_views(daemon.store)
        assert [(view["entries"], view["in_base"]) for view in views] == [(1, False), (500, True)]
    assert [(view["entries"], view["in_base"]) for view in list_views(base)] == [(500, False)]
    assert "being read as a --base" in fail("rm", f"--store={base}", "--model=small")
    assert describe(base) == before


def test_launch_takes_a_base_and_a_limit(base):
    with embank.launch([], "local", base=base, max_store_size=1) as bank:
        assert bank.view("small").get(TEXTS).hits == 600
        with pytest.raises(embank.InputError, match="max-store-size"):
            bank.view("small").get(["new"])


def test_a_base_must_not_be_in_use(daemon, target):
    assert "make one with `embank backup`" in fail("serve", *target, f"--base={daemon.store}")


def test_clients_go_on_with_another_replica(serve, base, way, corpus):
    replicas = [serve(flags=[f"--base={base}"], has_store=False) for _ in range(2)]
    addresses = [each.tcp_address if way == "tcp" else each.address for each in replicas]
    view = embank.Client(addresses, shared_memory=way == "shared memory").view("small")
    with pytest.raises(embank.InputError, match="read-only replica"):
        view.get(["unseen"])
    for step, batch in enumerate(view.batches(TEXTS, 20)):
        assert batch.values.tobytes() == np.load("x.npy")[batch.indices].tobytes()
        if step == 0:  # Soon afterwards, the rest of so small an epoch has been fetched.
            replicas[0].stop()
    assert replicas[1].status().hits > 0
    servers = [f"--server={address}" for address in addresses]
    assert "600 hits" in succeed("encode", corpus, "--model=small", *servers)


def test_a_store_that_another_host_holds_is_refused_even_without_locks(base):
    owner = base / "owner.json"
    owner.write_text(
        json.dumps({"host": "node17", "pid": 7, "address": f"unix:{base}/embank.sock"})
    )
    is_dead = threading.Event()

    def beat():
        while not is_dead.is_set():
            owner.touch()
            time.sleep(0.2)

    threading.Thread(target=beat, daemon=True).start()
    try:
        for command in ("serve", "ls"):
            assert "in use by process 7 on host node17" in fail(command, f"--store={base}")
    finally:
        is_dead.set()
    time.sleep(0.3)
    assert count_entries(base) == 500
