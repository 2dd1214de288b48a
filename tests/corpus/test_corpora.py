"""Files as people have them, through `embank encode`, and the files that it writes."""

import csv
import gzip
import io
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch
import torch

import embank
from support.programs import fail, run, succeed

TEXTS = ["Rain hit Oslo", 'a "quote", a comma;', "NA", "café"]
DOCUMENTS = [
    [["#rain", "hit", "Oslo"], ["Again", "#"], ["and", "again"]],
    [["Sun"], ["at", "last"]],
]
SENTENCES = [sentence for document in DOCUMENTS for sentence in document]


@pytest.fixture
def served(daemon, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["--model", tiny, "--server", daemon.address]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, row_group_size=3)
    return file.getvalue()


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


TABLE = [("id", "text"), *enumerate(TEXTS)]
LINES = as_lines({"text": text, "label": 1} for text in TEXTS)
SAVED = {
    "a.txt": ["\n".join(TEXTS).encode()],
    "utf16.txt": ["\r\n".join(TEXTS).encode("utf-16")],
    "unmarked.txt": ["\n".join(TEXTS).encode("utf-16-be"), "--encoding=utf-16-be"],
    "marked.txt": ["\n".join(TEXTS).encode("utf-32"), "--encoding=latin-1"],
    "gb.txt": ["\n".join(TEXTS).encode("gb18030"), "--encoding=gb18030"],
    "windows.csv": [as_csv(TABLE).encode("cp1252"), "--encoding=windows-1252"],
    "excel.csv": [
        as_csv([["Reviews"], [], ["ID", "Text"], *TABLE[1:]], delimiter=";").encode("utf-8-sig")
    ],
    "unicode.tsv": [as_csv(TABLE, delimiter="\t").encode("utf-16")],
    "bare.csv": [as_csv(TABLE[1:]).encode(), "--no-header", "--column=2"],
    "body.csv": [as_csv([("text", "body"), *TABLE[1:]]).encode(), "--column=body"],
    "a.jsonl": [LINES],
    "joined.jsonl.gz": [gzip.compress(LINES[:30]) + gzip.compress(LINES[30:])],
    "a.jsonl.zst": [zstd(LINES)],
    "a.json": [json.dumps(TEXTS, indent=2).encode()],
    "a.parquet": [as_parquet(id=range(4), text=TEXTS)],
    "coded.parquet": [as_parquet(sentence=pa.array(TEXTS).dictionary_encode())],
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_entries_however_it_was_saved(served, bank, name):
    contents, *flags = SAVED[name]
    Path(name).write_bytes(contents)
    expected = bank.view().get(TEXTS).values
    assert "4 hits, 0 misses" in succeed("encode", name, *flags, *served, "--out=x.npy")
    assert np.load("x.npy").tobytes() == expected.tobytes()


@pytest.mark.parametrize("flags", [[], ["--format=text"], ["--encoding=utf-16"]])
def test_utf16_without_a_mark_asks_for_its_byte_order(served, flags):
    Path("a.txt").write_bytes("\n".join(TEXTS).encode("utf-16-le"))
    assert "--encoding utf-16le or utf-16be" in fail("encode", "a.txt", *flags, *served)


def test_standard_input_may_be_packed(served):
    Path("packed").write_bytes(gzip.compress(LINES))
    with open("packed") as packed:
        assert "4 inputs" in succeed("encode", "-", "--format=jsonl", *served, stdin=packed)


def test_a_packed_file_that_is_cut_short_is_no_shorter_corpus(served):
    for name, packed in [("a.jsonl.gz", gzip.compress(LINES)), ("a.jsonl.zst", zstd(LINES))]:
        Path(name).write_bytes(packed[:-6])
        assert f"{name}: it is cut short" in fail("encode", name, *served, "--on-error=skip")


ROWS = ["one", "", "NA", None, "one"]


@pytest.mark.parametrize(
    ("name", "contents", "where"),
    [
        ("a.jsonl", as_lines({"text": text} for text in ROWS), 'a.jsonl:4: "text" is null'),
        ("a.parquet", as_parquet(text=ROWS), 'a.parquet, row 4: "text" is null'),
        ("a.csv", b"id,text\n1,one\n2,\n3,NA\n4\n5,one\n", "a.csv:5: the row has 1 field"),
    ],
    ids=["jsonl", "parquet", "csv"],
)
def test_one_output_row_for_each_record(served, bank, name, contents, where):
    Path(name).write_bytes(contents)
    assert where in fail("encode", name, *served, "--out=x.npy")
    finished = run("encode", name, *served, "--out=x.npy", "--on-error=skip")
    assert f"skipped {where}" in finished.stderr
    assert re.match(r"5 inputs .* 1 skipped", finished.stdout)
    expected = bank.view().get(["one", "", "NA", "one"]).values
    np.testing.assert_array_equal(np.load("x.npy"), np.insert(expected, 3, 0, axis=0))


def test_rows_that_may_not_be_data_get_a_warning(served):
    Path("a.csv").write_text("Title\nid,text\n1,one\n,\n2,two\nTotal,\n")
    warnings = run("encode", "a.csv", *served).stderr
    assert re.search(
        r"above the header.*\n.*empty rows.*a.csv:4.*\n.*empty text.*a.csv:6", warnings
    )


def test_what_the_model_refuses_is_skipped_too(served):
    Path("a.txt").write_text(f"one\n{'long ' * 100}\ntwo")
    flags = ["--level=token", "--overflow=error", "--on-error=skip", "--out=x.npy"]
    assert "skipped a.txt:2: it has 102 tokens" in run("encode", "a.txt", *served, *flags).stderr
    assert np.load("x.lengths.npy").tolist() == [3, 0, 3]


@pytest.mark.crashes(r"worker \d+ exited with status 1")
def test_a_broken_model_is_no_bad_record(target):
    Path("a.txt").write_text("one")
    assert "worker" in fail("encode", "a.txt", *target, "--on-error=skip", "--worker-program=false")


def conllu(sentence):
    return "".join(f"{i}\t{word}" + "\t_" * 8 + "\n" for i, word in enumerate(sentence, 1)) + "\n"


WITH_BORDERS = {
    "a.conll": "".join(
        "-DOCSTART- O\n\n" + "".join("".join(f"{w} O\n" for w in each) + "\n" for each in document)
        for document in DOCUMENTS
    ),
    "a.conllu": "".join("# newdoc\n" + "".join(map(conllu, each)) for each in DOCUMENTS),
    "a.txt": "\n\n".join("\n".join(map(" ".join, document)) for document in DOCUMENTS),
}


@pytest.mark.parametrize("name", WITH_BORDERS)
def test_a_trainer_hits_what_a_file_gave_with_context(target, name):
    Path(name).write_text(WITH_BORDERS[name])
    views = [f"--view=c{context} context={context}" for context in (0, 2, "fill")]
    succeed("encode", name, *target, "--level=word", *views)
    with embank.launch([], "store") as bank:
        for context in (0, 2, "fill"):
            view = bank.view(level="word", context=context)
            assert view.stored(embank.in_documents(DOCUMENTS)).all()
        assert not bank.view(level="word", context=2).stored(SENTENCES).any()
        assert bank.status().computed == 0


def test_a_trainer_hits_pairs_and_lists_of_words(served, bank):
    Path("train.json").write_bytes(
        as_lines([{"sentence1": "花呗", "sentence2": "借呗", "label": "0"}])
    )
    Path("a.parquet").write_bytes(as_parquet(tokens=SENTENCES, tags=[[0]] * 5))
    Path("a.conllu").write_text(conllu(["as", "words"]))
    succeed("encode", "train.json", "a.parquet", *served)
    succeed("encode", "a.conllu", "--words", *served)
    assert bank.view().get([("花呗", "借呗"), *SENTENCES, ["as", "words"]]).hits == 7


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int8"])
@pytest.mark.parametrize("level", ["sentence", "word"])
def test_each_output_holds_the_rows_in_order(served, bank, level, dtype):
    inputs = [*SENTENCES, []]
    Path("a.jsonl").write_bytes(as_lines({"words": words} for words in [None, *inputs]))
    for name in ("x.safetensors", "x.parquet"):
        flags = [f"--level={level}", f"--dtype={dtype}", "--on-error=skip", f"--out={name}"]
        succeed("encode", "a.jsonl", *served, *flags)
    batch = bank.view(level=level, dtype=dtype).get(inputs)
    values = batch.values.astype(np.float32)

    tensors = safetensors.torch.load_file("x.safetensors")
    assert tensors["values"].dtype == getattr(torch, dtype.replace("int8", "float32"))
    table = pq.read_table("x.parquet").to_pydict()
    if level == "sentence":
        assert tensors["values"].tolist() == [[0] * 32, *values.tolist()]
        assert table == {"values": [None, *values.tolist()]}
    else:
        assert tensors["values"].tolist() == values.tolist()
        assert tensors["lengths"].tolist() == table["length"] == [0, *batch.lengths]
        rows = np.split(values, np.cumsum(batch.lengths)[:-1])
        assert table["values"] == [None, *(each.tolist() for each in rows)]


def test_the_output_never_replaces_an_input(served):
    Path("a.parquet").write_bytes(as_parquet(text=TEXTS))
    assert "would replace the input" in fail("encode", "a.parquet", *served, "--out=./a.parquet")


def test_a_damaged_parquet_file_is_named(served):
    Path("a.parquet").write_bytes(as_parquet(text=TEXTS)[:-20])
    assert "a.parquet can't be read as Parquet" in fail("encode", "a.parquet", *served)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (pa.array([None, 7]), "of the type int64"),
        (pa.array([None, ["a", None]]), "a list with null"),
        (pa.array([None, [1.5]]), "a list with double"),
        (pa.array([None, {"a": "b"}]), "of the type struct"),
        (pa.array([None, b"caf\xe9"]).view(pa.string()), "UTF-8"),
    ],
    ids=["number", "hole", "numbers", "struct", "latin-1"],
)
def test_a_parquet_cell_that_is_no_text_is_named(served, cells, cause):
    Path("a.parquet").write_bytes(as_parquet(text=cells))
    errors = run("encode", "a.parquet", *served, "--on-error=skip").stderr
    assert re.search(f"row 1: .* null.*\n.*row 2: .*{cause}", errors), errors


