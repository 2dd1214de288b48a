from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Generic, Iterable, NamedTuple, Sequence, cast

import numpy as np

from embank import _errors
from embank._datasets._dataset import Dataset
from embank._fetching import _ranks
from embank._fetching._batches import Batches, BatchT
from embank._fetching._fetcher import Fetcher, make_layout
from embank._fetching._schedule import Schedule, narrow
from embank._inputs import Input, as_sequence, count_words

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from embank._fetching._schedule import Counts


class Warmed(NamedTuple):
    """What `View.warm` did, in inputs."""

    inputs: int
    hits: int
    truncated: int


class Source(Generic[BatchT]):
    """What a View and a Stack share. Like a client, it is thread-safe, picklable and fork-safe.

    An input is a str, a list of words, an InContext, a tuple of two texts, or token ids: a list of
    ints, or Tokens. If any input of a call fails, the call raises InputError; the others are stored
    all the same.
    """

    level: str
    width: int
    _fetcher: Fetcher

    def get(
        self, inputs: Iterable[Input], *, padded: bool = False, pad_to: int | None = None
    ) -> BatchT:
        """The vectors of `inputs`, from the store or computed now.

        With `padded` or `pad_to`, the daemon lays them out so that `Batch.padded` and
        `Batch.to_torch` have nothing left to pad.
        """
        return cast(BatchT, self._fetcher.get(as_sequence(inputs), make_layout(padded, pad_to)))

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
        rank: int | str | None = None,
        world_size: int | None = None,
        even: bool = True,
        prefetch: int = 3,
    ) -> Batches[BatchT]:
        """Batches for training or evaluation, fetched in the background.

        Args:
            inputs: All of them, or a Dataset. `Batch.indices` are positions in it. A list is read
                at the start of each epoch, and any other sequence as the batches need it.
            batch_size: Inputs in a batch: 32 by default, or no limit with `token_budget`.
            shuffle: Whether each epoch has a new order, which follows from `seed` and the epoch.
            seed: The same on every rank.
            epoch: The first loop's epoch. Each further loop over the result is the next one.
            start: To resume: how many of the first loop's batches this rank has done. See also
                `Batches.state_dict`.
            padded: As for `get`.
            pad_to: As for `get`.
            bucket: Whether to put inputs of similar length together.
            token_budget: The most that a batch's inputs times its longest length may come to. An
                input past it goes alone.
            lengths: For `bucket` and `token_budget`. By default, the number of words; at token
                level the number of tokens, for which the inputs are warmed first.
            drop_last: Whether to leave out the inputs that don't fill a batch on every rank.
            rank: Which share of the batches to take. "auto" takes it and `world_size` from
                torch.distributed or the launcher. In a job of several processes it must be given.
            world_size: How many shares there are: 1 by default.
            even: Whether every rank gets the same number of batches, as synchronized training
                needs. If False, each input comes exactly once, as evaluation needs.
            prefetch: How many requests to keep under way. Each is for one batch, or for up to
                32 MiB of stored ones. With 0, no input is read before its batch is asked for.
        """
        if batch_size is None and token_budget is None:
            batch_size = 32
        if prefetch < 0:
            raise ValueError(f"prefetch can't be {prefetch}.")
        inputs = as_sequence(inputs)
        share = _ranks.read_arguments(rank, world_size)
        schedule = Schedule(
            batch_size, token_budget, shuffle, seed, bucket, drop_last, *share, even
        )
        if lengths is not None and len(lengths) != len(inputs):
            raise ValueError(f"there are {len(lengths)} lengths for {len(inputs)} inputs.")
        known = None
        if schedule.needs_lengths and len(inputs):
            given = self._lengths(inputs) if lengths is None else np.asarray(lengths, np.int64)
            known = narrow(given)
        # Batch by batch, models that take turns would each be loaded again for every batch.
        on_miss = functools.partial(self.warm, inputs) if self._models_take_turns() else None
        layout = make_layout(padded, pad_to)
        batches: Batches[BatchT] = Batches(
            self._fetcher, inputs, known, schedule, rank, layout, prefetch, on_miss
        )
        batches.set_epoch(epoch, start)
        return batches

    def warm(
        self, inputs: Iterable[Input], *, progress: bool = True, group_size: int = 256
    ) -> Warmed:
        """Fills the store with the vectors of `inputs`, model by model, and transfers none.

        A request has `group_size` inputs. A model that runs layer by layer is faster with more.
        """
        from tqdm.auto import tqdm

        if group_size < 1:
            raise ValueError(f"group_size can't be {group_size}.")
        inputs = as_sequence(inputs)
        fetchers = self._fetchers_by_model()
        computed, truncated = np.zeros((2, len(inputs)), bool)
        failures: dict[int, str] = {}
        total = len(inputs) * len(fetchers)
        with tqdm(total=total, desc="embank", unit=" inputs", disable=not progress) as bar:
            for fetcher in fetchers:
                for positions, summaries in fetcher.summaries(inputs, group_size):
                    for summary in summaries:
                        computed[positions[0] :][summary.computed] = True
                        truncated[positions[0] :][summary.truncated] = True
                        failures.update(summary.failures)
                    bar.update(len(positions))
        # Only now, so that inputs which fail stop no others.
        if failures:
            raise _errors.from_failures(failures)
        return Warmed(len(inputs), len(inputs) - int(computed.sum()), int(truncated.sum()))

    def stored(self, inputs: Iterable[Input]) -> NDArray[np.bool_]:
        """Whether the store has each input. It computes nothing."""
        return self._fetcher.stored(as_sequence(inputs))

    def _fetchers_by_model(self) -> Sequence[Fetcher]:
        return [self._fetcher]

    def _models_take_turns(self) -> bool:
        return False

    def _lengths(self, inputs: Sequence[Input]) -> Counts:
        if self.level == "token":
            groups = self._fetchers_by_model()[0].summaries(inputs, omit_truncated=True)
            return np.concatenate([summaries[0].lengths for _, summaries in groups])
        if isinstance(inputs, Dataset):
            return inputs._count_words()
        return np.fromiter(map(count_words, inputs), np.uint32, len(inputs))
