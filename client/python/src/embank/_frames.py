"""The framing of local.proto: each message follows its length, and may bring a descriptor."""

from __future__ import annotations

import os
import socket
import struct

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


def receive(sock: socket.socket) -> tuple[memoryview, int | None]:
    """Returns a message, and its descriptor for the caller to close. Raises OSError at the end."""
    header, control, _, _ = sock.recvmsg(_LENGTH.size, _CONTROL_BYTES, socket.MSG_CMSG_CLOEXEC)
    descriptor = _DESCRIPTOR.unpack(control[0][2])[0] if control and control[0][2] else None
    try:
        if len(header) < _LENGTH.size:
            header += _receive_exactly(sock, _LENGTH.size - len(header))
        return _receive_exactly(sock, _LENGTH.unpack(header)[0]), descriptor
    except BaseException:
        if descriptor is not None:
            os.close(descriptor)
        raise


def _receive_exactly(sock: socket.socket, size: int) -> memoryview:
    message = rest = np.empty(size, np.uint8).data
    while rest:
        count = sock.recv_into(rest)
        if not count:
            raise ConnectionResetError("the connection was closed")
        rest = rest[count:]
    return message
