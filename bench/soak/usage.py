"""Whether a process's memory, threads and descriptors level off."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import psutil

from bench import common

# Each measure, and what it may gain without counting as growth, besides a twentieth.
SLACK = {"MiB": 4, "threads": 2, "open store files": 2, "other descriptors": 2}

Sample = dict[str, float]


def sample(pid: int) -> Sample:
    """The memory is without mapped files, which the kernel may drop at any time."""
    status = Path(f"/proc/{pid}/status").read_text()
    fields = {name: int(value) for name, value in re.findall(r"(\w+):\s+(\d+)", status)}
    process = psutil.Process(pid)
    # Apart, because they follow the store's size until RocksDB's limit.
    files = sum(each.path.endswith((".sst", ".blob")) for each in process.open_files())
    return {
        "MiB": (fields["RssAnon"] + fields["RssShmem"]) / 1024,
        "threads": fields["Threads"],
        "open store files": files,
        "other descriptors": process.num_fds() - files,
    }


def quarters(values: Sequence[float]) -> list[float]:
    """The median of each."""
    size = len(values) / 4
    return [statistics.median(values[int(i * size) : int((i + 1) * size)]) for i in range(4)]


def levels_off(measure: str, values: Sequence[float]) -> bool:
    """The first quarter is for caches to fill."""
    _, second, _, last = quarters(values)
    return last <= 1.05 * second + SLACK[measure]


def print_report(samples: dict[str, list[Sample]]) -> None:
    rows = []
    for process, series in samples.items():
        for measure in SLACK if len(series) >= 4 else ():
            values = [each[measure] for each in series]
            if not any(values):
                continue
            figures = [f"{value:.0f}" for value in (*quarters(values), max(values))]
            verdict = "yes" if levels_off(measure, values) else "NO"
            rows.append((f"{process}, {measure}", *figures, verdict))
    common.print_table(("Median of quarter", "1", "2", "3", "4", "Peak", "Levels off"), rows)
