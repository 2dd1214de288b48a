"""Disks that fail on cue, or are small."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.programs import BUILD

PROGRAM = BUILD / "tests/embank-on-faulty-disk"


class Disk:
    """Controls support/faulty_disk.cc."""

    def __init__(self, folder):
        self._folder = folder
        self.options = {"program": PROGRAM, "env": {"FAULTY_DISK": str(folder)}}

    def fill(self, how="space"):
        (self._folder / "filling").write_text(how)
        (self._folder / "filling").rename(self._folder / "full")

    def run_until_step(self, steps, *arguments):
        """Kills the command once it has renamed or removed that many files, if it does."""
        (self._folder / "steps").write_text(str(steps))
        finished = subprocess.run(
            [PROGRAM, *map(str, arguments)],
            env={**os.environ, **self.options["env"]},
            capture_output=True,
            text=True,
            timeout=120,
        )
        (self._folder / "steps").unlink()
        assert finished.returncode in (0, -signal.SIGKILL), finished.stderr
        return finished.returncode != 0

    def free(self):
        (self._folder / "full").unlink()

    def drop_unsynced_writes(self):
        """Leaves what a power cut is sure to leave. Returns how many bytes that has cost."""
        synced, unlisted = {}, set()
        journal = self._folder / "journal"
        for line in journal.read_text().splitlines():
            match line.split("\t"):
                case ["create", path]:
                    synced[path] = 0
                    unlisted.add(path)
                case ["sync", path, size]:
                    synced[path] = int(size)
                case ["rename", old, new] if old in synced:
                    synced[new] = synced.pop(old)
                case ["sync folder"]:
                    unlisted.clear()
        journal.unlink()
        lost = 0
        for path, size in synced.items():
            if os.path.exists(path):
                lost += os.path.getsize(path) - (0 if path in unlisted else size)
                os.unlink(path) if path in unlisted else os.truncate(path, size)
        return lost


class SmallDisk:
    """A folder whose files may take only `size` bytes. Programs must run with its `options`."""

    def __init__(self, folder, size, options):
        self.folder, self.size, self.options = folder, size, options

    def used(self):
        total = 0
        for path in self.folder.rglob("*"):
            with contextlib.suppress(FileNotFoundError):  # A compaction may have replaced it.
                total += path.stat().st_size if path.is_file() else 0
        return total

    def take(self, name, size=None):
        """Writes a file of that size, or one that takes all that is left."""
        left = self.size - self.used() if size is None else size
        with (self.folder / name).open("wb", buffering=0) as file, contextlib.suppress(OSError):
            while left > 0:
                left -= file.write(bytes(min(left, 1 << 20)))
        return self.folder / name


@contextlib.contextmanager
def simulate_small_disk(folder, size):
    (folder / "size").write_text(str(size))
    (folder / "disk").mkdir()
    yield SmallDisk(folder / "disk", size, Disk(folder).options)


@contextlib.contextmanager
def mount_small_disk(folder, size):
    """A real tmpfs. It needs no root, but a kernel that lets users make namespaces."""
    script = f'mount -t tmpfs -o size={size} none "$0" && echo mounted && read _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"), size, {})
