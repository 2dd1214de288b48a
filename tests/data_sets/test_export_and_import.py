"""Handing a data set to others, and bringing in vectors that were computed elsewhere."""

import json
import shutil
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import sentence_transformers
import torch

import embank
from support import models
from support.programs import count_entries, fail, list_datasets, list_views, succeed

TOPICS = {
    0: ["The rain fell on {}.", "A storm is coming to {}.", "It is sunny in {} today."],
    1: ["{} won the cup final.", "The striker from {} scored twice.", "{} lost the match."],
}
PLACES = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Turin", "Osaka", "Accra"]
ROWS = [
    {"id": f"{len(place)}{label}{n}".zfill(4), "text": text.format(place), "label": label}
    for label, texts in TOPICS.items()
    for n, text in enumerate(texts)
    for place in PLACES
]
TEXTS = [row["text"] for row in ROWS]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(ROWS).to_csv("reviews.csv", index=False)


@pytest.fixture(scope="module")
def minilm():
    return sentence_transformers.SentenceTransformer(models.MINILM, device="cpu")


def test_train_from_the_export_alone(minilm):
    minilm.save("model")
    flags = ["--model=./model", "--store=bank"]
    succeed("encode", "reviews.csv", *flags, "--dataset=reviews/train", "--keep=id,label")
    Path("private.txt").write_text("not for the colleague\n")
    succeed("encode", "private.txt", *flags, "--dataset=private")
    assert "48 of 48 stored" in succeed("export", "reviews/train", "--store=bank", "--to=copy")
    Path("reviews.csv").unlink()
    shutil.rmtree("model")
    shutil.rmtree("bank")

    assert count_entries("copy") == 48
    with embank.launch([], "copy") as bank:
        assert bank.datasets() == ["reviews/train"]
        train, view = bank.dataset("reviews/train"), bank.view()
        np.testing.assert_allclose(view.get(train).values, minilm.encode(TEXTS), atol=1e-5)
        torch.manual_seed(0)
        head = torch.nn.Linear(view.width, 2)
        optimizer = torch.optim.Adam(head.parameters(), lr=0.05)
        batches = view.batches(train[:-4], 8, shuffle=True)
        for batch in (batch for _ in range(5) for batch in batches):
            assert batch.columns["id"] == [ROWS[index]["id"] for index in batch.indices]
            labels = torch.from_numpy(batch.columns["label"])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(head(torch.from_dlpack(batch)), labels).backward()
            optimizer.step()
        predicted = head(torch.from_dlpack(view.get(train))).argmax(1)
        assert predicted.tolist() == train.columns["label"].tolist()
        assert bank.status().worker_starts == 0


def test_an_export_takes_only_its_own_models_and_replaces_its_name(serve, tiny, tmp_path):
    other = models.write_encoder(tmp_path / "other", seed=1)
    source, target = serve(f"enc={tiny}", f"other={other}"), serve(f"other={other}")
    with embank.launch([], source.store) as bank, embank.launch([], target.store) as colleague:
        dataset = bank.dataset("train", TEXTS)
        sentence, word = bank.view("enc"), bank.view("enc", level="word")
        embank.Stack([sentence, word]).warm(dataset, progress=False)
        bank.view("other").get(["elsewhere"])
        earlier = colleague.dataset("train", ["earlier"])
        flags = ["train", f"--store={source.store}"]
        succeed("export", *flags, f"--to={target.store}", f"--view={word.id[:6]}")
        assert (colleague.dataset("train").id, earlier[0]) == (dataset.id, "earlier")
        assert [view["id"] for view in list_views(target.store)] == [word.id]

        succeed("export", *flags, "--to=copy")
        listed = json.loads(succeed("ls", "--json", "--store=copy"))["models"]
        assert [(model["names"], len(model["views"])) for model in listed] == [(["enc"], 2)]
        for more, message in [
            (["--to=x", "--view=ffff"], 'under no view "ffff"'),
            ([f"--to={source.store}"], "already"),
            (["--out=x.csv"], "must end in .parquet"),
            ([], "either --to or --out"),
        ]:
            assert message in fail("export", *flags, *more)
    assert "(it has: train)" in fail("export", "test", f"--store={source.store}", "--to=x")
    assert not Path("x").exists()


