"""What the ways to a daemon have in common. All take calls in the form of local.proto."""

from __future__ import annotations

import abc
import collections
import itertools
import time
from typing import Any, NamedTuple, Sequence

import numpy as np

from embank import _errors
from embank._choices import choice_name
from embank.v1 import embank_pb2, local_pb2

# GetResponse.values and LocalResponse.get: field 15, the last in each message.
PAYLOAD_TAG = (15 << 3) | 2

# NumPy has no bfloat16. It is kept as uint16: the upper half of a float32.
STORED_TYPES = {
    "float32": np.float32,
    "float16": np.float16,
    "bfloat16": np.uint16,
    "int8": np.int8,
}


class Layout(NamedTuple):
    """How the caller would like the values. A transport may give them packed all the same."""

    padded: bool = False
    pad_to: int = 0
    batch_sizes: Sequence[int] = ()  # With only hits: the values come in an array for each.


class Reply:
    """The answer to a call."""

    last: local_pb2.LocalResponse

    def __init__(self, batch_sizes: Sequence[int]) -> None:
        self.views: dict[int, ViewReply] = collections.defaultdict(lambda: ViewReply(batch_sizes))
        self.columns: list[embank_pb2.ColumnData] = []  # Parts of a data set's.

    def add_serialized(self, message: bytes | memoryview) -> None:
        head, values = split_payload(memoryview(message))
        view = self.add(embank_pb2.GetResponse.FromString(bytes(head))) if head else self.views[0]
        if values:
            view.add_values(values)

    def add(self, part: embank_pb2.GetResponse) -> ViewReply:
        view = self.views[part.view]
        if part.HasField("column"):
            self.columns.append(part.column)
            return view
        view.parts.append(part)
        view.entries.append(part.entries)
        view.add_values(memoryview(part.values))
        return view


class ViewReply:
    """One view's share of the answer to a `get`."""

    def __init__(self, batch_sizes: Sequence[int]) -> None:
        self.parts: list[embank_pb2.GetResponse] = []
        self.entries: list[embank_pb2.Entries] = []  # Of each part.
        self.values: list[np.ndarray[Any, Any]] = []  # Bytes, usually in one array for each batch.
        self.padded_rows: list[int] = []  # Of each batch, unless they are packed.
        self.is_shared = False  # Whether they came through shared memory.
        self._batch_sizes = batch_sizes
        self._rooms: collections.deque[memoryview] = collections.deque()
        self._parts_with_room = 0

    def lengths(self, first_part: int = 0) -> np.ndarray[Any, Any]:
        entries = self.entries[first_part:]
        count = sum([len(each.lengths) for each in entries])
        is_of_sentences = count and self.entries[0].format.level == embank_pb2.LEVEL_SENTENCE
        if is_of_sentences and not any(each.errors for each in entries):
            return np.ones(count, np.int64)  # Reading them would take longer than their vectors.
        return np.array([rows for each in entries for rows in each.lengths[:]], np.int64)

    def keys(self) -> bytes:
        return b"".join([each.keys for each in self.entries])

    def add_values(self, rest: memoryview) -> None:
        """Copies them at once, while they are still in the CPU's cache."""
        while rest:
            if not self._rooms:
                self._make_room()
            room = self._rooms.popleft()
            count = min(len(rest), len(room))
            room[:count], rest = rest[:count], rest[count:]
            if count < len(room):
                self._rooms.appendleft(room[count:])

    def _make_room(self) -> None:
        """For the rows announced since the last time. With only hits, that is all of them."""
        lengths = self.lengths(self._parts_with_room)
        if not lengths.any():
            raise _errors.Error("the daemon sent more values than it announced")
        row = self.entries[0].format
        row_bytes = row.width * np.dtype(STORED_TYPES[choice_name("dtype", row.dtype)]).itemsize
        rows = np.add.reduceat(lengths, [0, *itertools.accumulate(self._batch_sizes[:-1])])
        arrays = [np.empty(count * row_bytes, np.uint8) for count in rows.tolist()]
        self.values += arrays
        self._rooms.extend(array.data for array in arrays if len(array))
        self._parts_with_room = len(self.parts)

    @property
    def is_whole(self) -> bool:
        return not self._rooms


class Call(abc.ABC):
    """A call that is under way."""

    @abc.abstractmethod
    def result(self, deadline: float) -> Reply:
        """Waits for the reply until `deadline`, a time.monotonic(). Call it once."""

    @abc.abstractmethod
    def cancel(self) -> None:
        """Any thread may, at any time. A `result` that is cut short raises Unavailable."""


class Transport(abc.ABC):
    """Thread-safe. It raises Unavailable if the daemon can't be reached, or goes away."""

    name: str
    instance = ""  # The run of the daemon that answered `status`.

    @abc.abstractmethod
    def start(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Call:
        """Has the daemon work on `request` while the caller does something else."""

    def call(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Reply:
        return self.start(request, layout, deadline).result(deadline)

    def status(self, patience: float) -> embank_pb2.GetStatusResponse:
        request = local_pb2.LocalRequest(get_status=embank_pb2.GetStatusRequest())
        try:
            status = self.call(request, Layout(), time.monotonic() + patience).last.get_status
        except _errors.Timeout:
            raise _errors.Unavailable("it does not answer") from None
        self.instance = status.instance
        return status

    @abc.abstractmethod
    def open_alone(self) -> Transport:
        """The local protocol on the same socket, for calls in turn that must share a connection."""

    @abc.abstractmethod
    def close(self) -> None: ...


def seconds_until(deadline: float) -> float | None:
    """None stands for no limit, as it does for sockets and gRPC."""
    return None if deadline == float("inf") else max(deadline - time.monotonic(), 1e-3)


def encode_varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[at]
        at += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at
        shift += 7


def split_payload(message: memoryview) -> tuple[memoryview, memoryview | None]:
    """Splits field 15 off the end of a message. Parsing it would copy the values twice."""
    at = 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        if tag & 7 not in (0, 2):
            break
        number, at = _read_varint(message, at)
        if tag == PAYLOAD_TAG and at + number == len(message):
            return message[:start], message[at:]
        if tag & 7 == 2:
            at += number
    return message, None
