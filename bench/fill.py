"""Filling a store of 10 GB until it is synced, beside a plain sequential write."""

import dataclasses
import itertools
import os
import resource
import shutil
import statistics
import time
from pathlib import Path

import numpy as np

from bench import common, turns
from bench.reading import disk

STORE_BYTES = 10 * 10**9
WIDTH = 3072


@dataclasses.dataclass
class Filling:
    seconds: float
    bytes_written: int
    bytes_on_disk: int
    peak_memory: int


def make_sentences(context: common.Context) -> list[list[str]]:
    """The English corpora over and over, with a serial number in each sentence's first word."""
    sentences: list[list[str]] = []
    payload = 0
    for words in itertools.cycle(context.english_sentences()):
        sentences.append([f"{words[0]}{len(sentences)}", *words[1:]])
        payload += len(words) * WIDTH * 2
        if payload >= STORE_BYTES // context.every:
            break
    return sentences


def payload_of(sentences: list[list[str]]) -> int:
    return sum(map(len, sentences)) * WIDTH * 2


def write_plainly(path: Path, size: int) -> float:
    """Returns seconds."""
    block = np.random.default_rng(0).bytes(4 << 20)
    start = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        for done in range(0, size, len(block)):
            file.write(block[: size - done])
        os.fsync(file.fileno())
    return time.perf_counter() - start


def fill_store(store: Path, sentences: list[list[str]]) -> Filling:
    blocks_before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    with common.serve(store, common.BERT, synthetic=True) as daemon:
        start = time.perf_counter()
        common.word_view(daemon.bank).warm(sentences, progress=False)
        memory = daemon.peak_memory()
    os.sync()
    seconds = time.perf_counter() - start
    written = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks_before) * 512
    on_disk = sum(path.stat().st_blocks * 512 for path in disk.files_of(store))
    return Filling(seconds, written, on_disk, memory)


def run(context: common.Context) -> None:
    sentences = make_sentences(context)
    payload = payload_of(sentences)
    print(f"{len(sentences)} sentences, {payload / 1e9:.1f} GB")
    store, flat = context.scratch / "store", context.scratch / "plain"
    fillings = []

    # Each syncs first, so that it does not pay for the deleting of the other's files.
    def plain(_: int) -> float:
        os.sync()
        seconds = write_plainly(flat, payload)
        flat.unlink()
        return seconds

    def ours(_: int) -> float:
        os.sync()
        fillings.append(fill_store(store, sentences))
        shutil.rmtree(store)
        return fillings[-1].seconds

    peer = "A plain sequential write"
    times = turns.alternate({peer: plain, "embank": ours}, range(context.turns or 6))
    common.print_table(
        ("Writing, until synced", "GB/s", "By turn"),
        [
            (
                name,
                f"{payload / statistics.geometric_mean(each) / 1e9:.2f}",
                ", ".join(f"{payload / seconds / 1e9:.2f}" for seconds in each),
            )
            for name, each in times.items()
        ],
    )
    written = statistics.mean(each.bytes_written for each in fillings)
    on_disk = statistics.mean(each.bytes_on_disk for each in fillings)
    print(f"\nembank's ratio (95% interval): {turns.ratio(times[peer], times['embank'])}")
    print(f"Bytes written per byte stored: {written / payload:.3f}")
    print(f"Bytes on disk per byte stored: {on_disk / payload:.3f}")
    print(f"The daemon's peak memory: {max(each.peak_memory for each in fillings) / 1e6:.0f} MB")
