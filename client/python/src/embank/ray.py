"""Encodes a Ray dataset on a cluster, into one store. It needs this package's extra `ray`.

Each actor encodes a batch into a scratch store, and returns that store as its result. So the nodes
need no shared disk, and when an actor dies, Ray's own retry loses nothing.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from typing import Any, Callable, Dict, NamedTuple, Sequence, Union

import numpy as np
import pyarrow
import ray
import ray.data
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from embank import _errors
from embank._client import Path, launch
from embank._inputs import Input
from embank._view import View

Column = Union[str, Sequence[str], Callable[[Dict[str, Any]], Input]]

_STORED = "__embank_stored"
_BATCH_BYTES = 128 << 20


class Encoded(NamedTuple):
    """What `encode` did."""

    inputs: int
    hits: int  # The store had them before.
    skipped: int
    added: int  # Entries. A repeated input has one.


def encode(
    dataset: ray.data.Dataset,
    model: Path,
    store: Path,
    *,
    column: Column = "text",
    on_error: str = "stop",
    actors: int | None = None,
    threads: int | None = None,
    batch_size: int | None = None,
    program: str = "embank",
    **view: Any,
) -> Encoded:
    """Fills `store` with the vectors of `dataset`, and skips what it has.

    Args:
        dataset: Its rows.
        model: As for `embank serve --model`. Every node must find the same files under this name.
        store: A folder on the caller's host, which must be a node of the cluster.
        column: The one with texts or lists of words, two names for pairs, or a function from a row
            to an input.
        on_error: "stop", or "skip" to count the rows that are null or can't be encoded.
        actors: By default one for each GPU or, if there are none, for each node.
        threads: Each actor's CPU threads. By default, all of its host's.
        batch_size: The rows that an actor returns at a time, and redoes if it dies.
        program: The `embank` command, on every node.
        **view: As for `Client.view`.
    """
    if on_error not in ("stop", "skip"):
        raise ValueError(f'on_error must be "stop" or "skip", not {on_error!r}.')
    if view.get("context") and not callable(column):
        raise ValueError("rows have no neighbours. For context, column must give an InContext.")
    model, store = os.fspath(model), os.path.abspath(store)
    with launch(model, store, program=program) as bank:
        target = bank.view(model, **view)
        source = os.path.abspath(model) if os.path.isdir(model) else model
        fingerprint = target.model.rpartition("@")[2]
        pinned = source if source.endswith(fingerprint) else f"{source}@{fingerprint}"
        placement = _place_actors(actors)
        batch_size = batch_size or _batch_size(target)
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        results = (
            dataset.repartition(target_num_rows_per_block=batch_size)
            .map_batches(
                _mark_stored,
                fn_args=(target, column),
                batch_size=None,
                batch_format="pyarrow",
                num_cpus=0,
                scheduling_strategy=here,
            )
            .map_batches(
                _Encoder,
                fn_constructor_args=(pinned, view, column, on_error == "skip", threads, program),
                batch_size=batch_size,
                batch_format="pyarrow",
                **placement,
            )
        )
        totals = np.zeros(4, np.int64)
        for row in results.iter_rows():
            added = _merge(row["store"], store, program) if row["store"] else 0
            totals += (row["inputs"], row["hits"], row["skipped"], added)
    return Encoded(*totals.tolist())


def _place_actors(actors: int | None) -> dict[str, Any]:
    if not ray.is_initialized():
        ray.init()
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    cpus = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not (actors or gpus or cpus):
        raise _errors.Error("the cluster has no node with CPUs or GPUs yet. Pass actors=.")
    return {
        "compute": ray.data.ActorPoolStrategy(size=actors or gpus or len(cpus)),
        "num_gpus": 1 if gpus else 0,
        # One CPU of each node stays free, for reading the dataset.
        "num_cpus": 0 if gpus or actors else min(cpus) - 1,
        "scheduling_strategy": "SPREAD",
    }


def _batch_size(view: View) -> int:
    rows = 1 if view.level == "sentence" else 32
    return int(np.clip(_BATCH_BYTES // (rows * view.width * 4), 64, 8192))


def _read_inputs(table: pyarrow.Table, column: Column) -> list[Any]:
    """None stands for a row with a null."""
    if callable(column):
        return [column(row) for row in table.to_pylist()]
    names = [column] if isinstance(column, str) else list(column)
    if not set(names) <= set(table.column_names) or len(names) not in (1, 2):
        raise ValueError(f"column must be one or two of {table.column_names}, not {column!r}.")
    rows = zip(*(table[name].to_pylist() for name in names))
    return [None if None in row else row if len(row) == 2 else row[0] for row in rows]


def _mark_stored(table: pyarrow.Table, view: View, column: Column) -> pyarrow.Table:
    inputs = _read_inputs(table, column)
    given = [index for index, each in enumerate(inputs) if each is not None]
    stored = np.zeros(len(inputs), bool)
    with contextlib.suppress(_errors.InputError):  # An actor will meet it too.
        stored[given] = view.stored([inputs[index] for index in given])
    return table.append_column(_STORED, pyarrow.array(stored))


def _run(program: str, *arguments: str) -> str:
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise _errors.Error(done.stderr.strip())
    return done.stdout


def _merge(archive: bytes, store: str, program: str) -> int:
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)
        counts = json.loads(_run(program, "merge", f"--store={store}", "--json", folder))
    return int(counts["added"])


class _Encoder:
    def __init__(
        self,
        model: str,
        view: dict[str, Any],
        column: Column,
        skips: bool,
        threads: int | None,
        program: str,
    ) -> None:
        self._column, self._skips, self._program = column, skips, program
        self._scratch = tempfile.TemporaryDirectory(prefix="embank-ray-")
        self._store = os.path.join(self._scratch.name, "store")
        self._bank = launch(model, self._store, threads=threads, program=program)
        self._view = self._bank.view(**view)

    def __call__(self, table: pyarrow.Table) -> pyarrow.Table:
        inputs = _read_inputs(table, self._column)
        misses = [each for each, hit in zip(inputs, table[_STORED].to_pylist()) if not hit]
        good = self._warm(misses)
        return pyarrow.table(
            {
                "inputs": [len(inputs)],
                "hits": [len(inputs) - len(misses)],
                "skipped": [len(misses) - good],
                "store": pyarrow.array(
                    [self._hand_over() if good else b""], pyarrow.large_binary()
                ),
            }
        )

    def _warm(self, inputs: list[Any]) -> int:
        """Returns how many did not fail."""
        if self._skips:
            inputs = [each for each in inputs if each is not None]
        while True:
            try:
                return self._view.warm(inputs, progress=False).inputs
            except _errors.InputError as error:
                if not (self._skips and error.is_fault_of_inputs):
                    first = min(error.failures)
                    cause = f"the input {inputs[first]!r:.80}: {error.failures[first]}"
                    raise _errors.Error(cause) from None
                inputs = [each for index, each in enumerate(inputs) if index not in error.failures]

    def _hand_over(self) -> bytes:
        backup = os.path.join(self._scratch.name, "backup")
        _run(self._program, "backup", f"--store={self._store}", backup)
        _run(self._program, "rm", f"--store={self._store}", f"--view={self._view.id}")
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(backup, ".")
        shutil.rmtree(backup)
        return archive.getvalue()
