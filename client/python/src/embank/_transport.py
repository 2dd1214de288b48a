"""What the ways to a daemon have in common. All take calls in the form of local.proto."""

from __future__ import annotations

import abc
import time
from typing import Any, NamedTuple

import numpy as np

from embank import _errors
from embank.v1 import embank_pb2, local_pb2

# GetResponse.values and LocalResponse.get: field 15, the last in each message.
PAYLOAD_TAG = (15 << 3) | 2


class Layout(NamedTuple):
    """How the caller would like the values. A transport may give them packed all the same."""

    padded: bool = False
    pad_to: int = 0


class Reply:
    __slots__ = ("chunks", "last", "parts", "placed")

    last: local_pb2.LocalResponse

    def __init__(self) -> None:
        self.parts: list[embank_pb2.GetResponse] = []
        self.chunks: list[bytes | memoryview] = []  # The values, if they came in the messages.
        self.placed: np.ndarray[Any, Any] | None = None  # Else, bytes that start with them.

    def add_part(self, message: bytes | memoryview) -> None:
        """Takes a serialized GetResponse, and leaves its values where they are."""
        head, values = split_payload(memoryview(message))
        part = embank_pb2.GetResponse.FromString(bytes(head))
        self.parts.append(part)
        self.chunks.append(part.values if values is None else values)


class Call(abc.ABC):
    """A call that is under way."""

    @abc.abstractmethod
    def result(self, deadline: float) -> Reply:
        """Waits for the reply until `deadline`, a time.monotonic(). Call it once."""

    @abc.abstractmethod
    def cancel(self) -> None: ...


class Transport(abc.ABC):
    """Thread-safe. It raises Unavailable if the daemon can't be reached, or goes away."""

    name: str

    @abc.abstractmethod
    def start(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Call:
        """Has the daemon work on `request` while the caller does something else."""

    def call(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Reply:
        return self.start(request, layout, deadline).result(deadline)

    def status(self, patience: float) -> embank_pb2.GetStatusResponse:
        request = local_pb2.LocalRequest(get_status=embank_pb2.GetStatusRequest())
        try:
            return self.call(request, Layout(), time.monotonic() + patience).last.get_status
        except _errors.Timeout:
            raise _errors.Unavailable("it does not answer") from None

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
