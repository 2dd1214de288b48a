from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Callable, Generic, Iterator, Sequence, TypeVar, cast

from embank._arrays._batch import Batch
from embank._fetching._fetcher import Fetcher
from embank._fetching._schedule import Schedule
from embank._inputs import Input
from embank._transports._transport import Layout

if TYPE_CHECKING:
    from embank._fetching._schedule import Indices


BatchT = TypeVar("BatchT", bound=Batch)


class Batches(Generic[BatchT]):
    """What `View.batches` returns. Each loop over it is one epoch, and the next loop the next."""

    def __init__(
        self,
        fetcher: Fetcher,
        inputs: Sequence[Input],
        lengths: Indices,
        schedule: Schedule,
        layout: Layout,
        prefetch: int,
        on_first_miss: Callable[[], object] | None,
    ) -> None:
        self._fetcher = fetcher
        self._inputs = inputs
        self._lengths = lengths
        self._schedule = schedule
        self._layout = layout
        self._prefetch = prefetch
        self._on_first_miss = on_first_miss
        self.set_epoch(0)

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Makes the next loop that epoch, without its first `start` batches on this rank."""
        if epoch < 0 or start < 0:
            raise ValueError(f"epoch and start can't be negative: they are {epoch} and {start}.")
        self._epoch = epoch
        self._start = start
        self._next_plan: list[Indices] | None = None
        self._steps_under_way: int | None = None

    def _plan(self) -> list[Indices]:
        if self._next_plan is None:
            self._next_plan = self._schedule.plan(self._lengths, self._epoch)[self._start :]
        return self._next_plan

    def __len__(self) -> int:
        """This rank's batches in the loop that is under way, or else in the next."""
        return len(self._plan()) if self._steps_under_way is None else self._steps_under_way

    def __iter__(self) -> Iterator[BatchT]:
        plan = self._plan()
        self.set_epoch(self._epoch + 1)
        self._steps_under_way = len(plan)
        try:
            groups = (positions.tolist() for positions in plan)
            stream = self._fetcher.stream(self._inputs, groups, self._layout, self._prefetch)
            with contextlib.closing(stream):
                for batch in stream:
                    if self._on_first_miss is not None and batch.hits < len(batch):
                        self._on_first_miss()
                        self._on_first_miss = None
                    yield cast(BatchT, batch)
        finally:
            self._steps_under_way = None
