from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any, Callable, Generic, Iterator, Sequence, TypeVar, cast

from embank._arrays._batch import Batch
from embank._fetching._fetcher import Fetcher
from embank._fetching._keys import KeyStore
from embank._fetching._schedule import Plan, Schedule
from embank._inputs import Input
from embank._transports._transport import Layout

if TYPE_CHECKING:
    from embank._fetching._schedule import Counts


BatchT = TypeVar("BatchT", bound=Batch)


class Batches(Generic[BatchT]):
    """What `View.batches` returns. Each loop over it is one epoch, and the next loop the next."""

    _keys: KeyStore | None = None
    _next_plan: Plan | None

    def __init__(
        self,
        fetcher: Fetcher,
        inputs: Sequence[Input],
        lengths: Counts | None,
        schedule: Schedule,
        layout: Layout,
        prefetch: int,
        on_first_miss: Callable[[], object] | None,
    ) -> None:
        self._fetcher = fetcher
        self._inputs = inputs
        self._count = len(inputs)
        self._lengths = lengths
        self._schedule = schedule
        self._layout = layout
        self._prefetch = prefetch
        self._on_first_miss = on_first_miss
        self.set_epoch(0)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_keys": None}  # Their digests hold only in this process.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_count" not in state:  # From version 0.1.0.
            self._count, self._next_plan = len(state["_lengths"]), None

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Makes the next loop that epoch, without its first `start` batches on this rank."""
        if epoch < 0 or start < 0:
            raise ValueError(f"epoch and start can't be negative: they are {epoch} and {start}.")
        self._epoch = epoch
        self._start = start
        self._next_plan = None
        self._steps_under_way: int | None = None

    def _plan(self) -> Plan:
        if self._next_plan is None:
            whole = self._schedule.plan(self._count, self._lengths, self._epoch)
            self._next_plan = whole.without_first(self._start)
        return self._next_plan

    def __len__(self) -> int:
        """This rank's batches in the loop that is under way, or else in the next."""
        return len(self._plan()) if self._steps_under_way is None else self._steps_under_way

    def __iter__(self) -> Iterator[BatchT]:
        plan = self._plan()
        self.set_epoch(self._epoch + 1)
        self._steps_under_way = len(plan)
        try:
            self._keys = self._keys or self._fetcher.keys_for(self._inputs)
            groups = self._fetcher.stream(
                self._inputs, self._keys, plan, self._layout, self._prefetch
            )
            with contextlib.closing(groups):
                for group in groups:
                    # Only a group of one batch can have misses.
                    if self._on_first_miss is not None and group[0].hits < len(group[0]):
                        self._on_first_miss()
                        self._on_first_miss = None
                    yield from cast("list[BatchT]", group)
        finally:
            self._steps_under_way = None
