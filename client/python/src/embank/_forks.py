"""What a fork means for connections, shared memory and grpcio."""

from __future__ import annotations

import os
import socket
import sys
import weakref

# Rises at every fork, on both sides of it.
count = 0
# Rises in the child only.
depth = 0
# grpcio hangs in a process that was forked after it was used.
grpc_is_unsafe = False
# A child closes these, so that it neither talks on them nor keeps them open.
sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
# A child keeps these for good: even freeing a parent's gRPC channel can hang.
untouchables: weakref.WeakSet[object] = weakref.WeakSet()
_inherited: list[object] = []


def _count() -> None:
    global count
    count += 1


def _in_child() -> None:
    global depth, grpc_is_unsafe
    depth += 1
    grpc_is_unsafe = "grpc" in sys.modules
    _inherited.extend(untouchables)
    for inherited in list(sockets):
        inherited.close()


os.register_at_fork(before=_count, after_in_parent=_count, after_in_child=_in_child)
