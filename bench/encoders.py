"""The contenders of `encode`. Each takes texts, and leaves their vectors in a file."""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from bench import common

THREADS = len(os.sched_getaffinity(0))


@dataclasses.dataclass(frozen=True)
class Setting:
    batch_size: int = 32
    streams: int = 1  # Batches at once, among which the threads are divided.


# Takes texts, a setting, and the path of the result.
Peer = Callable[[list[str], Setting, Path], None]


def sentence_transformers(model: str) -> Peer:
    torch.set_num_threads(THREADS)
    # By default it computes in the type of the saved weights, and bfloat16 is slow on most CPUs.
    loaded = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": torch.float32})
    # A chat template would give it some 30 more tokens for each text than embank has.
    loaded[0].modality_config.pop("message", None)
    return lambda texts, setting, out: np.save(
        out, loaded.encode(texts, batch_size=setting.batch_size)
    )


@contextlib.contextmanager
def engines(model: str, scratch: Path) -> Iterator[Callable[[str, bool], Peer]]:
    """Gives the peer of an engine's name and of whether it is int8."""
    script = Path(__file__).with_name("engines.py")
    command = [
        os.environ["EMBANK_PEERS_PYTHON"],
        "-P",
        str(script),
        model,
        str(scratch),
        str(THREADS),
    ]
    log = scratch / "engines.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):

        def encode(engine: str, int8: bool, texts: list[str], setting: Setting, out: Path) -> None:
            request = {"engine": engine, "int8": int8, "texts": texts, "out": str(out)}
            assert process.stdout
            print(json.dumps(request | dataclasses.asdict(setting)), file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise SystemExit(log.read_text())

        yield lambda engine, int8: functools.partial(encode, engine, int8)


def tune(
    peer: Peer, sample: list[str], sizes: Sequence[int], has_streams: bool, out: Path
) -> Setting:
    """The quickest number of streams at a middling batch size, and then the quickest size."""

    def quickest(settings: list[Setting]) -> Setting:
        totals = dict.fromkeys(settings, 0.0)
        peer(sample[-2:], settings[-1], out)
        while len(totals) > 1 and sum(totals.values()) < 2 * len(totals):
            for setting in settings:
                totals[setting] += common.seconds(functools.partial(peer, sample, setting, out))
        return min(settings, key=totals.__getitem__)

    streams = sorted({1, THREADS if has_streams else 1})
    best = quickest([Setting(sizes[1], count) for count in streams])
    return quickest([Setting(size, best.streams) for size in sizes])


class Embank:
    """`embank encode`, through a daemon that has loaded the model."""

    def __init__(self, daemon: common.Daemon, model: str, precision: str) -> None:
        self.precision = precision
        self._bank, self._model = daemon.bank, model
        self._max_tokens = itertools.count(257)
        self._bank.view(precision=precision).get(["Loads the model."])

    def seconds(self, texts: list[str], out: Path) -> float:
        corpus = out.with_suffix(".txt")
        corpus.write_text("\n".join(texts))
        command = ["embank", "encode", str(corpus), f"--out={out}", f"--model={self._model}"]
        command += [f"--server={self._bank.address}", f"--precision={self.precision}"]
        # A limit that no text reaches makes a new view, in which every text is a miss.
        command.append(f"--max-tokens={next(self._max_tokens)}")
        before = self._bank.status().computed
        seconds = common.seconds(lambda: subprocess.run(command, check=True, capture_output=True))
        assert self._bank.status().computed - before == len(texts)
        return seconds

    def worker_peak(self) -> int:
        return common.peak_memory(self._bank.status().worker_pid or 0)


@contextlib.contextmanager
def embank(model: str, precision: str, scratch: Path) -> Iterator[Embank]:
    flags = ("--device=cpu", f"--threads={THREADS}", "--idle-timeout=24h")
    with common.serve(scratch / precision, model, *flags) as daemon:
        yield Embank(daemon, model, precision)
