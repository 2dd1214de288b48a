"""Many trainers, every reply checked, while the daemon and its worker are killed."""

import argparse
import collections
import contextlib
import dataclasses
import multiprocessing
import random
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from bench import common
from bench.soak import clients, usage
from bench.soak.reference import Reference, compute

PROCESSES = 4
TICK = 0.05
# Like the cache, so small that the daemon reaches it early.
DESCRIPTORS = 256


@dataclasses.dataclass
class Settings:
    duration: float = 1200
    clients: int = 32
    kills: int = 50
    seed: int = 0
    pace: float = 0
    model: str = common.MINILM
    sentences: int = 1000
    hang: float = 120
    flags: Sequence[str] = ("--device=cpu", "--cache-size=32MB")


OPTIONS = {
    "duration": (float, "seconds"),
    "clients": (int, "how many"),
    "kills": (int, "how many; with 0, it samples memory, threads and descriptors"),
    "seed": (int, "of the inputs and the kills"),
    "pace": (float, "each client's batches a second; 0 is flat out"),
    "model": (str, "one with a WordPiece tokenizer"),
    "sentences": (int, "how many the reference encodes"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("options of `soak`")
    for name, (kind, meaning) in OPTIONS.items():
        default = getattr(Settings, name)
        group.add_argument(
            f"--{name}", type=kind, default=default, help=f"{meaning} (default: {default})"
        )


class Failure(Exception):
    pass


class Daemon:
    """Started again on the same store and addresses, as a supervisor would."""

    def __init__(self, folder: Path, unix_address: str, settings: Settings) -> None:
        self.store = folder / "store"
        self.log = folder / "log"
        self.tcp_address = "127.0.0.1:0"
        self._descriptors = (max(DESCRIPTORS, 8 * settings.clients),) * 2
        self._arguments = [
            f"--store={self.store}",
            f"--model={settings.model}",
            f"--listen={unix_address}",
            *settings.flags,
        ]
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["embank", "serve", *self._arguments, f"--listen={self.tcp_address}"],
                stderr=log,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, self._descriptors),
            )

    def learn_port(self) -> None:
        while not (found := re.search(r"listening on (127\S+)\n", self.log.read_text())):
            self.check()
            time.sleep(TICK)
        self.tcp_address = found[1]

    def check(self) -> None:
        if self.process.poll() is not None:
            raise Failure(f"the daemon ended by itself, with status {self.process.returncode}")

    def worker(self) -> psutil.Process | None:
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.status() != psutil.STATUS_ZOMBIE:
                    return child
        return None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Soak:
    def __init__(self, settings: Settings, daemon: Daemon, plan: clients.Plan) -> None:
        self._settings, self._daemon, self._plan = settings, daemon, plan
        self._tallies = plan.tallies(make=True)
        self._random = random.Random(settings.seed)
        # One in each equal stretch, but for the first and the last, which are left in peace.
        stretch = settings.duration / (settings.kills + 2)
        victims = [("daemon", "worker")[index % 2] for index in range(settings.kills)]
        self._random.shuffle(victims)
        self._due = [
            ((1 + index + self._random.random()) * stretch, victim)
            for index, victim in enumerate(victims)
        ]
        self._kills: collections.Counter[str] = collections.Counter()
        self._samples: dict[str, list[usage.Sample]] = {"daemon": [], "worker": []}
        self._misses: list[float] = []  # So far, at each sample.
        count = min(PROCESSES, settings.clients)
        self.processes = [
            multiprocessing.get_context("spawn").Process(
                target=clients.run, args=(plan, range(first, settings.clients, count))
            )
            for first in range(count)
        ]

    def run(self) -> None:
        self._tallies["since"] = time.monotonic()
        for process in self.processes:
            process.start()
        while not self._tallies["batches"].all():
            self._watch()
        start, duration = time.monotonic(), self._settings.duration
        while (elapsed := time.monotonic() - start) < duration or self._due:
            if self._due and elapsed >= self._due[0][0] and self._kill(self._due[0][1]):
                del self._due[0]
            if elapsed >= len(self._misses) * duration / 200:
                self._sample()
            if elapsed > duration + self._settings.hang:
                raise Failure(f"{len(self._due)} kills found no moment")
            self._watch()
        self._plan.end.touch()
        end = time.monotonic() + 2 * self._settings.hang
        while any(process.is_alive() for process in self.processes):
            if time.monotonic() > end:
                raise Failure("a client hangs: it does not leave")
            self._watch()
        self._watch()
        self._finish()

    def _watch(self) -> None:
        time.sleep(TICK)
        self._daemon.check()
        if failures := self._plan.failures():
            raise Failure(failures[0])
        if codes := [process.exitcode for process in self.processes if process.exitcode]:
            raise Failure(f"a process of clients ended with status {codes[0]}")
        for client, since in enumerate(self._tallies["since"].tolist()):
            if since and time.monotonic() - since > self._settings.hang:
                raise Failure(f"client {client} hangs: no reply in {self._settings.hang:g} s")

    def _kill(self, victim: str) -> bool:
        """False until a client is waiting for a reply, and the victim is there."""
        if not self._tallies["since"].any():
            return False
        if victim == "daemon":
            self._daemon.kill()
            time.sleep(self._random.random())
            self._daemon.start()
        elif worker := self._daemon.worker():
            worker.kill()
        else:
            return False
        self._kills[victim] += 1
        return True

    def _sample(self) -> None:
        self._misses.append(self._tallies["misses"].sum())
        if self._settings.kills == 0:
            self._samples["daemon"].append(usage.sample(self._daemon.process.pid))
            if worker := self._daemon.worker():
                self._samples["worker"].append(usage.sample(worker.pid))

    def _finish(self) -> None:
        if self._tallies["misses"].sum() == self._misses[len(self._misses) // 2]:
            raise Failure("the second half had no misses")
        self._daemon.process.terminate()
        if self._daemon.process.wait(self._settings.hang) != 0:
            raise Failure(f"SIGTERM gave the status {self._daemon.process.returncode}")
        command = ["embank", "verify", f"--store={self._daemon.store}"]
        verified = subprocess.run(command, capture_output=True, text=True)
        if verified.returncode != 0 or " 0 damaged" not in verified.stdout:
            raise Failure(f"the store is damaged: {verified.stdout}{verified.stderr}")
        print(f"The store: {verified.stdout.strip()}")

    def print_report(self) -> None:
        counted = ("epochs", "batches", "inputs", "misses")
        rows = []
        for index, way in enumerate(clients.WAYS):
            tallies = self._tallies[index :: len(clients.WAYS)]
            counts = [f"{tallies[name].sum():,.0f}" for name in counted]
            rows.append((way, len(tallies), *counts, f"{tallies['longest'].max(initial=0):.1f} s"))
        common.print_table(("Way", "Clients", *map(str.capitalize, counted), "Longest wait"), rows)
        if self._settings.kills == 0:
            usage.print_report(self._samples)
        daemon, worker = self._kills["daemon"], self._kills["worker"]
        print(f"\nKills: {daemon} of the daemon, {worker} of the worker.")


def soak(settings: Settings, reference: Reference, folder: Path) -> None:
    """Raises Failure."""
    with contextlib.ExitStack() as stack:
        # `folder` may be too deep for a socket.
        address = f"unix:{stack.enter_context(tempfile.TemporaryDirectory())}/socket"
        daemon = Daemon(folder, address, settings)
        stack.callback(daemon.kill)
        try:
            daemon.learn_port()
            plan = clients.Plan(
                folder, address, daemon.tcp_address, settings.clients, settings.pace, settings.seed
            )
            reference.save(plan.reference)
            under_way = Soak(settings, daemon, plan)
            stack.callback(under_way.print_report)
            stack.callback(_end, under_way.processes)
            under_way.run()
        except Failure:
            print("The daemon's log ends:", *daemon.log.read_text().splitlines()[-20:], sep="\n")
            raise


def _end(processes: Sequence[multiprocessing.process.BaseProcess]) -> None:
    for process in processes:
        if process.is_alive():
            process.kill()
            process.join()


def run(arguments: argparse.Namespace, folder: Path) -> None:
    settings = Settings(**{name: getattr(arguments, name) for name in OPTIONS})
    reference = compute(settings.model, settings.sentences, settings.seed)
    try:
        soak(settings, reference, folder)
    except Failure as failure:
        raise SystemExit(f"The soak failed: {failure}") from None
    print("No wrong vector, no hang and no failed epoch.")
