"""The page cache, and what a daemon reads from the disk."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import psutil

import embank
from bench import common


def empty_page_cache(paths: Iterable[Path]) -> None:
    """Pages that some process has mapped stay."""
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fill_page_cache(paths: Iterable[Path]) -> None:
    block = bytearray(4 << 20)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


def files_of(store: Path) -> list[Path]:
    return [path for path in store.rglob("*") if path.is_file()]


def print_look_ups(
    store: Path,
    model: str,
    make_view: Callable[[embank.Client], embank.View],
    inputs: Sequence[Any],
    payload: int,
) -> None:
    """What a new daemon reads from the disk to look every input up, with the page cache empty."""
    look_ups: dict[str, Callable[[embank.View], int]] = {
        "view.stored": lambda view: int(view.stored(inputs).sum()),
        "view.warm": lambda view: view.warm(inputs, progress=False).hits,
    }
    rows = []
    for name, count_hits in look_ups.items():
        with common.serve(store, model, synthetic=True) as daemon:
            view, process = make_view(daemon.bank), psutil.Process(daemon.process.pid)
            empty_page_cache(files_of(store))
            before = process.io_counters().read_bytes
            if count_hits(view) != len(inputs):
                raise SystemExit("the store lost entries")
            rows.append([name, f"{(process.io_counters().read_bytes - before) / payload:.2%}"])
    common.print_table(["Look-ups", "Bytes read, as a share of the vectors'"], rows)
