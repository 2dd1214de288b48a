"""`Batches.state_dict` and `load_state_dict`."""

import itertools
import json
import pickle
import random

import numpy as np
import pytest

from support.programs import wait_until

generator = random.Random(0)
TEXTS = [f"{index}" + " a" * generator.randrange(20) for index in range(61)]


@pytest.fixture
def view(bank):
    return bank.view()


def order(batches, steps=None):
    return [batch.indices.tolist() for batch in itertools.islice(batches, steps)]


def saved(batches):
    return json.loads(json.dumps(batches.state_dict()))


def draw_options(draw):
    size, budget = draw.choice([(1, None), (4, None), (9, None), (None, 60), (5, 50)])
    flags = {name: draw.random() < 0.5 for name in ("shuffle", "bucket", "even", "drop_last")}
    return {"batch_size": size, "token_budget": budget, "seed": draw.randrange(9), **flags}


def test_rank_0s_state_gives_every_rank_the_batches_of_an_unbroken_run(view):
    draw = random.Random(1)
    for _ in range(60):
        inputs, world_size = TEXTS[: draw.choice([1, 5, 30, 61])], draw.choice([1, 2, 3, 8])
        options = {**draw_options(draw), "world_size": world_size, "epoch": 3}
        rank = draw.randrange(world_size)
        unbroken = view.batches(inputs, rank=rank, **options)
        epochs = [order(unbroken), order(unbroken)]

        first, done = view.batches(inputs, rank=0, **options), 0
        for _ in range(2):
            done += len(order(first, draw.randint(0, len(first) - done)))
            state, first = saved(first), view.batches(inputs, rank=0, **options)
            first.load_state_dict(state)
        resumed = view.batches(inputs, rank=rank, **{**options, "epoch": 0})
        resumed.load_state_dict(state)
        assert (resumed.epoch, len(resumed)) == (3, len(epochs[0]))
        assert [order(resumed), order(resumed)] == [epochs[0][done:], epochs[1]], options


def test_each_input_comes_once_however_often_the_number_of_ranks_changes(view):
    draw = random.Random(2)
    for _ in range(60):
        options = draw_options(draw)
        state, seen = saved(view.batches(TEXTS, **options)), []
        for is_last in (False, False, False, True):
            world_size = draw.choice([1, 2, 3, 5])
            ranks = [
                view.batches(TEXTS, rank=rank, world_size=world_size, **options)
                for rank in range(world_size)
            ]
            whole = len(ranks[0])
            for rank in ranks:
                rank.load_state_dict(state)
            assert len(ranks[0]) == whole
            steps = None if is_last else draw.randrange(4)
            shares = [order(rank, steps) for rank in ranks]
            assert not options["even"] or len(set(map(len, shares))) == 1
            batches = [batch for share in shares for batch in share]
            seen += itertools.chain(*batches)
            state = saved(ranks[0])
            if state["epoch"] == 1 or len(seen) >= len(TEXTS):
                break

        repeats = len(seen) - len(set(seen))
        if repeats:  # The last step had fewer inputs than ranks.
            assert options["even"]
            assert repeats < world_size
            assert all(len(batch) == 1 for batch in batches)
        assert options["drop_last"] or set(seen) == set(range(len(TEXTS))), options


def test_prefetched_batches_do_not_count(serve, tiny):
    daemon = serve(tiny)
    view = daemon.client().view()
    batches, resumed = view.batches(TEXTS, 10), view.batches(TEXTS, 10)
    for _ in batches:
        wait_until(lambda: daemon.status().computed == 40)
        resumed.load_state_dict(batches.state_dict())
        break
    assert order(resumed)[0] == list(range(10, 20))


def test_states_at_the_borders_of_an_epoch(view):
    def resume(state, epoch=None):
        resumed = view.batches(TEXTS, shuffle=True)
        resumed.load_state_dict(state)
        if epoch is not None:
            resumed.set_epoch(epoch)
        return resumed.epoch, order(resumed)

    batches = view.batches(TEXTS, shuffle=True)
    first, second = order(batches), order(batches)
    batches.set_epoch(0)
    before = saved(batches)
    middle, last = (saved(batches) for _ in batches)
    after = saved(batches)
    assert resume(before) == resume(before, 0) == (0, first)
    assert resume(middle) == resume(middle, 0) == (0, first[1:])
    assert resume(last) == resume(last, 0) == (0, [])
    assert resume(after) == resume(after, 1) == resume(last, 1) == resume(middle, 1) == (1, second)

    for _ in batches:
        assert batches.epoch == 1
        copy = pickle.loads(pickle.dumps(batches))
        break
    assert resume(saved(batches)) == resume(saved(copy)) == (1, second[1:])
    assert batches.epoch == copy.epoch == 2
    batches.set_epoch(1, start=1)
    assert resume(saved(batches)) == (1, second[1:])
    batches.load_state_dict(middle)
    batches.set_epoch(0, start=0)
    assert order(batches) == first


def test_an_old_loop_that_ends_late_does_not_change_the_state(view):
    batches = view.batches(TEXTS, 31)
    old, new = iter(batches), iter(batches)
    next(old), next(new)
    state = saved(batches)
    assert len(order(old)) == 1
    assert saved(batches) == state
    assert batches.epoch == state["epoch"] == 1


def test_numpy_arguments_give_a_plain_state(view):
    one, two = np.arange(1, 3)
    batches = view.batches(TEXTS, two, seed=one, epoch=one, start=two, rank=one, world_size=two)
    assert saved(batches) == batches.state_dict()


class Named(list):
    _identity = "reviews@1"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"inputs": TEXTS[1:]}, "they had 61 inputs, and these have 60"),
        ({"inputs": Named(TEXTS)}, "from a list, and these come from the data set reviews@1"),
        ({"inputs": TEXTS[::-1]}, "their inputs had other lengths"),
        ({"batch_size": 8}, "they had batch_size=32, and these have batch_size=8"),
        ({"token_budget": 99, "batch_size": 32}, "token_budget=None"),
        ({"seed": 1}, "seed=0"),
        ({"shuffle": True}, "shuffle=False"),
        ({"bucket": False}, "bucket=True"),
        ({"drop_last": True}, "drop_last=False"),
        ({"even": False}, "even=True"),
    ],
)
def test_a_state_of_other_batches_is_refused(view, change, message):
    state = saved(view.batches(TEXTS, bucket=True, epoch=4))
    other = view.batches(**{"inputs": TEXTS, "bucket": True, **change})
    with pytest.raises(ValueError, match=f"{message}.* with epoch=4"):
        other.load_state_dict(state)
    assert other.epoch == 0


def test_what_is_no_state_is_refused(view):
    batches = view.batches(TEXTS)
    state = saved(batches)
    changes = [{"format": 2}, {"epoch": -1}, {"done": [[0, 1]]}, {"done": [1]}]
    for bad in (None, {}, {"batches": state}, *({**state, **change} for change in changes)):
        with pytest.raises(ValueError, match=r"this is not what Batches\.state_dict returns"):
            batches.load_state_dict(bad)
