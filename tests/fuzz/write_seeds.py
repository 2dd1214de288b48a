"""usage: write_seeds.py FOLDER. Writes one small file of each format of weights."""

import sys
from pathlib import Path

import safetensors.torch
import torch

folder = Path(sys.argv[1])
state = torch.nn.Linear(2, 3).state_dict()
safetensors.torch.save_file(state, folder / "safetensors")
state.update(turned=state["weight"].t(), parameter=torch.nn.Parameter(torch.ones(2).half()))
for protocol in (2, 4):
    for name, is_zipped in (("zipped", True), ("legacy", False)):
        path = folder / f"{name}{protocol}"
        torch.save(state, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zipped)
