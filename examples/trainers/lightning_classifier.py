"""A classifier under Lightning, on two processes. Run it again, and it goes on from its checkpoint.

python lightning_classifier.py
"""

import lightning
import torch
from common import count_classes, define, parse_flags
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn

import embank


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.head = nn.Linear(width, classes)

    def training_step(self, batch: embank.Batch) -> torch.Tensor:
        x = torch.as_tensor(batch.values, device=self.device)
        y = torch.as_tensor(batch.columns["label"], device=self.device)
        loss = nn.functional.cross_entropy(self.head(x), y)
        self.log("loss", loss, prog_bar=True, batch_size=len(batch))
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.01)


def main() -> None:
    flags = parse_flags(__doc__)
    bank = embank.launch([flags.model], flags.store)
    view, train = bank.view(flags.model), define(bank, flags.data / "train.json")
    batches = view.batches(train, 4, shuffle=True, rank="auto")

    torch.manual_seed(0)
    trainer = lightning.Trainer(
        accelerator="gpu" if torch.cuda.device_count() >= 2 else "cpu",
        devices=2,
        strategy="ddp",
        max_epochs=flags.epochs,
        callbacks=ModelCheckpoint(flags.out, every_n_train_steps=flags.save_every, save_last=True),
        logger=False,
    )
    # Lightning puts the batches' state into its checkpoints, and sets their epoch.
    trainer.fit(Classifier(view.width, count_classes(train)), batches, ckpt_path="last")


if __name__ == "__main__":
    main()
