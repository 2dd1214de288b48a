"""Getting batches of one view, one at a time or several ahead."""

from __future__ import annotations

import collections
import operator
from typing import Any, Iterable, Iterator, Sequence

from embank import _background, _errors, _replies, _requests
from embank._batch import Batch
from embank._link import PACKED, Link, Prefetch
from embank._requests import Input
from embank._transport import Layout, Reply
from embank.v1 import embank_pb2


def make_layout(padded: bool, pad_to: int | None) -> Layout:
    if pad_to is None:
        return Layout(bool(padded))
    if not 0 <= operator.index(pad_to) < 1 << 32:
        raise ValueError(f"pad_to can't be {pad_to}.")
    return Layout(True, pad_to)


class Fetcher:
    def __init__(self, link: Link, view: bytes, row_format: _replies.RowFormat) -> None:
        self._link = link
        self._view = embank_pb2.View.FromString(view)
        self.row_format = row_format

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetcher, (self._link, self._view.SerializeToString(), self.row_format)

    def get(self, inputs: Sequence[Input], positions: Sequence[int], layout: Layout) -> Batch:
        requests = _requests.get_requests(self._view, inputs, positions, omit_columns=False)
        asked = layout if len(requests) == 1 else PACKED
        return self._batch(
            [self._link.call(request, asked) for request in requests], positions, layout
        )

    def stream(
        self, inputs: Sequence[Input], groups: Iterable[Sequence[int]], layout: Layout, ahead: int
    ) -> Iterator[Batch]:
        """A batch for each group of positions, with `ahead` more under way."""
        pipeline = self._pipeline(inputs, groups, layout, max(ahead - 1, 0), omit_columns=False)
        batches = (self._batch(replies, positions, layout) for positions, replies in pipeline)
        return _background.iterate(batches) if ahead else batches

    def summaries(self, inputs: Sequence[Input]) -> Iterator[_replies.Summary]:
        """Fills the store, and describes the inputs a few hundred at a time.

        Inputs that the daemon refuses are reported at the end, so that they stop no others.
        """
        failures: dict[int, str] = {}
        step = 256
        groups = (
            range(first, min(first + step, len(inputs))) for first in range(0, len(inputs), step)
        )
        for positions, replies in self._pipeline(
            inputs, groups, PACKED, ahead=2, omit_columns=True
        ):
            summary = _replies.summarize(replies, positions)
            failures.update(summary.failures)
            yield summary
        if failures:
            raise _errors.from_failures(failures)

    def _batch(self, replies: list[Reply], positions: Sequence[int], layout: Layout) -> Batch:
        padded = layout.padded and len(replies) == 1
        batch = _replies.make_batch(
            replies, positions, self.row_format, padded, layout.pad_to or None
        )
        if layout.padded:
            batch._pad_ahead()
        return batch

    def _pipeline(
        self,
        inputs: Sequence[Input],
        groups: Iterable[Sequence[int]],
        layout: Layout,
        ahead: int,
        omit_columns: bool,
    ) -> Iterator[tuple[Sequence[int], list[Reply]]]:
        started: collections.deque[tuple[Sequence[int], list[Prefetch]]] = collections.deque()

        def finish() -> tuple[Sequence[int], list[Reply]]:
            replies = [call.result() for call in started[0][1]]
            return started.popleft()[0], replies

        try:
            for positions in groups:
                requests = _requests.get_requests(self._view, inputs, positions, omit_columns)
                asked = layout if len(requests) == 1 else PACKED
                started.append(
                    (positions, [Prefetch(self._link, request, asked) for request in requests])
                )
                if len(started) > ahead:
                    yield finish()
            while started:
                yield finish()
        finally:
            for _, calls in started:
                for call in calls:
                    call.cancel()
