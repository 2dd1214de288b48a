"""Which inputs go into which batch, on which rank, in each epoch."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Indices = NDArray[np.int64]

# Shuffled inputs are sorted within pools of about this many batches, so that a batch has similar
# lengths and yet other members in each epoch.
_BATCHES_PER_POOL = 50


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

    def plan(self, lengths: Indices, epoch: int) -> list[Indices]:
        """This rank's batches, as positions."""
        # RandomState, because its stream is the same in every version of NumPy.
        random = np.random.RandomState([self.seed % 2**32, self.seed // 2**32 % 2**32, epoch])
        order = random.permutation(len(lengths)) if self.shuffle else np.arange(len(lengths))
        if self.drop_last and self.batch_size and not self.token_budget:
            # Before sorting, or the longest inputs would be the ones dropped in every epoch.
            order = order[: len(order) - len(order) % self.batch_size]
        if not len(order):
            return []
        batches = self._cut(self._sort_pools(order, lengths) if self.bucket else order, lengths)
        if self.bucket and self.shuffle:
            batches = [batches[index] for index in random.permutation(len(batches))]
        if self.even and self.drop_last:
            del batches[len(batches) - len(batches) % self.world_size :]
        elif self.even:
            _even_out(batches, self.world_size)
        return batches[self.rank :: self.world_size]

    def _sort_pools(self, order: Indices, lengths: Indices) -> Indices:
        typical = self.batch_size or max((self.token_budget or 1) // max(int(lengths.mean()), 1), 1)
        pool = np.arange(len(order)) // (
            typical * _BATCHES_PER_POOL if self.shuffle else len(order)
        )
        return order[np.lexsort((lengths[order], pool))]

    def _cut(self, order: Indices, lengths: Indices) -> list[Indices]:
        limit = self.batch_size or len(order)
        if self.token_budget is None:
            return [order[first : first + limit] for first in range(0, len(order), limit)]
        batches = []
        first = longest = 0
        for index, length in enumerate(lengths[order].tolist()):
            longest = max(longest, length)
            count = index - first + 1
            if count > 1 and (count > limit or count * longest > self.token_budget):
                batches.append(order[first:index])
                first, longest = index, length
        return [*batches, order[first:]]


def _even_out(batches: list[Indices], world_size: int) -> None:
    """Halves batches until every rank has as many. Inputs repeat only if there are too few."""
    for extra in range(-len(batches) % world_size):
        largest = max(reversed(range(len(batches))), key=lambda index: len(batches[index]))
        if len(batches[largest]) > 1:
            batches[largest : largest + 1] = np.array_split(batches[largest], 2)
        else:
            batches.append(batches[extra])
