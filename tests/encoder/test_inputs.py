"""Pairs, token ids, tokenizing alone, special rows and int8."""

import random

import numpy as np
import pytest
import torch

import embank
from embank.torch import Collate, Dataset
from support import models, reference
from support.programs import succeed
from support.reference import TEXTS, WORD_LISTS, assert_close

PAIR = ("Rain hit Oslo", "It fell unbelievably hard.")


@pytest.fixture(scope="module")
def encoder(tiny):
    return reference.Encoder(tiny)


def test_a_pair_has_type_ids_and_a_key_of_its_own(bank, encoder):
    view = bank.view(level="token")
    batch = view.get([PAIR])
    assert batch.type_ids.tolist() == encoder.tokenize(PAIR).token_type_ids
    assert batch.type_ids.dtype == np.int64
    for other in (
        list(PAIR),
        PAIR[::-1],
        ("Rain hit OsloIt", " fell unbelievably hard."),
        "".join(PAIR),
    ):
        assert view.get([other]).hits == 0
    x, _ = Collate(bank.view(pool="pooler"))(Dataset([PAIR]))
    assert_close(x[0].numpy(), encoder.forward(PAIR).pooler_output.numpy())


def test_a_long_pair_is_cut_as_transformers_cuts_it(bank, encoder):
    generator = random.Random(0)
    for _ in range(60):
        limit = generator.randint(5, 16)
        pair = tuple(
            " ".join(generator.choices("abcdef", k=generator.randint(1, 14))) for _ in "12"
        )
        (tokens,) = bank.view(max_tokens=limit).tokenize([pair])
        expected = encoder.tokenize(pair, truncation=True, max_length=limit)
        assert tokens.ids.tolist() == expected.input_ids, (pair, limit)
        assert tokens.truncated == (len(encoder.tokenize(pair).input_ids) > limit)
    with pytest.raises(embank.InputError, match=r'a pair, which has no windows.*"truncate"'):
        bank.view(level="token", max_tokens=8).get([PAIR])


def test_token_ids_are_used_as_given(bank, encoder):
    view = bank.view(level="token")
    ids = encoder.tokenize("Rain hit Oslo").input_ids
    for given in (ids, ids[1:-1], ids[:1]):
        assert_close(view.get([given]).values, encoder.last_layer(given))
    zeros = embank.Tokens(ids, [0] * len(ids))
    assert view.get([np.array(ids), torch.tensor(ids), zeros]).hits == 3
    ones = view.get([embank.Tokens(ids, [1] * len(ids))])
    assert_close(ones.values, encoder.last_layer(ids, [1] * len(ids)))


@pytest.mark.parametrize("overflow", ["window", "truncate"])
def test_long_ids_are_treated_as_their_text_is(bank, encoder, overflow):
    view = bank.view(level="token", max_tokens=8, overflow=overflow)
    from_ids = view.get([encoder.tokenize(TEXTS[-1]).input_ids])
    assert_close(from_ids.values, view.get(TEXTS[-1:]).values, 1e-5)


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({}, [101, 10**6], "the id 1000000, but the model has only"),
        ({}, [101, -1], "-1 is not an id"),
        ({}, [101, "hit"], "every token id an int"),
        ({}, embank.Tokens([101, 102], [0, 2]), "the type id 2"),
        ({}, embank.Tokens([101, 102], [1]), "2 ids and 1 type ids"),
        ({"prompt": "Say: "}, [101, 102], "must have no prompt"),
        ({"level": "word"}, [101, 102], "takes a list of words"),
        ({}, ("a", "b", "c"), "a tuple is a pair"),
        ({"level": "word", "context": 2}, [["a"], ["b"]], "embank.in_documents"),
    ],
)
def test_bad_inputs_are_explained(bank, options, given, message):
    with pytest.raises(embank.InputError, match=message):
        bank.view(**options).get([given])


def test_tokenize_gives_what_get_describes_and_is_stored(daemon, way):
    view = daemon.client(way).view(level="token")
    inputs = [*TEXTS, *WORD_LISTS, PAIR]
    batch, tokens = view.get(inputs), view.tokenize(inputs)
    assert list(map(len, tokens)) == batch.lengths.tolist()
    for name in ("ids", "type_ids", "word_ids", "offsets"):
        assert np.array_equal(
            np.concatenate([getattr(each, name) for each in tokens]), getattr(batch, name)
        )
    computed = daemon.status().computed
    daemon.client(way).view(level="word", layers=1, dtype="int8").tokenize(WORD_LISTS)
    assert daemon.status().computed == computed
    assert view.tokenize([]) == []


def test_offsets_are_slices_of_the_text_without_its_prompt(bank):
    text = "😀 東京 Rain"
    (tokens,) = bank.view(prompt="Säy: ").tokenize([text])
    assert [text[slice(*span)] for span in tokens.offsets if span.any()] == [
        "😀",
        "東",
        "京",
        "Rain",
    ]


def test_special_tokens_get_rows_on_request(daemon, encoder, way):
    words = WORD_LISTS[1]
    view = daemon.client(way).view(level="word", special_tokens=True)
    x, mask = view.get([words, []], padded=True).padded()
    assert mask.sum(1).tolist() == [len(words) + 2, 2]
    tokens = encoder.tokens(words)
    assert_close(x[0], np.concatenate([tokens[:1], encoder.words(words), tokens[-1:]]))


def test_special_tokens_that_a_tokenizer_lacks_are_empty_rows(serve, tmp_path):
    view = (
        serve(models.write_encoder(tmp_path, "qwen3"))
        .client()
        .view(level="word", special_tokens=True)
    )
    batch = view.get([["Rain"], [""]])
    assert batch.empty_words.tolist() == [True, False, True, True, True, True]
    assert batch.values.any(1).tolist() == (~batch.empty_words).tolist()


@pytest.mark.parametrize("padded", [False, True])
def test_int8_has_a_scale_for_each_row(daemon, way, padded):
    bank = daemon.client(way)
    exact = bank.view(level="word").get(WORD_LISTS).values
    batch = bank.view(level="word", dtype="int8").get(WORD_LISTS, padded=padded)
    step = np.abs(exact).max(1, keepdims=True) / 127
    assert batch.values.dtype == np.float32
    assert (np.abs(batch.values - exact) <= 0.501 * step).all()
    x, mask = batch.padded(pad_to=9)
    assert np.array_equal(x[mask], batch.values)
    assert np.array_equal(batch.to_torch(pad_to=9)[0].numpy(), x)


def test_int8_is_widened_in_a_file(daemon, bank, tiny, tmp_path):
    (tmp_path / "a.txt").write_text("Rain hit Oslo\nAgain\n")
    flags = [
        f"--model={tiny}",
        "--server",
        daemon.address,
        "--dtype=int8",
        "--out",
        tmp_path / "a.npy",
    ]
    succeed("encode", tmp_path / "a.txt", *flags)
    expected = bank.view(dtype="int8").get(["Rain hit Oslo", "Again"]).values
    assert np.array_equal(np.load(tmp_path / "a.npy"), expected)


def test_a_table_is_not_taken_for_the_names_of_its_columns(bank):
    with pytest.raises(TypeError, match="one column"):
        bank.view().get({"text": ["Rain", "Snow"], "label": [0, 1]})
