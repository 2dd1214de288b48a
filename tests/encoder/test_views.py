"""Views and keys: what shares an entry, and what must not."""

import random

import numpy as np
import pytest
import torch

import embank
from support import reference
from support.reference import TEXTS, assert_close

TEXT = "Rain hit Oslo unbelievably hard"


@pytest.fixture(scope="module")
def encoder(tiny):
    return reference.Encoder(tiny)


def test_each_option_changed_alone_is_an_entry_of_its_own(serve, tiny, encoder):
    rows = encoder.tokens(TEXT)
    mean = rows.mean(0)
    cases = [
        ({}, mean),
        ({"level": "token"}, rows),
        ({"layers": [1]}, encoder.tokens(TEXT, [1]).mean(0)),
        ({"layers": [1, 2]}, encoder.tokens(TEXT, [1, 2]).mean(0)),
        ({"layers": [2, 1]}, encoder.tokens(TEXT, [2, 1]).mean(0)),
        ({"layers": [1, 2], "combine": "mean"}, encoder.tokens(TEXT, [1, 2], "mean").mean(0)),
        ({"pool": "cls"}, rows[0]),
        ({"pool": "last"}, rows[-1]),
        ({"pool": "max"}, rows.max(0)),
        ({"pool": "pooler"}, encoder.forward(TEXT).pooler_output.numpy()),
        ({"normalize": True}, mean / np.linalg.norm(mean)),
        ({"prompt": "Say: "}, encoder.tokens("Say: " + TEXT).mean(0)),
        ({"dimensions": 5}, mean[:5]),
        ({"max_tokens": 4}, encoder.tokens("Rain hit").mean(0)),
        ({"overflow": "error"}, mean),
        ({"precision": "float32"}, mean),
    ]
    bank = serve(tiny).client()
    for hits in (0, 1):
        for options, expected in cases:
            batch = bank.view(**options).get([TEXT])
            assert batch.hits == hits, options
            assert_close(batch.values, np.atleast_2d(expected))


def test_so_is_each_option_of_words_windows_and_types(serve, tiny):
    words = embank.InContext(["unbelievably", "hard", "rain"] * 6, ["It", "was"], ["in", "Oslo"])
    changes = [
        {},
        *({"pool": pool} for pool in ("last", "first_last", "mean", "max")),
        *({"dtype": dtype} for dtype in ("float16", "bfloat16", "int8")),
        *({"context": context} for context in (1, 2)),
        {"special_tokens": True},
        {"stride": 2},
        {"precision": "int8"},
        {"level": "token"},
        {"level": "token", "overflow": "truncate"},
        {"max_tokens": 64},
        {"max_tokens": 64, "context": "fill"},
    ]
    options = [{"level": "word", "max_tokens": 16, **change} for change in changes]
    bank, other = serve(tiny).client(), serve(tiny).client()
    # Had two views one entry, the opposite order would give it other values.
    uncached = [other.view(**each).get([words]).values for each in options[::-1]][::-1]
    assert len({values.tobytes() for values in uncached}) == len(options)
    for hits in (0, 1):
        for each, expected in zip(options, uncached, strict=True):
            batch = bank.view(**each).get([words])
            assert batch.hits == hits, each
            np.testing.assert_array_equal(batch.values, expected)


def test_equal_views_share_entries(bank):
    first = bank.view(level="word", layers=[-1], dtype=np.float16)
    second = bank.view(level="word", layers=3, combine="mean", pool="first", dtype=torch.float16)
    assert first.id == second.id
    assert (first.get([["shared"]]).hits, second.get([["shared"]]).hits) == (0, 1)


def test_inputs_that_join_to_the_same_text_are_apart(bank, encoder):
    view = bank.view(level="token")
    for given in (["ab", "c"], ["a", "bc"], ["abc"], "abc", "ab c"):
        batch = view.get([given])
        assert batch.hits == 0
        assert_close(batch.values, encoder.tokens(given))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_dtypes_are_float32_rounded(bank, dtype):
    # Alone in its batch, an input is computed the same way both times.
    exact = torch.from_numpy(bank.view(level="token", layers=2).get([TEXT]).values)
    batch = bank.view(level="token", layers=2, dtype=dtype).get([TEXT])
    assert batch.values.dtype == (np.float16 if dtype == torch.float16 else np.float32)
    assert torch.equal(torch.from_numpy(batch.values).float(), exact.to(dtype).float())
    assert torch.equal(batch.to_torch(dtype=dtype)[0][0], exact.to(dtype))


def test_vectors_do_not_depend_on_neighbours(serve, tiny):
    generator = random.Random(0)
    words = " ".join(TEXTS).split()
    texts = [
        " ".join(generator.choices(words, k=generator.choice([1, 1, 2, 3, 8]))) for _ in range(300)
    ]
    texts += ["Rain hit Oslo", "Snow hit Rome", "a " * 60]
    options = {"level": "token", "overflow": "truncate"}
    together = serve(tiny).client().view(**options).get(texts)
    alone = serve(tiny).client().view(**options)
    for text, rows in zip(texts, together, strict=True):
        assert_close(rows, alone.get([text]).values, 2e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "nobody/nothing"}, 'serves no model "nobody/nothing" .it serves: /'),
        ({"layers": [7]}, "layer 7 does not exist.*0 .the embeddings. to 3"),
        ({"layers": []}, "layers is"),
        ({"layers": "-1,-2"}, "a list such as"),
        ({"level": "words"}, "Choose from: sentence, token, word"),
        ({"dtype": "int4"}, "float32, float16, bfloat16"),
        ({"dimensions": "8"}, "dimensions can't be '8'"),
    ],
)
def test_bad_options_are_explained(bank, options, message):
    with pytest.raises(embank.ViewError, match=message):
        bank.view(**options)
