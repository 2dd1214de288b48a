"""`view.batches` and `view.warm`."""

import random
import sys
import traceback

import numpy as np
import pytest

import embank
from support.programs import wait_until

generator = random.Random(0)
SENTENCES = [[str(index), *["a"] * generator.randrange(30)] for index in range(203)]


@pytest.fixture
def view(bank):
    return bank.view(level="word")


def order(batches):
    return [batch.indices.tolist() for batch in batches]


def flat(groups):
    return [index for group in groups for index in group]


@pytest.mark.parametrize("prefetch", [0, 1, 3])
def test_indices_pick_the_right_inputs(daemon, way, prefetch):
    view = daemon.client(way).view(level="word")
    everything = view.get(SENTENCES)
    batches = list(
        view.batches(SENTENCES, batch_size=32, shuffle=True, padded=True, prefetch=prefetch)
    )
    assert [len(batch) for batch in batches] == [32] * 6 + [11]
    for batch in batches:
        x, mask = batch.padded()
        assert batch.indices.dtype == np.int64
        assert np.array_equal(
            x[mask], np.concatenate([everything[index] for index in batch.indices])
        )


def test_the_order_follows_from_seed_and_epoch(view):
    assert flat(order(view.batches(SENTENCES))) == list(range(203))
    batches = view.batches(SENTENCES, shuffle=True, seed=5)
    first, second = order(batches), order(batches)
    assert first != second
    assert sorted(flat(first)) == sorted(flat(second)) == list(range(203))
    assert order(view.batches(SENTENCES, shuffle=True, seed=5, epoch=1)) == second
    assert order(view.batches(SENTENCES, shuffle=True, seed=6)) not in (first, second)
    batches.set_epoch(0)
    assert order(batches) == first


def test_resuming(view):
    options = {"batch_size": 8, "shuffle": True, "bucket": True, "rank": 1, "world_size": 2}
    whole = view.batches(SENTENCES, epoch=4, **options)
    resumed = view.batches(SENTENCES, epoch=4, start=5, **options)
    assert len(resumed) == len(whole) - 5
    assert order(resumed) == order(whole)[5:]
    assert order(resumed) == order(whole)


def test_ranks_share_the_inputs_under_any_options(view):
    generator = random.Random(1)
    for _ in range(150):
        inputs = SENTENCES[: generator.choice([0, 1, 3, 17, 64, 203])]
        flags = {
            name: generator.random() < 0.5 for name in ("shuffle", "bucket", "even", "drop_last")
        }
        size, budget = generator.choice(
            [(1, None), (7, None), (32, None), (None, 25), (None, 200), (5, 100)]
        )
        world_size = generator.choice([1, 2, 3, 8])
        loaders = [
            view.batches(
                inputs, size, token_budget=budget, rank=rank, world_size=world_size, **flags
            )
            for rank in range(world_size)
        ]
        steps = [len(loader) for loader in loaders]
        ranks = [order(loader) for loader in loaders]
        groups = flat(ranks)
        seen = sorted(flat(groups))

        assert steps == [len(rank) for rank in ranks]
        assert not flags["even"] or len(set(steps)) == 1
        for group in groups:
            assert 1 <= len(group) <= (size or len(inputs))
            assert (
                not budget
                or len(group) == 1
                or len(group) * max(len(inputs[i]) for i in group) <= budget
            )
        if flags["drop_last"]:
            assert len(set(seen)) == len(seen)
            assert budget or all(len(group) == size for group in groups)
        elif flags["even"] and len(groups) > len(inputs):
            assert set(seen) == set(range(len(inputs)))
        else:
            assert seen == list(range(len(inputs)))


def test_bucketing_saves_padding(view):
    def slots(**options):
        return sum(
            batch.padded()[1].size for batch in view.batches(SENTENCES, 8, shuffle=True, **options)
        )

    assert slots(bucket=True) < 0.7 * slots()


def test_at_token_level_a_budget_counts_tokens(bank):
    texts = ["unbelievably " * (index % 7) for index in range(50)]
    sizes = [
        batch.padded()[1].size
        for batch in bank.view(level="token").batches(texts, token_budget=100)
    ]
    assert 50 < max(sizes) <= 100


def test_errors_name_the_position_in_the_data_set(view):
    for bad in ("a text", None):
        with pytest.raises(embank.InputError, match="input 203: "):
            list(view.batches([*SENTENCES, bad], shuffle=True))
    with pytest.raises(ValueError, match="rank must be from 0 to 1, not 2"):
        view.batches(SENTENCES, rank=2, world_size=2)


def count_prefetching_threads():
    stacks = map(traceback.extract_stack, sys._current_frames().values())
    return sum(stack[0].filename.endswith("embank/_background.py") for stack in stacks)


def test_it_fetches_ahead_and_stops_when_left(serve, tiny, way):
    daemon = serve(tiny)
    for _ in daemon.client(way).view(level="word").batches(SENTENCES, 10):
        wait_until(lambda: daemon.status().computed == 40)
        assert count_prefetching_threads()
        break
    wait_until(lambda: not count_prefetching_threads())
    assert daemon.status().computed == 40


def test_warm_fills_the_store(serve, tiny, way, capsys):
    view = serve(tiny).client(way).view()
    texts = [f"text {index}" for index in range(700)] + ["long " * 100]
    view.get(texts[:10])
    assert view.warm(iter(texts)) == embank.Warmed(inputs=701, hits=10, truncated=1)
    assert "701/701" in capsys.readouterr().err
    assert view.get(texts).hits == 701


def test_a_bad_input_does_not_stop_warming(view):
    inputs = ["not words", *([f"unseen{index}"] for index in range(1500)), [""] * 1_045_000]
    with pytest.raises(embank.InputError, match=r"input 0: .*\(1 more failed\)") as raised:
        view.warm(inputs, progress=False)
    assert "rows would pass the limit" in raised.value.failures[1501]
    assert view.get(inputs[1:-1]).hits == 1500
