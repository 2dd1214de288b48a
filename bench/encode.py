"""Encoding a corpus with MiniLM, beside sentence-transformers on as many threads."""

import os
import shutil
import subprocess
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from bench import common

CORPUS = "en_ewt-ud-dev.conllu"


def run(context: common.Context) -> None:
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    # The store computes a repeated text once, so the peer gets each once too.
    texts = list(dict.fromkeys(context.texts(CORPUS)))
    model = SentenceTransformer(common.MINILM, device="cpu")

    def encode(corpus: Path) -> None:
        store = context.scratch / "store"
        shutil.rmtree(store, ignore_errors=True)
        command = ["embank", "encode", str(corpus), f"--model={common.MINILM}", f"--store={store}"]
        flags = ["--device=cpu", f"--threads={threads}", f"--out={context.scratch / 'out.npy'}"]
        subprocess.run(command + flags, check=True, stdout=subprocess.DEVNULL)

    times = common.race(
        {
            "sentence-transformers at its defaults, model already loaded": lambda: model.encode(
                texts
            ),
            "the same, batches of 16": lambda: model.encode(texts, batch_size=16),
            "the same, batches of 64": lambda: model.encode(texts, batch_size=64),
            "embank encode, the whole command, into a new store": lambda: encode(
                context.corpus(CORPUS)
            ),
        }
    )
    peer = next(iter(times.values()))
    common.print_table(
        [f"{len(texts)} distinct sentences, {threads} threads", "Seconds", "Ratio"],
        [[name, f"{t:.2f}", f"{peer / t:.2f}"] for name, t in times.items()],
    )
