"""A span classifier in the manner of SpanNER, under Lightning with two processes.

python span_ner.py [--train wnut17train.conll --dev emerging.dev.conll --epochs 3]
"""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

import lightning
import numpy as np
import torch
from torch import nn

import embank

DATA = Path(__file__).parent / "data" / "ner"
MOST_WORDS = 4


class Example(NamedTuple):
    text: str
    entities: dict[tuple[int, int], str]  # By the characters that they start and end at.


def read(path: Path) -> list[Example]:
    examples = []
    for block in re.split(r"\n\s*\n", path.read_text("utf-8").strip()):
        entities: dict[tuple[int, int], str] = {}
        text, start = "", 0
        for word, tag in map(str.split, block.splitlines()):
            if tag.startswith("I-"):
                entities.pop((start, len(text) - 1), None)
            else:
                start = len(text)
            text += word + " "
            if tag != "O":
                entities[start, len(text) - 1] = tag[2:]
        examples.append(Example(text.rstrip(), entities))
    return examples


class SpanClassifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, view: embank.View, train: list[Example], dev: list[Example]) -> None:
        super().__init__()
        self.view, self.train_set, self.dev_set = view, train, dev
        self.kinds = ["O", *sorted({k for each in train + dev for k in each.entities.values()})]
        self.span_length = nn.Embedding(MOST_WORDS, 16)
        self.classify = nn.Sequential(
            nn.Linear(2 * view.width + 16, 128), nn.GELU(), nn.Linear(128, len(self.kinds))
        )

    def share(self, examples: list[Example], training: bool) -> embank.Batches[embank.Batch]:
        return self.view.batches(
            [example.text for example in examples],
            batch_size=8,
            shuffle=training,
            even=training,
            padded=True,
            rank="auto",
        )

    def train_dataloader(self) -> embank.Batches[embank.Batch]:
        return self.share(self.train_set, training=True)

    def val_dataloader(self) -> embank.Batches[embank.Batch]:
        return self.share(self.dev_set, training=False)

    def score(
        self, batch: embank.Batch, examples: list[Example]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The scores and the true kind of every span of up to MOST_WORDS words."""
        assert batch.offsets is not None
        spans = []
        for row, offsets in enumerate(np.split(batch.offsets, batch.lengths.cumsum()[:-1])):
            text, entities = examples[batch.indices[row]]
            words = []
            for start, end in (word.span() for word in re.finditer(r"\S+", text)):
                subwords = np.flatnonzero((offsets[:, 0] < end) & (offsets[:, 1] > start))
                if len(subwords):
                    words.append((start, end, subwords[0], subwords[-1]))
            for position, (start, _, first, _) in enumerate(words):
                for length, (_, end, _, last) in enumerate(words[position:][:MOST_WORDS]):
                    kind = self.kinds.index(entities.get((start, end), "O"))
                    spans.append((row, first, last, length, kind))

        x, _ = batch.to_torch(self.device)  # This rank's own device.
        rows, firsts, lasts, lengths, kinds = torch.tensor(spans, device=self.device).T
        features = torch.cat([x[rows, firsts], x[rows, lasts], self.span_length(lengths)], 1)
        return self.classify(features), kinds

    def training_step(self, batch: embank.Batch) -> torch.Tensor:
        return nn.functional.cross_entropy(*self.score(batch, self.train_set))

    def on_validation_epoch_start(self) -> None:
        self.right_and_found = torch.zeros(2, device=self.device)

    def validation_step(self, batch: embank.Batch) -> None:
        scores, kinds = self.score(batch, self.dev_set)
        guesses = scores.argmax(1)
        found = guesses > 0
        self.right_and_found += torch.stack([(guesses == kinds)[found].sum(), found.sum()])

    def on_validation_epoch_end(self) -> None:
        right, found = self.trainer.strategy.reduce(self.right_and_found, reduce_op="sum")
        self.f1 = float(2 * right / (found + sum(len(each.entities) for each in self.dev_set)))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.003)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, default=DATA / "train.conll")
    parser.add_argument("--dev", type=Path, default=DATA / "dev.conll")
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--store", default="bank")
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()

    lightning.seed_everything(0)
    bank = embank.launch([arguments.model], arguments.store)
    view = bank.view(arguments.model, level="token", dtype="float16")
    model = SpanClassifier(view, read(arguments.train), read(arguments.dev))
    trainer = lightning.Trainer(
        accelerator="gpu" if torch.cuda.device_count() >= 2 else "cpu",
        devices=2,
        strategy="ddp",
        max_epochs=arguments.epochs,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(model)
    model.print(f"Dev F1: {model.f1:.3f}, on {trainer.world_size} processes")


if __name__ == "__main__":
    main()
