"""Batches within torch's and Accelerate's data loaders, and under transformers' Trainer."""

import io

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from embank.torch import IterableBatches

pytestmark = pytest.mark.filterwarnings(
    "ignore:This DataLoader will create", "ignore:.*is multi-threaded"
)

TEXTS = [f"text {index}" for index in range(14)]


@pytest.fixture
def view(bank):
    return bank.view()


def indices(batch):
    return torch.as_tensor(batch.indices)


def load(dataset, **options):
    return DataLoader(dataset, batch_size=None, collate_fn=indices, **options)


def test_a_state_goes_through_a_checkpoint_of_weights_only(view):
    first, second = (IterableBatches(view.batches(TEXTS, 4, bucket=True)) for _ in range(2))
    next(iter(load(first)))
    file = io.BytesIO()
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.cat(list(load(second))).tolist() == list(range(4, 14))


class MadeInEachWorker(IterableDataset):
    def __init__(self, view, shares):
        self.view, self.shares = view, shares

    def __iter__(self):
        share = {"rank": get_worker_info().id, "world_size": 2} if self.shares else {}
        return iter(self.view.batches(TEXTS, 4, **share))


def first_of(loader):
    loop = iter(loader)
    try:
        return next(loop)
    finally:
        loop._shutdown_workers()  # Left to the collector, it waits five seconds for each.


def test_workers_never_repeat_batches_in_silence(view):
    with pytest.raises(ValueError, match=r"its own copy of these batches.*num_workers=0"):
        first_of(load(IterableBatches(view.batches(TEXTS)), num_workers=1))
    with pytest.raises(ValueError, match="2 workers would get the same batches"):
        first_of(load(MadeInEachWorker(view, shares=False), num_workers=2))
    shared = load(MadeInEachWorker(view, shares=True), num_workers=2)
    assert torch.cat(list(shared)).tolist() == list(range(14))


def test_a_collate_function_in_a_worker_may_loop_over_batches(view):
    def collate(texts):
        return sum(map(len, view.batches(texts, 2)))

    assert list(DataLoader(TEXTS, 7, collate_fn=collate, num_workers=2)) == [7, 7]


def test_accelerate_neither_shares_batches_out_again_nor_miscounts_them(view):
    accelerator = Accelerator(cpu=True)
    share = view.batches(TEXTS, 2, rank=0, world_size=2)
    assert accelerator.prepare(share) is share
    with pytest.raises(ValueError, match="would share them out again"):
        list(accelerator.prepare(load(IterableBatches(share))))

    whole = view.batches(TEXTS, 2)
    loop = iter(accelerator.prepare(load(IterableBatches(whole))))
    next(loop)
    with pytest.raises(ValueError, match="reads ahead"):
        whole.state_dict()
    assert len(list(loop)) == 6
    assert whole.state_dict()["epoch"] == 1


class Recorder(torch.nn.Linear):
    def __init__(self):
        super().__init__(1, 1)
        self.seen = []

    def forward(self, labels):
        self.seen.append(labels.tolist())
        return {"loss": self.weight.sum(), "logits": labels * 2}


def make_trainer(folder, batches, **options):
    # Here, because every process of pytest imports this file.
    from transformers import TrainingArguments

    from embank.transformers import Trainer

    arguments = TrainingArguments(
        str(folder), use_cpu=True, save_steps=1, gradient_accumulation_steps=2, disable_tqdm=True
    )
    return Trainer(
        Recorder(), arguments, lambda batch: {"labels": indices(batch)}, batches, **options
    )


@pytest.mark.extended
def test_trainer_resumes_from_every_checkpoint_while_it_accumulates(view, tmp_path):
    batches = view.batches(TEXTS, 3, shuffle=True)
    unbroken = [batch.indices.tolist() for _ in range(3) for batch in batches]
    for step, done in enumerate([0, 2, 4, 5, 7, 9, 10, 12, 14]):
        trainer = make_trainer(tmp_path, view.batches(TEXTS, 3, shuffle=True))
        trainer.train(str(tmp_path / f"checkpoint-{step}") if step else None)
        assert trainer.model.seen == unbroken[done:]


def test_trainer_evaluates_each_input_once(view, tmp_path):
    def count(result):
        return {"inputs": len(result.label_ids)}

    sets = {"all": view.batches(TEXTS, 4), "some": view.batches(TEXTS[:5], 4)}
    trainer = make_trainer(tmp_path, None, eval_dataset=sets, compute_metrics=count)
    metrics = trainer.evaluate()
    assert (metrics["eval_all_inputs"], metrics["eval_some_inputs"]) == (14, 5)
    assert np.array_equal(trainer.predict(sets["all"]).predictions, np.arange(14) * 2)


def test_trainer_refuses_batches_that_it_would_get_wrong(view, tmp_path):
    trainer = make_trainer(tmp_path, view.batches(TEXTS, token_budget=9, shuffle=True))
    with pytest.raises(ValueError, match="epochs differ in their number of steps"):
        trainer.train()
    with pytest.raises(ValueError, match="rank=0, world_size=1"):
        trainer.evaluate(view.batches(TEXTS, rank=0, world_size=2))
