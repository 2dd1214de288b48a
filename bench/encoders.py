"""The encoders that race. Each takes texts, and is timed until their vectors are in a file."""

import contextlib
import dataclasses
import functools
import itertools
import json
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from bench import common
from bench.common import THREADS
from embank import Client


@dataclasses.dataclass(frozen=True)
class Setting:
    batch_size: int = 32
    streams: int = 1  # Batches at once, among which the threads are divided.


# From texts and a setting to seconds and vectors.
Encoder = Callable[[list[str], Setting], tuple[float, common.Array]]


def sentence_transformers(model: str, scratch: Path, prompt: str | None = None) -> Encoder:
    torch.set_num_threads(THREADS)
    # By default it computes in the type of the saved weights, and bfloat16 is slow on most CPUs.
    loaded = SentenceTransformer(model, device="cpu", model_kwargs={"dtype": torch.float32})
    # A chat template would give it some 30 more tokens for each text than embank has.
    loaded[0].modality_config.pop("message", None)
    out = scratch / "library.npy"

    def encode(texts: list[str], setting: Setting) -> tuple[float, common.Array]:
        seconds = common.seconds(
            lambda: np.save(out, loaded.encode(texts, prompt=prompt, batch_size=setting.batch_size))
        )
        return seconds, np.load(out)

    return encode


@contextlib.contextmanager
def engines(
    model: str, calibration: list[str], scratch: Path
) -> Iterator[Callable[[str, str], Encoder]]:
    """Gives the encoder of an engine's name and a precision."""
    (scratch / "calibration.json").write_text(json.dumps(calibration))
    script = Path(__file__).with_name("engines.py")
    command = [
        os.environ["EMBANK_PEERS_PYTHON"],
        "-P",
        str(script),
        model,
        str(scratch),
        str(THREADS),
    ]
    log, out = scratch / "engines.log", scratch / "engine.npy"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):

        def ask(request: dict[str, object]) -> None:
            assert process.stdout
            print(json.dumps(request), file=process.stdin, flush=True)
            if not process.stdout.readline():
                raise SystemExit(log.read_text())

        def encode(
            engine: str, precision: str, texts: list[str], setting: Setting
        ) -> tuple[float, common.Array]:
            request = {"engine": engine, "precision": precision, "texts": texts, "out": str(out)}
            return common.seconds(lambda: ask(request | dataclasses.asdict(setting))), np.load(out)

        yield lambda engine, precision: functools.partial(encode, engine, precision)


class Embank:
    """`embank encode`, through a daemon that has loaded the model. It ignores the setting."""

    def __init__(self, bank: Client, flags: list[str], out: Path) -> None:
        self._bank, self._flags, self._out = bank, flags, out
        self._max_tokens = itertools.count(257)

    def __call__(self, texts: list[str], _: Setting) -> tuple[float, common.Array]:
        corpus = self._out.with_suffix(".txt")
        corpus.write_text("\n".join(texts))
        command = ["embank", "encode", str(corpus), f"--out={self._out}", *self._flags]
        # A limit that no text reaches makes a new view, in which every text is a miss.
        command.append(f"--max-tokens={next(self._max_tokens)}")
        before = self._bank.status().computed
        seconds = common.seconds(lambda: subprocess.run(command, check=True, capture_output=True))
        assert self._bank.status().computed - before == len(texts)
        return seconds, np.load(self._out)

    def worker_peak(self) -> int:
        return common.peak_memory(self._bank.status().worker_pid or 0)


@contextlib.contextmanager
def embank(
    model: str, precision: str, scratch: Path, prompt: str | None = None
) -> Iterator[Embank]:
    resources = ("--device=cpu", f"--threads={THREADS}", "--idle-timeout=24h")
    with common.serve(scratch / precision, model, *resources) as daemon:
        daemon.bank.view(precision=precision).get(["Loads the model."])
        flags = [f"--model={model}", f"--server={daemon.bank.address}", f"--precision={precision}"]
        if prompt:
            flags.append(f"--prompt={prompt}")
        yield Embank(daemon.bank, flags, scratch / "embank.npy")
