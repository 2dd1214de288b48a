"""A store of 10 GB: filling it, and reading it with and without the page cache."""

import collections
import itertools
import os
import resource
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench import common
from bench.reading import contest, disk, peers

STORE_BYTES = 10 * 10**9
WIDTH = 3072
ROUNDS = 3
EMPTIED = "Padded, page cache emptied"
PACKED = "Packed, page cache warm"
PADDED = "Padded, page cache warm"


def make_sentences(context: common.Context) -> list[list[str]]:
    """The English corpora over and over, with a serial number in each sentence's first word."""
    sentences: list[list[str]] = []
    payload = 0
    for words in itertools.cycle(context.english_sentences()):
        sentences.append([f"{words[0]}{len(sentences)}", *words[1:]])
        payload += len(words) * WIDTH * 2
        if payload >= STORE_BYTES:
            break
    return sentences


def write_plainly(path: Path, size: int) -> None:
    block = np.random.default_rng(0).bytes(4 << 20)
    with path.open("wb", buffering=0) as file:
        for done in range(0, size, len(block)):
            file.write(block[: size - done])
        os.fsync(file.fileno())


def fill(store: Path, flat: Path, sentences: list[list[str]], payload: int) -> None:
    plain = common.seconds(lambda: write_plainly(flat, payload))
    disk.empty_page_cache([flat])
    blocks_before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    with common.serve(store, common.BERT, synthetic=True) as daemon:
        start = time.perf_counter()
        common.word_view(daemon.bank).warm(sentences, progress=False)
        memory = daemon.peak_memory()
    os.sync()
    filling = time.perf_counter() - start
    written = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks_before) * 512
    on_disk = sum(path.stat().st_blocks * 512 for path in disk.files_of(store))
    common.print_rates(
        "Writing, until synced", payload, {"a plain sequential write": plain, "embank": filling}
    )
    print(f"\nBytes written per byte stored: {written / payload:.3f}")
    print(f"Bytes on disk per byte stored: {on_disk / payload:.3f}")
    print(f"The daemon's peak memory: {memory / 1e6:.0f} MB")


Costs = dict[str, dict[str, list[contest.Cost]]]  # By work, and then by contender.


def time_embank(store: Path, sentences: list[list[str]], costs: Costs) -> int:
    """Returns the daemon's memory."""
    with common.serve(store, common.BERT) as daemon:
        view = common.word_view(daemon.bank)
        packed, padded = (
            view.batches(sentences, 32, shuffle=True, padded=p) for p in (False, True)
        )
        epochs = {
            PACKED: contest.of(lambda: (batch.values for batch in packed)),
            PADDED: contest.of(lambda: (batch.padded()[0] for batch in padded)),
        }
        disk.empty_page_cache(disk.files_of(store))
        costs[EMPTIED]["embank, view.batches"].append(contest.cost(epochs[PADDED]))
        for work, epoch in epochs.items():
            costs[work]["embank, view.batches"].append(contest.cost(epoch))
        if daemon.bank.status().misses:
            raise SystemExit("the store lost entries")
        return common.own_memory(daemon.process.pid)


def time_memmap(flat: Path, lengths: list[int], in_a_thread: bool, costs: Costs) -> None:
    name = "np.memmap, prefetch thread" if in_a_thread else contest.MEMMAP
    order = np.random.default_rng(0).permutation(len(lengths)).tolist()
    groups = [order[first : first + 32] for first in range(0, len(order), 32)]

    def time_epoch(work: str, read: Callable[[peers.Group], peers.Array]) -> None:
        batches = peers.in_threads(read, groups) if in_a_thread else map(read, groups)
        costs[work][name].append(contest.cost(contest.of(lambda: batches)))

    disk.empty_page_cache([flat])
    memmap = peers.Memmap(np.memmap(flat, np.float16, "r").reshape(-1, WIDTH), lengths)
    time_epoch(EMPTIED, lambda group: memmap.padded(group)[0])
    time_epoch(PACKED, memmap.packed)
    time_epoch(PADDED, lambda group: memmap.padded(group)[0])


def run(context: common.Context) -> None:
    sentences = make_sentences(context)
    lengths = [len(words) for words in sentences]
    payload = sum(lengths) * WIDTH * 2
    print(f"{len(sentences)} sentences, {payload / 1e9:.1f} GB")
    store, flat = context.scratch / "store", context.scratch / "memmap"
    fill(store, flat, sentences, payload)

    costs: Costs = collections.defaultdict(lambda: collections.defaultdict(list))
    for _ in range(ROUNDS):
        # Both may not fit in memory at once.
        disk.empty_page_cache(disk.files_of(store))
        for in_a_thread in (False, True):
            time_memmap(flat, lengths, in_a_thread, costs)
        disk.empty_page_cache([flat])
        memory = time_embank(store, sentences, costs)
    for work, by_name in costs.items():
        typical = {name: contest.typical(each) for name, each in by_name.items()}
        contest.print_costs(work, payload, typical)
    print(f"\nThe daemon's memory after reading: {memory / 1e6:.0f} MB")
    disk.print_look_ups(store, common.BERT, common.word_view, sentences, payload)
