"""Reads a file of vectors for vector_file.cc.

It gets a path and the name of a tensor or column. It sends the number of inputs, the width, whether
inputs have lengths, and the stored type. It answers each "FIRST COUNT" with those inputs' numbers
of rows as int64 (-1 for a null), followed by their values as float32.
"""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any, Iterator, Sequence

import messages

try:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError as error:
    sys.exit(f"reading vectors needs NumPy and pyarrow in {sys.executable} ({error})")

if TYPE_CHECKING:
    from numpy.typing import NDArray

OBVIOUS = ("values", "embedding", "embeddings", "vector", "vectors", "emb")
# NumPy has no bfloat16.
TENSOR_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I64": "<i8", "I32": "<i4"}


def choose(names: Sequence[str], wanted: str, kind: str) -> str:
    if wanted in names:
        return wanted
    fitting = [name for name in names if name in OBVIOUS] or names
    if len(fitting) == 1 and not wanted:
        return fitting[0]
    if not names:
        raise ValueError(f"it has no {kind} of vectors.")
    lack = f"it has no {kind} of vectors named {wanted!r}" if wanted else f"it has several {kind}s"
    raise ValueError(f"{lack} (it has: {', '.join(names[:20])}). Pick one with --name.")


class Matrix:
    """All rows in one array, and perhaps each input's number of them."""

    def __init__(
        self, values: NDArray[Any], lengths: NDArray[Any] | None, is_bfloat16: bool = False
    ) -> None:
        if values.ndim != 2:
            raise ValueError(
                f"its array has the shape {values.shape}, and must be [rows, width], unpadded."
            )
        if values.dtype.kind != "f" and not is_bfloat16:
            raise ValueError(f"its values are {values.dtype}, and must be floating-point numbers.")
        self._values = values
        self._starts = None
        if lengths is not None:
            is_counts = lengths.ndim == 1 and lengths.dtype.kind in "iu" and (lengths >= 0).all()
            if not is_counts or lengths.sum() != len(values):
                raise ValueError(
                    f"its lengths must be counts that add up to its {len(values)} rows."
                )
            self._starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        self._dtype = "bfloat16" if is_bfloat16 else values.dtype.name
        inputs = len(values if lengths is None else lengths)
        self.shape = (inputs, values.shape[1], lengths is not None, self._dtype)

    def read(self, first: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        end = first + count + 1
        starts = np.arange(first, end) if self._starts is None else self._starts[first:end]
        rows = self._values[starts[0] : starts[-1]]
        if self._dtype == "bfloat16":
            rows = (rows.astype(np.uint32) << 16).view(np.float32)
        return np.diff(starts), rows


def open_npy(path: str) -> Matrix:
    lengths = path[: -len(".npy")] + ".lengths.npy"
    return Matrix(
        np.lib.format.open_memmap(path, "r"),
        np.lib.format.open_memmap(lengths, "r") if os.path.exists(lengths) else None,
    )


def open_safetensors(path: str, wanted: str) -> Matrix:
    file = np.memmap(path, np.uint8, "r")
    size = int.from_bytes(file[:8].tobytes(), "little")
    if size > min(len(file) - 8, 100 << 20):
        raise ValueError("it is not a safetensors file.")
    header = json.loads(file[8 : 8 + size].tobytes())

    def tensor(name: str) -> NDArray[Any]:
        (start, end), dtype = header[name]["data_offsets"], header[name]["dtype"]
        if dtype not in TENSOR_TYPES:
            raise ValueError(f"its tensor {name!r} is {dtype}, and must be F32, F16, BF16 or F64.")
        if 8 + size + end > len(file):
            raise ValueError("it is cut short.")
        return file[8 + size :][start:end].view(TENSOR_TYPES[dtype]).reshape(header[name]["shape"])

    names = [name for name in header if name not in ("__metadata__", "lengths")]
    name = choose(names, wanted, "tensor")
    lengths = tensor("lengths") if "lengths" in header else None
    return Matrix(tensor(name), lengths, header[name]["dtype"] == "BF16")


def unnest(kind: pa.DataType) -> tuple[int, pa.DataType]:
    """How many lists lie within each other, and what the innermost holds."""
    depth = 0
    while isinstance(kind, (pa.ListType, pa.LargeListType, pa.FixedSizeListType)):
        depth, kind = depth + 1, kind.value_type
    return depth, kind


def list_lengths(lists: pa.Array) -> NDArray[np.int64]:
    return np.asarray(lists.value_lengths().fill_null(-1), np.int64)


class Column:
    """A Parquet column that has a list of numbers for each input, or a list of such lists."""

    def __init__(self, path: str, wanted: str) -> None:
        # Opened here, since pyarrow would take some names for addresses.
        self._file = pq.ParquetFile(pa.OSFile(os.fsencode(path)), buffer_size=1 << 20)
        kinds = {field.name: unnest(field.type) for field in self._file.schema_arrow}
        names = [name for name, (depth, item) in kinds.items() if 0 < depth < 3 and is_float(item)]
        self._name = choose(names, wanted, "column")
        depth, item = kinds[self._name]
        self._has_lengths = depth == 2
        self._rewind()
        vectors = (self._vectors(batch).drop_null() for batch in self._batches)
        self._width = next((len(each[0]) for each in vectors if len(each)), 0)
        self._rewind()
        dtype = "float16" if item == pa.float16() else "float32"
        self.shape = (self._file.metadata.num_rows, self._width, self._has_lengths, dtype)

    def _vectors(self, column: pa.Array) -> pa.Array:
        return column.flatten() if self._has_lengths else column

    def _rewind(self) -> None:
        self._position = 0  # Of `_batch`.
        self._batch: pa.Array = pa.array([])
        self._batches: Iterator[pa.Array] = (
            batch.column(self._name)
            for group in range(self._file.metadata.num_row_groups)
            for batch in self._file.iter_batches(256, [group], [self._name], use_threads=False)
        )

    def read(self, first: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        if first < self._position:
            self._rewind()
        pieces = []
        while True:
            start = max(first - self._position, 0)
            if start < len(self._batch):
                pieces.append(self._batch[start : first + count - self._position])
            if self._position + len(self._batch) >= first + count:
                break
            self._position += len(self._batch)
            self._batch = next(self._batches)
        column = pa.concat_arrays(pieces)
        vectors = self._vectors(column) if self._has_lengths else column.drop_null()
        if (list_lengths(vectors) != self._width).any():
            raise ValueError(
                f"a vector in rows {first + 1} to {first + count} lacks the first one's "
                f"{self._width} values."
            )
        lengths = list_lengths(column)
        rows = vectors.flatten().to_numpy(zero_copy_only=False)  # A null becomes NaN.
        return lengths if self._has_lengths else np.where(lengths < 0, -1, 1), rows


def is_float(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind))


def open_vectors(path: str, wanted: str) -> Matrix | Column:
    ending = os.path.splitext(path)[1].lower()
    if ending == ".npy":
        return open_npy(path)
    if ending == ".safetensors":
        return open_safetensors(path, wanted)
    if ending in (".parquet", ".pq"):
        return Column(path, wanted)
    raise ValueError("its name must end in .npy, .safetensors or .parquet.")


def main() -> None:
    try:
        file = open_vectors(os.fsdecode(messages.receive()), os.fsdecode(messages.receive()))
        messages.send(json.dumps(file.shape).encode())
        while True:
            lengths, rows = file.read(*map(int, messages.receive().split()))
            messages.send(lengths.astype("<i8").tobytes() + np.asarray(rows, "<f4").tobytes())
    except (OSError, ValueError, pa.ArrowException) as error:
        sys.exit(" ".join(str(error).split()))
    except (KeyError, TypeError, EOFError):
        sys.exit("its header is malformed.")
