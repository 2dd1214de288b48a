"""gRPC for a forked process, in which grpcio would hang: a fresh process makes the calls.

The relay takes connections as descriptors on its standard input, speaks local.proto on each, and
exits when standard input ends. Closing a connection cancels its call.
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import select
import socket
import subprocess
import sys
import threading
from typing import TYPE_CHECKING, Callable

from embank import _background, _errors, _forks
from embank._transports import _frames
from embank._transports._cancellation import Cancellation
from embank._transports._credentials import Credentials
from embank._transports._local import LocalTransport, open_beside
from embank._transports._transport import PAYLOAD_TAG, Layout, Transport, encode_varint
from embank.v1 import local_pb2

if TYPE_CHECKING:
    from embank._transports._grpc import GrpcTransport

_MAIN = f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as r; r.main(*sys.argv[1:3])"


class RelayTransport(LocalTransport):
    name = "grpc through a relay"

    def __init__(self, address: str, credentials: Credentials) -> None:
        arguments = [address, json.dumps(credentials), *map(os.fspath, sys.path)]
        control, theirs = socket.socketpair()
        _forks.sockets.add(control)
        with theirs:
            # In a session of its own, so that Ctrl-C is for its user to handle.
            relay = subprocess.Popen(
                [sys.executable, "-c", _MAIN, *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        _background.start_thread(relay.wait)
        self._control = control
        self._address = address
        super().__init__(lambda: _connect(control))

    def open_alone(self) -> Transport:
        return open_beside(self._address)

    def close(self) -> None:
        super().close()
        self._control.close()

    def __del__(self) -> None:
        self._control.close()


def _connect(control: socket.socket) -> socket.socket:
    ours, theirs = socket.socketpair()
    _forks.sockets.add(ours)
    with theirs:
        _frames.send_descriptor(control, theirs.fileno())
    return ours


def _serve(
    client: socket.socket, transport: Callable[[], GrpcTransport], cancellation: Cancellation
) -> None:
    def forward(part: bytes) -> None:
        _frames.send(client, bytes([PAYLOAD_TAG]) + encode_varint(len(part)), part)

    with client, contextlib.suppress(OSError):
        while True:
            request = local_pb2.LocalRequest.FromString(bytes(_frames.receive(client)[0]))
            try:
                call = transport().start(request, Layout(), float("inf"))
                cancellation.cover(call)
                response = call.read(forward)
            except _errors.Error as error:
                response = local_pb2.LocalResponse(last=True)
                response.error.code = _errors.to_status(error)
                response.error.message = str(error)
                response.error.busy = isinstance(error, _errors.Busy)
            _frames.send(client, response.SerializeToString())


def main(address: str, credentials: str) -> None:
    from embank._transports._grpc import GrpcTransport

    @functools.lru_cache(maxsize=None)
    def transport() -> GrpcTransport:
        """Opened within a call, so that its client hears of a bad file."""
        given = Credentials(*json.loads(credentials))
        if not address.startswith("unix:"):
            given.check()
        return GrpcTransport(address, given)

    control = socket.socket(fileno=sys.stdin.fileno())
    events = select.epoll()
    events.register(control, select.EPOLLIN)
    cancellations: dict[int, Cancellation] = {}
    with contextlib.suppress(OSError):
        while True:
            # One at a time: a later one could be about a descriptor that has been reused since.
            ((ready, _),) = events.poll(maxevents=1)
            if ready != control.fileno():
                cancellations.pop(ready).cancel()
                continue
            file = _frames.receive(control)[1]
            if file is None:
                continue
            with file:
                client = socket.socket(fileno=os.dup(file.fileno()))
            cancellation = cancellations[client.fileno()] = Cancellation()
            events.register(client, select.EPOLLHUP | select.EPOLLONESHOT)
            arguments = (client, transport, cancellation)
            threading.Thread(target=_serve, args=arguments, daemon=True).start()
    os._exit(0)
