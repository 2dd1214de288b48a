"""A store of 10 GB: reading it with and without the page cache."""

import collections
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench import common, fill
from bench.reading import contest, disk, peers

ROUNDS = 3
EMPTIED = "Padded, page cache emptied"
PACKED = "Packed, page cache warm"
PADDED = "Padded, page cache warm"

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
    memmap = peers.Memmap(np.memmap(flat, np.float16, "r").reshape(-1, fill.WIDTH), lengths)
    time_epoch(EMPTIED, lambda group: memmap.padded(group)[0])
    time_epoch(PACKED, memmap.packed)
    time_epoch(PADDED, lambda group: memmap.padded(group)[0])


def run(context: common.Context) -> None:
    sentences = fill.make_sentences(context)
    lengths = [len(words) for words in sentences]
    payload = fill.payload_of(sentences)
    print(f"{len(sentences)} sentences, {payload / 1e9:.1f} GB")
    store, flat = context.scratch / "store", context.scratch / "memmap"
    fill.write_plainly(flat, payload)
    disk.empty_page_cache([flat])
    fill.fill_store(store, sentences)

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
