"""The soak's trainers: threads, each with a Client of its own, in a few processes without torch."""

import dataclasses
import itertools
import os
import random
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import embank
from bench.soak.reference import VIEWS, Reference, WrongReply

WAYS = ("shared memory", "unix grpc", "tcp")
BATCH_SIZE = 32
EPOCH_INPUTS = 8 * BATCH_SIZE
NEW_SHARE = 0.1

# A record for each client, which only that client writes. `since` is when its wait began, or 0.
TALLY = np.dtype(
    [(name, "f8") for name in ("since", "longest", "epochs", "batches", "inputs", "misses")]
)


@dataclasses.dataclass
class Plan:
    """What the processes share. They talk through the files in `folder`."""

    folder: Path
    unix_address: str
    tcp_address: str
    clients: int
    pace: float
    seed: int

    @property
    def reference(self) -> Path:
        return self.folder / "reference"

    @property
    def end(self) -> Path:
        """Once it exists, each client ends its epoch without pauses, and leaves."""
        return self.folder / "end"

    def tallies(self, make: bool = False) -> Any:
        return np.memmap(self.folder / "tallies", TALLY, "w+" if make else "r+", shape=self.clients)

    def failures(self) -> list[str]:
        return [path.read_text() for path in sorted(self.folder.glob("failure-*"))]


class Trainer:
    """The trainers of a team, one for each way, want the same inputs, so that their misses meet."""

    def __init__(self, plan: Plan, reference: Reference, number: int) -> None:
        self._plan, self._reference, self._number = plan, reference, number
        self._team, way = divmod(number, len(WAYS))
        self._way = WAYS[way]
        self._random = random.Random(f"{plan.seed} {self._team}")
        self._tally = plan.tallies()[number]
        self._seen: list[int] = []
        self._numbers = [0] * EPOCH_INPUTS
        self._inputs: list[Any] = [None] * EPOCH_INPUTS
        self._due = 0.0

    def run(self) -> None:
        try:
            self._train()
        except Exception as error:
            cause = error if isinstance(error, WrongReply) else traceback.format_exc()
            draft = self._plan.folder / f"draft-{self._number}"
            draft.write_text(f"an epoch of client {self._number} ({self._way}) failed: {cause}")
            draft.rename(self._plan.folder / f"failure-{self._number}")

    def _train(self) -> None:
        address = self._plan.tcp_address if self._way == "tcp" else self._plan.unix_address
        shared_memory = self._way == "shared memory"
        with embank.Client(address, shared_memory=shared_memory, connect_timeout=60) as bank:
            # A team keeps to one view, so that what it has seen is a hit.
            level = list(VIEWS)[self._team % len(VIEWS)]
            view = bank.view(level=level, precision="float32", **VIEWS[level])
            self._due = time.monotonic()
            for epoch in itertools.count():
                self._run_epoch(view, epoch)
                self._tally["epochs"] += 1
                if self._plan.end.exists():
                    return

    def _draw(self) -> int:
        """A new input, one of the team's earlier ones, or one that all teams share."""
        count = len(self._reference.sentences)
        sentence, kind = self._random.randrange(count), self._random.random()
        if kind < NEW_SHARE:
            variant = 1 + len(self._seen) * self._plan.clients + self._team
            self._seen.append(variant * count + sentence)
            return self._seen[-1]
        return self._random.choice(self._seen) if kind < 0.6 and self._seen else sentence

    def _run_epoch(self, view: embank.View, epoch: int) -> None:
        # The list is edited in place. Where little changes, the client reads the rest by key.
        numbers, inputs = self._numbers, self._inputs
        edits = self._random.choice([0, 4, EPOCH_INPUTS]) if epoch else EPOCH_INPUTS
        for position in self._random.sample(range(EPOCH_INPUTS), edits):
            numbers[position] = self._draw()
            inputs[position] = self._reference.input(view.level, numbers[position])
        padded = self._random.random() < 0.5
        served: list[int] = []
        earlier = None
        for positions, batch in self._waiting(self._fetch(view, inputs, epoch, padded)):
            current = [numbers[position] for position in positions], batch
            # The last one again, in case this one has overwritten its memory.
            for each in filter(None, (current, earlier)):
                self._reference.check(view.level, *each, padded)
            earlier = current
            served += positions
            self._tally["batches"] += 1
            self._tally["inputs"] += len(batch)
            self._tally["misses"] += len(batch) - batch.hits
            self._pause()
        if sorted(served) != list(range(len(inputs))):
            raise WrongReply("it did not give each input exactly once")

    def _fetch(
        self, view: embank.View, inputs: Sequence[Any], epoch: int, padded: bool
    ) -> Iterator[tuple[list[int], embank.Batch]]:
        if (epoch + self._team) % 2:
            for first in range(0, len(inputs), BATCH_SIZE):
                batch = view.get(inputs[first : first + BATCH_SIZE], padded=padded)
                yield list(range(first, first + BATCH_SIZE)), batch
        else:
            for batch in view.batches(inputs, BATCH_SIZE, shuffle=True, epoch=epoch, padded=padded):
                yield batch.indices.tolist(), batch

    def _waiting[T](self, items: Iterator[T]) -> Iterator[T]:
        """Shows the supervisor how long each item takes."""
        while True:
            start = self._tally["since"] = time.monotonic()
            item = next(items, None)
            self._tally["since"] = 0
            self._tally["longest"] = max(self._tally["longest"], time.monotonic() - start)
            if item is None:
                return
            yield item

    def _pause(self) -> None:
        if self._plan.pace and not self._plan.end.exists():
            # By the clock, so that a team stays in step.
            self._due += self._random.uniform(0, 2 / self._plan.pace)
            time.sleep(max(self._due - time.monotonic(), 0))


def run(plan: Plan, numbers: Sequence[int]) -> None:
    """A process's main function."""
    reference = Reference.load(plan.reference)
    threads = [
        threading.Thread(target=Trainer(plan, reference, number).run, daemon=True)
        for number in numbers
    ]
    for thread in threads:
        thread.start()
    supervisor = os.getppid()
    for thread in threads:
        while thread.is_alive() and os.getppid() == supervisor:
            thread.join(1)
