"""Running the trainers' examples as a user does."""

import os
import re
import subprocess
import tempfile

from support.programs import ROOT

TRAINERS = ROOT / "examples/trainers"
DATA = TRAINERS / "data"


def run_without_weights(*command, **variables):
    """Returns what it prints. It has no model cache and no Hub, so it can't load an encoder."""
    with tempfile.TemporaryDirectory() as empty:
        hub = {"HF_HOME": empty, "HF_HUB_CACHE": empty, "HF_HUB_OFFLINE": "1"}
        finished = subprocess.run(
            command,
            cwd=empty,
            env={**os.environ, **hub, "FLAIR_CACHE_ROOT": empty, **variables},
            capture_output=True,
            text=True,
            timeout=900,
        )
    assert finished.returncode == 0, finished.stdout[-3000:] + finished.stderr[-6000:]
    return finished.stdout


def dev_score(printed):
    (score,) = re.findall(r"^Dev \w+: ([\d.]+)", printed, re.MULTILINE)
    return float(score)


def count_examples(name):
    """In both files of a data set, where no two are alike."""
    mark = "\n\n" if name == "ner" else "\n"
    return sum(path.read_text("utf-8").count(mark) for path in (DATA / name).iterdir())
