"""Finds the daemons, commands and workers that have crashed, or have hung at exit.

A signal that a test sends from Python is asked for, and so is the end that it brings about.
"""

import collections
import contextlib
import ctypes
import dataclasses
import json
import os
import re
import shlex
import signal
import time
from pathlib import Path

import psutil

from support.journal import sitecustomize as journal

EXIT_SECONDS = 30
_PR_SET_CHILD_SUBREAPER = 36


@dataclasses.dataclass
class Program:
    command: list[str]
    log: str | None
    start_time: int | None
    is_serving: bool = False  # From then on, any status but 0 is a crash.

    @property
    def is_launched(self):
        return any(each.startswith("--exit-when-unused") for each in self.command)


class CrashWatch:
    """Reads the journal. There is one for each pytest process."""

    def __init__(self, path, monkeypatch):
        path.touch()
        self._path = path
        self._bytes_read = 0
        self._running = {}
        self._signals = collections.defaultdict(set)
        self._lines_seen = set()
        self._crashes = []
        monkeypatch.setenv(journal.VARIABLE, str(path))
        monkeypatch.setenv("PYTHONPATH", str(Path(journal.__file__).parent), prepend=os.pathsep)
        # A launched daemon outlives its script. This process then inherits it, and its status.
        assert ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)) == 0

    def running(self):
        """The ids of the programs that have not ended."""
        self._read_journal()
        for pid, program in list(self._running.items()):
            if not self._is_alive(pid, program):
                self._note_exit(pid, program)
        return set(self._running)

    def stop_launched(self, spared=(), seconds=EXIT_SECONDS):
        """Nothing else waits for the daemons of `embank.launch` to exit."""
        pids = {pid for pid in self.running() if self._running[pid].is_launched} - set(spared)
        self._send(pids, signal.SIGTERM)
        deadline = time.monotonic() + seconds
        while (pids := pids & self.running()) and time.monotonic() < deadline:
            time.sleep(0.01)
        for pid in pids:
            self._crashes.append(f"{self._describe(pid)} did not exit within {seconds}s")
        self._send(pids, signal.SIGKILL)

    def check(self, expected=()):
        """Fails for each crash since the last check that matches no `expected` pattern."""
        gone = [pid for pid in self._signals if not psutil.pid_exists(pid)]
        for pid in self.running():
            journal.record_log(self._running[pid].log)
        self._read_journal()
        for pid in gone:
            self._signals.pop(pid, None)  # The id may be used again.
        crashes, self._crashes = self._crashes, []
        unasked = [each for each in crashes if not any(re.search(p, each) for p in expected)]
        assert not unasked, "\n".join(unasked)

    def _read_journal(self):
        with self._path.open("rb") as file:
            file.seek(self._bytes_read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._bytes_read += sum(map(len, lines))
        for line in lines:
            match json.loads(line):
                case "started", pid, *details:
                    self._running[pid] = Program(*details)
                    self._signals.pop(pid, None)
                case "serving", pid if pid in self._running:
                    self._running[pid].is_serving = True
                case "signalled", pid, signal.SIGCONT:
                    self._signals[pid].discard(signal.SIGSTOP)
                case "signalled", pid, number if pid > 0 and number:
                    self._signals[pid].add(number)
                case "ended", pid, status if pid in self._running:
                    self._judge_program(pid, status)
                case "worker failed", pid, fate, line if line not in self._lines_seen:
                    self._lines_seen.add(line)
                    self._judge_worker(pid, fate)

    def _judge_program(self, pid, status):
        if status < 0 and -status not in self._signals[pid]:
            self._crashes.append(f"{self._describe(pid)} was ended by signal {-status}")
        elif status > 0 and self._running[pid].is_serving:
            self._crashes.append(f"{self._describe(pid)} exited with status {status}")
        del self._running[pid]

    def _judge_worker(self, pid, fate):
        asked = [
            "did not exit" if number == signal.SIGSTOP else f"was ended by signal {number} "
            for number in self._signals[pid]
        ]
        if not fate.startswith(tuple(asked)):
            self._crashes.append(f"worker {pid} {fate}")

    def _note_exit(self, pid, program):
        """For a program whose starter has not recorded its end."""
        journal.record_log(program.log)
        try:
            # Not reaped, because a Popen may still want it.
            end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            time.sleep(0.05)  # Its starter may be recording it just now.
            self._read_journal()
            if not psutil.pid_exists(pid):
                self._running.pop(pid, None)
            return
        if end is not None:
            sign = 1 if end.si_code == os.CLD_EXITED else -1
            journal.record("ended", pid, sign * end.si_status)
        self._read_journal()

    @staticmethod
    def _is_alive(pid, program):
        return program.start_time is not None and journal.start_time(pid) == program.start_time

    def _send(self, pids, number):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                if self._is_alive(pid, self._running[pid]):
                    os.kill(pid, number)

    def _describe(self, pid):
        return f"process {pid} ({shlex.join(self._running[pid].command):.300})"
