"""After its first epoch, `view.batches` reads by key. The results must be those of `view.get`."""

import collections
import gc
import pickle
import random

import numpy as np
import psutil
import pytest

import embank
from embank._connection import _link
from support.programs import list_views
from support.stores import SYNTHETIC

chance = random.Random(0)
WORDS = [[str(index), *["a"] * chance.randrange(12)] for index in range(150)] + [[], [], [], []]
TEXTS = [" ".join(words) for words in WORDS]
COLUMNS = (
    "values",
    "lengths",
    "truncated",
    "ids",
    "type_ids",
    "offsets",
    "word_ids",
    "empty_words",
)


@pytest.fixture
def requests(monkeypatch):
    """The GetRequests of every loop."""
    sent = []
    start = _link.Prefetch.__init__

    def note(self, link, request, layout):
        sent.append(request.get)
        start(self, link, request, layout)

    monkeypatch.setattr(_link.Prefetch, "__init__", note)
    return sent


def count_inputs(requests):
    """Those that were sent, since the last call."""
    count = sum(len(each.inputs) + len(each.texts) for each in requests)
    requests.clear()
    return count


def assert_same(batch, expected):
    for name in COLUMNS:
        np.testing.assert_array_equal(getattr(batch, name), getattr(expected, name), strict=True)
    for found, wanted in zip(batch.padded(), expected.padded(), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def check_epoch(view, batches, inputs):
    seen = []
    for batch in batches:
        assert_same(batch, view.get([inputs[index] for index in batch.indices]))
        seen += batch.indices.tolist()
    assert sorted(seen) == list(range(len(seen))) != []


@pytest.mark.parametrize(
    "options",
    [
        {"level": "sentence", "max_tokens": 8},
        {"level": "sentence", "dtype": "int8", "dimensions": 3},
        {"level": "word", "dtype": "float16", "layers": "all"},
        {"level": "token", "dtype": "int8", "overflow": "truncate", "max_tokens": 8},
    ],
    ids=str,
)
@pytest.mark.parametrize("padded", [False, True])
def test_they_equal_get_and_send_each_input_once(daemon, way, options, padded, requests):
    view = daemon.client(way).view(**options)
    inputs = WORDS if view.level == "word" else TEXTS
    view.warm(inputs, progress=False)
    requests.clear()
    batches = view.batches(inputs, 2, padded=padded)
    for sent in (len(inputs), 0):
        check_epoch(view, batches, inputs)
        assert len(requests) < len(batches) / 4
        assert count_inputs(requests) == sent


def test_a_stack_has_a_key_for_each_context(bank, requests):
    stack = embank.Stack([bank.view(level="word", context=count) for count in (0, 2, 5)])
    inputs = embank.in_documents([WORDS[:30], WORDS[30:60]])
    batches = stack.batches(inputs, 3, shuffle=True)
    check_epoch(stack, batches, inputs)
    assert count_inputs(requests) == len(inputs)
    check_epoch(stack, batches, inputs)
    assert count_inputs(requests) == 0


def test_what_is_computed_is_sent_and_counted_once(daemon, bank, requests):
    view, inputs = bank.view(), [f"new {text} {at}" for at, text in enumerate(TEXTS)]
    before = daemon.status()
    for epoch in range(3):  # Some programs make a new loop for each epoch.
        hits = sum(each.hits for each in view.batches(inputs, 4, shuffle=True, epoch=epoch))
        assert (hits, count_inputs(requests)) == ((len(inputs), 0) if epoch else (0, len(inputs)))
    after = daemon.status()
    assert (after.hits - before.hits, after.misses - before.misses) == (
        2 * len(inputs),
        len(inputs),
    )


def edit(inputs, chance):
    at, word = chance.randrange(len(inputs)), f"w{chance.randrange(40)}"
    value = inputs[at]
    how = chance.choice(["in place"] * 4 + ["swap", "words", "text", "pair", "ids", "tokens"])
    if how == "swap":
        other = chance.randrange(len(inputs))
        inputs[at], inputs[other] = inputs[other], value
    elif how != "in place":
        ids = np.array([101, 1000 + chance.randrange(40), 102])
        forms = {"words": [word], "text": word, "pair": (word, "b"), "ids": ids}
        inputs[at] = forms.get(how, embank.Tokens(ids.tolist()))
    elif isinstance(value, list):
        value.insert(0, word)
    elif isinstance(value, (np.ndarray, embank.Tokens)):
        getattr(value, "ids", value)[1] += 1


@pytest.mark.parametrize("seed", range(8))
def test_edits_between_epochs_get_their_new_vectors(bank, seed):
    chance = random.Random(seed)
    view = bank.view(level="token")
    inputs = [list(words) for words in WORDS[:12]] if seed % 2 else TEXTS[:12]
    if seed % 4 == 3:
        inputs = collections.UserList(inputs)
    batches = view.batches(inputs, 2, shuffle=True, prefetch=0 if seed == 4 else 3)
    for _ in range(12):
        check_epoch(view, batches, inputs)
        for _ in range(chance.randrange(4)):
            edit(inputs, chance)


def test_only_what_has_changed_is_sent_again(bank, requests):
    view = bank.view(level="word")
    view.warm([*WORDS, ["changed"]], progress=False)
    for inputs in (list(map(list, WORDS)), collections.UserList(map(list, WORDS))):
        batches = view.batches(inputs, 4, shuffle=True)
        check_epoch(view, batches, inputs)
        requests.clear()
        inputs[7][:] = ["changed"]
        check_epoch(view, batches, inputs)
        assert count_inputs(requests) == 1


class Augmenting:
    def __init__(self):
        self.chance, self.drawn = random.Random(0), collections.defaultdict(list)

    def __len__(self):
        return 120

    def __getitem__(self, index):
        # The first two have the same bytes within Python, and so the same hash().
        self.drawn[index].append(
            self.chance.choice(["ba", "\u6162", f"seldom {self.chance.random()}"])
            if self.chance.random() < 0.1
            else "ba"
        )
        return self.drawn[index][-1]


def test_inputs_that_are_drawn_afresh_are_drawn_once_an_epoch(bank):
    view, inputs = bank.view(), Augmenting()
    batches = view.batches(inputs, 3, shuffle=True)
    for epoch in range(5):
        for batch in batches:
            assert_same(batch, view.get([inputs.drawn[index][epoch] for index in batch.indices]))
        assert {len(draws) for draws in inputs.drawn.values()} == {epoch + 1}


class Refilling(collections.UserList):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.buffer = []

    def __getitem__(self, index):
        self.buffer[:] = self.data[index]
        return self.buffer


def test_a_data_set_may_reuse_one_buffer(bank):
    view, inputs = bank.view(level="word"), Refilling(WORDS[:20])
    assert_same(view.get(inputs), view.get(WORDS[:20]))
    check_epoch(view, view.batches(inputs, 2), WORDS)


def test_long_inputs_after_short_ones_do_not_come_all_at_once(serve, tiny, way):
    daemon = serve(tiny, flags=[SYNTHETIC])
    view = daemon.client(way).view(level="word", layers="all")
    inputs = [["short"]] * 3000 + [["long"] * 3000] * 400
    view.warm(inputs[2999:3001], progress=False)
    list_views(daemon.store)  # Which flushes.
    before = daemon.status().hits
    for batch in view.batches(inputs, 2):
        if batch.indices[0] == 3000:
            assert daemon.status().hits - before < 3200
            break


def test_loops_that_overlap_or_are_left_do_not_mix_up_keys(bank):
    view, inputs = bank.view(), TEXTS[:]
    batches = view.batches(inputs, 2)
    earlier, as_it_was = iter(batches), inputs[:]
    first = next(earlier)
    inputs.reverse()
    check_epoch(view, batches, inputs)
    check_epoch(view, [first, *earlier], as_it_was)
    next(iter(batches))
    check_epoch(view, batches, inputs)
    check_epoch(view, pickle.loads(pickle.dumps(batches)), inputs)


@pytest.mark.parametrize(("bad", "cause"), [("text", "list of words"), (None, "NoneType")])
def test_a_bad_input_among_hits_is_named(daemon, way, bad, cause):
    view, inputs = daemon.client(way).view(level="word"), WORDS[:]
    batches = view.batches(inputs, 2)
    check_epoch(view, batches, inputs)
    inputs[121], served = bad, []
    with pytest.raises(embank.InputError, match=f"input 121: .*{cause}"):
        served.extend(batches)
    assert 57 <= len(served) <= 60  # Requests are made a few batches ahead.


def test_batches_that_came_together_stay_valid_and_private(daemon, way):
    view = daemon.client(way).view(level="word")
    expected = [view.get(WORDS[first : first + 2]) for first in range(0, len(WORDS), 2)]
    batches = view.batches(WORDS, 2, padded=True)
    kept = [batch for _ in range(8) for batch in batches]
    for batch in kept[::2]:
        for array in (batch.padded()[0], batch.lengths, batch.indices, batch.truncated):
            array[...] = 1
    for index in range(1, len(kept), 2):
        assert_same(kept[index], expected[index % len(expected)])


@pytest.mark.unsanitized
def test_a_few_kept_batches_hold_a_bounded_amount_of_memory(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC])
    inputs = [[str(index)] * 100 for index in range(1000)]
    kept = []
    gc.collect()
    before = psutil.Process().memory_info().rss
    for _ in range(110):
        with daemon.client() as bank:
            for step, batch in enumerate(bank.view(level="word", layers="all").batches(inputs, 1)):
                batch.values.sum()
                if step == 300:
                    kept.append(batch)
                    break
    assert psutil.Process().memory_info().rss - before < 350 << 20
