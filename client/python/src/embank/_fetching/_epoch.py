"""Fetching one epoch: by key and many batches to a request, for as long as all are hits."""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING, Generator, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from embank._fetching._keys import Draw, KeyTable
from embank._fetching._pipeline import Calls, run_ahead
from embank._transports._cancellation import Cancellation
from embank._transports._transport import Layout

if TYPE_CHECKING:
    from embank._arrays._batch import Batch
    from embank._fetching._fetcher import Fetcher
    from embank._fetching._schedule import Plan
    from embank._inputs import Input

# The most in a group. A request costs as much Python as copying megabytes does, but a batch that is
# kept holds its whole group's shared memory. Messages must fit the window of gRPC.
_GROUP_BYTES_IN_SHARED_MEMORY = 32 << 20
_GROUP_BYTES_IN_MESSAGES = 4 << 20
_GROUP_INPUTS = 1 << 14
# Groups start small, so that a loop that is soon left has not fetched much.
_GROWTH = 8
# New shared memory takes far longer to get than to fill. So the first epoch, which may be the only
# one, has groups of this size and this share of what it has fetched.
_FIRST_GROUP_BYTES = 4 << 20
_SHARE_OF_FETCHED = 512


class _Group(NamedTuple):
    """Consecutive batches that go in one request."""

    draw: Draw
    sizes: Sequence[int]
    only_hits: bool  # Otherwise it is one batch, which goes as text and may be computed.

    def one_by_one(self) -> Iterator[_Group]:
        for size, end in zip(self.sizes, itertools.accumulate(self.sizes)):
            yield _Group(self.draw.part(end - size, end), [size], only_hits=False)


class Epoch:
    def __init__(
        self,
        fetcher: Fetcher,
        inputs: Sequence[Input],
        table: KeyTable,
        layout: Layout,
        prefetch: int,
        cancellation: Cancellation,
    ) -> None:
        self._fetcher = fetcher
        self._inputs = inputs
        self._table = table
        self._layout = layout
        self._prefetch = prefetch
        self._cancellation = cancellation
        self._is_first = not table.has_keys
        self._expects_hits = table.has_keys
        self._fetched_bytes = 0
        self._group_inputs = 0
        self._most_bytes = _GROUP_BYTES_IN_MESSAGES

    def fetch(self, plan: Plan) -> Generator[list[Batch], None, None]:
        """The batches of `plan`, a group at a time."""
        return self._fetch(self._groups(plan))

    def _groups(self, plan: Plan) -> Iterator[_Group]:
        """Each is made as late as it can be, since its size follows from the replies so far."""
        first = 0
        while first < len(plan):
            last = plan.reach(first, self._group_inputs)
            draw = self._table.draw(plan.between(first, last))
            yield _Group(draw, plan.sizes(first, last).tolist(), self._expects_hits)
            first = last

    def _fetch(self, groups: Iterable[_Group]) -> Generator[list[Batch], None, None]:
        work = ((group, self._calls(group)) for group in groups)
        answered = run_ahead(
            self._fetcher.link, work, max(self._prefetch - 1, 0), self._cancellation
        )
        # Not left to the collector: the traceback of an error refers to this frame.
        with contextlib.closing(answered):
            for group, replies in answered:
                if not replies:
                    self._expects_hits, self._group_inputs = False, 0
                    yield from self._fetch(group.one_by_one())
                    continue
                positions = group.draw.positions
                batches = self._fetcher.batches(
                    self._inputs, replies, positions, group.sizes, self._layout
                )
                views = self._fetcher.by_view(replies)
                keys = [b"".join([reply.keys() for reply in view]) for view in views]
                if keys[0]:
                    self._table.learn(group.draw, keys)
                self._adapt(batches, views[0][0].is_shared)
                del replies, views  # They would hold a slot.
                yield batches

    def _calls(self, group: _Group) -> Calls:
        draw, requests = group.draw, self._fetcher.requests
        if group.only_hits:
            unknown = self._table.values(draw, draw.unknown())
            # Its size is a guess from earlier inputs, and these may be far longer.
            max_bytes = 2 * self._most_bytes if len(group.sizes) > 1 else 0
            keys = [of_view.tobytes() for of_view in draw.keys]
            request = requests.make_for_hits(keys, unknown, max_bytes)
            layout = self._layout._replace(batch_sizes=group.sizes)
            return Calls([] if request is None else [request], layout)
        values = self._table.values(draw, np.arange(len(draw.positions)))
        made = requests.make(values, draw.positions, with_keys=True)
        return Calls(made, self._layout) if len(made) == 1 else Calls(made)

    def _adapt(self, batches: Sequence[Batch], is_shared: bool) -> None:
        inputs = sum(map(len, batches))
        self._expects_hits = batches[0].hits == len(batches[0])
        size = sum([batch._stored_bytes() for batch in batches]) + batches[0]._column_bytes()
        self._fetched_bytes += size
        self._most_bytes = _GROUP_BYTES_IN_SHARED_MEMORY if is_shared else _GROUP_BYTES_IN_MESSAGES
        share = _FIRST_GROUP_BYTES + self._fetched_bytes // _SHARE_OF_FETCHED
        room = min(self._most_bytes, share) if self._is_first else self._most_bytes
        fitting = room * inputs // max(size, 1)
        may_group = self._expects_hits and self._prefetch > 0
        self._group_inputs = min(_GROWTH * inputs, fitting, _GROUP_INPUTS) if may_group else 0
