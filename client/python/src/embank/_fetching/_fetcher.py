"""Getting batches of some views, one at a time or several ahead."""

from __future__ import annotations

import contextlib
import operator
from typing import TYPE_CHECKING, Any, Generator, Iterator, NamedTuple, Sequence

import numpy as np

from embank import _background, _errors
from embank._arrays._batch import Batch
from embank._arrays._stacked_batch import StackedBatch
from embank._connection._link import PACKED, Link
from embank._datasets._dataset import Dataset
from embank._fetching import _replies, _requests
from embank._fetching._epoch import Epoch
from embank._fetching._keys import KeyStore
from embank._fetching._pipeline import Calls, run_ahead
from embank._inputs import Input, settle
from embank._transports._cancellation import Cancellation
from embank._transports._transport import Layout, Reply, ViewReply
from embank.v1 import embank_pb2

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from embank._fetching._schedule import Indices, Plan

# Such as a training and a validation set. Each may hold on to its texts.
_RECENT_DATA_SETS = 2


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
    padded_rows: int = 0


class Fetcher:
    def __init__(self, link: Link, parts: Sequence[Part], stacked: bool = False) -> None:
        self.link = link
        self._parts = parts
        self._stacked = stacked
        views = [embank_pb2.View.FromString(part.options) for part in parts]
        formats = [part.row_format for part in parts]
        bound = _requests.ReplyBound(
            sum(each.row_bytes for each in formats if each.level == "sentence")
            + sum(part.row_format.row_bytes * part.padded_rows for part in parts),
            sum(each.row_bytes for each in formats if each.level != "sentence"),
        )
        self._context = max(part.context for part in parts)
        self.requests = _requests.GetRequests(views, self._context, bound)
        self._recent_keys: list[tuple[int, KeyStore]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Fetcher, (self.link, self._parts, self._stacked)

    def get(self, inputs: Sequence[Input], layout: Layout) -> Batch:
        positions = np.arange(len(inputs))
        requests = self.requests.make(_take(inputs, range(len(inputs))), positions)
        asked = layout if len(requests) == 1 else PACKED
        replies = [self.link.call(request, asked) for request in requests]
        return self.batches(inputs, replies, positions, [len(positions)], layout)[0]

    def keys_for(self, inputs: Sequence[Input]) -> KeyStore:
        """Those of a recent loop over the same object, since some programs make one each epoch."""
        recent = dict(self._recent_keys)
        keys = recent.pop(id(inputs), None) or KeyStore(len(self._parts), self._context)
        self._recent_keys = [*recent.items(), (id(inputs), keys)][-_RECENT_DATA_SETS:]
        return keys

    def stream(
        self,
        inputs: Sequence[Input],
        keys: KeyStore,
        plan: Plan,
        layout: Layout,
        prefetch: int,
    ) -> Generator[list[Batch], None, None]:
        """The batches of `plan` in groups, with `prefetch` more groups under way."""
        cancellation = Cancellation()

        def groups() -> Generator[list[Batch], None, None]:
            with keys.lend(inputs, may_copy=prefetch > 0) as table:
                yield from Epoch(self, inputs, table, layout, prefetch, cancellation).fetch(plan)

        return _background.iterate(groups(), cancellation.cancel) if prefetch else groups()

    def summaries(
        self, inputs: Sequence[Input], step: int = 256, **flags: bool
    ) -> Iterator[tuple[range, list[_replies.Summary]]]:
        """Fills the store, and describes the inputs under each view, `step` at a time."""
        everything = range(len(inputs))
        work = (
            (part, Calls(self.requests.make(_take(inputs, part), part, omit_columns=True, **flags)))
            for part in (everything[first : first + step] for first in everything[::step])
        )
        with contextlib.closing(run_ahead(self.link, work, 2, Cancellation())) as answered:
            for part, replies in answered:
                yield part, [_replies.summarize(view, part) for view in self.by_view(replies)]

    def stored(self, inputs: Sequence[Input]) -> NDArray[np.bool_]:
        """Whether the store has each input under every view."""
        found = np.ones(len(inputs), bool)
        for _, views in self.summaries(inputs, 4096, only_stored=True, omit_truncated=True):
            for summary in views:
                found[list(summary.failures)] = False
        return found

    def by_view(self, replies: list[Reply]) -> list[list[ViewReply]]:
        return [[reply.views[view] for reply in replies] for view in range(len(self._parts))]

    def batches(
        self,
        inputs: Sequence[Input],
        replies: list[Reply],
        positions: Indices,
        sizes: Sequence[int],
        layout: Layout,
    ) -> list[Batch]:
        """A batch of each of `sizes`, from the replies for the inputs at `positions`."""
        batches = self._vectors(replies, positions, sizes, layout)
        if isinstance(inputs, Dataset) and inputs._specs:
            _replies.add_columns(batches, inputs._specs, replies)
        return batches

    def _vectors(
        self, replies: list[Reply], positions: Indices, sizes: Sequence[int], layout: Layout
    ) -> list[Batch]:
        by_view = []
        computed: set[int] = set()
        for part, view in zip(self._parts, self.by_view(replies)):
            summary = _replies.summarize(view, positions)
            if summary.failures:
                raise _errors.from_failures(summary.failures)
            batches = _replies.make_batches(
                view, summary, positions, sizes, part.row_format, layout.pad_to or None
            )
            if layout.padded:
                for batch in batches:
                    batch._pad_ahead()
            by_view.append(batches)
            computed.update(summary.computed)
        if not self._stacked:
            return by_view[0]
        return [
            StackedBatch(parts, size - len(computed), self._rows_line_up(parts))
            for size, parts in zip(sizes, zip(*by_view))
        ]

    def _rows_line_up(self, batches: Sequence[Batch]) -> bool:
        first = batches[0]
        return len({part.row_format.level for part in self._parts}) == 1 and all(
            np.array_equal(batch.lengths, first.lengths)
            and np.array_equal(np.asarray(batch.offsets), np.asarray(first.offsets))
            for batch in batches[1:]
        )


def _take(inputs: Sequence[Input], positions: range) -> Sequence[Input]:
    if type(inputs) in (list, tuple, Dataset):
        return inputs[positions.start : positions.stop]
    return [settle(inputs[position]) for position in positions]
