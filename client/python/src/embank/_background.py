from __future__ import annotations

import queue
import threading
from typing import Generator, TypeVar

from embank import _errors, _forks

T = TypeVar("T")


def iterate(items: Generator[T, None, None]) -> Generator[T, None, None]:
    """Runs `items` in a thread, a step ahead. A training step leaves the GIL free for it."""
    ready: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def produce() -> None:
        try:
            while wanted.get():
                ready.put(next(items))
            items.close()
        except BaseException as end:
            ready.put(end)

    fork_depth = _forks.depth
    wanted.put(True)
    threading.Thread(target=produce, name="embank-prefetch", daemon=True).start()
    try:
        while True:
            if fork_depth != _forks.depth:
                raise _errors.Error(
                    "a loop over batches can't go on after a fork. Start a new one."
                )
            item = ready.get()
            if isinstance(item, StopIteration):
                return
            if isinstance(item, BaseException):
                raise item
            wanted.put(True)
            yield item
    finally:
        wanted.put(False)
