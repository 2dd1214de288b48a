"""A client's connection to its daemon, across restarts, forks and pickling."""

from __future__ import annotations

import abc
import contextlib
import threading
import time
from typing import Any, Sequence

from embank import _errors, _forks, _local
from embank._transport import Layout, Reply, Transport
from embank.v1 import local_pb2

STATUS_PATIENCE = 10.0
PACKED = Layout()


class Dialer(abc.ABC):
    """Finds a daemon. It is picklable."""

    address: str

    @abc.abstractmethod
    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        """Raises Unavailable if trying again may help."""

    def model_name(self, name: str) -> str:
        """What the daemon calls the model that the user calls `name`."""
        return name


def open_grpc(address: str) -> Transport:
    if _forks.grpc_is_unsafe:
        from embank._relay import RelayTransport

        return RelayTransport(address)
    from embank._grpc import GrpcTransport

    return GrpcTransport(address)


class AddressDialer(Dialer):
    """Picks the fastest way to the daemon at an address."""

    def __init__(self, address: str) -> None:
        self.address = address

    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        path = _local.socket_path(self.address)
        if path is not None:
            local = _local.open_path(path)
            if shared_memory and _instance(local) is not None:
                return local
            # While a daemon starts, this spares the process grpcio.
            _local.connect(path[: -len(".local")]).close()
        remote = open_grpc(self.address)
        status = remote.status(STATUS_PATIENCE)
        # On another host, another daemon may have a socket of the same path.
        local = _local.open_path(status.local_socket)
        return local if shared_memory and _instance(local) == status.instance else remote


class AnyDialer(Dialer):
    """Picks the first of several daemons that answers."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self.address = " or ".join(addresses)
        self._dialers = [AddressDialer(address) for address in addresses]

    def dial(self, shared_memory: bool, deadline: float) -> Transport:
        for dialer in self._dialers[:-1]:
            with contextlib.suppress(_errors.Unavailable):
                return dialer.dial(shared_memory, deadline)
        return self._dialers[-1].dial(shared_memory, deadline)


def _instance(transport: Transport) -> str | None:
    try:
        return transport.status(STATUS_PATIENCE).instance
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

    def deadline(self) -> float:
        return time.monotonic() + self._timeout

    def call(
        self,
        request: local_pb2.LocalRequest,
        layout: Layout = PACKED,
        patience: float | None = None,
    ) -> Reply:
        """Tries again for `patience` seconds while no daemon answers."""
        deadline = self.deadline()
        give_up = None
        pause = 0.005
        while True:
            transport = None
            try:
                transport = self.transport(deadline)
                return transport.call(request, layout, deadline)
            except _errors.Unavailable as error:
                self.forget(transport)
                if isinstance(error, _local.SharedMemoryError):
                    self._shared_memory = False
                now = time.monotonic()
                give_up = give_up or min(
                    deadline, now + (self._reconnect_timeout if patience is None else patience)
                )
                if now >= give_up:
                    raise _errors.Unavailable(
                        f"no embank daemon answers at {self.dialer.address}. "
                        f"Start one with `embank serve`, or use embank.launch. ({error})"
                    ) from None
            time.sleep(pause)
            pause = min(2 * pause, 0.25)


class Prefetch:
    """A call that is started early, and made afresh if that comes to nothing."""

    def __init__(self, link: Link, request: local_pb2.LocalRequest, layout: Layout) -> None:
        self._link = link
        self._request = request
        self._layout = layout
        self._transport = self._call = None
        try:
            self._transport = link.transport(link.deadline())
            self._call = self._transport.start(request, layout, link.deadline())
        except _errors.Unavailable:
            link.forget(self._transport)

    def result(self) -> Reply:
        if self._call is not None:
            deadline = self._link.deadline()
            try:
                return self._call.result(deadline)
            except _errors.Unavailable:
                self._link.forget(self._transport)
            except _errors.Timeout:
                # It may have run out while nobody was waiting for it.
                if time.monotonic() >= deadline:
                    raise
        return self._link.call(self._request, self._layout)

    def cancel(self) -> None:
        if self._call is not None:
            self._call.cancel()
