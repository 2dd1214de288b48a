"""A script's side of script.h: messages, each after its length, both ways over standard input."""

import os
import sys

_READER = os.fdopen(0, "rb", closefd=False)
_WRITER = os.fdopen(0, "wb", closefd=False)


def send(message: bytes) -> None:
    _WRITER.write(len(message).to_bytes(8, "little"))
    _WRITER.write(message)
    _WRITER.flush()


def receive() -> bytes:
    header = _READER.read(8)
    if not header:
        sys.exit()
    return _READER.read(int.from_bytes(header, "little"))
