"""A column of a data set, between Python values and the arrays of embank.v1.ColumnData."""

from __future__ import annotations

import itertools
import numbers
from typing import TYPE_CHECKING, Any, Iterable, NamedTuple, Sequence

import numpy as np

from embank import _errors
from embank._inputs import as_list, materialize
from embank.v1 import embank_pb2

if TYPE_CHECKING:
    from numpy.typing import NDArray

_INT = embank_pb2.COLUMN_TYPE_INT64
_FLOAT = embank_pb2.COLUMN_TYPE_FLOAT64
_BOOL = embank_pb2.COLUMN_TYPE_BOOL
_TEXT = embank_pb2.COLUMN_TYPE_TEXT
_DTYPES: dict[int, Any] = {_INT: np.dtype("<i8"), _FLOAT: np.dtype("<f8"), _BOOL: np.dtype(bool)}
_LARGEST_EXACT_FLOAT = 2**53


class ColumnSpec(NamedTuple):
    """As embank.v1.DatasetColumn."""

    name: str
    type: Any
    is_list: bool
    has_nulls: bool


def _starts(counts: NDArray[Any]) -> NDArray[np.int64]:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(counts, dtype=np.int64)])


class Column:
    """Some rows of one column."""

    def __init__(
        self, spec: ColumnSpec, values: bytes, text_sizes: bytes, list_lengths: bytes, nulls: bytes
    ) -> None:
        self.spec = spec
        self._values = values
        self._text_sizes = text_sizes
        self._list_lengths = list_lengths
        self._nulls = nulls
        self._item_starts = _starts(np.frombuffer(list_lengths, "<u4")) if spec.is_list else None
        self._text_starts = (
            _starts(np.frombuffer(text_sizes, "<u4")) if spec.type == _TEXT else None
        )

    @classmethod
    def join(cls, spec: ColumnSpec, parts: Sequence[embank_pb2.ColumnData]) -> Column:
        fields = ("values", "text_sizes", "list_lengths", "nulls")
        return cls(spec, *(b"".join([getattr(part, each) for part in parts]) for each in fields))

    @property
    def nbytes(self) -> int:
        return len(self._values) + 3 * (len(self._text_sizes) + len(self._list_lengths))

    def _items(self, start: int, end: int) -> tuple[int, int]:
        starts = self._item_starts
        return (start, end) if starts is None else (int(starts[start]), int(starts[end]))

    def _bytes(self, first: int, last: int) -> bytes:
        if self._text_starts is not None:
            return self._values[self._text_starts[first] : self._text_starts[last]]
        size = _DTYPES[self.spec.type].itemsize
        return self._values[first * size : last * size]

    def to_message(self, start: int, end: int) -> embank_pb2.ColumnData:
        first, last = self._items(start, end)
        return embank_pb2.ColumnData(
            values=self._bytes(first, last),
            text_sizes=self._text_sizes[4 * first : 4 * last],
            list_lengths=self._list_lengths[4 * start : 4 * end],
            nulls=self._nulls[start:end],
        )

    def to_python(self, start: int, end: int) -> Any:
        """The type follows from the spec alone, so that it is the same in every batch."""
        first, last = self._items(start, end)
        data = self._bytes(first, last)
        rows: Any
        if self._text_starts is None:
            rows = np.frombuffer(bytearray(data), _DTYPES[self.spec.type])
        else:
            rows = list(map(bytes.decode, _cut(data, self._text_starts[first : last + 1])))
        if self._item_starts is not None:
            rows = _cut(rows, self._item_starts[start : end + 1])
        if not self.spec.has_nulls:
            return rows
        nulls = self._nulls[start:end]
        if self.spec.type == _FLOAT and not self.spec.is_list:
            rows[np.frombuffer(nulls, bool)] = np.nan
            return rows
        return [None if is_null else row for is_null, row in zip(nulls, as_list(rows))]


def _cut(whole: Any, starts: NDArray[np.int64]) -> list[Any]:
    borders = (starts - starts[0]).tolist()
    return [whole[start:end] for start, end in zip(borders, borders[1:])]


