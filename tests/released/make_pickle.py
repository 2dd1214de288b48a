"""Pickles one of each thing that users may have in a checkpoint, for every later version to load.

With the Python package of version 0.1.0 on PYTHONPATH, this wrote the file:

    python tests/released/make_pickle.py
"""

import os
import pickle
import shutil
import tempfile
from pathlib import Path

from embank._portable_view import PortableView  # All that flair's and ACE's adapters hold.

import embank
from embank import sentence_transformers

HERE = Path(__file__).resolve().parent
# Clients remember their folder, and this leads to wherever a test runs.
FOLDER = "/proc/self/cwd"


def gather():
    bank = embank.launch(["enc=./model"], "store")
    embank.use(bank)
    client = embank.Client(bank.address)
    view = bank.view(level="word")
    stack = embank.Stack([view, view])
    inputs = [["rain", "fox"], embank.InContext(["wet"], ["dog"])]
    things = {
        "launched": bank,
        "connected": client.view("enc", level="word"),
        "portable": PortableView("enc", level="word"),
        "stand-in": sentence_transformers.SentenceTransformer("enc"),
        "inputs": inputs,
        "stack": stack,
        "batches": view.batches(inputs),
        "batch": stack.get(inputs),
        "others": [bank.status(), view.warm(inputs), view.tokenize(inputs), embank.InputError("")],
    }
    # No path of this machine goes into the file.
    launcher, dialer = bank._link.dialer, client._link.dialer
    launcher._command[0] = "embank"
    launcher.address = dialer.address = dialer._dialers[0].address = f"unix:{FOLDER}/s"
    return things


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.getcwd = lambda: FOLDER
        shutil.copytree(HERE / "misread/model", "model")
        # The protocol is that of torch.save.
        (HERE / f"{embank.__version__}.pickle").write_bytes(pickle.dumps(gather(), protocol=2))