def test_parquet_keeps_its_order_over_many_groups_and_under_any_name(served, bank):
    words = [[f"w{row}", *["é"] * (row % 5)] for row in range(700)]
    name = os.fsdecode(b"s3:caf\xe9 .parquet")
    column = pa.array(words, pa.large_list(pa.large_string()))
    Path(name).write_bytes(as_parquet(**{"a.b": column, "a": [{"b": 1}] * len(words)}))
    succeed("encode", name, "--column=a.b", *served, "--level=word", "--out=x.parquet")
    rows = pq.read_table("x.parquet")["values"].to_pylist()
    assert rows == [each.tolist() for each in bank.view(level="word").get(words)]


def test_many_parquet_files_share_a_python_and_may_come_as_standard_input(served, tmp_path):
    Path("python").write_text(f'#!/bin/sh\necho >> starts\nexec {sys.executable} "$@"')
    Path("python").chmod(0o755)
    names = [f"{number}.parquet" for number in range(6)]
    for name in names:
        Path(name).write_bytes(as_parquet(text=TEXTS))
    env = {"EMBANK_PYTHON": tmp_path / "python", "PYTHONSAFEPATH": 1}
    with open(names[0]) as first:
        files = ["/dev/stdin", *names[1:], "--format=parquet"]
        assert "24 inputs" in succeed("encode", *files, *served, env=env, stdin=first)
    assert Path("starts").read_text() == "\n"
