"""Contenders in short alternating turns, and the ratio of their speeds with its 95% interval.

A shared machine's speed drifts, but little within seconds, so a ratio is taken turn by turn.
"""

import contextlib
import dataclasses
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import psutil
from scipy import stats  # type: ignore[import-untyped]

# From the number of a turn to what that turn cost, such as its seconds.
Turn = Callable[[int], float]


@dataclasses.dataclass(frozen=True, order=True)
class Ratio:
    value: float
    low: float
    high: float
    turns: int

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f}, {self.turns} turns)"


def ratio(peer: Sequence[float], ours: Sequence[float], strata: int = 1) -> Ratio:
    """How many times as fast as the peer we were, over the turns that both took.

    It is the geometric mean, with Student's interval, which holds for few turns too. If the turns
    go round `strata` kinds of work, what differs between the kinds does not count as noise.
    """
    turns = min(len(peer), len(ours))
    logs = np.log(np.divide(peer[:turns], ours[:turns]))
    if turns < 2 * strata:
        strata = 1
    squares = sum(np.var(each) * len(each) for each in (logs[i::strata] for i in range(strata)))
    freedom = turns - strata
    margin = stats.t.ppf(0.975, freedom) * math.sqrt(squares / freedom / turns)
    value, low, high = np.exp(logs.mean() + np.array([0, -margin, margin])).tolist()
    return Ratio(value, low, high, turns)


def _is_busy() -> bool:
    """Whether any other thread of this process or of its descendants runs or waits for the disk."""
    own = psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(OSError):  # It has just ended.
            for thread in Path(f"/proc/{process.pid}/task").iterdir():
                state = (thread / "stat").read_text().rpartition(") ")[2][0]
                if state in "RD" and int(thread.name) != threading.get_native_id():
                    return True
    return False


def wait_until_idle() -> None:
    """Thread pools spin and stores flush after their work, which the next turn must not pay for."""
    deadline = time.monotonic() + 30
    while _is_busy() and time.monotonic() < deadline:
        time.sleep(0.01)


def alternate[Name: Hashable](
    contenders: Mapping[Name, Turn], turns: Iterable[int]
) -> dict[Name, list[float]]:
    """Each one's cost in each turn. They take turns at going first."""
    names = list(contenders)
    costs: dict[Name, list[float]] = {name: [] for name in names}
    for turn in turns:
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            wait_until_idle()
            costs[name].append(contenders[name](turn))
    return costs


def close_to_cheapest[Name: Hashable](costs: Mapping[Name, Sequence[float]]) -> list[Name]:
    """Those that may yet prove the cheapest, and so are worth more turns. The cheapest is first."""
    means = {name: stats.gmean(each) for name, each in costs.items()}
    ranked = sorted(means, key=means.__getitem__)
    return [name for name in ranked if means[name] < 1.15 * means[ranked[0]]]


def cheapest[Name: Hashable](contenders: Mapping[Name, Turn], turns: int) -> Name:
    """For tuning. After each turn, those that are far behind drop out."""
    costs: dict[Name, list[float]] = {name: [] for name in contenders}
    for turn in range(turns):
        if len(costs) > 1:
            latest = alternate({name: contenders[name] for name in costs}, [turn])
            costs = {name: costs[name] + latest[name] for name in costs}
            costs = {name: costs[name] for name in close_to_cheapest(costs)}
    return next(iter(costs))
