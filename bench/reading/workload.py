"""What the reading benchmarks share: a warm store, and the same vectors in a memory-mapped file."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator

import numpy as np

import embank
from bench import common
from bench.common import Array
from bench.reading import peers

BATCH_SIZE = 32


@dataclasses.dataclass
class Workload:
    daemon: common.Daemon
    view: embank.View
    sentences: list[list[str]]
    groups: list[list[int]]  # The batches of `epoch`, for the peers.
    memmap: peers.Memmap
    payload: int

    def epoch(self, padded: bool) -> embank.Batches[embank.Batch]:
        return self.view.batches(self.sentences, BATCH_SIZE, shuffle=True, padded=padded)

    def entries(self) -> list[Array]:
        return self.memmap.rows(range(len(self.sentences)))


@contextlib.contextmanager
def prepare(context: common.Context) -> Iterator[Workload]:
    sentences = context.english_sentences()
    store = context.scratch / "store"
    with common.serve(store, common.BERT, synthetic=True) as filler:
        common.word_view(filler.bank).warm(sentences, progress=False)
    with common.serve(store, common.BERT) as daemon:
        view = common.word_view(daemon.bank)
        everything = view.get(sentences)
        np.save(context.scratch / "values.npy", everything.values)
        values = np.load(context.scratch / "values.npy", mmap_mode="r")
        memmap = peers.Memmap(values, everything.lengths.tolist())
        payload = everything.values.nbytes
        del everything
        groups = [
            batch.indices.tolist() for batch in view.batches(sentences, BATCH_SIZE, shuffle=True)
        ]
        print(f"{len(sentences)} sentences, {payload / 1e6:.0f} MB")
        os.sync()
        yield Workload(daemon, view, sentences, groups, memmap, payload)
