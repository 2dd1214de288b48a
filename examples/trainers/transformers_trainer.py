"""A classifier under transformers' Trainer. Run it again, and it goes on from its checkpoint.

torchrun --standalone --nproc-per-node 2 transformers_trainer.py
"""

import torch
from common import count_classes, define, parse_flags
from torch import nn
from transformers import EvalPrediction, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

import embank
from embank.transformers import Trainer


class Head(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, classes)

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
        logits = self.linear(x)
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


def collate(batch: embank.Batch) -> dict[str, torch.Tensor]:
    return {"x": torch.as_tensor(batch.values), "labels": torch.as_tensor(batch.columns["label"])}


def score(result: EvalPrediction) -> dict[str, float]:
    return {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()}


def main() -> None:
    flags = parse_flags(__doc__)
    bank = embank.launch([flags.model], flags.store)
    view, train = bank.view(flags.model), define(bank, flags.data / "train.json")

    torch.manual_seed(0)
    trainer = Trainer(
        Head(view.width, count_classes(train)),
        TrainingArguments(
            str(flags.out),
            num_train_epochs=flags.epochs,
            learning_rate=0.01,
            save_steps=flags.save_every,
            use_cpu=not torch.cuda.is_available(),
        ),
        train_dataset=view.batches(train, 4, shuffle=True, rank="auto"),
        data_collator=collate,
        compute_metrics=score,
    )
    flags.out.mkdir(exist_ok=True)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(flags.out))

    dev = define(bank, flags.data / "dev.json")
    metrics = trainer.evaluate(view.batches(dev, 4, rank=0, world_size=1))
    if trainer.is_world_process_zero():
        print(f"Dev accuracy: {metrics['eval_accuracy']:.3f}")
    trainer.accelerator.end_training()


if __name__ == "__main__":
    main()
