from __future__ import annotations

import contextlib
import dataclasses
from typing import (
    TYPE_CHECKING,
    Any,
    Callable,
    Generic,
    Iterator,
    Mapping,
    NamedTuple,
    Sequence,
    TypeVar,
    cast,
)

from embank._arrays._batch import Batch
from embank._fetching import _loaders, _ranks, _state
from embank._fetching._fetcher import Fetcher
from embank._fetching._keys import KeyStore
from embank._fetching._schedule import Plan, Schedule
from embank._inputs import Input
from embank._transports._transport import Layout

if TYPE_CHECKING:
    from embank._fetching._schedule import Counts, Done


BatchT = TypeVar("BatchT", bound=Batch)


class _NextLoop(NamedTuple):
    schedule: Schedule
    earlier: Done  # By other numbers of ranks.
    start: int  # The steps that this number of ranks has taken since.
    plan: Plan  # What is left.
    length: int


@dataclasses.dataclass
class _Loop:
    """How far a loop has come."""

    epoch: int
    earlier: Done
    world_size: int
    steps: int
    length: int
    is_read_ahead: bool
    is_running: bool = True


class Batches(Generic[BatchT]):
    """What `View.batches` returns. Each loop over it is one epoch, and the next loop the next."""

    batch_sampler = None  # Lightning reads it from whatever has a `sampler`.

    # These also stand in for what a pickle of version 0.1.0 lacks.
    _keys: KeyStore | None = None
    _rank: int | str | None = 0  # As it was given.
    _was_made_in_a_worker = False
    _loaded: Done | None = None  # What is done of the next loop's epoch, from `load_state_dict`.
    _next: _NextLoop | None = None
    _loop: _Loop | None = None  # The latest, unless it ran to its end.

    def __init__(
        self,
        fetcher: Fetcher,
        inputs: Sequence[Input],
        lengths: Counts | None,
        schedule: Schedule,
        rank: int | str | None,
        layout: Layout,
        prefetch: int,
        on_first_miss: Callable[[], object] | None,
    ) -> None:
        self._fetcher = fetcher
        self._inputs = inputs
        self._count = len(inputs)
        self._lengths = lengths
        self._schedule = schedule
        self._rank = rank
        self._layout = layout
        self._prefetch = prefetch
        self._on_first_miss = on_first_miss
        self._was_made_in_a_worker = _loaders.worker() is not None
        self._epoch = self._start = 0

    def __getstate__(self) -> dict[str, Any]:
        loop = self._loop and dataclasses.replace(self._loop, is_running=False)
        # The keys' digests hold only in this process.
        return {**self.__dict__, "_keys": None, "_next": None, "_loop": loop}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_count" not in state:  # From version 0.1.0.
            self._count = len(state["_lengths"])

    @property
    def epoch(self) -> int:
        """The epoch of the loop that is under way, or else of the next."""
        return self._loop.epoch if self._loop and self._loop.is_running else self._epoch

    @property
    def sampler(self) -> Batches[BatchT]:
        """These batches. Lightning, like many loops, calls `loader.sampler.set_epoch`."""
        return self

    def set_epoch(self, epoch: int, start: int | None = None) -> None:
        """Makes the next loop that epoch, without its first `start` batches on this rank.

        With the epoch of a state that was just loaded, and no `start`, it changes nothing.
        """
        if epoch < 0 or (start or 0) < 0:
            raise ValueError(
                f"epoch and start can't be negative: they are {epoch} and {start or 0}."
            )
        if epoch != self._epoch or start is not None or self._start:
            self._move_to(epoch, start or 0, None)
        self._loop = None

    def state_dict(self) -> dict[str, Any]:
        """Where the latest loop stands, in plain values. Rank 0's state does for all ranks.

        A batch counts as done once the loop has been given it, whatever was prefetched. A loop that
        was left early stands where it was left. After a whole loop, the next epoch is due.
        """
        loop = self._loop
        if loop is None:
            started = ((self._schedule_here().world_size, self._start),) if self._start else ()
            return _state.write(self._describe(), self._epoch, self._loaded or started)
        if loop.is_read_ahead and not _loaders.is_called_by_accelerate():
            raise ValueError(
                "a DataLoader from accelerator.prepare reads ahead, so these batches can't tell "
                "how far the loop has come. Loop over the batches themselves, with no DataLoader."
            )
        done = (*loop.earlier, (loop.world_size, loop.steps))
        return _state.write(self._describe(), loop.epoch, done)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop the rest of the state's epoch, on any number of ranks.

        The inputs and the other arguments must be those that the state was saved with.
        """
        epoch, done = _state.read(state, self._describe())
        self._move_to(epoch, 0, done)
        self._loop = None
        if _loaders.is_restored_by_lightning() and self._plan().earlier and len(self._plan().plan):
            raise ValueError(
                f"the checkpoint is from within an epoch on {done[-1][0]} processes. Lightning "
                "counts that epoch's steps itself, and would skip inputs on another number. Resume "
                "on as many, or from the end of an epoch."
            )

    def __len__(self) -> int:
        """This rank's batches in the loop that is under way, or else in the next.

        After `load_state_dict` it is those of a whole epoch, as trainers and schedulers expect.
        """
        return (self._loop if self._loop and self._loop.is_running else self._plan()).length

    def __iter__(self) -> Iterator[BatchT]:
        _loaders.check_worker(self._was_made_in_a_worker, self._rank not in (None, "auto"))
        schedule, earlier, start, plan, length = self._plan()
        is_prepared = _loaders.is_called_by_accelerate()
        if is_prepared and schedule.world_size > 1:
            raise ValueError(
                "these batches are one rank's share, and a DataLoader from accelerator.prepare "
                "would share them out again. Loop over the batches themselves, with no DataLoader. "
                "For transformers, use embank.transformers.Trainer."
            )
        loop = _Loop(self._epoch, earlier, schedule.world_size, start, length, is_prepared)
        self._move_to(self._epoch + 1, 0, None)
        self._loop = loop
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
                    for batch in cast("list[BatchT]", group):
                        loop.steps += 1
                        yield batch
            if self._loop is loop:
                self._loop = None
        finally:
            loop.is_running = False

    def _move_to(self, epoch: int, start: int, loaded: Done | None) -> None:
        self._epoch, self._start, self._loaded, self._next = epoch, start, loaded, None

    def _describe(self) -> dict[str, Any]:
        return _state.describe(self._inputs, self._count, self._lengths, self._schedule)

    def _schedule_here(self) -> Schedule:
        """The rank is looked up at each use: Lightning's first process starts the others late."""
        if self._rank is None:
            _ranks.require_one_process()
        if self._rank != "auto":
            return self._schedule
        rank, world_size = _ranks.find_rank()
        return dataclasses.replace(self._schedule, rank=rank, world_size=world_size)

    def _plan(self) -> _NextLoop:
        schedule = self._schedule_here()
        if self._next is None or self._next.schedule != schedule:
            earlier, start = self._loaded or (), self._start
            if earlier and earlier[-1][0] == schedule.world_size:
                earlier, start = earlier[:-1], earlier[-1][1]
            epoch = (self._count, self._lengths, self._epoch)
            whole = len(schedule.plan(*epoch)) if earlier else None
            plan = schedule.plan(*epoch, earlier)
            left = plan.without_first(start)
            length = len(left) if self._loaded is None else len(plan) if whole is None else whole
            self._next = _NextLoop(schedule, earlier, start, left, length)
        return self._next