def test_parquet_opens_in_pandas_and_datasets(daemon, owner):
    columns = {"id": ["007", None, "9"], "text": [1, None, 3], "tags": [["B"], None, []]}
    columns |= {"ok": [True, False, True], "p": [0.5, 1.5, 2.5]}
    dataset = owner.dataset("table", ["the north", "a", "river"], columns)
    sentence, word = owner.view(dtype="float16"), owner.view(level="word", dtype="int8")
    whole, words = sentence.get(dataset), word.get(dataset[:2])
    succeed("export", "table", f"--store={daemon.store}", "--out=x.parquet")

    table = pq.read_table("x.parquet")
    note = json.loads(table.schema.metadata[b"embank"])
    named = {view["id"]: view["column"] for view in note["views"]}
    assert note["views"][0]["model_names"] == [sentence.model.rpartition("@")[0]]
    loaded = datasets.Dataset.from_parquet("x.parquet", cache_dir="cache").to_dict()
    assert loaded == table.to_pydict()
    assert loaded == {
        "_text": list(dataset),
        **columns,
        named[sentence.id]: whole.values.tolist(),
        named[word.id]: [words[0].tolist(), words[1].tolist(), None],
        named[word.id].replace("values", "length"): [2, 1, 0],
    }
    np.testing.assert_array_equal(np.stack(pd.read_parquet("x.parquet")[named[sentence.id]]), whole)

    inputs = ["a", ["b", "c"], ("d", "e"), [2, 3]]
    owner.dataset("forms", inputs), owner.dataset("empty", [])
    for name in ("forms", "empty"):
        succeed("export", name, f"--store={daemon.store}", f"--out={name}.parquet")
    forms = pq.read_table("forms.parquet").to_pydict()
    diagonal = [
        forms[name][row] for row, name in enumerate(["text", "tokens", "text2", "input_ids"])
    ]
    assert diagonal == ["a", ["b", "c"], "e", [2, 3]]
    assert len(pd.read_parquet("empty.parquet")) == 0


def test_the_librarys_vectors_get_in_and_no_others(minilm):
    vectors = minilm.encode(TEXTS)
    flags = ["--inputs=reviews.csv", f"--model={models.MINILM}", "--store=bank"]
    swapped = vectors[[*range(20), 21, 20, *range(22, 48)]]
    for wrong, message in [
        (swapped, "2 of 48 that were computed again differ. That of reviews.csv:22 is"),
        (3 * vectors, "pass --normalize or --no-normalize"),
        (vectors[:-1], "has vectors for 47 inputs, and reviews.csv has 48 records"),
    ]:
        np.save("wrong.npy", wrong)
        assert message in fail("import", "wrong.npy", *flags)
        assert not Path("bank").exists()

    np.save("x.npy", vectors.astype(np.float16))
    printed = succeed("import", "x.npy", *flags, "--dataset=reviews", "--keep=label")
    assert "48 inputs: 48 imported, 0 stored already; 48 were computed again" in printed
    with embank.launch([], "bank") as bank:
        batch = bank.view().get(bank.dataset("reviews"))
        assert (batch.hits, bank.view().get(TEXTS).hits) == (48, 48)
        np.testing.assert_array_equal(batch.values, vectors.astype(np.float16))
        assert batch.columns["label"].tolist() == [row["label"] for row in ROWS]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.npy", {"max_tokens": 12, "dtype": "int8"}),
        ("x.safetensors", {"level": "word", "context": 4, "dtype": "bfloat16"}),
        ("x.parquet", {"level": "token", "max_tokens": 12, "overflow": "truncate"}),
    ],
)
def test_what_encode_writes_is_imported_whole(daemon, owner, tiny, name, options):
    texts = [f"the {'rain ' * (n % 15)}{n}" for n in range(300)] + ["a \u200b city"]
    lines = [json.dumps({"text": text}) for text in texts]
    Path("x.jsonl").write_text("\n".join([*lines[:7], "{broken", *lines[7:]]))
    flags = [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
    flags += [f"--model={tiny}", "--on-error=skip", "--dataset=lines"]
    succeed("encode", "x.jsonl", f"--out={name}", f"--store={daemon.store}", *flags)
    printed = succeed("import", name, "--inputs=x.jsonl", "--store=bank", *flags)
    assert "302 inputs: 301 imported, 0 stored already, 1 left out" in printed

    expected = owner.view(**options).get(owner.dataset("lines"))
    with embank.launch([], "bank") as bank:
        assert bank.dataset("lines").id == owner.dataset("lines").id
        found = bank.view(**options).get(bank.dataset("lines"))
    assert found.hits == 301
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-6)
    for field in ("lengths", "truncated", "ids", "offsets", "word_ids", "empty_words"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))
    assert expected.truncated.any() or expected.empty_words.any()
    assert len(list_views("bank")) == 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8"])
def test_imported_values_are_rounded_as_computed_ones_are(owner, tiny, dtype):
    exact = owner.view(pool="max")
    both = embank.Stack([exact, owner.view(pool="max", dtype=dtype)]).get([f"{dtype} rain", dtype])
    Path("x.txt").write_text(f"{dtype} rain\n{dtype}\n")
    np.save("x.npy", np.asfortranarray(both.parts[0].values, ">f8"))
    flags = [f"--model={tiny}", "--pool=max", f"--dtype={dtype}", "--store=bank"]
    succeed("import", "x.npy", "--inputs=x.txt", *flags)
    succeed("encode", "x.txt", "--out=back.npy", *flags)
    np.testing.assert_array_equal(np.load("back.npy"), both.parts[1].values)


