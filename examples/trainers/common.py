"""The flags and the data of the examples that resume from their checkpoints."""

import argparse
import json
from pathlib import Path

import embank

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def parse_flags(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data" / "topics")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--store", default="bank")
    parser.add_argument("--out", type=Path, default="checkpoints", help="a run resumes from here")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--save-every", type=int, default=3, help="in steps")
    return parser.parse_args()


def define(bank: embank.Client, path: Path) -> embank.Dataset:
    """The sentences of a file of JSON Lines, with their labels' numbers in alphabetical order."""
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
    classes = sorted({row["label"] for row in rows})
    labels = [classes.index(row["label"]) for row in rows]
    # Every process may do this, and every run: the same contents are written only once.
    return bank.dataset(path.stem, [row["sentence"] for row in rows], columns={"label": labels})


def count_classes(dataset: embank.Dataset) -> int:
    return int(dataset.columns["label"].max()) + 1
