"""A named data set of ten million sentences: what it costs to open, to read and to look after."""

import csv
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from bench import common
from bench.reading import contest

COUNT = 10_000_000
BATCH_SIZE = 256
NAME = "sentences"

# A trainer, in a process that has imported nothing.
TRAINER = f"""
import json, re, sys, time
start = float(sys.argv[2])
def memory(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
import embank
before = memory("VmRSS")
bank = embank.launch([], sys.argv[1])
view, dataset = bank.view(dtype="float16"), bank.dataset("{NAME}")
batches = view.batches(dataset, {BATCH_SIZE}, shuffle=True)
first, ends = None, []
for epoch in range(3):
    for batch in batches:
        first = first or time.time()
        batch.values, batch.columns["label"]
    ends.append(time.time())
epochs = [end - earlier for end, earlier in zip(ends, [first, *ends])]
print(json.dumps([first - start, *epochs, (memory("VmHWM") - before) / len(dataset)]))
"""


def run_command(*arguments: object) -> float:
    command = ["embank", *map(str, arguments)]
    return common.seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def write_corpus(context: common.Context, path: Path) -> None:
    """The English corpora over and over, with a serial number after each sentence."""
    texts = [" ".join(words) for words in context.english_sentences()]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "label", "text"])
        writer.writerows((n, n % 5, f"{texts[n % len(texts)]} {n}") for n in range(COUNT))


def train(store: Path) -> list[float]:
    command = [sys.executable, "-c", TRAINER, str(store), repr(time.time())]
    return list(json.loads(subprocess.check_output(command)))


def wait_for_the_daemon_to_leave(store: Path) -> None:
    for process in psutil.process_iter(["cmdline"]):
        if any(each.endswith(str(store)) for each in process.info["cmdline"] or ()):
            process.wait()


def new_trainers(store: Path) -> None:
    runs: dict[str, list[list[float]]] = {"It launches the daemon": [], "It joins one": []}
    for _ in range(3):
        for each in runs.values():
            each.append(train(store))
        wait_for_the_daemon_to_leave(store)
    rows = []
    for name, each in runs.items():
        first_batch, first, *later, memory = np.median(each, axis=0)
        ratio = statistics.median(statistics.mean(run[2:-1]) / run[1] for run in each)
        rates = [f"{COUNT / seconds:,.0f}" for seconds in (first, statistics.mean(later))]
        rows.append([name, f"{first_batch:.2f}", *rates, f"{ratio:.2f}", f"{memory:.1f}"])
    titles = ["First batch, s", "First epoch, a second", "Later ones", "Ratio", "Bytes an input"]
    common.print_table(["A new process", *titles], rows)


def against_memmap(store: Path, folder: Path) -> None:
    with common.serve(store, common.MINILM) as daemon:
        view, dataset = daemon.bank.view(dtype="float16"), daemon.bank.dataset(NAME)
        path = folder / "values.npy"
        with path.open("wb") as file:
            for batch in view.batches(dataset, 4096):
                file.write(batch.values.data)
        matrix = np.asarray(np.memmap(path, np.float16, "r", shape=(COUNT, view.width)))
        labels = dataset.columns["label"]
        batches = view.batches(dataset, BATCH_SIZE, shuffle=True)
        groups = [batch.indices.copy() for batch in batches]
        field = {
            contest.MEMMAP: contest.of(lambda: ((matrix[at], labels[at])[0] for at in groups)),
            "np.memmap, take": contest.of(
                lambda: ((matrix.take(at, 0), labels.take(at))[0] for at in groups)
            ),
            "embank": contest.of(lambda: ((each.values, each.columns)[0] for each in batches)),
        }
        contest.print_costs("Later epochs, with labels", matrix.nbytes, contest.race(field, 3))
        path.unlink()


def run(context: common.Context) -> None:
    corpus, store = context.scratch / "corpus.csv", context.scratch / "store"
    write_corpus(context, corpus)
    encode = ["encode", corpus, f"--model={common.MINILM}", "--dtype=float16", f"--store={store}"]
    encode.append(f"--worker-program={common.PROGRAMS / 'synthetic-worker'}")
    run_command(*encode, f"--dataset={NAME}", "--keep=id,label")
    corpus.unlink()
    print(f"{COUNT:,} sentences of 384 float16, in batches of {BATCH_SIZE}")
    new_trainers(store)
    against_memmap(store, context.scratch)
    print(f"`ls` takes {run_command('ls', f'--store={store}'):.0f} s.")
