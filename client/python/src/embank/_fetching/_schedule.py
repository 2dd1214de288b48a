"""Which inputs go into which batch, on which rank, in each epoch."""

from __future__ import annotations

import array
import dataclasses
import heapq
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Indices = NDArray[np.int64]
    Counts = NDArray[np.integer[Any]]  # Of a type that is no wider than they need.
    # What is done of an epoch: for each run in turn, its number of ranks and the steps it took.
    Done = tuple[tuple[int, int], ...]

# Shuffled inputs are sorted within pools of about this many batches, so that a batch has similar
# lengths and yet other members in each epoch.
_BATCHES_PER_POOL = 50
# Work that needs several numbers for each input is done on this many inputs at a time.
_CHUNK = 1 << 16


class Plan:
    """Batches of positions, in 4 bytes for each input and 4 for each batch. It never changes.

    Attributes:
        positions: Those of all batches, one batch after another.
        ends: Where each batch ends in `positions`. No batch is empty.
    """

    def __init__(self, positions: Counts, ends: Counts) -> None:
        self.positions = positions
        self.ends = ends

    def __len__(self) -> int:
        return len(self.ends)

    def __iter__(self) -> Iterator[Indices]:
        return (self.between(index, index + 1) for index in range(len(self)))

    def start(self, batch: int) -> int:
        """How many inputs come before that batch."""
        return int(self.ends[batch - 1]) if batch else 0

    def between(self, first: int, last: int) -> Indices:
        """The positions in the batches from `first` up to `last`, which is left out."""
        return self.positions[self.start(first) : self.start(last)].astype(np.int64)

    def sizes(self, first: int, last: int) -> Counts:
        sizes = self.ends[first:last].copy()
        sizes[1:] -= self.ends[first:last][:-1]
        sizes[:1] -= self.ends.dtype.type(self.start(first))
        return sizes

    def reach(self, first: int, inputs: int) -> int:
        """The `last` that takes as many batches as have `inputs` or fewer, but at least one."""
        # In the array's own type, or NumPy would convert the whole array for each search.
        end = self.ends.dtype.type(min(self.start(first) + inputs, len(self.positions)))
        return max(int(self.ends.searchsorted(end, "right")), first + 1)

    def head(self, count: int) -> Plan:
        return Plan(self.positions[: self.start(count)], self.ends[:count])

    def without_first(self, count: int) -> Plan:
        if not count:
            return self
        start = self.ends.dtype.type(self.start(min(count, len(self))))
        return Plan(self.positions[start:], self.ends[count:] - start)

    def take(self, batches: Counts) -> Plan:
        """The batches with those indices, in that order."""
        ends = self.sizes(0, len(self))[batches]
        np.cumsum(ends, dtype=ends.dtype, out=ends)
        taken = Plan(np.empty(ends[-1] if len(ends) else 0, self.positions.dtype), ends)
        first = 0
        while first < len(taken):
            last = taken.reach(first, _CHUNK)
            start, end = taken.start(first), taken.start(last)
            shifts = self.ends[batches[first:last]].astype(np.int64) - ends[first:last]
            sources = np.repeat(shifts, taken.sizes(first, last).astype(np.int64))
            taken.positions[start:end] = self.positions[sources + np.arange(start, end)]
            first = last
        return taken


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Every rank works out the same batches from the same arguments, and takes its share."""

    batch_size: int | None
    token_budget: int | None
    shuffle: bool
    seed: int
    bucket: bool
    drop_last: bool
    rank: int
    world_size: int
    even: bool

    def __post_init__(self) -> None:
        for name in ("batch_size", "token_budget", "world_size"):
            value = getattr(self, name)
            if value is not None and value < 1:
                raise ValueError(f"{name} must be at least 1, not {value}.")
        if not 0 <= self.rank < self.world_size:
            raise ValueError(f"rank must be from 0 to {self.world_size - 1}, not {self.rank}.")

    @property
    def needs_lengths(self) -> bool:
        return self.bucket or self.token_budget is not None

    def plan(self, count: int, lengths: Counts | None, epoch: int, done: Done = ()) -> Plan:
        """This rank's batches of `count` inputs. `lengths` may be None unless `needs_lengths`."""
        plan = self._of_all_ranks(count, lengths, epoch)
        for world_size, steps in done:
            if self.even and not self.drop_last:
                plan = _halved(plan, world_size)[0]
            plan = plan.without_first(steps * world_size)
        if self.world_size == 1:
            return plan
        if self.even and self.drop_last:
            plan = plan.head(len(plan) - len(plan) % self.world_size)
        elif self.even:
            plan = _repeated(*_halved(plan, self.world_size), self.world_size)
        return plan.take(np.arange(self.rank, len(plan), self.world_size, dtype=plan.ends.dtype))

    def _of_all_ranks(self, count: int, lengths: Counts | None, epoch: int) -> Plan:
        # RandomState, because its stream is the same in every version of NumPy.
        random = np.random.RandomState([self.seed % 2**32, self.seed // 2**32 % 2**32, epoch])
        order: Counts = np.arange(count, dtype=np.uint32 if count < 2**31 else np.int64)
        if self.shuffle:
            random.shuffle(order)
        if self.drop_last and self.batch_size and not self.token_budget:
            # Before sorting, or the longest inputs would be the ones dropped in every epoch.
            order = order[: len(order) - len(order) % self.batch_size]
        if not len(order):
            return Plan(order, order)
        if self.bucket:
            assert lengths is not None
            (self._sort_pools if self.shuffle else _sort_range)(order, lengths)
        plan = Plan(order, self._cut(order, lengths))
        if self.bucket and self.shuffle:
            batches = np.arange(len(plan), dtype=order.dtype)
            random.shuffle(batches)
            return plan.take(batches)
        return plan

    def _sort_pools(self, order: Counts, lengths: Counts) -> None:
        typical = self.batch_size or max((self.token_budget or 1) // max(int(lengths.mean()), 1), 1)
        size = int(typical * _BATCHES_PER_POOL)
        for first in range(0, len(order), size):
            pool = order[first : first + size]
            pool[:] = pool[lengths[pool].argsort(kind="mergesort")]

    def _cut(self, order: Counts, lengths: Counts | None) -> Counts:
        """The batches' ends."""
        limit, budget = min(self.batch_size or len(order), len(order)), self.token_budget
        if budget is None:
            ends = np.arange(limit, len(order) + limit, limit, dtype=order.dtype)
            ends[-1] = len(order)
            return ends
        assert lengths is not None
        cuts = array.array(order.dtype.char)
        first, longest, full_at = 0, 0, limit
        for offset in range(0, len(order), _CHUNK):
            chunk = lengths[order[offset : offset + _CHUNK]].tolist()
            for index, length in enumerate(chunk, offset):
                if length > longest:
                    longest, full_at = length, first + min(limit, budget // length)
                if index >= full_at and index > first:
                    cuts.append(index)
                    first, longest = index, max(length, 0)
                    full_at = first + (min(limit, budget // longest) if longest else limit)
        cuts.append(len(order))
        return np.frombuffer(cuts, order.dtype)


def narrow(lengths: Counts) -> Counts:
    """A copy of `lengths`, in the narrowest type that holds them."""
    fits = len(lengths) and lengths.min() >= 0
    return lengths.astype(np.min_scalar_type(lengths.max()) if fits else np.int64)


def _sort_range(order: Counts, lengths: Counts) -> None:
    """Sorts 0, 1, 2 and so on by length, in half the memory that a stable argsort takes."""
    keys = lengths[: len(order)].astype(np.int64)
    keys *= len(order)
    keys += order
    keys.sort()
    keys %= len(order)
    order[:] = keys


def _halved(plan: Plan, world_size: int) -> tuple[Plan, int]:
    """Halves the last of the largest batches until every rank has as many, or none can be halved.

    Also returns how often it did.
    """
    wanted = min(-len(plan) % world_size, len(plan.positions) - len(plan))
    if not wanted:
        return plan, 0
    sizes = plan.sizes(0, len(plan))
    largest: list[tuple[int, int]] = []  # A heap of sizes and ends, both negative.
    for size in np.unique(sizes)[::-1][:wanted].tolist():
        largest += [(-size, -end) for end in plan.ends[sizes == size][-wanted:].tolist()]
    heapq.heapify(largest)
    cuts = []
    for _ in range(wanted):
        size, end = (-each for each in heapq.heappop(largest))
        cuts.append(end - size // 2)
        heapq.heappush(largest, (-(size // 2), -end))
        heapq.heappush(largest, (size // 2 - size, -cuts[-1]))
    new = np.array(sorted(cuts), plan.ends.dtype)
    return Plan(plan.positions, np.insert(plan.ends, plan.ends.searchsorted(new), new)), wanted


def _repeated(plan: Plan, first: int, world_size: int) -> Plan:
    """Repeats batches of one input each, from `first` on, until every rank has as many."""
    wanted = -len(plan) % world_size
    if not wanted:
        return plan
    positions = np.append(plan.positions, np.resize(plan.positions[first:][:wanted], wanted))
    return Plan(positions, np.arange(1, len(positions) + 1, dtype=plan.ends.dtype))
