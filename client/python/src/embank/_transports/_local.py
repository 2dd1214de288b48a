"""The protocol of local.proto: a plain Unix socket, and values in shared memory."""

from __future__ import annotations

import contextlib
import io
import socket
import sys
import threading
from typing import Callable, Sequence

from embank import _errors, _forks
from embank._transports import _frames
from embank._transports._slot import Slot, are_too_many_kept, may_share
from embank._transports._transport import (
    Call,
    Layout,
    Reply,
    Transport,
    seconds_until,
    split_payload,
)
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
        self._batch_sizes: Sequence[int] = ()
        self._must_copy = False
        self._can_map = True

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # At exit, this module's names may be gone. Ctrl-C may have cut __init__ short.
        if not is_exiting() and hasattr(self, "_can_map"):
            self.close()

    def close(self) -> None:
        self._socket.close()
        for index in range(_SLOTS):
            self._drop_slot(index)

    def hang_up(self) -> None:
        """Unlike `close`, it is safe while another thread receives, and wakes that thread."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _drop_slot(self, index: int) -> None:
        slot = self._slots[index]
        if slot is not None:
            slot.detach()
            self._slots[index] = None

    def send(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> None:
        self._batch_sizes = layout.batch_sizes
        request.ClearField("slot")
        if self._can_map and request.HasField("get"):
            free = [i for i, slot in enumerate(self._slots) if slot is None or slot.is_free]
            # The last free slot is never leased, so there always is one.
            self._offered, self._must_copy = free[0], len(free) == 1 or are_too_many_kept()
            slot = self._slots[self._offered]
            offer = request.slot
            offer.slot = self._offered
            offer.replace = slot is None or slot.is_retired
            offer.padded, offer.pad_to = layout.padded, layout.pad_to
            offer.batch_sizes.extend(layout.batch_sizes)
            if offer.replace:
                self._drop_slot(self._offered)
        self._socket.settimeout(seconds_until(deadline))
        _frames.send(self._socket, request.SerializeToString())

    def receive(self, request: local_pb2.LocalRequest, deadline: float) -> Reply:
        reply = Reply(self._batch_sizes)
        while True:
            self._socket.settimeout(seconds_until(deadline))
            message, file = _frames.receive(self._socket)
            head, part = (
                (message, None) if len(message) < _SMALL_MESSAGE else split_payload(message)
            )
            reply.last = response = local_pb2.LocalResponse.FromString(bytes(head))
            if part is not None:
                reply.add_serialized(part)
            elif response.HasField("get"):
                reply.add(response.get)
            if response.last:
                break
        if response.new_slot_bytes and not self._map(file, response.new_slot_bytes):
            self._can_map = False  # The values come in the messages from now on.
            self.send(request, Layout(batch_sizes=self._batch_sizes), deadline)
            return self.receive(request, deadline)
        slot = self._slots[self._offered]
        if response.placements and slot is not None:
            memory = slot.lease(response.placements[-1].offset + response.placements[-1].size)
            batches = len(self._batch_sizes) or 1
            must_copy = self._must_copy or (batches > 1 and not may_share(memory))
            for index, place in enumerate(response.placements):
                view, start = reply.views[index // batches], place.offset
                placed = memory[start : start + place.size]
                view.values.append(placed.copy() if must_copy else placed)
                view.padded_rows.append(place.padded_rows)
                view.is_shared = True
        return reply

    def _map(self, file: io.FileIO | None, size: int) -> bool:
        """False if this process has run out of descriptors or mappings."""
        self._drop_slot(self._offered)
        if file is None:
            return False
        try:
            self._slots[self._offered] = Slot.open(file, size)
        except OSError:
            file.close()
            return False
        return True


class _LocalCall(Call):
    def __init__(
        self, connection: _Connection, request: local_pb2.LocalRequest, idle: list[_Connection]
    ) -> None:
        self._connection: _Connection | None = connection
        self._request = request
        self._idle = idle
        # Reentrant, because the collector may end an abandoned loop at any point.
        self._lock = threading.RLock()
        self._is_awaited = self._is_cancelled = False

    def result(self, deadline: float) -> Reply:
        is_reusable = False
        try:
            with self._lock:
                self._is_awaited = True
                connection = self._connection
            if connection is None:
                raise _errors.Unavailable("the call was cancelled")
            reply = connection.receive(self._request, deadline)
            if not reply.last.HasField("error"):
                is_reusable = True
                return reply
            refusal = reply.last.error
            # A daemon that has too many connections has closed this one.
            is_reusable = not refusal.busy
            raise _errors.from_status(refusal.code, refusal.message, refusal.busy)
        except OSError as error:
            raise _translate(error) from None
        finally:
            self._release(is_reusable)

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled = True
            if not self._is_awaited:
                self._release(is_reusable=False)
            elif self._connection is not None:
                self._connection.hang_up()

    def _release(self, is_reusable: bool) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
        if connection is None:
            return
        if is_reusable and not self._is_cancelled:
            self._idle.append(connection)
        else:
            connection.close()  # Which cancels the call.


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
        return _LocalCall(connection, request, self._idle)

    def open_alone(self) -> Transport:
        return LocalTransport(self._open_socket)

    def close(self) -> None:
        # Not left to the collector: the traceback of an error may still refer to a connection.
        if self._held is not None:
            self._held.close()
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().close()


def open_path(path: str) -> LocalTransport:
    return LocalTransport(lambda: connect(path))


def open_beside(address: str) -> LocalTransport:
    """For an owner's calls, which a port never offers."""
    path = socket_path(address)
    if path is None:
        raise _errors.not_owner()
    return open_path(path)
