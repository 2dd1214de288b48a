"""Epochs of several stores, by turns: the same bytes, in how much time, for how much CPU."""

import contextlib
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from bench import common
from bench.reading import peers
from bench.reading.peers import Array

# Reads an epoch. To check it, it reads every byte as a trainer would, and returns their XOR.
Contender = Callable[[bool], int]

MEMMAP = "np.memmap"


class Cost(NamedTuple):
    """Of an epoch, in seconds. `cpu` is the whole machine's, with the daemon and the kernel."""

    wall: float
    cpu: float


def of(batches: Callable[[], Iterable[Array]]) -> Contender:
    return lambda check: peers.consume(batches(), check)


def busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.irq + times.softirq)


def cost(contender: Contender, check: bool = False) -> Cost:
    cpu, start = busy_seconds(), time.perf_counter()
    contender(check)
    return Cost(time.perf_counter() - start, busy_seconds() - cpu)


def typical(costs: Sequence[Cost]) -> Cost:
    """The CPU's time comes in ticks, which only a mean evens out."""
    return Cost(statistics.median(c.wall for c in costs), statistics.mean(c.cpu for c in costs))


def race(contenders: Mapping[str, Contender], rounds: int, check: bool = False) -> dict[str, Cost]:
    """They take turns, after a round that warms up and compares their bytes."""
    checksums = {name: contender(True) for name, contender in contenders.items()}
    if len(set(checksums.values())) != 1:
        raise SystemExit(f"the contenders gave different bytes: {checksums}")
    turns = [[cost(each, check) for each in contenders.values()] for _ in range(rounds)]
    return dict(zip(contenders, map(typical, zip(*turns, strict=True)), strict=True))


def print_costs(title: str, payload: int, costs: Mapping[str, Cost]) -> None:
    """The first is the peer."""
    peer = next(iter(costs.values())).wall
    common.print_table(
        [title, "GB/s", "Ratio", "CPU, ns a byte"],
        [
            [
                name,
                f"{payload / wall / 1e9:.2f}",
                f"{peer / wall:.2f}",
                f"{cpu / payload * 1e9:.2f}",
            ]
            for name, (wall, cpu) in costs.items()
        ],
    )


class Loader:
    """A process of loaders.py, which is idle between its turns."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def epoch(self, padded: bool, check: bool) -> int:
        assert self._process.stdout
        print("padded" * padded, "check" * check, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise SystemExit("a peer failed")
        return int(answer)


@contextlib.contextmanager
def loaders(
    folder: Path, lengths: Sequence[int], groups: Sequence[peers.Group], names: Iterable[str]
) -> Iterator[dict[str, Loader]]:
    """Lance or LitData, over the rows that `folder` has in values.npy."""
    np.save(folder / "starts.npy", np.cumsum([0, *lengths]))
    (folder / "groups.json").write_text(json.dumps([np.asarray(g).tolist() for g in groups]))
    python, pipe = os.environ["EMBANK_READERS_PYTHON"], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        started = {}
        for name in names:
            command = [python, "-m", "bench.reading.loaders", name.lower(), str(folder)]
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=common.ROOT)
            started[name] = Loader(stack.enter_context(process))
            started[name].epoch(padded=False, check=False)  # It has written its files.
        os.sync()
        yield started
