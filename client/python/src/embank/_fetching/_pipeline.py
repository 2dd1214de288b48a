from __future__ import annotations

import collections
from typing import Generator, Iterable, NamedTuple, Sequence, TypeVar

from embank import _errors
from embank._connection._link import PACKED, Link, Prefetch
from embank._transports._cancellation import Cancellation
from embank._transports._transport import Layout, Reply
from embank.v1 import local_pb2

T = TypeVar("T")


class Calls(NamedTuple):
    """The requests for one piece of work."""

    requests: Sequence[local_pb2.LocalRequest]
    layout: Layout = PACKED


def run_ahead(
    link: Link, work: Iterable[tuple[T, Calls]], ahead: int, cancellation: Cancellation
) -> Generator[tuple[T, list[Reply]], None, None]:
    """Each piece of work with its replies, in order, while `ahead` more are under way.

    A request for only hits that the daemon gives up on has no reply.
    """
    started: collections.deque[tuple[T, list[Prefetch]]] = collections.deque()

    def finish() -> tuple[T, list[Reply]]:
        try:
            replies = [call.result(cancellation) for call in started[0][1]]
        except _errors.NotAllHits:
            replies = []
        return started.popleft()[0], replies

    try:
        for piece, (requests, layout) in work:
            started.append((piece, [Prefetch(link, request, layout) for request in requests]))
            if len(started) > ahead:
                yield finish()
        while started:
            yield finish()
    finally:
        for _, calls in started:
            for call in calls:
                call.cancel()
