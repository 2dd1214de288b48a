"""The protocol of local.proto: a plain Unix socket, and values in shared memory."""

from __future__ import annotations

import contextlib
import os
import socket
from typing import Callable

from embank import _errors, _forks, _frames
from embank._slot import Slot
from embank._transport import Call, Layout, Reply, Transport, seconds_until, split_payload
from embank.v1 import local_pb2

_SLOTS = 8
_SMALL_MESSAGE = 1 << 14


def socket_path(address: str) -> str | None:
    """The local protocol's socket that goes with a gRPC address, if that is a Unix socket."""
    for scheme in ("unix://", "unix:"):
        if address.startswith(scheme):
            return address[len(scheme) :] + ".local"
    return None


def connect(path: str) -> socket.socket:
    sock = socket.socket(socket.AF_UNIX)
    _forks.sockets.add(sock)
    try:
        sock.connect(path)
    except OSError as error:
        sock.close()
        raise _errors.Unavailable(f"{path}: {error.strerror or error}") from None
    return sock


class _Connection:
    """Carries one call at a time."""

    def __init__(self, sock: socket.socket) -> None:
        self._socket = sock
        self._slots: list[Slot | None] = [None] * _SLOTS
        self._offered = 0
        self._must_copy = False

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def send(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> None:
        if request.HasField("get"):
            free = [i for i, slot in enumerate(self._slots) if slot is None or slot.is_free]
            # The last free slot is never leased, so there always is one.
            self._offered, self._must_copy = free[0], len(free) == 1
            slot = self._slots[self._offered]
            offer = request.slot
            offer.slot = self._offered
            offer.replace = slot is None or slot.is_retired
            offer.padded, offer.pad_to = layout
            if offer.replace:
                self._slots[self._offered] = None
        self._socket.settimeout(seconds_until(deadline))
        _frames.send(self._socket, request.SerializeToString())

    def receive(self, deadline: float) -> Reply:
        reply = Reply()
        while True:
            self._socket.settimeout(seconds_until(deadline))
            message, descriptor = _frames.receive(self._socket)
            try:
                head, part = (
                    (message, None) if len(message) < _SMALL_MESSAGE else split_payload(message)
                )
                reply.last = response = local_pb2.LocalResponse.FromString(bytes(head))
                if response.new_slot_bytes:
                    self._map(descriptor, response.new_slot_bytes)
            finally:
                if descriptor is not None:
                    os.close(descriptor)
            if part is not None:
                reply.add_serialized(part)
            elif response.HasField("get"):
                reply.add(response.get)
            if response.last:
                break
        slot = self._slots[self._offered]
        if response.placements and slot is not None:
            memory = slot.lease()
            for view, place in enumerate(response.placements):
                placed = memory[place.offset : place.offset + place.size]
                reply.views[view].values = [placed.copy() if self._must_copy else placed]
                reply.views[view].padded_rows = place.padded_rows
        return reply

    def _map(self, descriptor: int | None, size: int) -> None:
        try:
            if descriptor is None:
                raise OSError("this process has too many open files")
            self._slots[self._offered] = Slot.open(descriptor, size)
        except OSError as error:
            raise SharedMemoryError(f"cannot map shared memory: {error}") from None


class SharedMemoryError(_errors.Unavailable):
    """The daemon is there, but its memory can't be mapped."""


class _LocalCall(Call):
    def __init__(self, connection: _Connection, idle: list[_Connection]) -> None:
        self._connection: _Connection | None = connection
        self._idle = idle

    def result(self, deadline: float) -> Reply:
        connection, self._connection = self._connection, None
        assert connection is not None
        try:
            reply = connection.receive(deadline)
        except BaseException as error:
            connection.close()  # Which cancels the call.
            raise _translate(error) from None
        if not reply.last.HasField("error"):
            self._idle.append(connection)
            return reply
        refusal = _errors.from_status(reply.last.error.code, reply.last.error.message)
        if isinstance(refusal, _errors.Busy):
            connection.close()  # As the daemon has, if it has too many.
        else:
            self._idle.append(connection)
        raise refusal

    def cancel(self) -> None:
        if self._connection is not None:
            self._connection.close()


def _translate(error: BaseException) -> BaseException:
    if isinstance(error, _errors.Error) or not isinstance(error, OSError):
        return error
    if isinstance(error, socket.timeout):
        return _errors.timeout()
    return _errors.Unavailable(error.strerror or str(error))


class LocalTransport(Transport):
    """Each call in progress has a connection of its own, so none needs a thread or a lock."""

    name = "shared memory"

    def __init__(self, open_socket: Callable[[], socket.socket]) -> None:
        self._open_socket = open_socket
        self._idle: list[_Connection] = []
        self._held: _Connection | None = None

    def hold(self) -> None:
        """Stays connected until closed, which keeps a launched daemon running."""
        self._held = _Connection(self._open_socket())

    def start(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Call:
        connection = None
        with contextlib.suppress(IndexError):
            connection = self._idle.pop()
        try:
            connection = connection or _Connection(self._open_socket())
            connection.send(request, layout, deadline)
        except BaseException as error:
            if connection is not None:
                connection.close()
            raise _translate(error) from None
        return _LocalCall(connection, self._idle)

    def close(self) -> None:
        # Not left to the collector: the traceback of an error may still refer to a connection.
        if self._held is not None:
            self._held.close()
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()


def open_path(path: str) -> LocalTransport:
    return LocalTransport(lambda: connect(path))
