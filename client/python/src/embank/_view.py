from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, NamedTuple, Sequence

import numpy as np

from embank._batch import Batch
from embank._batches import Batches
from embank._fetcher import Fetcher, make_layout
from embank._link import Link
from embank._replies import RowFormat
from embank._requests import Input, as_sequence, choice_name
from embank._schedule import Schedule
from embank.v1 import embank_pb2

if TYPE_CHECKING:
    from embank._schedule import Indices


class Warmed(NamedTuple):
    """What `View.warm` did, in inputs."""

    inputs: int
    hits: int
    truncated: int


class View:
    """What `Client.view` returns. Like its client, it is thread-safe, picklable and fork-safe.

    An input is a str or a list of words. If any input of a call fails, the call raises InputError;
    the others are stored all the same.

    Attributes:
        model: "name@fingerprint".
        id: Equal for views that share their entries.
        canonical_text: The view with every default filled in.
        level: "sentence", "token" or "word".
        dtype: The stored type's name.
        width: The values in a row.
    """

    def __init__(
        self, link: Link, options: embank_pb2.View, resolved: embank_pb2.ResolveViewResponse
    ) -> None:
        self.model = options.model = resolved.model
        self.id = resolved.id
        self.canonical_text = resolved.canonical_text
        self.level = choice_name("level", resolved.format.level)
        self.dtype = choice_name("dtype", resolved.format.dtype)
        self.width = resolved.format.width
        self._fetcher = Fetcher(
            link, options.SerializeToString(), RowFormat(self.level, self.dtype, self.width)
        )

    def __repr__(self) -> str:
        return f"<embank.View of {self.model}: {self.level} level, {self.width} {self.dtype}>"

    def get(
        self, inputs: Iterable[Input], *, padded: bool = False, pad_to: int | None = None
    ) -> Batch:
        """The vectors of `inputs`, from the store or computed now.

        With `padded` or `pad_to`, the daemon lays them out so that `Batch.padded` and
        `Batch.to_torch` have nothing left to pad.
        """
        inputs = as_sequence(inputs)
        return self._fetcher.get(inputs, range(len(inputs)), make_layout(padded, pad_to))

    def batches(
        self,
        inputs: Iterable[Input],
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        epoch: int = 0,
        start: int = 0,
        padded: bool = False,
        pad_to: int | None = None,
        bucket: bool = False,
        token_budget: int | None = None,
        lengths: Sequence[int] | None = None,
        drop_last: bool = False,
        rank: int = 0,
        world_size: int = 1,
        even: bool = True,
        prefetch: int = 3,
    ) -> Batches:
        """Batches for training or evaluation, fetched in the background.

        Args:
            inputs: The whole data set. `Batch.indices` are positions in it.
            batch_size: Inputs in a batch: 32 by default, or no limit with `token_budget`.
            shuffle: Whether each epoch has a new order, which follows from `seed` and the epoch.
            seed: The same on every rank.
            epoch: The first loop's epoch. Each further loop over the result is the next one.
            start: To resume: how many of the first loop's batches this rank has done.
            padded: As for `get`.
            pad_to: As for `get`.
            bucket: Whether to put inputs of similar length together.
            token_budget: The most that a batch's inputs times its longest length may come to. An
                input past it goes alone.
            lengths: For the last two. By default, the number of words; at token level the number of
                tokens, for which the inputs are warmed first.
            drop_last: Whether to leave out the inputs that don't fill a batch on every rank.
            rank: Which share of the batches to take.
            world_size: How many shares there are.
            even: Whether every rank gets the same number of batches, as synchronized training
                needs. If False, each input comes exactly once, as evaluation needs.
            prefetch: How many batches to keep under way.
        """
        if batch_size is None and token_budget is None:
            batch_size = 32
        if prefetch < 0:
            raise ValueError(f"prefetch can't be {prefetch}.")
        inputs = as_sequence(inputs)
        schedule = Schedule(
            batch_size, token_budget, shuffle, seed, bucket, drop_last, rank, world_size, even
        )
        if lengths is not None and len(lengths) != len(inputs):
            raise ValueError(f"there are {len(lengths)} lengths for {len(inputs)} inputs.")
        known = (
            np.array(lengths, np.int64) if lengths is not None else self._lengths(inputs, schedule)
        )
        batches = Batches(
            self._fetcher, inputs, known, schedule, make_layout(padded, pad_to), prefetch
        )
        batches.set_epoch(epoch, start)
        return batches

    def warm(self, inputs: Iterable[Input], *, progress: bool = True) -> Warmed:
        """Fills the store with the vectors of `inputs`, and transfers none of them."""
        from tqdm.auto import tqdm

        inputs = as_sequence(inputs)
        hits = truncated = 0
        with tqdm(total=len(inputs), desc="embank", unit=" inputs", disable=not progress) as bar:
            for summary in self._fetcher.summaries(inputs):
                hits += summary.hits
                truncated += int(summary.truncated.sum())
                bar.update(len(summary.lengths))
        return Warmed(len(inputs), hits, truncated)

    def _lengths(self, inputs: Sequence[Input], schedule: Schedule) -> Indices:
        if not schedule.needs_lengths or not len(inputs):
            return np.zeros(len(inputs), np.int64)
        if self.level == "token":
            return np.concatenate([summary.lengths for summary in self._fetcher.summaries(inputs)])
        return np.array(
            [len(each.split() if isinstance(each, str) else each) for each in inputs], np.int64
        )
