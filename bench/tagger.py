"""What a narrow dtype costs a linear part-of-speech tagger."""

import numpy as np
import torch

import embank
from bench import common

FILES = ("en_ewt-ud-dev.conllu", "en_ewt-ud-test.conllu")
LAYERS = ([-1], [-1, -2, -3, -4])
DTYPES = ("float32", "float16", "int8")


def accuracy(vectors: list[torch.Tensor], tags: list[torch.Tensor]) -> float:
    """Trained on the first of each and scored on the second. It is convex, so no seed matters."""
    mean, deviation = vectors[0].mean(0), vectors[0].std(0)
    train, test = ((each - mean) / deviation for each in vectors)
    tagger = torch.nn.Linear(train.shape[1], int(tags[0].max()) + 1)
    for parameter in tagger.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.LBFGS(tagger.parameters(), max_iter=150, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = torch.nn.functional.cross_entropy(tagger(train), tags[0])
        total = total + 1e-3 * tagger.weight.square().sum()
        torch.autograd.backward(total)
        return total

    optimizer.step(loss)  # type: ignore[no-untyped-call]
    return 100 * float((tagger(test).argmax(1) == tags[1]).double().mean())


def run(context: common.Context) -> None:
    names = sorted(set(context.tags(FILES[0])))
    tags = [torch.from_numpy(np.searchsorted(names, context.tags(file))) for file in FILES]
    common.print_table([f"Layers of {common.BERT}", *DTYPES], [])
    with common.serve(context.scratch / "store", common.BERT, "--device=cpu") as daemon:
        stack = embank.Stack(
            daemon.bank.view(level="word", layers=layers, dtype=dtype)
            for layers in LAYERS
            for dtype in DTYPES
        )
        by_view = zip(*(stack.get(context.sentences(file)).parts for file in FILES), strict=True)
    for layers in LAYERS:
        scores = [
            accuracy([torch.from_numpy(batch.values).float() for batch in next(by_view)], tags)
            for _ in DTYPES
        ]
        print(f"| {layers} | {' | '.join(f'{each:.2f}' for each in scores)} |", flush=True)
