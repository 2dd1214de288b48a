"""The flags and the data of the examples that resume from their checkpoints."""

import argparse
import json
from pathlib import Path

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


def read(path: Path) -> tuple[list[str], list[int]]:
    """The sentences of a file of JSON Lines, and their labels' numbers in alphabetical order."""
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
    classes = sorted({row["label"] for row in rows})
    return [row["sentence"] for row in rows], [classes.index(row["label"]) for row in rows]
