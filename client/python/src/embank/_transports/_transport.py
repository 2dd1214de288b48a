"""What the ways to a daemon have in common. All take calls in the form of local.proto."""

from __future__ import annotations

import abc
import collections
import time
from typing import Any, NamedTuple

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


class Reply:
    """The answer to a call."""

    last: local_pb2.LocalResponse

    def __init__(self) -> None:
        self.views: dict[int, ViewReply] = collections.defaultdict(ViewReply)

    def add_serialized(self, message: bytes | memoryview) -> None:
        head, values = split_payload(memoryview(message))
        view = self.add(embank_pb2.GetResponse.FromString(bytes(head))) if head else self.views[0]
        if values:
            view.add_values(values)

    def add(self, part: embank_pb2.GetResponse) -> ViewReply:
        view = self.views[part.view]
        view.parts.append(part)
        view.add_values(memoryview(part.values))
        return view


class ViewReply:
    """One view's share of the answer to a `get`."""

    def __init__(self) -> None:
        self.parts: list[embank_pb2.GetResponse] = []
        self.values: list[np.ndarray[Any, Any]] = []  # Bytes, usually all in one array.
        self.padded_rows = 0  # 0 if they are packed.
        self._room = memoryview(b"")
        self._parts_with_room = 0

    def add_values(self, rest: memoryview) -> None:
        """Copies them at once, while they are still in the CPU's cache."""
        while rest:
            if not self._room:
                self._make_room()
            count = min(len(rest), len(self._room))
            self._room[:count] = rest[:count]
            self._room, rest = self._room[count:], rest[count:]

    def _make_room(self) -> None:
        """For the rows that have been announced since the last time."""
        rows = sum(sum(part.entries.lengths) for part in self.parts[self._parts_with_room :])
        if not rows:
            raise _errors.Error("the daemon sent more values than it announced")
        row = self.parts[0].entries.format
        value_bytes = np.dtype(STORED_TYPES[choice_name("dtype", row.dtype)]).itemsize
        self.values.append(np.empty(rows * row.width * value_bytes, np.uint8))
        self._room = self.values[-1].data
        self._parts_with_room = len(self.parts)

    @property
    def is_whole(self) -> bool:
        return not self._room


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
    def close(self) -> None: ...


def seconds_until(deadline: float) -> float | None:
    """None stands for no limit, as it does for sockets and gRPC."""
    return None if deadline == float("inf") else max(deadline - time.monotonic(), 1e-3)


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