def _is_missing(value: object) -> bool:
    """As pandas also writes it."""
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def _type_of(kind: type) -> Any:
    if issubclass(kind, str):
        return _TEXT
    if issubclass(kind, (bool, np.bool_)):
        return _BOOL
    if issubclass(kind, numbers.Integral):
        return _INT
    return _FLOAT if issubclass(kind, numbers.Real) else None


def _encode_items(items: Sequence[Any]) -> tuple[Any, bytes, bytes]:
    """Their type, their values, and the sizes of texts. None stands for a null."""
    kinds = set(map(type, items)) - {type(None)}
    types = set(map(_type_of, kinds))
    if None in types or (len(types) > 1 and types != {_INT, _FLOAT}):
        found = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise ValueError(f"it has {found}, and must have texts, numbers or bools, or lists of one")
    if types <= {_TEXT}:
        texts = [b"" if item is None else item.encode() for item in items]
        return _TEXT, b"".join(texts), np.fromiter(map(len, texts), "<u4", len(texts)).tobytes()
    kind = _FLOAT if _FLOAT in types else types.pop()
    if _INT in map(_type_of, kinds):
        whole = [int(item) for item in items if isinstance(item, numbers.Integral)]
        limit = _LARGEST_EXACT_FLOAT if kind == _FLOAT else 2**63
        if not -limit <= min(whole) <= max(whole) < limit:
            raise ValueError("it has an integer that is too large to keep exactly. Pass texts")
    values = np.array([0 if item is None else item for item in items], _DTYPES[kind])
    return kind, values.tobytes(), b""


def _encode_array(name: str, array: NDArray[Any]) -> Column:
    kind = {"b": _BOOL, "f": _FLOAT}.get(array.dtype.kind, _INT)
    lengths = np.full(len(array), array.shape[1], "<u4").tobytes() if array.ndim == 2 else b""
    spec = ColumnSpec(name, kind, is_list=array.ndim == 2, has_nulls=False)
    return Column(spec, array.astype(_DTYPES[kind]).tobytes(), b"", lengths, b"")


def _encode_rows(name: str, rows: list[Any]) -> Column:
    kinds = set(map(type, rows))
    if any(hasattr(kind, "tolist") for kind in kinds):
        rows = list(map(as_list, rows))
        kinds = set(map(type, rows))
    if not set(map(_type_of, kinds)) <= {_INT, _FLOAT}:  # Among numbers, NaN is one.
        rows = [None if _is_missing(row) else row for row in rows]
    nulls = bytes([row is None for row in rows])
    is_list = any(issubclass(kind, (list, tuple)) for kind in kinds)
    items, lengths = rows, b""
    if is_list:
        lists = [() if row is None else row for row in rows]
        if not all(isinstance(each, (list, tuple)) and None not in each for each in lists):
            raise ValueError("it has lists, so each row must be a list without None, or be None")
        items = list(itertools.chain.from_iterable(lists))
        lengths = np.fromiter(map(len, lists), "<u4", len(lists)).tobytes()
    kind, values, text_sizes = _encode_items(items)
    spec = ColumnSpec(name, kind, is_list, has_nulls=1 in nulls)
    return Column(spec, values, text_sizes, lengths, nulls if spec.has_nulls else b"")


def encode_column(name: str, values: Iterable[Any], rows: int) -> Column:
    try:
        if not isinstance(name, str):
            raise ValueError("its name must be a str")
        if isinstance(values, (str, bytes, dict, set)) or not hasattr(values, "__iter__"):
            raise ValueError(f"it is a {type(values).__name__}, and must be a list or an array")
        dtype = getattr(values, "dtype", None)
        is_plain = isinstance(dtype, np.dtype) and not np.ma.isMaskedArray(values)
        array = np.asarray(values) if is_plain and np.can_cast(str(dtype), "f8") else None
        if array is not None and array.ndim in (1, 2) and array.dtype != np.uint64:
            count, column = len(array), _encode_array(name, array)
        else:
            listed = materialize(values)
            count, column = len(listed), _encode_rows(name, listed)
    except ValueError as error:
        raise _errors.DatasetError(f"column {name!r}: {error}.") from None
    if count != rows:
        raise _errors.DatasetError(f"column {name!r} has {count} values for {rows} inputs.")
    return column
