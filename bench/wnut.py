"""flair's SequenceTagger on WNUT 17 over three stacked encoders: flair's own, or embank's."""

import contextlib
import dataclasses
import json
import os
import statistics
import subprocess
from collections.abc import Iterator

from bench import common

MODELS = (common.MINILM, "sentence-transformers/all-MiniLM-L12-v2", "intfloat/e5-small-v2")
FILES = ("wnut17train.conll", "emerging.dev.conll")
SEEDS = 3
EPOCHS = 4


@dataclasses.dataclass
class Trainer:
    """A process of wnut_trainer, which is idle between its turns."""

    process: subprocess.Popen[str]
    weights: float = 0
    seconds: list[float] = dataclasses.field(default_factory=list)
    scores: list[float] = dataclasses.field(default_factory=list)

    def answer(self, figure: str) -> float:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit("a trainer failed")
        return float(json.loads(line)[figure])

    def turn(self, figure: str) -> float:
        print(file=self.process.stdin, flush=True)
        return self.answer(figure)


@contextlib.contextmanager
def start(context: common.Context, epochs: int, *flags: str) -> Iterator[Trainer]:
    command = [
        *(os.environ["EMBANK_FLAIR_PYTHON"], "-m", "bench.wnut_trainer"),
        *("--files", *(str(context.corpus(name)) for name in FILES)),
        *("--models", *MODELS),
        *(f"--seeds={SEEDS}", f"--epochs={epochs}", *flags),
    ]
    pipe = subprocess.PIPE
    quiet = {**os.environ, "TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore::FutureWarning"}
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, cwd=common.ROOT, env=quiet
    ) as process:
        trainer = Trainer(process)
        trainer.weights = trainer.answer("weights")
        yield trainer


def serve(context: common.Context) -> contextlib.AbstractContextManager[common.Daemon]:
    others = (f"--model={model}" for model in MODELS[1:])
    return common.serve(context.scratch / "store", MODELS[0], *others, "--device=cpu")


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def first_run(context: common.Context) -> None:
    """One epoch and an evaluation on an empty store."""
    with serve(context) as daemon, start(context, 1, f"--server={daemon.bank.address}") as trainer:
        seconds = trainer.turn("seconds")
        trainer.turn("f1")
        worker = daemon.bank.status().worker_pid
        assert worker
        print(
            f"embank's first epoch on an empty store: {seconds:.1f} s.",
            f"The daemon peaks at {megabytes(daemon.peak_memory())},",
            f"and the worker at {megabytes(common.peak_memory(worker))}.",
            flush=True,
        )


def run(context: common.Context) -> None:
    first_run(context)
    with (
        serve(context) as daemon,
        start(context, EPOCHS) as theirs,
        start(context, EPOCHS, f"--server={daemon.bank.address}") as ours,
    ):
        trainers = (theirs, ours)
        for seed in range(SEEDS):
            for _ in range(EPOCHS):
                for trainer in trainers:
                    trainer.seconds.append(trainer.turn("seconds"))
            for trainer in trainers:
                trainer.scores.append(trainer.turn("f1"))
            times = (" ".join(f"{each:.1f}" for each in t.seconds[-EPOCHS:]) for t in trainers)
            print(
                "Seed {}: seconds of flair {}, and of embank {}.".format(seed, *times), flush=True
            )
        peaks = [common.peak_memory(trainer.process.pid) for trainer in trainers]
        memory = common.own_memory(daemon.process.pid)
        print(
            f"After the second run, the daemon has {megabytes(memory)}",
            f"of its own, and has started {daemon.bank.status().worker_starts} workers.",
        )

    first = [trainer.seconds[0] for trainer in trainers]
    warm = [statistics.median(trainer.seconds[1:]) for trainer in trainers]
    common.print_table(
        ["", "flair", "embank", ""],
        [
            ["Dev F1, by seed", *(", ".join(f"{f1:.3f}" for f1 in t.scores) for t in trainers), ""],
            [
                "A second run's first epoch",
                *(f"{each:.1f} s" for each in first),
                f"{first[0] / first[1]:.1f} times as fast",
            ],
            [
                "A warm epoch",
                *(f"{each:.2f} s" for each in warm),
                f"{warm[1] / warm[0]:.2f} times as long",
            ],
            [
                "The trainer's peak memory",
                *map(megabytes, peaks),
                f"{megabytes(peaks[0] - peaks[1])} less",
            ],
            ["Encoders' weights in the trainer", *(megabytes(t.weights) for t in trainers), ""],
        ],
    )
