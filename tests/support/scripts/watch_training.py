"""Runs the example in $EXAMPLE as it is, and records what its linear layer is trained on.

Each step adds a line to $STEPS/RANK. The process kills itself instead of taking step $KILL_AT.
"""

import importlib
import itertools
import json
import os
import signal
import sys
from pathlib import Path

import torch

steps = itertools.count(1)


def record(module, arguments):
    if not (isinstance(module, torch.nn.Linear) and module.training):
        return
    if next(steps) == int(os.environ["KILL_AT"]):
        os.kill(os.getpid(), signal.SIGKILL)
    with Path(os.environ["STEPS"], str(torch.distributed.get_rank())).open("a") as file:
        print(json.dumps([arguments[0].tolist(), module.weight.tolist()]), file=file)


if __name__ == "__main__":
    torch.nn.modules.module.register_module_forward_pre_hook(record)
    example = Path(os.environ["EXAMPLE"])
    sys.path.insert(0, str(example.parent))
    importlib.import_module(example.stem).main()
