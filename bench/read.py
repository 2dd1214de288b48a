"""Shuffled batches from a warm store on the same host, beside the stores that users write."""

import functools
import os
from collections.abc import Callable, Iterable

import numpy as np

from bench import charts, common, peers, workload
from bench.common import Array

Source = Callable[[], Iterable[Array]]


def sources(
    work: workload.Workload, others: dict[str, peers.Peer], padded: bool
) -> dict[str, Source]:
    def reader(peer: peers.Peer) -> Callable[[peers.Group], Array]:
        return (lambda group: peer.padded(group)[0]) if padded else peer.packed

    def one_by_one(group: peers.Group) -> Array:
        batch = work.view.get([work.sentences[index] for index in group], padded=padded)
        return batch.padded()[0] if padded else batch.values

    return {
        "np.memmap": lambda: map(reader(work.memmap), work.groups),
        "np.memmap, prefetch thread": lambda: peers.in_a_thread(reader(work.memmap), work.groups),
        **{
            name: functools.partial(map, reader(peer), work.groups) for name, peer in others.items()
        },
        "embank, view.get": lambda: map(one_by_one, work.groups),
        "embank, view.batches": lambda: (
            batch.padded()[0] if padded else batch.values for batch in work.epoch(padded)
        ),
    }


def measure(
    contenders: dict[str, Source], consume: Callable[[Iterable[Array]], object]
) -> dict[str, float]:
    def epoch(source: Source) -> None:
        consume(source())

    return common.race(
        {name: functools.partial(epoch, source) for name, source in contenders.items()}
    )


def checksums(batches: Iterable[Array]) -> tuple[int, ...]:
    return tuple(map(common.checksum, batches))


def word_vectors(context: common.Context) -> None:
    with workload.prepare(context) as work:
        entries = work.entries()
        others = {
            "LMDB": peers.Lmdb(context.scratch / "lmdb", entries),
            "HDF5": peers.Hdf5(context.scratch / "hdf5", entries),
            "Hugging Face datasets": peers.Datasets(context.scratch / "datasets", entries),
        }
        os.sync()
        columns = {}
        for layout in ("Padded", "Packed"):
            contenders = sources(work, others, padded=layout == "Padded")
            if len({checksums(source()) for source in contenders.values()}) != 1:
                raise SystemExit("the contenders gave different bytes")
            columns[layout] = measure(contenders, common.drain)
            columns[f"{layout}, then read"] = measure(contenders, checksums)

    rates = {
        title: {name: work.payload / t / 1e9 for name, t in times.items()}
        for title, times in columns.items()
    }
    common.print_table(
        ["GB/s (ratio)", *rates],
        [
            [
                name,
                *(
                    f"{rate[name]:.2f} ({rate[name] / rate['np.memmap']:.2f})"
                    for rate in rates.values()
                ),
            ]
            for name in rates["Padded"]
        ],
    )
    if context.charts:
        panels = {f"{title} batches": rates[title] for title in ("Padded", "Packed")}
        charts.save_bars(context.charts / "reading.png", panels, "GB/s of vectors", "{:.1f}")


def sentence_vectors(context: common.Context) -> None:
    texts = [" ".join(words) for words in context.english_sentences()]
    with common.serve(context.scratch / "sentences", common.MINILM, synthetic=True) as daemon:
        view = daemon.bank.view()
        np.save(context.scratch / "sentences.npy", view.get(texts).values)
        matrix = np.asarray(np.load(context.scratch / "sentences.npy", mmap_mode="r"))
        groups = [batch.indices for batch in view.batches(texts, 256, shuffle=True)]
        times = measure(
            {
                "np.memmap": lambda: (matrix[group] for group in groups),
                "embank, view.batches": lambda: (
                    batch.values for batch in view.batches(texts, 256, shuffle=True)
                ),
            },
            common.drain,
        )
    common.print_table(
        ["384 float32, batches of 256", "Sentences a second", "Ratio"],
        [
            [name, f"{len(texts) / t:,.0f}", f"{times['np.memmap'] / t:.2f}"]
            for name, t in times.items()
        ],
    )


def run(context: common.Context) -> None:
    word_vectors(context)
    sentence_vectors(context)
