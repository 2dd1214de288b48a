"""usage: ray_cluster.py CORPUS MODEL STORE REPORT

Encodes the corpus twice on a local Ray cluster of two nodes, and kills an actor in the first run.
"""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Keeps it on loopback.

import psutil
import ray
from ray.cluster_utils import Cluster

import embank.ray

corpus, model, store, report = sys.argv[1:]
texts = Path(corpus).read_text().splitlines()


def find_actors():
    """Each has started a daemon on a scratch store."""
    actors = set()
    for process in psutil.Process().children(recursive=True):
        try:
            if "serve" in process.cmdline() and "embank-ray-" in " ".join(process.cmdline()):
                actors.add(process.parent())
        except psutil.Error:
            continue
    return actors


def kill_an_actor(view):
    deadline = time.monotonic() + 300
    while not view.stored(texts).any() or len(actors := find_actors()) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    nodes = len({actor.ppid() for actor in actors})
    actors.pop().kill()
    return {"nodes_with_actors": nodes, "killed_midway": not view.stored(texts).all()}


def encode():
    dataset = ray.data.from_items(
        [{"text": text} for text in [*texts, None]], override_num_blocks=3
    )
    return embank.ray.encode(dataset, model, store, on_error="skip", threads=1, batch_size=250)


with tempfile.TemporaryDirectory() as scratch, embank.launch(model, store) as bank:
    os.environ["HOME"] = os.environ["TMPDIR"] = os.environ["RAY_TMPDIR"] = scratch
    # Without this file, Ray asks three clouds' metadata services where it runs.
    Path(scratch, "ray_bootstrap_config.yaml").write_text("max_workers: 1\n")
    node = {"num_cpus": 2, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.add_node(**node)
        ray.init(address=cluster.address)
        with ThreadPoolExecutor() as pool:
            killing = pool.submit(kill_an_actor, bank.view())
            results = {"first": encode()._asdict(), **killing.result()}
        results["second"] = encode()._asdict()
    finally:
        ray.shutdown()
        cluster.shutdown()
Path(report).write_text(json.dumps(results))
