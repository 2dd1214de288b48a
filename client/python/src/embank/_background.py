from __future__ import annotations

import _thread
import queue
import sys
import weakref
from typing import Callable, Generator, TypeVar

from embank import _errors, _forks

T = TypeVar("T")


def start_thread(work: Callable[..., object], *arguments: object) -> None:
    """Starts a daemon thread. Ctrl-C within threading's `start` can leave one blocked for good."""
    _thread.start_new_thread(work, arguments)


class _Consumer:
    """Lives for as long as the loop does."""


def iterate(
    items: Generator[T, None, None], cancel: Callable[[], None]
) -> Generator[T, None, None]:
    """Runs `items` in a thread, a step ahead. A training step leaves the GIL free for it.

    `cancel` must end a step that is under way.
    """
    ready: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
    wanted: queue.SimpleQueue[object] = queue.SimpleQueue()  # True, or anything else to stop.
    consumer = _Consumer()
    # Ctrl-C can cut the `finally` below short. This callback has no Python code to interrupt.
    is_alive = weakref.ref(consumer, wanted.put)

    def produce(results: queue.SimpleQueue[T | BaseException]) -> None:
        try:
            while wanted.get() is True and is_alive():
                results.put(next(items))
            items.close()
        except BaseException as end:
            results.put(end)
            del results  # Or the traceback makes a cycle, which keeps unread batches.

    fork_depth = _forks.depth
    wanted.put(True)
    try:
        start_thread(produce, ready)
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
        del consumer  # A traceback may keep this frame.
        # Otherwise the thread is gone, and may have taken a lock with it.
        if fork_depth == _forks.depth and not sys.is_finalizing():
            cancel()
