"""A client's connection to its daemon, across restarts, forks and pickling."""

from __future__ import annotations

import abc
import contextlib
import threading
import time
import weakref
from typing import Any, Callable, Iterable, Sequence

from embank import _errors, _forks
from embank._connection._retries import Retries
from embank._transports import _local
from embank._transports._cancellation import Cancellation
from embank._transports._credentials import Credentials
from embank._transports._transport import Call, Layout, Reply, Transport
from embank.v1 import local_pb2

STATUS_PATIENCE = 5.0
PACKED = Layout()


class Dialer(abc.ABC):
    """Finds a daemon. It is picklable."""

    address: str

    @abc.abstractmethod
    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        """Raises Unavailable or Busy if trying again may help."""

    def model_name(self, name: str) -> str:
        """What the daemon calls the model that the user calls `name`."""
        return name


def open_grpc(address: str, credentials: Credentials) -> Transport:
    if not address.startswith("unix:"):
        credentials.check()
    if _forks.grpc_is_unsafe:
        from embank._transports._relay import RelayTransport

        return RelayTransport(address, credentials)
    from embank._transports._grpc import GrpcTransport

    return GrpcTransport(address, credentials)


class AddressDialer(Dialer):
    """Picks the fastest way to the daemon at an address."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        self._credentials = credentials

    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        path = _local.socket_path(self.address)
        if path is not None:
            local = _local.open_path(path)
            if shared_memory and _instance(local, deadline) is not None:
                return local
            # While a daemon starts, this spares the process grpcio.
            _local.connect(path[: -len(".local")]).close()
        remote = open_grpc(self.address, self._credentials)
        status = remote.status(_status_patience(deadline))
        # On another host, another daemon may have a socket of the same path.
        local = _local.open_path(status.local_socket)
        return local if shared_memory and _instance(local, deadline) == status.instance else remote


class AnyDialer(Dialer):
    """Picks the first of several daemons that answers."""

    def __init__(self, addresses: Sequence[str], credentials: Credentials) -> None:
        self.address = " or ".join(addresses)
        self._dialers = [AddressDialer(address, credentials) for address in addresses]

    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        causes: list[str] = []
        refusals: list[_errors.Error] = []
        for dialer in self._dialers:
            try:
                return dialer.dial(shared_memory, deadline)
            except _errors.Unavailable as error:
                causes.append(str(error))
            except _errors.Busy as error:
                refusals.insert(0, error)  # It is worth waiting for, whatever the others say.
            except _errors.Error as error:
                refusals.append(error)
        try:
            raise refusals[0] if refusals else _errors.Unavailable("; ".join(causes))
        finally:
            refusals.clear()  # Their tracebacks refer to this frame, and hold connections.


def _status_patience(deadline: float) -> float:
    return min(STATUS_PATIENCE, deadline - time.monotonic())


def _instance(transport: Transport, deadline: float) -> str | None:
    try:
        return transport.status(_status_patience(deadline)).instance
    except _errors.Unavailable:
        return None


class Link:
    """Thread-safe. Every call only reads or fills the store, so any can be repeated."""

    def __init__(
        self, dialer: Dialer, shared_memory: bool, timeout: float, reconnect_timeout: float
    ) -> None:
        self.dialer = dialer
        self._shared_memory = shared_memory
        self._timeout = timeout
        self._reconnect_timeout = reconnect_timeout
        self._closed = False
        self._reset()

    def _reset(self) -> None:
        self._dialing = threading.Lock()
        self._transport: Transport | None = None
        self._prefetches: weakref.WeakSet[Prefetch] = weakref.WeakSet()
        self._prefetches_lock = threading.Lock()
        self._fork_depth = _forks.depth

    def __reduce__(self) -> tuple[Any, ...]:
        return Link, (self.dialer, self._shared_memory, self._timeout, self._reconnect_timeout)

    def close(self) -> None:
        self._closed = True
        transport, self._transport = self._transport, None
        if transport is not None:
            transport.close()

    def transport(self, deadline: float) -> Transport:
        if self._fork_depth != _forks.depth:
            self._reset()
        with self._dialing:
            if self._closed:
                raise _errors.Error("this client is closed")
            if self._transport is None:
                self._transport = self.dialer.dial(self._shared_memory, deadline)
            return self._transport

    def forget(self, transport: Transport | None) -> None:
        """After a failure: a daemon that has restarted must be dialed afresh."""
        if self._transport is transport:
            self._transport = None

    def track(self, prefetch: Prefetch) -> None:
        with self._prefetches_lock:
            self._prefetches.add(prefetch)

    def _shed_prefetches(self) -> None:
        """They may hold the very connections that a refused call waits for."""
        with self._prefetches_lock:
            prefetches = list(self._prefetches)
        for prefetch in prefetches:
            prefetch.cancel()

    def deadline(self) -> float:
        return time.monotonic() + self._timeout

    def call(
        self,
        request: local_pb2.LocalRequest,
        layout: Layout = PACKED,
        patience: float | None = None,
        cancellation: Cancellation | None = None,
    ) -> Reply:
        """Tries again while the daemon is busy, and for `patience` seconds while none answers."""
        covering = cancellation or Cancellation()

        def attempt(transport: Transport, deadline: float) -> Reply:
            return covering.cover(transport.start(request, layout, deadline)).result(deadline)

        return self._repeat(attempt, patience, covering)

    def call_as_owner(self, requests: Iterable[local_pb2.LocalRequest]) -> Reply:
        """The last of their replies. They share a connection, and are all repeated if it breaks."""

        def attempt(transport: Transport, deadline: float) -> Reply:
            with contextlib.closing(transport.open_alone()) as alone:
                return [alone.call(request, PACKED, deadline) for request in requests][-1]

        return self._repeat(attempt, None, Cancellation())

    def _repeat(
        self,
        attempt: Callable[[Transport, float], Reply],
        patience: float | None,
        cancellation: Cancellation,
    ) -> Reply:
        deadline = self.deadline()
        retries = Retries(deadline, self._reconnect_timeout if patience is None else patience)
        while True:
            cancellation.check()
            transport = None
            try:
                transport = self.transport(deadline)
                started = time.monotonic()
                return attempt(transport, deadline)
            except _errors.Busy as error:
                self._shed_prefetches()
                retries.after_busy(error)
            except _errors.Timeout:
                if retries.refusal:
                    raise _errors.stayed_busy(retries.refusal) from None
                raise
            except _errors.Unauthenticated:
                self.forget(transport)  # So that the next call reads the token again.
                raise
            except _errors.Unavailable as error:
                cancellation.check()
                if transport is not None:
                    self.forget(transport)
                    retries.note_loss(transport.instance, time.monotonic() - started)
                retries.after_unavailable(error, self.dialer.address)


class Prefetch:
    """A call that is started early, and made afresh if that comes to nothing."""

    def __init__(self, link: Link, request: local_pb2.LocalRequest, layout: Layout) -> None:
        self._link = link
        self._request = request
        self._layout = layout
        self._transport = None
        # At most one. Whichever thread pops it has it to itself.
        self._calls: list[Call] = []
        try:
            self._transport = link.transport(link.deadline())
            self._calls.append(self._transport.start(request, layout, link.deadline()))
            link.track(self)
        except (_errors.Unavailable, _errors.Busy):
            link.forget(self._transport)

    def _take(self) -> Call | None:
        try:
            return self._calls.pop()
        except IndexError:
            return None

    def result(self, cancellation: Cancellation) -> Reply:
        call = self._take()
        if call is not None:
            deadline = self._link.deadline()
            try:
                return cancellation.cover(call).result(deadline)
            except (_errors.Unavailable, _errors.Unauthenticated):
                cancellation.check()
                self._link.forget(self._transport)
            except _errors.Busy:
                pass
            except _errors.Timeout:
                # It may have run out while nobody was waiting for it.
                if time.monotonic() >= deadline:
                    raise
        return self._link.call(self._request, self._layout, cancellation=cancellation)

    def cancel(self) -> None:
        """Any thread may. A later `result` makes the call afresh."""
        call = self._take()
        if call is not None:
            call.cancel()
