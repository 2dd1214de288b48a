"""Reading beside other work: a training step, a busy worker, DataLoader workers, other trainers."""

import functools
import multiprocessing
import statistics
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

import embank.torch
from bench import common
from bench.common import Array
from bench.reading import peers, workload

STEP_SECONDS = 0.020


def make_step(work: workload.Workload) -> Callable[[Array, Array], None]:
    """A tagger's step on one thread, with a hidden layer as wide as makes it take STEP_SECONDS."""
    torch.set_num_threads(1)

    def tagger(width: int) -> Callable[[Array, Array], None]:
        model = torch.nn.Sequential(
            torch.nn.Linear(work.view.width, width), torch.nn.ReLU(), torch.nn.Linear(width, 17)
        )
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

        def step(values: Array, mask: Array) -> None:
            words = torch.from_numpy(values[mask]).float()
            loss = torch.nn.functional.cross_entropy(model(words), torch.arange(len(words)) % 17)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()

        return step

    def duration(step: Callable[[Array, Array], None]) -> float:
        batches = map(work.memmap.padded, work.groups[:60])
        return statistics.median(
            common.seconds(functools.partial(step, *batch)) for batch in batches
        )

    width = 256
    for _ in range(4):
        width = max(round(width * STEP_SECONDS / duration(tagger(width)) / 16), 1) * 16
    return tagger(width)


def trainer_wait(work: workload.Workload) -> None:
    step = make_step(work)
    sources: dict[str, Callable[[], Iterable[tuple[Array, Array]]]] = {
        "np.memmap": lambda: map(work.memmap.padded, work.groups),
        "np.memmap, prefetch thread": lambda: peers.in_threads(work.memmap.padded, work.groups),
        "embank, view.batches": lambda: (batch.padded() for batch in work.epoch(padded=True)),
    }
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in sources}
    for _ in range(3):
        for name, source in sources.items():
            start = time.perf_counter()
            busy = sum(common.seconds(functools.partial(step, *batch)) for batch in source())
            results[name].append(
                (1 - busy / (time.perf_counter() - start), busy / len(work.groups))
            )
    medians = {name: np.median(each, axis=0) for name, each in results.items()}
    common.print_table(
        ["Padded, with a training step", "Waiting, share of the epoch", "Step"],
        [[name, f"{wait:.1%}", f"{busy * 1e3:.1f} ms"] for name, (wait, busy) in medians.items()],
    )


def hit_latency(work: workload.Workload) -> None:
    requests = [[work.sentences[index] for index in group] for group in work.groups]

    def percentiles() -> Array:
        times = []
        for request in requests * 4:
            times.append(common.seconds(functools.partial(work.view.get, request)))
            time.sleep(0.005)  # As a trainer's step would.
        return np.percentile(times, [50, 95]) * 1e3

    def miss() -> None:
        unseen = [["Unseen", *words] for words in work.sentences]
        for _ in work.view.batches(unseen, 64):
            busy.set()
            if done.is_set():
                break

    idle = percentiles()
    busy, done = threading.Event(), threading.Event()
    misser = threading.Thread(target=miss)
    misser.start()
    busy.wait()
    loaded = percentiles()
    if not misser.is_alive():
        raise SystemExit("the worker ran out of work")
    done.set()
    misser.join()
    common.print_table(
        ["A batch of hits", "Median", "95th percentile", "Ratio"],
        [
            [name, f"{each[0]:.2f} ms", f"{each[1]:.2f} ms", f"{each[1] / idle[1]:.2f}"]
            for name, each in (("Idle daemon", idle), ("BERT-base encoding on every core", loaded))
        ],
    )


def data_loaders(work: workload.Workload) -> None:
    def from_memmap(group: list[int]) -> list[torch.Tensor]:
        return [torch.from_numpy(array) for array in work.memmap.padded(group)]

    def epoch(dataset: Any, collate: Callable[..., object]) -> None:
        context = multiprocessing.get_context("fork")
        common.drain(
            DataLoader(
                dataset,
                batch_sampler=work.groups,
                collate_fn=collate,
                num_workers=4,
                multiprocessing_context=context,
            )
        )

    times = common.race(
        {
            "np.memmap": lambda: epoch(range(len(work.sentences)), from_memmap),
            "embank": lambda: epoch(
                embank.torch.Dataset(work.sentences),
                embank.torch.Collate(work.view, dtype=torch.float16),
            ),
        },
        rounds=3,
    )
    common.print_rates("Padded, DataLoader(num_workers=4)", work.payload, times)


def four_trainers(work: workload.Workload) -> None:
    """Each is a new process. In a single epoch of this size, its start is much of its time."""

    def together(train: Callable[[], None]) -> None:
        context = multiprocessing.get_context("fork")
        trainers = [context.Process(target=train) for _ in range(4)]
        for trainer in trainers:
            trainer.start()
        for trainer in trainers:
            trainer.join()
            if trainer.exitcode:
                raise SystemExit("a trainer failed")

    def from_memmap(epochs: int) -> None:
        for _ in range(epochs):
            common.drain(map(work.memmap.padded, work.groups))

    def from_embank(epochs: int) -> None:
        batches = work.epoch(padded=True)
        for _ in range(epochs):
            common.drain(batch.padded() for batch in batches)

    for epochs in (1, 10):
        trainers = {"np.memmap": from_memmap, "embank, view.batches": from_embank}
        times = common.race(
            {
                name: functools.partial(together, functools.partial(train, epochs))
                for name, train in trainers.items()
            },
            rounds=3,
        )
        title = f"Padded, four trainers at once, for {epochs} of their epochs"
        common.print_rates(title, 4 * epochs * work.payload, times)


def run(context: common.Context) -> None:
    warnings.filterwarnings("ignore", "This DataLoader will create")
    with workload.prepare(context) as work:
        trainer_wait(work)

        data_loaders(work)
        four_trainers(work)
        hit_latency(work)
