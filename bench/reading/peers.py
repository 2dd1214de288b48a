"""The stores that users write for themselves, each read as fast as we could make it go."""

import abc
import collections
import concurrent.futures
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Group = Sequence[int] | Array


def consume(batches: Iterable[Array], check: bool) -> int:
    """To check them, it reads every byte, and returns their XOR. Padding adds nothing to that."""
    checksum = 0
    for batch in batches:
        if check:
            checksum ^= int(np.bitwise_xor.reduce(batch.reshape(-1).view(np.uint64)))
    return checksum


class Peer(abc.ABC):
    @abc.abstractmethod
    def rows(self, group: Group) -> list[Array]:
        """Each sentence's [words, width], without a copy where the library allows it."""

    def packed(self, group: Group) -> Array:
        return np.concatenate(self.rows(group))

    def padded(self, group: Group) -> tuple[Array, Array]:
        sentences = self.rows(group)
        lengths = [len(rows) for rows in sentences]
        # Zeroing only the padding beats np.zeros.
        values = np.empty((len(group), max(lengths), sentences[0].shape[1]), sentences[0].dtype)
        for index, rows in enumerate(sentences):
            values[index, : len(rows)] = rows
            values[index, len(rows) :].view(np.uint8).fill(0)
        return values, np.arange(values.shape[1]) < np.array(lengths)[:, None]


class Memmap(Peer):
    def __init__(self, values: Array, lengths: Sequence[int]) -> None:
        # As a plain array, because slicing the memmap subclass is slow.
        self._values = np.asarray(values)
        self._starts = [0, *np.cumsum(lengths).tolist()]

    def rows(self, group: Group) -> list[Array]:
        return [self._values[self._starts[index] : self._starts[index + 1]] for index in group]


class Lmdb(Peer):
    def __init__(self, path: Path, entries: Sequence[Array]) -> None:
        import lmdb

        self._width = entries[0].shape[1]
        self._database = lmdb.open(str(path), map_size=1 << 36, lock=False, readahead=False)
        with self._database.begin(write=True) as transaction:
            for index, rows in enumerate(entries):
                transaction.put(index.to_bytes(4), rows.tobytes())
        self._get: Any = self._database.begin(buffers=True).get

    def rows(self, group: Group) -> list[Array]:
        return [
            np.frombuffer(self._get(int(index).to_bytes(4)), np.float16).reshape(-1, self._width)
            for index in group
        ]


class Hdf5(Peer):
    """One contiguous dataset, which reads several times faster than a dataset for each sentence."""

    def __init__(self, path: Path, entries: Sequence[Array]) -> None:
        import h5py

        with h5py.File(path, "w") as file:
            file["values"] = np.concatenate(entries)
        self._values = h5py.File(path, "r")["values"]
        self._starts = [0, *np.cumsum([len(rows) for rows in entries]).tolist()]

    def rows(self, group: Group) -> list[Array]:
        return [self._values[self._starts[index] : self._starts[index + 1]] for index in group]


class Datasets(Peer):
    """Hugging Face datasets in its Arrow format, which copies nothing."""

    def __init__(self, path: Path, entries: Sequence[Array]) -> None:
        import datasets

        datasets.disable_progress_bars()
        self._width = entries[0].shape[1]
        datasets.Dataset.from_dict({"values": [rows.reshape(-1) for rows in entries]}).save_to_disk(
            str(path)
        )
        self._dataset: Any = datasets.load_from_disk(str(path)).with_format("arrow")

    def rows(self, group: Group) -> list[Array]:
        column = self._dataset[list(group)]["values"]
        return [item.values.to_numpy().reshape(-1, self._width) for item in column]


def in_threads[T](read: Callable[[Any], T], groups: Iterable[Any], threads: int = 1) -> Iterator[T]:
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        started = collections.deque[concurrent.futures.Future[T]]()
        for group in groups:
            started.append(pool.submit(read, group))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
