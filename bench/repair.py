"""Repairing a large store that has lost its CURRENT file, against merely reading its files."""

import contextlib
import functools
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from bench import common, fill, large
from bench.reading import disk

SENTENCES = 6_000_000


def fill_with_words(store: Path, context: common.Context) -> int:
    sentences = fill.make_sentences(context)
    fill.fill_store(store, sentences)
    return len(sentences)


def fill_with_sentences(store: Path, _: common.Context) -> int:
    with common.serve(store, common.MINILM, synthetic=True) as daemon:
        daemon.bank.view().warm([f"text {number}" for number in range(SENTENCES)], progress=False)
    return SENTENCES


def repair(store: Path, entries: int, peaks: list[int]) -> None:
    command = ["embank", "repair", "--json", f"--store={store}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        # Its own figure: the one that `wait` gives would include this process's, from the fork.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            with contextlib.suppress(AssertionError):  # It has no memory once it exits.
                peaks.append(common.peak_memory(process.pid))
            time.sleep(0.01)
        if json.loads(process.communicate()[0])["kept"] != entries:
            raise SystemExit("the repair lost entries")


def measure(name: str, store: Path, entries: int) -> list[str]:
    size = sum(path.stat().st_size for path in disk.files_of(store))
    row = [name, f"{entries:,}", f"{size / 1e9:.1f}"]
    peaks: list[int] = []
    for prepare in (disk.empty_page_cache, disk.fill_page_cache):
        reads, repairs = [], []
        for _ in range(large.ROUNDS):
            (store / "db/CURRENT").unlink()
            files = disk.files_of(store)
            prepare(files)
            reads.append(common.seconds(functools.partial(disk.fill_page_cache, files)))
            prepare(files)
            repairs.append(common.seconds(lambda: repair(store, entries, peaks)))
        read, repaired = statistics.median(reads), statistics.median(repairs)
        row.append(f"{repaired:.1f} s / {read:.1f} s = {repaired / read:.2f}")
    return [*row, f"{max(peaks) / 1e6:.0f} MB"]


def run(context: common.Context) -> None:
    stores = {
        "Words, 3,072 float16": fill_with_words,
        "Sentences, 384 float32": fill_with_sentences,
    }
    rows = []
    for name, write in stores.items():
        store = context.scratch / write.__name__
        rows.append(measure(name, store, write(store, context)))
    common.print_table(
        (
            "Store",
            "Entries",
            "GB",
            "Repair / read, from disk",
            "From the page cache",
            "Peak memory",
        ),
        rows,
    )
