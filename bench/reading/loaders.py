"""Lance and LitData as stores of vectors. It runs in the environment python-readers.

usage: loaders.py lance|litdata FOLDER

FOLDER has values.npy with all rows, starts.npy with each entry's first, and groups.json with an
epoch's batches. Each line of standard input asks for an epoch, as in "padded check". The answer is
a line with the XOR of all its bytes, or with 0 unless it was to check them.
"""

import functools
import itertools
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bench.reading import peers
from bench.reading.peers import Array, Group

Epoch = Callable[[list[Group], bool], Iterable[Array]]


class Rows(peers.Peer):
    """Entries that have been read already."""

    def __init__(self, entries: list[Array]) -> None:
        self._entries = entries

    def rows(self, group: Group) -> list[Array]:
        return self._entries

    def batch(self, padded: bool) -> Array:
        return self.padded([0] * len(self._entries))[0] if padded else self.packed([])


def lance_ways(folder: Path, values: Array, starts: Array) -> dict[str, Epoch]:
    """`take` on an uncompressed column, for one or several batches, on up to two threads."""
    import lance
    import pyarrow as pa

    width = values.shape[1]
    flat = pa.array(values.reshape(-1))
    column = (
        pa.FixedSizeListArray.from_arrays(flat, width)
        if len(starts) == len(values) + 1
        else pa.LargeListArray.from_arrays(starts * width, flat)
    )
    field = pa.field("values", column.type, False, {"lance-encoding:compression": "none"})
    table = pa.Table.from_arrays([column], schema=pa.schema([field]))
    dataset = lance.write_dataset(table, folder / "lance", max_rows_per_file=len(starts))

    def read(groups: list[Group], padded: bool) -> list[Array]:
        taken = dataset.take([*itertools.chain(*groups)])["values"]
        taken = taken.chunk(0) if taken.num_chunks == 1 else taken.combine_chunks()
        batches = []
        for group in groups:
            lists, taken = taken[: len(group)], taken[len(group) :]
            rows = lists.flatten().to_numpy().reshape(-1, width)
            if padded:
                ends = lists.value_lengths().to_numpy().cumsum() // width
                rows = Rows(np.split(rows, ends[:-1])).batch(padded)
            batches.append(rows)
        return batches

    def epoch(at_once: int, threads: int, groups: list[Group], padded: bool) -> Iterator[Array]:
        parts: Any = [groups[first : first + at_once] for first in range(0, len(groups), at_once)]
        reader: Any = functools.partial(read, padded=padded)
        return itertools.chain.from_iterable(peers.in_threads(reader, parts, threads))

    return {
        f"{at_once} batches to a call, {threads} threads": functools.partial(
            epoch, at_once, threads
        )
        for at_once, threads in itertools.product((1, 8), (1, 2))
    }


def litdata_ways(folder: Path, values: Array, starts: Array) -> dict[str, Epoch]:
    """By index, or in its own order, which only shuffles within chunks of 64 MB."""
    import litdata
    from litdata.streaming import Cache

    width = values.shape[1]
    cache = Cache(str(folder / "litdata"), chunk_bytes="64MB")
    for index, (start, end) in enumerate(itertools.pairwise(starts.tolist())):
        cache[index] = values[start:end].tobytes()
    cache.done()
    cache.merge()
    singly, in_windows = (
        litdata.StreamingDataset(str(folder / "litdata"), shuffle=True, batch_decode=decode)
        for decode in (0, "auto")
    )

    def batch(items: Iterable[bytes], padded: bool) -> Array:
        entries = [np.frombuffer(item, values.dtype).reshape(-1, width) for item in items]
        return Rows(entries).batch(padded)

    def by_index(groups: list[Group], padded: bool) -> Iterator[Array]:
        return (batch([singly[index] for index in group], padded) for group in groups)

    def in_its_order(dataset: Any, groups: list[Group], padded: bool) -> Iterator[Array]:
        dataset.reset_state_dict()
        items = (item for item in dataset)  # Its own iterator starts again at each `iter`.
        return (batch(itertools.islice(items, len(group)), padded) for group in groups)

    return {
        "by index": by_index,
        "in its own order": functools.partial(in_its_order, singly),
        "in its own order, decoded in windows": functools.partial(in_its_order, in_windows),
    }


def fastest(ways: dict[str, Epoch], groups: list[Group], padded: bool) -> Epoch:
    def seconds(name: str) -> float:
        start = time.perf_counter()
        for _ in ways[name](groups[:64], padded):
            pass
        return time.perf_counter() - start

    best = min(ways, key=lambda name: min(seconds(name), seconds(name)))
    print(f"{sys.argv[1]}, {'padded' if padded else 'packed'}: {best}", file=sys.stderr)
    return ways[best]


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    folder = Path(sys.argv[2])
    values = np.asarray(np.load(folder / "values.npy", mmap_mode="r"))
    make = {"lance": lance_ways, "litdata": litdata_ways}[sys.argv[1]]
    ways = make(folder, values, np.load(folder / "starts.npy"))
    groups = json.loads((folder / "groups.json").read_text())
    tuned = functools.cache(functools.partial(fastest, ways, groups))
    for line in sys.stdin:
        padded = "padded" in line
        batches = tuned(padded)(groups, padded)
        print(peers.consume(batches, check="check" in line), file=answers, flush=True)


if __name__ == "__main__":
    main()
