"""The framing of local.proto: each message follows its length, and may bring a descriptor."""

from __future__ import annotations

import io
import os
import socket
import struct
from typing import Any

import numpy as np

_LENGTH = struct.Struct("<I")
_DESCRIPTOR = struct.Struct("i")
_CONTROL_BYTES = socket.CMSG_LEN(_DESCRIPTOR.size)


def send(sock: socket.socket, *pieces: bytes) -> None:
    sock.sendall(b"".join((_LENGTH.pack(sum(map(len, pieces))), *pieces)), socket.MSG_NOSIGNAL)


def send_descriptor(sock: socket.socket, descriptor: int) -> None:
    """Sends an empty message that brings `descriptor`."""
    attached = (socket.SOL_SOCKET, socket.SCM_RIGHTS, _DESCRIPTOR.pack(descriptor))
    sock.sendmsg([_LENGTH.pack(0)], [attached], socket.MSG_NOSIGNAL)


def receive(sock: socket.socket) -> tuple[memoryview, io.FileIO | None]:
    """Returns a message, and the file that it brings. Raises OSError at the end."""
    received: list[Any] = []
    files: list[io.FileIO] = []
    try:
        # Ctrl-C can strike between a call and the assignment of its result, and a bare descriptor
        # would be lost there. Within `extend` and `map`, no Python code runs in between.
        received.extend(
            map(sock.recvmsg, [_LENGTH.size], [_CONTROL_BYTES], [socket.MSG_CMSG_CLOEXEC])
        )
        header, control, _, _ = received[0]
        if control:
            files.extend(map(io.FileIO, _descriptors(control)))
        if len(header) < _LENGTH.size:
            header += _receive_exactly(sock, _LENGTH.size - len(header))
        return _receive_exactly(sock, _LENGTH.unpack(header)[0]), files[0] if files else None
    except BaseException:
        if files:
            files[0].close()
        elif received:
            for descriptor in _descriptors(received[0][1]):
                os.close(descriptor)
        raise


def _descriptors(control: list[tuple[int, int, bytes]]) -> list[int]:
    """None arrives if this process has too many."""
    return [_DESCRIPTOR.unpack(data)[0] for _, _, data in control if data]


def _receive_exactly(sock: socket.socket, size: int) -> memoryview:
    message = rest = np.empty(size, np.uint8).data
    while rest:
        count = sock.recv_into(rest)
        if not count:
            raise ConnectionResetError("the connection was closed")
        rest = rest[count:]
    return message
