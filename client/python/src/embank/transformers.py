"""transformers' Trainer, fed by `View.batches`.

train = view.batches(texts, 32, shuffle=True, rank="auto")
Trainer(head, arguments, data_collator=to_model_inputs, train_dataset=train).train()
"""

from __future__ import annotations

import math
from typing import Any, Callable

import transformers
from torch.utils.data import DataLoader

from embank._fetching._batches import Batches
from embank.torch import IterableBatches

__all__ = ["Trainer"]


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """Takes what `View.batches` returns wherever transformers' Trainer takes a data set.

    `data_collator` turns one Batch into the model's keyword arguments. The batches decide the size,
    the order and the ranks' shares, so the TrainingArguments for those have no effect.

    Each process evaluates all the data, so make those batches with `rank=0, world_size=1`.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.add_callback(_FirstEpoch)

    def get_train_dataloader(self) -> Any:
        if not isinstance(self.train_dataset, Batches):
            return super().get_train_dataloader()
        schedule = self.train_dataset._schedule
        if schedule.token_budget is not None and schedule.shuffle:
            raise ValueError(
                "with token_budget and shuffle, epochs differ in their number of steps, and "
                "Trainer would cut the longer ones short. Use batch_size with bucket=True."
            )
        return _Loader(self.train_dataset, self.data_collator)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        given = self.eval_dataset if eval_dataset is None else eval_dataset
        given = self.eval_dataset[given] if isinstance(given, str) else given
        if not isinstance(given, Batches):
            return super().get_eval_dataloader(eval_dataset)
        return self.get_test_dataloader(given)

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        if not isinstance(test_dataset, Batches):
            return super().get_test_dataloader(test_dataset)
        if test_dataset._schedule_here().world_size > 1:
            raise ValueError(
                "Trainer can't gather the ranks' results from batches of different sizes. Make the "
                "batches for evaluation with rank=0, world_size=1."
            )
        return _Loader(test_dataset, self.data_collator)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(dataloader, _Loader):
            return super().evaluation_loop(dataloader, *arguments, **options)
        # Each process has every result already. The loop puts the attribute back when it ends.
        self.gather_function = lambda results: results
        output = super().evaluation_loop(dataloader, *arguments, **options)
        return output._replace(num_samples=self.num_examples(dataloader))

    def num_examples(self, dataloader: Any) -> int:
        if isinstance(dataloader, _Loader):
            return dataloader.batches._count
        return int(super().num_examples(dataloader))


class _Loader(DataLoader[Any]):
    """Accelerate never gets to prepare it, which would share the batches out a second time."""

    def __init__(self, batches: Batches[Any], collate: Callable[[Any], Any]) -> None:
        super().__init__(IterableBatches(batches), batch_size=None, collate_fn=collate)
        self.batches = batches

    def set_epoch(self, epoch: int) -> None:
        self.batches.set_epoch(epoch)


class _FirstEpoch(transformers.TrainerCallback):  # type: ignore[misc]
    """To resume within an epoch, Trainer wraps the loader in one that has no `set_epoch`."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        loader = given["train_dataloader"]
        if not isinstance(loader, _Loader):
            return
        loader.set_epoch(int(state.epoch or 0))
        if not state.global_step or args.ignore_data_skip:
            return
        # Trainer works out where to go on from its count of steps alone.
        batches, per_step = len(loader.batches), args.gradient_accumulation_steps
        epochs, steps = divmod(state.global_step, -(-batches // per_step))
        if not math.isclose(epochs + steps * per_step / batches, state.epoch, rel_tol=1e-12):
            raise ValueError(
                "the checkpoint's epochs had another number of steps, so Trainer would skip or "
                "repeat inputs. Resume with the data, the batch size and the number of processes "
                "that it was saved with."
            )
