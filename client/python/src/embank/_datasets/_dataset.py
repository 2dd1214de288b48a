from __future__ import annotations

import copy
import hashlib
import operator
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence, overload

import numpy as np

from embank import _errors
from embank._connection._link import Link
from embank._datasets._column import Column, ColumnSpec
from embank._inputs import InContext, Input, Rows, Tokens
from embank._transports._transport import encode_varint
from embank.v1 import admin_pb2, embank_pb2, local_pb2

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from embank._fetching._schedule import Indices

_ROWS_PER_REQUEST = 1 << 16
_INPUTS_PER_REQUEST = 1 << 12
_POSITIONS_TAG = bytes([embank_pb2.DatasetRows.POSITIONS_FIELD_NUMBER << 3 | 2])


class Dataset(Rows):
    """What `Client.dataset` returns: inputs and columns that stay in the store.

    A view takes it wherever it takes a list of inputs. It keeps the contents that it was opened
    with, even after its name is defined again. It is thread-safe, picklable and fork-safe.

    `dataset[3]` is an input, and only the store's owner can read it. A slice, a
    list of positions or a mask gives a Dataset of those rows.

    Attributes:
        name: Its name in the store.
        id: Follows from the contents of the whole data set.
    """

    def __init__(self, link: Link, described: embank_pb2.Dataset) -> None:
        self.name = described.name
        self.id = described.id
        self._link = link
        self._specs = [
            ColumnSpec(each.name, each.type, each.is_list, each.has_nulls)
            for each in described.columns
        ]
        self._positions: range | Indices = range(described.rows)

    @classmethod
    def _open(cls, link: Link, name: str) -> Dataset:
        request = local_pb2.LocalRequest()
        request.read_dataset.rows.dataset = name
        with _errors.about_datasets():
            return cls(link, link.call(request).last.read_dataset.dataset)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        columns = f", with {', '.join(self.columns)}" if self._specs else ""
        return f"<embank.Dataset {self.name}: {len(self)} inputs{columns}>"

    @property
    def columns(self) -> Mapping[str, Any]:
        """Each column, whole, as in `Batch.columns`. It is read each time that it is looked up."""
        return _WholeColumns(self)

    @overload
    def __getitem__(self, rows: int) -> Input: ...

    @overload
    def __getitem__(self, rows: slice | Sequence[int] | NDArray[Any]) -> Dataset: ...

    def __getitem__(self, rows: Any) -> Input | Dataset:
        if isinstance(rows, slice):
            return self._with(self._positions[rows])
        if isinstance(rows, str):
            raise TypeError(f"a data set is indexed by position. Use dataset.columns[{rows!r}].")
        indices = np.asarray(rows)
        if indices.ndim == 0:
            return next(iter(self[[operator.index(rows)]]))
        if indices.dtype == bool and indices.shape == (len(self),):
            return self._take(np.flatnonzero(indices))
        if indices.ndim != 1 or (len(indices) and indices.dtype.kind not in "iu"):
            raise IndexError(f"give positions, or a mask of {len(self)} bools.")
        outside = indices[(indices < -len(self)) | (indices >= len(self))]
        if len(outside):
            raise IndexError(f"the data set has {len(self)} rows, and none at {outside[0]}.")
        return self._take(indices.astype(np.int64) % max(len(self), 1))

    def __iter__(self) -> Iterator[Input]:
        first = 0
        while first < len(self):
            # One word is enough to tell which rows have a context.
            for message in self[first : first + _INPUTS_PER_REQUEST]._read_inputs(context=1):
                if message.words.left or message.words.right:
                    yield _StoredSentence(message.words.words, self[first : first + 1])
                else:
                    yield _to_python(message)
                first += 1

    def _read_inputs(self, context: int) -> Sequence[embank_pb2.Input]:
        """Those of its first rows."""
        request = local_pb2.LocalRequest(read_inputs=admin_pb2.ReadInputsRequest(context=context))
        self._select(request.read_inputs.rows, [])
        with _errors.about_datasets():
            return self._link.call_as_owner([request]).last.read_inputs.inputs

    def _with(self, positions: range | Indices) -> Dataset:
        part = copy.copy(self)
        part._positions = positions
        return part

    def _take(self, indices: Indices) -> Dataset:
        own = self._positions
        return self._with(
            own.start + own.step * indices if isinstance(own, range) else own[indices]
        )

    def _position_bytes(self) -> bytes:
        own = self._positions
        array = np.arange(own.start, own.stop, own.step) if isinstance(own, range) else own
        return array.astype("<i8", copy=False).tobytes()

    @property
    def _identity(self) -> str:
        """For a state of batches. Without the name, since a copy may have another."""
        own = self._positions
        if isinstance(own, range):
            return f"{self.id}[{own.start}:{own.stop}:{own.step}]"
        return f"{self.id}[{hashlib.sha256(np.ascontiguousarray(own).data).hexdigest()[:32]}]"

    @staticmethod
    def _join(parts: Sequence[Dataset]) -> Dataset:
        if any(part.id != parts[0].id for part in parts):
            raise ValueError(
                "a batch can't have rows of several data sets. Define one of them all."
            )
        return parts[0]._with(np.frombuffer(b"".join(map(Dataset._position_bytes, parts)), "<i8"))

    def _select(self, message: embank_pb2.DatasetRows, columns: Sequence[ColumnSpec]) -> None:
        message.dataset = f"{self.name}@{self.id}"
        message.columns.extend([spec.name for spec in columns])
        # As bytes, because adding numbers one by one takes longer than reading their vectors.
        positions = self._position_bytes()
        message.MergeFromString(_POSITIONS_TAG + encode_varint(len(positions)) + positions)

    def _read(
        self, columns: Sequence[ColumnSpec], with_lengths: bool = False
    ) -> Iterator[embank_pb2.ReadDatasetResponse]:
        first = 0
        while first < len(self):
            request = local_pb2.LocalRequest()
            request.read_dataset.with_lengths = with_lengths
            self[first : first + _ROWS_PER_REQUEST]._select(request.read_dataset.rows, columns)
            with _errors.about_datasets():
                response = self._link.call(request).last.read_dataset
            yield response
            first += response.rows

    def _count_words(self) -> NDArray[np.uint32]:
        lengths = bytearray()
        for response in self._read([], with_lengths=True):
            lengths += response.lengths
        return np.frombuffer(lengths, "<u4")


