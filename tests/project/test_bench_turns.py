"""The benchmarks' turns are fair, and their intervals mean what they say."""

import sys

import numpy as np
import pytest

from support.programs import ROOT

sys.path.append(str(ROOT))
from bench import stretches, turns


@pytest.mark.parametrize(("count", "kinds"), [(3, [1]), (12, [1]), (12, [0.5, 1, 1, 2])])
def test_the_interval_holds_the_true_ratio_95_times_in_100(count, kinds):
    random, held = np.random.default_rng(0), []
    for _ in range(1000):
        drift = random.uniform(1, 3, count)
        peer, ours = drift * random.lognormal(0, 0.1, (2, count))
        ratio = turns.ratio(1.5 * peer * np.resize(kinds, count), ours, len(kinds))
        held.append(ratio.low < 1.5 < ratio.high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.02)


def test_each_contender_goes_first_in_its_turn(monkeypatch):
    monkeypatch.setattr(turns, "wait_until_idle", lambda: None)
    order = []
    turns.alternate({name: lambda _, name=name: order.append(name) for name in "abc"}, range(3))
    assert "".join(order) == "abc" + "bca" + "cab"


def test_a_stretch_gives_every_stream_whole_batches_of_neighbours():
    tokens = {str(number): 1 + number // 20 for number in range(1000)}
    corpus = stretches.SortedCorpus(tokens, key=int)
    for turn in range(12):
        numbers = list(map(int, corpus.stretch(stretches.place_of(turn, 12), 900, 8, 2)))
        assert len(numbers) % 16 == 0
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
