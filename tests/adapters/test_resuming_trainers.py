"""The examples that resume, each with its real framework on two processes."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from support.examples import TRAINERS, run_without_weights
from support.programs import ROOT, one_by_default

SCRIPTS = ROOT / "tests/support/scripts"
TORCHRUN = ("-m", "torch.distributed.run", "--standalone")
NAMES = ("accelerate_loop", "transformers_trainer", "lightning_classifier", "stateful_loader")
TEXTS = [" ".join(f"{index:05b}".replace("0", "a").replace("1", "b")) for index in range(27)]
EPOCHS = 4
STEPS_IN_AN_EPOCH = 4  # 7 batches, of which one is halved.


class Example:
    def __init__(self, name, daemon, model, folder):
        self.name, self.folder = name, folder
        self.vectors = daemon.client().view().get(TEXTS).values
        self.flags = [f"--model={model}", f"--store={daemon.store}", f"--data={folder}"]
        rows = [{"sentence": text, "label": text[-1]} for text in TEXTS]
        for split in ("train", "dev"):
            (folder / f"{split}.json").write_text("\n".join(map(json.dumps, rows)))

    def run(self, out, kill_at=0, ranks=2):
        """For each step and rank: the positions of its inputs, and the weights before it."""
        in_main_environment = self.name in ("accelerate_loop", "transformers_trainer")
        python = sys.executable if in_main_environment else os.environ["EMBANK_TRAINERS_PYTHON"]
        launcher = [] if "lightning" in self.name else [*TORCHRUN, f"--nproc-per-node={ranks}"]
        flags = [*self.flags, f"--epochs={EPOCHS}", "--save-every=3", f"--out={out}"]
        steps = Path(tempfile.mkdtemp(dir=self.folder))
        variables = {"EXAMPLE": TRAINERS / f"{self.name}.py", "STEPS": steps}
        finished = subprocess.run(
            [python, *launcher, SCRIPTS / "watch_training.py", *flags],
            cwd=self.folder,
            env={**os.environ, **variables, "KILL_AT": str(kill_at)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        was_killed = finished.returncode == -signal.SIGKILL or "SIGKILL" in finished.stderr
        assert was_killed if kill_at else finished.returncode == 0, finished.stderr[-6000:]
        logs = [(steps / str(rank)).read_text().splitlines() for rank in range(ranks)]
        return [
            [(self.positions(x), weights) for x, weights in map(json.loads, lines)]
            for lines in zip(*logs, strict=True)
        ]

    def positions(self, x):
        return np.argwhere((np.float32(x)[:, None] == self.vectors).all(2))[:, 1].tolist()


def inputs_of(steps):
    return [position for step in steps for positions, _ in step for position in positions]


@pytest.mark.parametrize("name", one_by_default(*NAMES))
def test_a_killed_run_goes_on_as_an_unbroken_one(name, daemon, tiny, tmp_path):
    example = Example(name, daemon, tiny, tmp_path)
    unbroken = example.run("unbroken")
    assert len(unbroken) == EPOCHS * STEPS_IN_AN_EPOCH
    epochs = [inputs_of(unbroken[first:][:STEPS_IN_AN_EPOCH]) for first in range(0, 16, 4)]
    assert all(sorted(epoch) == list(range(len(TEXTS))) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == EPOCHS

    # The checkpoint of step 6 is in the middle of an epoch, and that of step 12 at the end of one.
    assert example.run("broken", kill_at=8) == unbroken[:7]
    if name == NAMES[0]:  # It is in the default run, which can't spare the time for both.
        assert example.run("broken") == unbroken[6:]
    else:
        assert example.run("broken", kill_at=8) == unbroken[6:13]
        assert example.run("broken") == unbroken[12:]
    assert daemon.status().computed == len(TEXTS)


@pytest.mark.extended
@pytest.mark.parametrize("name", ["accelerate_loop", "stateful_loader"])
def test_a_run_goes_on_with_another_number_of_processes(name, daemon, tiny, tmp_path):
    example = Example(name, daemon, tiny, tmp_path)
    seen = inputs_of(example.run("out", kill_at=8)[:6] + example.run("out", ranks=3))
    epochs = np.sort(np.reshape(seen, (EPOCHS, len(TEXTS))))
    assert (epochs == np.arange(len(TEXTS))).all()


@pytest.mark.extended
def test_trainer_refuses_another_number_of_processes(daemon, tiny, tmp_path):
    example = Example("transformers_trainer", daemon, tiny, tmp_path)
    example.run("out", kill_at=8)
    with pytest.raises(AssertionError, match="Trainer would skip or repeat inputs"):
        example.run("out", ranks=1)


@pytest.mark.extended
def test_lightning_and_torchdata_resume_from_every_checkpoint(daemon):
    script = SCRIPTS / "resume_everywhere.py"
    printed = run_without_weights(os.environ["EMBANK_TRAINERS_PYTHON"], script, daemon.address)
    assert "Lightning resumed 54 times, and torchdata 16" in printed
