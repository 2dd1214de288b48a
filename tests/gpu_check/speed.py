"""Texts to sentence vectors, beside sentence-transformers. embank also stores them."""

import functools
import time

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

import embank
from gpu_check.shapes import draw_texts, least_cosine, write_model

# The numbers of words, and of texts in a turn on a GPU and in a rehearsal.
WORKLOADS = {"sentences": (range(5, 35), 10_000, 32), "passages": (range(150, 200), 1_000, 2)}


def race(contenders, lengths, count, turns):
    """Seconds by turn, and the last turn's vectors. They take turns at going first."""
    names = list(contenders)
    times, vectors = {name: [] for name in names}, {}
    for turn in range(1 + turns):  # The first warms up.
        texts = draw_texts(count, lengths, seed=turn)  # New ones, so that none is a hit.
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            start = time.perf_counter()
            vectors[name] = contenders[name](texts)
            times[name].append(time.perf_counter() - start)
    return {name: each[1:] for name, each in times.items()}, vectors


def check_speed(device, folder):
    """Speed, as a ratio to sentence-transformers at its best size of batch"""
    is_gpu = device != "cpu"
    print("| Work | Contender | Texts a second | Median ratio | Range of the turns |")
    print("| --- | --- | --- | --- | --- |")
    for shape in ("MiniLM-L6", "BERT-base"):
        model = write_model(shape, folder)
        peer = SentenceTransformer(str(model), device=device)
        peer.to(torch.float16 if is_gpu else torch.float32)
        peers = {
            f"sentence-transformers, {size}": functools.partial(peer.encode, batch_size=size)
            for size in ((32, 128, 512) if is_gpu else (32,))
        }
        with embank.launch(model, folder / f"{shape}-store", device=device) as bank:
            view = bank.view()
            contenders = {**peers, "embank": lambda texts, view=view: view.get(texts).values}
            for kind, (lengths, *counts) in WORKLOADS.items():
                count = counts[0 if is_gpu else 1]
                times, vectors = race(contenders, lengths, count, turns=8 if is_gpu else 2)
                medians = {name: np.median(each) for name, each in times.items()}
                best = min(peers, key=medians.get)
                for name, seconds in times.items():
                    ratios = np.divide(times[best], seconds)
                    print(
                        f"| {shape}, {kind} | {name} | {count / medians[name]:,.0f} "
                        f"| {np.median(ratios):.2f} | {ratios.min():.2f} to {ratios.max():.2f} |",
                        flush=True,
                    )
                ours, theirs = (vectors[name].astype("float32") for name in ("embank", best))
                assert least_cosine(ours, theirs) > 0.999
