"""Which inputs go into which batch, with no daemon."""

import random
import tracemalloc

import numpy as np
import pytest

from embank._fetching import _schedule
from embank._fetching._schedule import Schedule, narrow


def plan_of_the_first_release(schedule, lengths, epoch):
    """Plain and wasteful. A run that is resumed after an upgrade needs these very batches."""
    size, budget, world_size = schedule.batch_size, schedule.token_budget, schedule.world_size
    state = np.random.RandomState([schedule.seed % 2**32, schedule.seed // 2**32 % 2**32, epoch])
    order = state.permutation(len(lengths)) if schedule.shuffle else np.arange(len(lengths))
    if schedule.drop_last and size and not budget:
        order = order[: len(order) - len(order) % size]
    if not len(order):
        return []
    if schedule.bucket:
        typical = size or max(budget // max(int(lengths.mean()), 1), 1)
        pools = np.arange(len(order)) // (typical * 50 if schedule.shuffle else len(order))
        order = order[np.lexsort((lengths[order], pools))]
    batches = [[]]
    for position in order.tolist():
        grown = [*batches[-1], position]
        fits = len(grown) <= (size or len(order))
        if len(grown) == 1 or (fits and (not budget or len(grown) * max(lengths[grown]) <= budget)):
            batches[-1] = grown
        else:
            batches.append([position])
    if schedule.bucket and schedule.shuffle:
        batches = [batches[index] for index in state.permutation(len(batches))]
    if schedule.even and schedule.drop_last:
        del batches[len(batches) - len(batches) % world_size :]
    elif schedule.even:
        for extra in range(-len(batches) % world_size):
            largest = max(reversed(range(len(batches))), key=lambda index: len(batches[index]))
            if len(batches[largest]) > 1:
                halves = np.array_split(batches[largest], 2)
                batches[largest : largest + 1] = [half.tolist() for half in halves]
            else:
                batches.append(batches[extra])
    return batches[schedule.rank :: world_size]


def test_the_batches_are_those_of_the_first_release(monkeypatch):
    monkeypatch.setattr(_schedule, "_CHUNK", 13)
    draw = random.Random(0)
    for _ in range(1500):
        count, longest = draw.choice([0, 1, 2, 3, 5, 17, 64, 203]), draw.choice([1, 5, 30, 300])
        lengths = np.array([draw.randrange(longest) for _ in range(count)], np.int64)
        size, budget = draw.choice(
            [(1, None), (2, None), (7, None), (2**40, None), (None, 25), (None, 200), (5, 100)]
        )
        shuffle, bucket, drop_last, even = (draw.random() < 0.5 for _ in range(4))
        world_size, seed = draw.choice([1, 2, 3, 8, 50]), draw.choice([0, -1, 2**40 + 5])
        rank, epoch, start = draw.randrange(world_size), draw.randrange(3), draw.choice([0, 2, 99])
        schedule = Schedule(size, budget, shuffle, seed, bucket, drop_last, rank, world_size, even)
        plan = schedule.plan(count, narrow(lengths) if schedule.needs_lengths else None, epoch)
        expected = plan_of_the_first_release(schedule, lengths, epoch)[start:]
        assert [batch.tolist() for batch in plan.without_first(start)] == expected, schedule


@pytest.mark.parametrize(
    ("size", "world_size", "bucket"), [(8, 1, False), (8, 3, False), (32, 64, False), (8, 3, True)]
)
def test_two_epochs_at_once_take_under_16_bytes_an_input(size, world_size, bucket):
    count = 1_000_003
    schedule = Schedule(size, None, True, 0, bucket, False, 0, world_size, True)
    lengths = narrow(np.arange(count) % 300) if bucket else None
    tracemalloc.start()
    try:
        plans = [schedule.plan(count, lengths, epoch) for epoch in range(2)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(plans[1]) == -(-count // (size * world_size))
    assert peak < 16 * count
