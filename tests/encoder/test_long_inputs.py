"""Windows, document context, and the limits on length."""

import json
import random
import subprocess

import numpy as np
import pytest

import embank
from support import models, reference
from support.programs import ROOT, flair_python, one_by_default, succeed
from support.reference import TEXTS, assert_close

VOCABULARY = [*" ".join(TEXTS[:2] + TEXTS[-1:]).split(), "unbelievably", "東京"]
DOCUMENTS = [
    [
        ["Rain", "hit", "Oslo", "."],
        ["It", "fell", "unbelievably", "hard"],
        ["Again"],
        ["And", "on"],
    ],
    [["Sun", "at", "last"]],
]


@pytest.fixture(scope="module")
def encoder(tiny):
    return reference.Encoder(tiny)


def windowed(encoder, words, limit, stride):
    """Each token's state, from transformers' own windows, and each token's word."""
    options = {"max_length": limit, "stride": stride, "return_overflowing_tokens": True}
    windows = encoder.tokenize(words, truncation=True, **options).input_ids
    states = [encoder.last_layer(ids) for ids in windows]
    before, after = 1 + stride // 2, 1 + stride - stride // 2
    rows = [
        each[before if index else 0 : -after if index + 1 < len(states) else None]
        for index, each in enumerate(states)
    ]
    return np.concatenate(rows), encoder.tokenize(words).word_ids()


def test_forty_words_under_a_limit_of_sixteen(bank, encoder):
    words = ["rain"] * 40
    words[12] = "unbelievably"  # Across the first window's edge.
    words[25] = "!" * 30  # Longer than a window.
    rows, owners = windowed(encoder, words, 16, 8)
    for pool, reduce in reference.WORD_POOLS.items():
        batch = bank.view(level="word", max_tokens=16, pool=pool).get([words])
        assert (batch.lengths.tolist(), batch.truncated.tolist()) == ([40], [False])
        expected = [reduce(rows[np.array(owners) == word]) for word in range(40)]
        assert_close(batch.values, np.stack(expected))