def test_an_exported_parquet_file_is_its_own_inputs(daemon, owner, tiny):
    texts = [f"north {n}" for n in range(700)]
    view = owner.view(pool="last")
    view.get(owner.dataset("trip", texts, {"y": range(700)})[1:])
    succeed("export", "trip", f"--store={daemon.store}", "--out=x.parquet", f"--view={view.id}")
    pq.write_table(pq.read_table("x.parquet"), "groups.parquet", row_group_size=90)
    flags = [f"--model={tiny}", "--pool=last", "--dataset=trip", "--keep=y"]
    assert "699 imported" in succeed("import", "groups.parquet", "--store=bank", *flags)
    assert [each["views"][0]["stored"] for each in list_datasets("bank")] == [699]
    printed = succeed("import", "x.parquet", f"--store={daemon.store}", *flags)
    assert "0 imported, 699 stored already" in printed


def test_rows_past_the_sample_are_checked_too_and_undo_the_import(daemon, owner, tiny):
    texts = [f"river {n}" for n in range(3000)]
    Path("x.txt").write_text("\n".join(texts))
    view = owner.view(pool="cls", layers="all")
    values = view.get(texts).values
    flags = ["--inputs=x.txt", f"--model={tiny}", "--pool=cls", "--layers=all", "--store=bank"]
    # This model gives all texts much the same vector.
    np.save("x.npy", np.roll(values, 1, axis=0))
    assert "does not hold this view's vectors" in fail("import", "x.npy", *flags)
    values[2998, 1] = np.nan
    np.save("x.npy", values)
    assert "input 2998: a value is NaN" in fail("import", "x.npy", *flags, "--dataset=x")
    assert (list_views("bank"), list_datasets("bank")) == ([], [])


def test_the_sample_is_drawn_from_the_rows_that_have_vectors(owner, tiny):
    texts = [f"river {n}" for n in range(20_000)]
    Path("x.txt").write_text("\n".join(texts))
    flags = ["x.npy", "--inputs=x.txt", f"--model={tiny}", "--store=bank"]
    view = owner.view()
    values = np.zeros((len(texts), view.width), np.float32)
    values[[0, *range(7000, 7040)]] = view.get([texts[0], *texts[7001:7041]]).values
    np.save("x.npy", values)
    assert "does not hold this view's vectors" in fail("import", *flags)
    values[0], values[7000:7040] = 0, view.get(texts[7000:7040]).values
    np.save("x.npy", values)
    assert "40 were computed again" in succeed("import", *flags)


def test_vectors_that_were_computed_in_bfloat16_get_in():
    model = sentence_transformers.SentenceTransformer(models.MINILM, device="cpu").bfloat16()
    np.save("x.npy", model.encode(TEXTS))
    flags = ["--inputs=reviews.csv", f"--model={models.MINILM}", "--store=bank"]
    assert "48 imported" in succeed("import", "x.npy", *flags)


def write_bad_files(width):
    np.save("wide.npy", np.ones((48, width + 1)))
    np.save("padded.npy", np.ones((48, 2, width)))
    np.save("ints.npy", np.ones((48, width), int))
    np.save("objects.npy", np.array([{}] * 48))
    np.save("zeros.npy", np.zeros((48, width)))
    np.save("words.npy", np.ones((48, width)))
    np.save("words.lengths.npy", np.arange(48))
    Path("cut.npy").write_bytes(Path("zeros.npy").read_bytes()[:-9])
    safetensors.torch.save_file({name: torch.ones(48, width) for name in "ab"}, "two.safetensors")
    Path("text.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    pq.write_table(pa.table({"emb": [[1.0] * width] * 47 + [[1.0]]}), "ragged.parquet")
    pq.write_table(pa.table({"text": TEXTS}), "none.parquet")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("wide.npy", "Check the model, --layers and --dimensions"),
        ("padded.npy", "must be [rows, width]"),
        ("ints.npy", "must be floating-point"),
        ("objects.npy", "Python objects"),
        ("zeros.npy", "nothing but zeros"),
        ("words.npy", "add up to its 48 rows"),
        ("cut.npy", "greater than file size"),
        ("two.safetensors", "(it has: a, b). Pick one with --name"),
        ("text.safetensors", "not a safetensors file"),
        ("ragged.parquet", "to 48 lacks the first one's"),
        ("none.parquet", "no column of vectors"),
        ("reviews.csv", "must end in .npy"),
        ("missing.npy", "No such file"),
    ],
)
def test_a_bad_file_of_vectors_is_explained(owner, tiny, name, message):
    write_bad_files(owner.view().width)
    error = fail("import", name, "--inputs=reviews.csv", f"--model={tiny}", "--store=bank")
    assert name in error
    assert message in error
    assert not Path("bank").exists()
