"""gRPC for a forked process, in which grpcio would hang: a fresh process makes the calls.

The relay takes connections as descriptors on its standard input, speaks local.proto on each, and
exits when standard input ends.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from typing import TYPE_CHECKING

from embank import _errors, _forks, _frames
from embank._credentials import Credentials
from embank._local import LocalTransport
from embank._transport import PAYLOAD_TAG, Layout
from embank.v1 import local_pb2

if TYPE_CHECKING:
    from embank._grpc import GrpcTransport

_MAIN = "import sys; sys.path[:] = sys.argv[3:]; import embank._relay as r; r.main(*sys.argv[1:3])"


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
        threading.Thread(target=relay.wait, daemon=True).start()
        self._control = control
        super().__init__(lambda: _connect(control))

    def __del__(self) -> None:
        self._control.close()


def _connect(control: socket.socket) -> socket.socket:
    ours, theirs = socket.socketpair()
    _forks.sockets.add(ours)
    with theirs:
        _frames.send_descriptor(control, theirs.fileno())
    return ours


def _payload_header(size: int) -> bytes:
    header = bytearray([PAYLOAD_TAG])
    while size >= 0x80:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def _serve(client: socket.socket, transport: GrpcTransport) -> None:
    def forward(part: bytes) -> None:
        _frames.send(client, _payload_header(len(part)), part)

    with client, contextlib.suppress(OSError):
        while True:
            request = local_pb2.LocalRequest.FromString(bytes(_frames.receive(client)[0]))
            try:
                response = transport.start(request, Layout(), float("inf")).read(forward)
            except _errors.Error as error:
                response = local_pb2.LocalResponse(last=True)
                response.error.code = _errors.to_status(error)
                response.error.message = str(error)
            _frames.send(client, response.SerializeToString())


def main(address: str, credentials: str) -> None:
    from embank._grpc import GrpcTransport

    transport = GrpcTransport(address, Credentials(*json.loads(credentials)))
    control = socket.socket(fileno=sys.stdin.fileno())
    with contextlib.suppress(OSError):
        while True:
            descriptor = _frames.receive(control)[1]
            client = socket.socket(fileno=descriptor)
            threading.Thread(target=_serve, args=(client, transport), daemon=True).start()
    os._exit(0)
