"""`embank encode` on whole corpora: its counts, its growth with size, and being killed."""

import contextlib
import dataclasses
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import transformers

import embank
from bench import common

# Sentences and words, as their publishers count them.
COUNTS = {
    "en_ewt-ud-dev.conllu": (2001, 25147),
    "en_ewt-ud-test.conllu": (2077, 25094),
    "zh_gsdsimp-ud-dev.conllu": (500, 12663),
    "zh_gsdsimp-ud-test.conllu": (500, 12012),
    "wnut17train.conll": (3394, 62730),
    "emerging.dev.conll": (1009, 15733),
}
KILLS = 20


@dataclasses.dataclass
class Run:
    summary: str
    seconds: float
    own_peak: int
    worker_peak: int


def write_tiny_model(folder: Path, width: int = 32) -> Path:
    tokenizer = transformers.AutoTokenizer.from_pretrained(common.BERT)
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
    )
    transformers.BertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_sentences(context: common.Context, count: int, first: int = 0) -> Path:
    """The English dev file's, made distinct by a number."""
    texts = context.distinct_texts()
    path = context.scratch / f"{count}-from-{first}.txt"
    numbers = range(first, first + count)
    path.write_text("".join(f"{texts[i % len(texts)]} {i // len(texts)}\n" for i in numbers))
    return path


def start_encode(*arguments: object) -> subprocess.Popen[str]:
    command = ["embank", "encode", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


def encode(*arguments: object) -> Run:
    start = time.perf_counter()
    peaks = [0, 0]
    with start_encode(*arguments) as process:
        while process.poll() is None:
            # A process that has just ended lists no memory.
            with contextlib.suppress(OSError, IndexError, psutil.Error):
                own = psutil.Process(process.pid)
                for index, each in enumerate([own, *own.children()][:2]):
                    peaks[index] = common.peak_memory(each.pid)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        summary = process.communicate()[0]
    assert process.returncode == 0, arguments
    return Run(summary, time.perf_counter() - start, *peaks)


def check_counts(context: common.Context, model: Path) -> None:
    rows = []
    for name, published in COUNTS.items():
        flags = [f"--model={model}", f"--store={context.scratch}/counts", "--level=word"]
        flags.append("--allow-unknown")  # The model's vocabulary is English.
        found = re.match(
            r"(\d+) inputs.*; (\d+) rows", encode(context.corpus(name), *flags).summary
        )
        assert found
        assert tuple(map(int, found.groups())) == published, name
        rows.append((name, *published))
    common.print_table(("Read as published", "Sentences", "Words"), rows)


def measure_size(context: common.Context, model: Path, count: int) -> list[float]:
    with tempfile.TemporaryDirectory(dir=context.scratch) as store:
        arguments = [write_sentences(context, count), f"--model={model}", f"--store={store}"]
        first = encode(*arguments)
        again = [encode(*arguments) for _ in range(3)]
    assert f"{count} misses" in first.summary
    assert all(f"{count} hits" in each.summary for each in again)
    rate = count / statistics.median(each.seconds for each in again)
    return [first.seconds, first.own_peak / 1e6, first.worker_peak / 1e6, rate]


def measure_growth(context: common.Context, model: Path) -> None:
    # The short run goes before and after the long one, because a machine's speed drifts.
    runs = [measure_size(context, model, 10**power) for power in (5, 5, 6, 5, 5)]
    large = runs.pop(2)
    small = np.mean(runs, axis=0)
    names = (
        "Seconds",
        "embank's peak, MB",
        "The worker's peak, MB",
        "A second run, sentences a second",
    )
    common.print_table(
        ("Sentences", "100,000", "1,000,000", "Ratio"),
        [
            (name, f"{few:,.1f}", f"{many:,.1f}", f"{many / few:.2f}")
            for name, few, many in zip(names, small, large, strict=True)
        ],
    )


def count_entries(store: Path) -> int:
    listed = json.loads(subprocess.check_output(["embank", "ls", "--json", f"--store={store}"]))
    return sum(view["entries"] for model in listed["models"] for view in model["views"])


def survive_kills(context: common.Context, model: Path) -> None:
    """With rows so wide that most writes bypass the log, and so can be lost."""
    count, store = 60_000, context.scratch / "killed"
    flags = [
        write_sentences(context, count),
        f"--model={model}",
        "--level=token",
        "--layers=all",
    ]
    clean = encode(*flags, f"--store={context.scratch}/clean", f"--out={context.scratch}/clean.npy")
    moments, stored, lost = random.Random(0), 0, []
    for _ in range(KILLS):
        computed = 0
        with start_encode(*flags, f"--store={store}") as process:
            # Some die while they open the store, and the others while they write.
            if moments.random() < 0.25 and stored:
                time.sleep(moments.uniform(0, 0.3))
            else:
                with embank.Client(f"unix:{store}/embank.sock", connect_timeout=60) as bank:
                    goal = moments.uniform(0, 1.5 * count / KILLS)
                    while (computed := bank.status().computed) < goal:
                        time.sleep(0.02)
            assert process.poll() is None
            process.kill()
        earlier, stored = stored, count_entries(store)
        assert stored >= earlier
        lost.append(max(computed - (stored - earlier), 0))
    encode(*flags, f"--store={store}", f"--out={context.scratch}/killed.npy")
    assert count_entries(store) == count
    ours, theirs = (
        np.load(context.scratch / f"{name}.npy", mmap_mode="r") for name in ("killed", "clean")
    )
    difference = max(
        np.abs(ours[i : i + 65536] - theirs[i : i + 65536]).max()
        for i in range(0, len(theirs), 65536)
    )
    print(
        f"\nKilled {KILLS} times: all {count:,} entries, within {difference:.0e} of a clean run. "
        f"The most work lost to one kill: {max(lost) / count * clean.seconds:.1f} s."
    )


def run(context: common.Context) -> None:
    transformers.logging.disable_progress_bar()
    model = write_tiny_model(context.scratch / "tiny")
    check_counts(context, model)
    measure_growth(context, model)
    survive_kills(context, write_tiny_model(context.scratch / "wider", width=128))
