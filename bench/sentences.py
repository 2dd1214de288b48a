"""Sentence vectors, which are so small that the cost of finding each is what counts."""

import concurrent.futures
import functools
import multiprocessing
import statistics
from pathlib import Path

import numpy as np

import embank
from bench import common, remote
from bench.reading import contest, disk, peers

BATCH_SIZE = 256
# With the rounds of each.
SIZES = {150_000: 25, 1_500_000: 5}


def make_texts(context: common.Context, count: int) -> list[str]:
    """The English corpora over and over, with a serial number after each sentence."""
    texts = [" ".join(words) for words in context.english_sentences()]
    return [f"{texts[number % len(texts)]} {number}" for number in range(count)]


def time_first_epoch(address: str, texts: list[str]) -> float:
    with embank.Client(address) as bank:
        view = bank.view()
        return common.seconds(
            lambda: common.drain(b.values for b in view.batches(texts, BATCH_SIZE, shuffle=True))
        )


def first_epoch(daemon: common.Daemon, texts: list[str]) -> float:
    """Sentences a second, in a new process."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return len(texts) / pool.submit(time_first_epoch, daemon.bank.address, texts).result()


def first_epochs(store: Path, texts: list[str]) -> None:
    rates, memory = [], []
    for _ in range(3):
        with common.serve(store, common.MINILM, synthetic=True) as daemon:
            daemon.bank.view().get(texts[:1])
            before = common.own_memory(daemon.process.pid)
            rates.append([first_epoch(daemon, texts) for _ in range(3)])
            memory.append((common.own_memory(daemon.process.pid) - before) / len(texts))
    common.print_table(
        ["The first epoch of a new process", "Sentences a second"],
        [
            ["On a new daemon", f"{statistics.median(each[0] for each in rates):,.0f}"],
            ["On one that has served them", f"{np.median([each[1:] for each in rates]):,.0f}"],
        ],
    )
    print(f"\nThe daemon grows by {statistics.median(memory):.0f} bytes an input.")


def later_epochs(daemon: common.Daemon, texts: list[str], folder: Path, rounds: int) -> None:
    view = daemon.bank.view()
    in_order = [batch.values for batch in view.batches(texts, BATCH_SIZE)]
    np.save(folder / "values.npy", np.concatenate(in_order))
    del in_order
    matrix = np.asarray(np.load(folder / "values.npy", mmap_mode="r"))
    batches = view.batches(texts, BATCH_SIZE, shuffle=True)
    groups = [batch.indices.copy() for batch in batches]
    take = functools.partial(matrix.take, axis=0)
    memmap = {contest.MEMMAP: contest.of(lambda: (matrix[group] for group in groups))}
    field = {
        **memmap,
        "np.memmap, take": contest.of(lambda: map(take, groups)),
        "np.memmap, take in a prefetch thread": contest.of(lambda: peers.in_threads(take, groups)),
        "embank, view.batches": contest.of(lambda: (batch.values for batch in batches)),
    }
    for title, check in (("Later epochs", False), ("Later epochs, then read", True)):
        contest.print_costs(title, matrix.nbytes, contest.race(field, rounds, check))
    if len(texts) > min(SIZES):  # The rest would take minutes.
        return
    with contest.loaders(folder, [1] * len(texts), groups, ["Lance", "LitData"]) as loaders:
        field = {
            **memmap,
            **{name: functools.partial(each.epoch, False) for name, each in loaders.items()},
            "embank, view.get": contest.of(
                lambda: (view.get([texts[at] for at in group.tolist()]).values for group in groups)
            ),
        }
        contest.print_costs("Slower ways", matrix.nbytes, contest.race(field, rounds=3))
    with embank.Client(daemon.tcp_address, shared_memory=False) as bank:
        remote.race(bank.view(), texts, groups, [take(group).nbytes for group in groups])


def run(context: common.Context) -> None:
    for count, rounds in SIZES.items():
        print(f"\n{count:,} sentences of 384 float32, in batches of {BATCH_SIZE}")
        texts = make_texts(context, count)
        folder = context.scratch / str(count)
        store = folder / "store"
        with common.serve(store, common.MINILM, synthetic=True) as daemon:
            daemon.bank.view().warm(texts, progress=False)
        first_epochs(store, texts)
        with common.serve(store, common.MINILM, synthetic=True) as daemon:
            later_epochs(daemon, texts, folder, rounds)
        disk.print_look_ups(store, common.MINILM, embank.Client.view, texts, count * 384 * 4)
