"""Texts to sentence vectors, beside sentence-transformers. embank also stores them."""

import functools
import statistics
import time

import torch
from sentence_transformers import SentenceTransformer

import embank
from gpu_check.shapes import draw_texts, least_cosine, write_model

ROUNDS = 3  # The first warms up.
# The numbers of words, and of texts on a GPU and in a rehearsal.
WORKLOADS = {"sentences": (range(5, 35), 20_000, 64), "passages": (range(150, 200), 2_000, 4)}


def race(contenders, lengths, count):
    """Median seconds, and the last round's vectors."""
    times, vectors = {name: [] for name in contenders}, {}
    for seed in range(ROUNDS):
        texts = draw_texts(count, lengths, seed)  # New ones, so that none is a hit.
        for name, encode in contenders.items():
            start = time.perf_counter()
            vectors[name] = encode(texts).astype("float32")
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in times.items()}, vectors


def check_speed(device, folder):
    """Speed, as a ratio to sentence-transformers at its best size of batch"""
    is_gpu = device != "cpu"
    print("| Work | Contender | Texts a second | Ratio |\n| --- | --- | --- | --- |")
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
                times, vectors = race(contenders, lengths, count)
                best = min(peers, key=times.get)
                for name, seconds in times.items():
                    rates = f"{count / seconds:,.0f} | {times[best] / seconds:.2f}"
                    print(f"| {shape}, {kind} | {name} | {rates} |", flush=True)
                assert least_cosine(vectors["embank"], vectors[best]) > 0.999
