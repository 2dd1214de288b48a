"""Writes a small store, and what it holds, for every later version to open. For a new format:

    ./dev run unshare --map-root-user --uts python tests/released/make_store.py

RocksDB writes the host's name into its tables, so this sets one, in a namespace of its own.
"""

import json
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import embank

MODEL = "sentence-transformers/all-MiniLM-L6-v2"  # A folder's path would go into the catalog.
# The long one's records go to blob files, and the short ones' stay in the tables.
LONG = "Rain hit Oslo again on Monday, and the trams stood still."
TEXTS = [{"text": "Rain"}, {"text": LONG}, {"pair": ["Čačak", "然而"]}, {"ids": [101, 4542, 102]}]
WORDS = [{"words": ["Rain", "\u200b", "Oslo"]}, {"words": LONG.split()}]
IN_CONTEXT = [{"words": ["hit"], "left": ["Heavy", "rain"], "right": ["Oslo"]}]
VIEWS = [
    *(
        ({"level": level, "dtype": dtype, "dimensions": 8}, inputs)
        for level, inputs in (("sentence", TEXTS), ("token", TEXTS), ("word", WORDS))
        for dtype in ("float32", "float16", "bfloat16", "int8")
    ),
    ({"level": "word", "context": 1, "layers": [0, -1], "combine": "mean"}, IN_CONTEXT),
    ({"prompt": "query: ", "pool": "cls", "max_tokens": 8, "dimensions": 8}, TEXTS[:2]),
]
IN_THE_LOG = ({}, TEXTS[:2])
COLUMNS = (
    "values",
    "lengths",
    "truncated",
    "ids",
    "type_ids",
    "offsets",
    "word_ids",
    "empty_words",
)


def to_input(fields):
    match fields:
        case {"text": text}:
            return text
        case {"pair": pair}:
            return tuple(pair)
        case {"ids": ids}:
            return embank.Tokens(ids)
        case {"left": _}:
            return embank.InContext(**fields)
    return fields["words"]


def columns(batch):
    return {name: array for name in COLUMNS if (array := getattr(batch, name)) is not None}


def fill(store, views, stop):
    daemon = subprocess.Popen(["embank", "serve", f"--model={MODEL}", f"--store={store}"])
    try:
        with embank.Client(f"unix:{store}/embank.sock") as bank:
            return [
                columns(bank.view(**options).get([to_input(each) for each in inputs]))
                for options, inputs in views
            ]
    finally:
        stop(daemon)
        daemon.wait()


def main():
    socket.sethostname("localhost")
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        batches = fill(store, VIEWS, subprocess.Popen.terminate)
        # A crash leaves entries in RocksDB's write-ahead log.
        batches += fill(store, [IN_THE_LOG], subprocess.Popen.kill)
        folder = Path(__file__).parent / f"format-{(store / 'FORMAT').read_text().split()[-1]}"
        unread = shutil.ignore_patterns(
            "LOG*", "OPTIONS-*", "owner.json", "claim.*", "embank.sock*"
        )
        shutil.copytree(store, folder / "store", ignore=unread)

    lines = [
        json.dumps({"model": MODEL, "options": options, "inputs": inputs}) + "\n"
        for options, inputs in [*VIEWS, IN_THE_LOG]
    ]
    (folder / "views.jsonl").write_text("".join(lines))
    arrays = {
        f"{n}.{name}": array for n, each in enumerate(batches) for name, array in each.items()
    }
    np.savez_compressed(folder / "expected.npz", **arrays)


if __name__ == "__main__":
    main()
