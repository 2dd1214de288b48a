"""Resumes Lightning and torchdata from each point at which they can save, on one process."""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torchdata.stateful_dataloader import StatefulDataLoader

import embank.torch

view = embank.Client(sys.argv[1]).view()
TEXTS = [f"text {index}" for index in range(11)]
EPOCHS = 3


def make_batches(size=3, world_size=1):
    return view.batches(TEXTS, size, shuffle=True, rank=0, world_size=world_size)


def order(batches):
    return [batch.indices.tolist() for batch in batches]


reference = make_batches()
UNBROKEN = [(epoch, each) for epoch in range(EPOCHS) for each in order(reference)]


class Model(lightning.LightningModule):
    def __init__(self, **options):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.options, self.seen = options, []

    def train_dataloader(self):
        return make_batches(**self.options)

    def training_step(self, batch):
        self.seen.append((self.current_epoch, batch.indices.tolist()))
        return self.weight * 2

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


class ModelOfOtherBatches(Model):
    def on_load_checkpoint(self, checkpoint):
        del checkpoint["loops"]["fit_loop"]["state_dict"]["combined_loader"]


def fit(model, validates=False, path=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options["enable_checkpointing"] = "callbacks" in options
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=EPOCHS, **quiet, **options)
    trainer.fit(model, val_dataloaders=view.batches(TEXTS) if validates else None, ckpt_path=path)
    return model.seen


def resume_lightning(when, validates, **options):
    with tempfile.TemporaryDirectory() as folder:
        saver = ModelCheckpoint(folder, "{step}", save_top_k=-1, **when)
        assert fit(Model(), validates, callbacks=saver, **options) == UNBROKEN
        for path in Path(folder).iterdir():
            step = torch.load(path, weights_only=True)["global_step"]
            seen = fit(Model(), validates, path, **options)
            assert seen == UNBROKEN[step:], (when, validates, options, step, seen)
            yield path


def resume_torchdata():
    def make_loader():
        return StatefulDataLoader(embank.torch.IterableBatches(make_batches()), batch_size=None)

    loader = make_loader()
    saved, step = [(0, 0, loader.state_dict())], 0
    for epoch in range(EPOCHS):
        for _ in loader:
            step += 1
            saved.append((epoch, step, loader.state_dict()))
        saved.append((epoch + 1, step, loader.state_dict()))
    for first, step, state in saved:
        loader = make_loader()
        loader.load_state_dict(state)
        seen = [(epoch, each) for epoch in range(first, EPOCHS) for each in order(loader)]
        assert seen == UNBROKEN[step:], (first, step, seen)
    return len(saved)


warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
resumed = [
    *resume_lightning({"every_n_train_steps": 1}, validates=False),
    *resume_lightning({"every_n_train_steps": 1}, validates=True),
    *resume_lightning({"every_n_train_steps": 1}, False, reload_dataloaders_every_n_epochs=1),
    *resume_lightning({}, validates=False),
    *resume_lightning({}, validates=True),
    *resume_lightning({"save_on_train_epoch_end": False}, validates=True),
    *resume_lightning({}, validates=True, val_check_interval=2),
]
for path in resume_lightning({}, validates=False):
    resumed.append(path)
    first = torch.load(path)["epoch"] + 1
    for size, steps in ((6, 2), (2, 6)):
        assert len(fit(ModelOfOtherBatches(size=size), path=path)) == steps * (EPOCHS - first)
    assert len(fit(Model(world_size=2), path=path)) == 2 * (EPOCHS - first)
for path in resume_lightning({"every_n_train_steps": 1}, validates=False):
    if torch.load(path)["global_step"] == 1:
        try:
            outcome = fit(Model(world_size=2), path=path)
        except ValueError as error:
            outcome = str(error)
        assert "would skip inputs on another" in outcome
print(f"Lightning resumed {len(resumed)} times, and torchdata {resume_torchdata()}")
