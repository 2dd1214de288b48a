"""Getting batches of some views, one at a time or several ahead."""

from __future__ import annotations

import collections
import contextlib
import operator
from typing import Any, Generator, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from embank import _background, _errors
from embank._arrays._batch import Batch
from embank._arrays._stacked_batch import StackedBatch
from embank._connection._link import PACKED, Link, Prefetch
from embank._fetching import _replies, _requests
from embank._inputs import Input
from embank._transports._cancellation import Cancellation
from embank._transports._transport import Layout, Reply, ViewReply
from embank.v1 import embank_pb2


def make_layout(padded: bool, pad_to: int | None) -> Layout:
    if pad_to is None:
        return Layout(bool(padded))
    if not 0 <= operator.index(pad_to) < 1 << 32:
        raise ValueError(f"pad_to can't be {pad_to}.")
    return Layout(True, pad_to)


class Part(NamedTuple):
    """One view."""

    options: bytes
    row_format: _replies.RowFormat
    context: int


class Fetcher:
    def __init__(self, link: Link, parts: Sequence[Part], stacked: bool = False) -> None:
        self.link = link
        self._parts = parts
        self._stacked = stacked
        views = [embank_pb2.View.FromString(part.options) for part in parts]
        formats = [part.row_format for part in parts]
        bound = _requests.ReplyBound(
            sum(each.row_bytes for each in formats if each.level == "sentence"),
            sum(each.row_bytes for each in formats if each.level != "sentence"),
        )
        self._requests = _requests.GetRequests(views, max(part.context for part in parts), bound)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetcher, (self.link, self._parts, self._stacked)

    def get(self, inputs: Sequence[Input], positions: Sequence[int], layout: Layout) -> Batch:
        requests = self._requests.make(inputs, positions, omit_columns=False)
        asked = layout if len(requests) == 1 else PACKED
        return self._batch(
            [self.link.call(request, asked) for request in requests], positions, layout
        )

    def stream(
        self, inputs: Sequence[Input], groups: Iterable[Sequence[int]], layout: Layout, ahead: int
    ) -> Generator[Batch, None, None]:
        """A batch for each group of positions, with `ahead` more under way."""
        cancellation = Cancellation()
        pipeline = self._pipeline(
            inputs, groups, layout, max(ahead - 1, 0), cancellation, omit_columns=False
        )

        def batches() -> Generator[Batch, None, None]:
            # Not left to the collector: the traceback of an error refers to this frame.
            with contextlib.closing(pipeline):
                for positions, replies in pipeline:
                    yield self._batch(replies, positions, layout)

        return _background.iterate(batches(), cancellation.cancel) if ahead else batches()

    def summaries(
        self, inputs: Sequence[Input]
    ) -> Iterator[tuple[Sequence[int], list[_replies.Summary]]]:
        """Fills the store, and describes the inputs under each view, a few hundred at a time."""
        step = 256
        groups = (
            range(first, min(first + step, len(inputs))) for first in range(0, len(inputs), step)
        )
        for positions, replies in self._pipeline(
            inputs, groups, PACKED, ahead=2, cancellation=Cancellation(), omit_columns=True
        ):
            yield (
                positions,
                [_replies.summarize(view, positions) for view in self._by_view(replies)],
            )

    def lacking(self, inputs: Sequence[Input]) -> set[int]:
        """The positions of the inputs that the store lacks under any view."""
        positions = range(len(inputs))
        requests = self._requests.make(inputs, positions, omit_columns=True)
        for request in requests:
            request.get.only_stored = True
        views = self._by_view([self.link.call(request) for request in requests])
        return {at for view in views for at in _replies.summarize(view, positions).failures}

    def _by_view(self, replies: list[Reply]) -> list[list[ViewReply]]:
        return [[reply.views[view] for reply in replies] for view in range(len(self._parts))]

    def _batch(self, replies: list[Reply], positions: Sequence[int], layout: Layout) -> Batch:
        batches = []
        computed: set[int] = set()
        for part, view in zip(self._parts, self._by_view(replies)):
            summary = _replies.summarize(view, positions)
            if summary.failures:
                raise _errors.from_failures(summary.failures)
            batch = _replies.make_batch(
                view, summary, positions, part.row_format, layout.pad_to or None
            )
            if layout.padded:
                batch._pad_ahead()
            batches.append(batch)
            computed.update(summary.computed)
        if not self._stacked:
            return batches[0]
        return StackedBatch(batches, len(positions) - len(computed), self._rows_line_up(batches))

    def _rows_line_up(self, batches: list[Batch]) -> bool:
        first = batches[0]
        return len({part.row_format.level for part in self._parts}) == 1 and all(
            np.array_equal(batch.lengths, first.lengths)
            and np.array_equal(np.asarray(batch.offsets), np.asarray(first.offsets))
            for batch in batches[1:]
        )

    def _pipeline(
        self,
        inputs: Sequence[Input],
        groups: Iterable[Sequence[int]],
        layout: Layout,
        ahead: int,
        cancellation: Cancellation,
        omit_columns: bool,
    ) -> Generator[tuple[Sequence[int], list[Reply]], None, None]:
        started: collections.deque[tuple[Sequence[int], list[Prefetch]]] = collections.deque()

        def finish() -> tuple[Sequence[int], list[Reply]]:
            replies = [call.result(cancellation) for call in started[0][1]]
            return started.popleft()[0], replies

        try:
            for positions in groups:
                requests = self._requests.make(inputs, positions, omit_columns)
                asked = layout if len(requests) == 1 else PACKED
                started.append(
                    (positions, [Prefetch(self.link, request, asked) for request in requests])
                )
                if len(started) > ahead:
                    yield finish()
            while started:
                yield finish()
        finally:
            for _, calls in started:
                for call in calls:
                    call.cancel()
