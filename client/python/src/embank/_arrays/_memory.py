"""How much memory this process can have, on its host, in its cgroups and under `ulimit -v`."""

from __future__ import annotations

import contextlib
import re
import resource
from pathlib import Path
from typing import Iterator, NamedTuple

# The files of a cgroup's limit and use, and the keys of the page cache that it can drop.
_CGROUP_V1 = ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_CGROUP_V2 = ("memory.max", "memory.current", "")


class Room(NamedTuple):
    """In bytes."""

    total: float
    free: float


def measure(proc: Path = Path("/proc"), cgroups: Path = Path("/sys/fs/cgroup")) -> Room:
    """The tightest of the limits that can be read."""
    rooms = [Room(float("inf"), float("inf"))]
    with contextlib.suppress(OSError, KeyError):
        host = _read_numbers(proc / "meminfo")
        swap = Room(host["SwapTotal"] << 10, host["SwapFree"] << 10)
        # A cgroup may forbid swap. Counting it all the same refuses nothing that would fit.
        whole = Room(host["MemTotal"] << 10, host["MemAvailable"] << 10)
        for room in [whole, *_groups(proc, cgroups)]:
            rooms.append(Room(room.total + swap.total, room.free + swap.free))
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        if limit != resource.RLIM_INFINITY:
            left = limit - (_read_numbers(proc / "self/status")["VmSize"] << 10)
            rooms.append(Room(left, left))
    return Room(*map(min, zip(*rooms)))


def _groups(proc: Path, cgroups: Path) -> Iterator[Room]:
    try:
        memberships = (proc / "self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in memberships:
        _, controller, path = line.split(":", 2)
        if controller not in ("", "memory"):
            continue
        limit_file, usage_file, prefix = _CGROUP_V1 if controller else _CGROUP_V2
        own = Path(path.lstrip("/"))
        # Inside a container, the group is the mount's root, whatever its path says.
        for group in [own, *own.parents]:
            folder = cgroups / controller / group
            with contextlib.suppress(OSError, KeyError, ValueError):  # No limit reads "max".
                limit = int((folder / limit_file).read_text())
                counts = _read_numbers(folder / "memory.stat")
                cache = counts[f"{prefix}active_file"] + counts[f"{prefix}inactive_file"]
                yield Room(limit, limit - int((folder / usage_file).read_text()) + cache)


def _read_numbers(path: Path) -> dict[str, int]:
    found = re.findall(r"(?m)^(\w+):?\s+(\d+)", path.read_text(errors="replace"))
    return {name: int(number) for name, number in found}