def test_any_limit_and_stride_give_each_token_once(bank, encoder):
    generator = random.Random(0)
    for _ in range(30):
        limit = generator.randint(3, 24)
        stride = generator.randint(0, min(limit * 3 // 4, limit - 3))
        words = generator.choices(VOCABULARY, k=generator.randint(1, 30))
        batch = bank.view(level="token", max_tokens=limit, stride=stride).get([words])
        assert batch.ids.tolist() == encoder.tokenize(words).input_ids
        assert_close(batch.values, windowed(encoder, words, limit, stride)[0])


def test_an_input_of_more_windows_than_a_batch_holds(bank, encoder):
    words = random.Random(1).choices(VOCABULARY, k=1500)
    batch = bank.view(level="token", layers=[3, 0]).get([["Rain"], words])
    assert_close(batch[1][:, : models.WIDTH], windowed(encoder, words, 64, 32)[0])


def test_context_is_seen_and_gets_no_rows(bank, encoder):
    batch = bank.view(level="word", context=3).get(embank.in_documents(DOCUMENTS))
    flat = [word for sentence in DOCUMENTS[0] for word in sentence]
    assert_close(batch[0], encoder.words(flat[:7])[:4])
    assert_close(batch[1], encoder.words(flat[1:])[3:7])
    assert_close(batch[3], encoder.words(flat[6:])[3:])
    assert_close(batch[4], encoder.words(DOCUMENTS[1][0]))

    tokens = bank.view(level="token", context=3).get(
        [embank.InContext(["Again"], flat[:8], flat[9:])]
    )
    assert tokens.word_ids.tolist() == [-1, 0, -1]
    assert_close(tokens.values[1:2], batch[2], 1e-5)


def test_only_the_context_that_a_view_sees_is_part_of_the_key(bank):
    near = embank.InContext(["key"], ["a", "b"], ["c"])
    stack = embank.Stack([bank.view(level="word", context=count) for count in (0, 1, 50)])
    assert [part.hits for part in stack.get([near]).parts] == [0, 0, 0]
    farther = embank.InContext(["key"], ["z", "b"], ["c"])
    assert [part.hits for part in stack.get([farther]).parts] == [1, 1, 0]
    assert [part.hits for part in stack.get([["key"]]).parts] == [1, 0, 0]
    assert stack.views[1].get([farther]).hits == 1
    moved = embank.InContext(["key"], ["a"], ["b", "c"])
    assert stack.views[2].get([moved]).hits == 0


@pytest.mark.parametrize(
    ("left", "own", "right", "seen"),
    [
        (30, 3, 30, (6, 5)),
        (2, 3, 30, (2, 9)),
        (30, 3, 0, (11, 0)),
        (1, 3, 1, (1, 1)),
        (5, 14, 5, (0, 0)),
    ],
)
def test_fill_shares_the_window_as_ace_does(bank, encoder, left, own, right, seen):
    words = random.Random(left).choices(["rain", "snow", "sun", "wind"], k=left + own + right)
    given = embank.InContext(words[left : left + own], words[:left], words[left + own :])
    batch = bank.view(level="word", context="fill", max_tokens=16).get([given])
    expected = encoder.words(words[left - seen[0] : left + own + seen[1]])
    assert_close(batch.values, expected[seen[0] :][:own])


@pytest.mark.parametrize("context", [3, "fill"])
def test_what_a_file_stored_with_context_is_a_hit_from_python(
    daemon, bank, tiny, tmp_path, context
):
    conllu = ""
    for document in DOCUMENTS:
        conllu += "# newdoc id = x\n"
        for sentence in document:
            conllu += "".join(
                f"{n}\t{word}" + "\t_" * 8 + "\n" for n, word in enumerate(sentence, 1)
            )
            conllu += "\n"
    text = "\n\n".join("\n".join(map(" ".join, document)) for document in DOCUMENTS)
    for layer, (name, contents) in enumerate({"a.conllu": conllu, "a.txt": text}.items()):
        (tmp_path / name).write_text(contents)
        flags = ["--level=word", f"--context={context}", f"--layers={layer}"]
        succeed("encode", tmp_path / name, f"--model={tiny}", "--server", daemon.address, *flags)
        view = bank.view(level="word", context=context, layers=layer)
        assert view.get(embank.in_documents(DOCUMENTS)).hits == 5
    lines = succeed(
        "get", *map(" ".join, DOCUMENTS[0]), f"--model={tiny}", "--server", daemon.address, *flags
    )
    assert [json.loads(line)["hit"] for line in lines.splitlines()] == [True] * 4


@pytest.mark.parametrize("architecture", one_by_default("roberta", "bert"))
def test_words_match_flair(serve, tmp_path, architecture):
    folder = models.write_encoder(tmp_path, architecture)
    models.edit_json(folder / "tokenizer_config.json", model_max_length=32)
    generator = random.Random(2)
    sentences = [generator.choices(VOCABULARY, k=count) for count in (3, 1, 8, 70, 5)]
    job = {"plain": sentences, "long": sentences[3:], "context": sentences}
    script = ROOT / "tests/support/scripts/compare_with_flair.py"
    printed = subprocess.check_output(
        [flair_python(), script, serve(folder).address, folder], input=json.dumps(job), text=True
    )
    differences = json.loads(printed.splitlines()[-1])
    assert differences.keys() == job.keys()
    assert max(differences.values()) < 1e-4


@pytest.mark.parametrize("level", ["token", "word"])
def test_huge_input_gives_a_result_or_a_size_error(serve, tmp_path, level):
    view = serve(models.write_encoder(tmp_path, "roberta")).client().view(level=level)
    for word in ("a" * 200_000, " " * 200_000):
        with pytest.raises(embank.InputError, match="windows take at most 32768"):
            view.get([[word]])
    assert np.isfinite(view.get([["a" * 20_000]]).values).all()


def test_an_entry_past_its_limit_is_refused(serve, tmp_path):
    view = (
        serve(models.write_encoder(tmp_path, hidden_size=512))
        .client()
        .view(level="token", layers="all")
    )
    with pytest.raises(embank.InputError, match="rows would pass the limit of 128"):
        view.get(["a " * 20_000])
