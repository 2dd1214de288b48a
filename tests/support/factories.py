"""What an operator would write for the worker in Python."""

import os
import sys
import time
from pathlib import Path

import numpy as np

from embank.worker import Function


def letters(table_file):
    """A word's vector is the sum of its bytes' rows, and then its place in the sentence."""
    table = np.load(table_file)

    def embed(sentences):
        print("the model's own output must do no harm", flush=True)
        if ["die"] in sentences:
            os._exit(3)
        if ["exit"] in sentences:
            sys.exit(4)
        if ["raise"] in sentences:
            raise KeyError("no such word")
        return [
            [
                [*table[list(word.encode())].sum(0), place]
                for place, word in enumerate(words)
                if word != "skip"
            ]
            for words in sentences
        ]

    return Function(embed, table.shape[1] + 1, weights=Path(table_file))


def lengths():
    return Function(lambda inputs: [[len(each), 1] for each in inputs], 2, "v1", level="sentence")


def tf32_variables():
    names = ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "NVIDIA_TF32_OVERRIDE")
    values = [int(os.environ.get(name, 0)) for name in names]
    return Function(lambda inputs: [values] * len(inputs), 2, (), level="sentence")


def misnamed():
    return Function(len, 1, weights=__file__)


def stalled():
    time.sleep(600)


def nothing():
    return 7