class _StoredSentence(InContext):
    """Its context stays in the store until a view needs it, since a document may be long."""

    __slots__ = ("_row",)

    def __init__(self, words: Sequence[str], row: Dataset) -> None:
        super().__init__(words)
        self._row = row

    def neighbours(self, count: int) -> tuple[list[str], list[str]]:
        if count == 0:
            return [], []
        sentence = self._row._read_inputs(count)[0].words
        return list(sentence.left), list(sentence.right)


class _WholeColumns(Mapping[str, Any]):
    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._specs = {spec.name: spec for spec in dataset._specs}

    def __len__(self) -> int:
        return len(self._specs)

    def __iter__(self) -> Iterator[str]:
        return iter(self._specs)

    def __contains__(self, name: object) -> bool:
        return name in self._specs

    def __repr__(self) -> str:
        return f"<the columns {list(self)} of {self._dataset.name}>"

    def __getitem__(self, name: str) -> Any:
        if name not in self._specs:
            raise KeyError(f"{self._dataset.name} has no column {name!r}. It has {list(self)}.")
        spec = self._specs[name]
        parts = [response.columns[0] for response in self._dataset._read([spec])]
        return Column.join(spec, parts).to_python(0, len(self._dataset))


def _to_python(message: embank_pb2.Input) -> Input:
    if message.HasField("words"):
        return list(message.words.words)
    if message.HasField("pair"):
        return message.pair.first, message.pair.second
    if message.HasField("token_ids"):
        return Tokens(list(message.token_ids.ids), list(message.token_ids.type_ids) or None)
    return message.text
