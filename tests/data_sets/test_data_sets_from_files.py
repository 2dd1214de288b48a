"""`embank encode --dataset`: what is kept of each format, and with which types."""

import csv
import datetime
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import embank
from support.programs import fail, list_datasets, succeed


@pytest.fixture
def encode(daemon, tiny, tmp_path, monkeypatch):
    """Writes a file, and runs `encode` on it with the module's daemon."""
    monkeypatch.chdir(tmp_path)

    def run(name, text, *flags, expect=succeed):
        if text is not None:
            Path(name).write_text(text, newline="")
        return expect("encode", name, f"--model={tiny}", f"--store={daemon.store}", *flags)

    return run


def read_columns(dataset):
    return {
        name: [each.tolist() if hasattr(each, "tolist") else each for each in column]
        for name, column in dataset.columns.items()
    }


def test_plain_numbers_come_as_numbers_and_nothing_else_does(encode, owner):
    columns = {
        "int": (["7", "-3", "9007199254740993"], [7, -3, 2**53 + 1]),
        "float": (["1", "0.5", "-1e-05"], [1.0, 0.5, -1e-5]),
        "gaps": (["1", "", "3"], [1, None, 3]),
        "zip": (["10115", "007", "1"], None),
        "signed": (["+1", "2", "3"], None),
        "huge": (["1", "2", "9223372036854775808"], None),
        "inexact": (["0.5", "2", "9007199254740993"], None),
        "overflow": (["1e999", "2", "3"], None),
        "grouped": (["1,000", "2", "3"], None),
        "absent": (["NA", "nan", ""], None),
        "blank": (["", "", ""], None),
        "lines": (["a\r\nb", '"', "雨"], None),
    }
    with open("x.csv", "w", newline="") as file:
        rows = zip("abc", *(cells for cells, _ in columns.values()), strict=True)
        csv.writer(file).writerows([["text", *columns], *rows])
    printed = encode("x.csv", None, "--dataset=types", "--keep", ",".join(columns))
    assert "int (int64), float (float64), gaps (int64, with nulls), zip (text)" in printed
    found = read_columns(owner.dataset("types"))
    expected = {name: values or cells for name, (cells, values) in columns.items()}
    assert json.dumps(found) == json.dumps(expected)  # Which tells 1 from 1.0.


def test_the_last_row_of_the_last_file_decides_a_type(encode, owner):
    Path("first.csv").write_text("text,id\n" + "".join(f"a,{n}\n" for n in range(10_000)))
    encode("first.csv", None, "--dataset=late", "--keep=id")
    assert owner.dataset("late").columns["id"].dtype == np.int64
    Path("second.tsv").write_text("ID\tText\n007\tb\n")
    encode("first.csv", None, "second.tsv", "--dataset=late", "--keep=id")
    assert owner.dataset("late").columns["id"] == [*map(str, range(10_000)), "007"]


RECORDS = [
    {"text": "a", "id": "7", "y": 1, "p": 0.1, "ok": True, "tags": ["B"], "ids": [1, 2]},
    {"text": "b", "id": "8", "y": None, "p": 2.0, "ok": False, "tags": [], "ids": None},
]


@pytest.mark.parametrize("name", ["x.jsonl", "x.json", "x.parquet"])
def test_typed_formats_keep_their_types(encode, owner, name):
    pq.write_table(pa.Table.from_pylist(RECORDS), "x.parquet")
    Path("x.json").write_text(json.dumps(RECORDS, indent=1))
    Path("x.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    encode(name, None, "--dataset=typed", "--keep=id,y,p", "--keep=ok,tags,ids,text")
    expected = {key: [record[key] for record in RECORDS] for key in [*list(RECORDS[0])[1:], "text"]}
    assert json.dumps(read_columns(owner.dataset("typed"))) == json.dumps(expected)


def test_a_json_id_that_is_too_long_keeps_its_digits(encode, owner):
    ids = [10**23 + 4, 10**23 + 5, 7]
    lines = [json.dumps({"text": f"a {each}", "id": each, "p": 1e-30}) for each in ids]
    encode("x.jsonl", "\n".join(lines), "--dataset=long", "--keep=id,p")
    assert read_columns(owner.dataset("long")) == {"id": list(map(str, ids)), "p": [1e-30] * 3}
    assert list(owner.dataset("long")) == [f"a {each}" for each in ids]


def test_blank_rows_get_the_context_that_encode_gives_them(encode, owner):
    rows = ["the rain", "", "", "", "a city", "", "", "river north", "", ""]
    text = "text,n\n" + "".join(f"{row},1\n" for row in rows)
    encode("x.csv", text, "--dataset=blanks", "--level=token", "--context=3")
    view, dataset = owner.view(level="token", context=3), owner.dataset("blanks")
    assert view.stored(dataset).all()
    assert view.stored(dataset[::-1]).all()


def test_parquets_other_types(encode, owner):
    table = {
        "text": ["a", "b"],
        "day": [datetime.date(2020, 1, 2), None],
        "kind": pa.array(["x", "x"]).dictionary_encode(),
        "small": pa.array([0.1, None], pa.float32()),
        "meta": [{"a": 1}, {"a": 2}],
    }
    pq.write_table(pa.table(table), "x.parquet")
    encode("x.parquet", None, "--dataset=other", "--keep=day,kind,small")
    columns = owner.dataset("other").columns
    assert (columns["day"], columns["kind"]) == (["2020-01-02", None], ["x", "x"])
    np.testing.assert_array_equal(columns["small"], np.float32([0.1, np.nan]))
    error = encode("x.parquet", None, "--dataset=other", "--keep=meta", expect=fail)
    assert 'row 1: "meta" is of the type struct' in error


CONLL = "-DOCSTART- O\n\nthe O\nrain B\n\na O\ncity B\n\n-DOCSTART- O\n\nnorth B\n"
CONLLU = "".join(
    f"# sent_id = s{n}\n# text = the city's\n1\tthe\t_\tDET\t_\t_\t2\t_\t_\t_\n"
    f"2-3\tcity's\t_\t_\t_\t_\t_\t_\t_\t_\n2\tcity\t1\tNOUN\t_\t_\t0\t_\t_\t_\n"
    f"3\t{last}\t_\tPART\t_\t_\t2\t_\t_\t_\n\n"
    for n, last in enumerate(["'s", "is"])
)


@pytest.mark.parametrize(
    ("name", "text", "keep", "columns"),
    [
        ("x.conll", CONLL, "tags=2", {"tags": [["O", "B"], ["O", "B"], ["B"]]}),
        (
            "x.conllu",
            CONLLU,
            "sent_id,upos,head",
            {
                "sent_id": ["s0", "s1"],
                "upos": [["DET", "NOUN", "PART"]] * 2,
                "head": [[2, 0, 2]] * 2,
            },
        ),
        ("x.csv", "text,y\nthe  rain,1\na city,2\n", "label=2", {"label": [1, 2]}),
        ("x.jsonl", '{"text":"a b","m":{"y":1}}\n{"text":"the"}', "y=m.y", {"y": [1, None]}),
        ("x.txt", "the rain\nriver\n\na city\n", None, {}),
    ],
)
def test_any_view_finds_what_encode_has_stored_under_it(encode, owner, name, text, keep, columns):
    encode(name, text, "--dataset=views", *([f"--keep={keep}"] if keep else []))
    dataset = owner.dataset("views")
    assert read_columns(dataset) == columns
    Path(f"more-{name}").write_text(text)
    for options in [{}, {"level": "word"}, {"level": "token"}, {"level": "token", "context": 3}]:
        flags = [f"--{option}={value}" for option, value in options.items()]
        encode(name, None, f"more-{name}", "--dataset=twice", "--out=x.npy", *flags)
        batch = owner.view(**options).get(owner.dataset("twice"))
        assert batch.hits == 2 * len(dataset)
        np.testing.assert_array_equal(batch.values, np.load("x.npy"))


def test_pairs_and_words(encode, owner):
    encode("x.csv", "premise,hypothesis\na b,c\n", "--dataset=pairs")
    assert list(owner.dataset("pairs")) == [("a b", "c")]
    encode("x.txt", "the  rain\n", "--dataset=words", "--words")
    assert list(owner.dataset("words")) == [["the", "rain"]]
    assert owner.view().stored(owner.dataset("words")).all()


@pytest.mark.parametrize("name", ["x.csv", "x.jsonl", "x.parquet"])
def test_a_template_joins_columns(encode, owner, name):
    rows = [
        {"title": "{Rain}", "year": 1999, "text": "in the city"},
        {"title": "", "year": 7, "text": "a"},
    ]
    pa.Table.from_pylist(rows).to_pandas().to_csv("x.csv", index=False)
    pq.write_table(pa.Table.from_pylist(rows), "x.parquet")
    Path("x.jsonl").write_text("\n".join(map(json.dumps, rows)))
    template = "{{{year}}} {title}: {text} {title}"
    encode(name, None, "--template", template, "--dataset=joined", "--keep=year", "--out=x.npy")
    texts = [template.format(**row) for row in rows]
    assert list(owner.dataset("joined")) == texts
    assert read_columns(owner.dataset("joined")) == {"year": [1999, 7]}
    np.testing.assert_array_equal(np.load("x.npy"), owner.view().get(texts).values)


def test_a_skipped_record_takes_its_columns_with_it(encode, owner):
    lines = [{"text": "a", "y": 1}, {"text": None, "y": 2}, {"text": "b", "y": {}}]
    lines += [{"text": "c " * 2**20, "y": 4}, {"text": "d", "y": 5}]
    text = "\n".join(map(json.dumps, lines))
    printed = encode("x.jsonl", text, "--dataset=skips", "--keep=y", "--on-error=skip")
    assert "3 skipped" in printed
    assert list(owner.dataset("skips")) == ["a", "d"]
    assert read_columns(owner.dataset("skips")) == {"y": [1, 5]}


@pytest.mark.parametrize(
    ("name", "text", "flags", "message"),
    [
        (
            "x.csv",
            "text,y\na,1",
            ["--keep=z"],
            'no column "z" (it has: text, y). Pick one with --keep',
        ),
        ("x.jsonl", '{"text":"a"}', ["--keep=z"], 'x.jsonl:1: the record has no column "z"'),
        ("x.csv", "text,y\na,1", ["--keep=y,y"], 'two columns are named "y"'),
        ("x.txt", "a", ["--keep=y"], "plain text, which has no columns"),
        ("x.conll", CONLL, ["--keep=tags"], "as in --keep tags=2"),
        ("x.conll", CONLL, ["--keep=3"], "x.conll:3: the line has no column 3"),
        ("x.conll", CONLL, ["--template={1}"], "--template joins the columns of a table"),
        ("x.jsonl", '{"text":"a","y":1}\n{"text":"b","y":[1]}', ["--keep=y"], ':2: column "y"'),
        ("x.csv", "text,y\na,1", ["--template={text} {z}"], "Pick one with --template"),
        ("x.csv", "text,y\na,1", ["--template={text"], "a brace without its partner"),
        ("x.csv", "text,y\na,1", ["--template=text"], "names no column"),
        ("x.csv", "text,y\na,1", ["--template={y}", "--column=text"], "leave out --column"),
        ("x.jsonl", '{"a":null}', ["--template={a}"], '"a" is null'),
        ("x.csv", "text,y\na,1\nb,2,3", ["--keep=y"], "x.csv:3: the row has 3 fields"),
    ],
)
def test_a_run_that_fails_leaves_the_data_set_as_it_was(encode, owner, name, text, flags, message):
    before = owner.dataset("kept", ["before"]).id
    assert message in encode(name, text, "--dataset=kept", *flags, expect=fail)
    assert owner.dataset("kept").id == before


def test_flags_that_do_not_fit(encode, owner, daemon, tiny):
    assert "can't be a data set's name" in encode("x.txt", "a", "--dataset=../x", expect=fail)
    assert "--keep needs --dataset" in encode("x.csv", "text\na", "--keep=text", expect=fail)
    remote = [f"--server={daemon.tcp_address}", f"--model={tiny}"]
    assert "needs --store" in fail("encode", "x.txt", *remote, "--dataset=x")
    encode("x.txt", None, "--dataset=dry", "--dry-run")
    assert not {"x", "dry"} & set(owner.datasets())


def test_shards_merge_into_the_whole_data_set(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("x.csv").write_text("text,id\n" + "".join(f"rain {n},{n}\n" for n in range(40)))
    for shard in range(2):
        flags = [f"--store=shard{shard}", f"--shard={shard}/2", "--dataset=all", "--keep=id"]
        succeed("encode", "x.csv", f"--model={tiny}", *flags)
    (part,) = list_datasets("shard0")
    assert part["inputs"] == 40 > part["views"][0]["stored"]
    assert succeed("merge", "--store=bank", "shard0", "shard1").count("data set all\n") == 2
    with embank.launch([], "bank") as bank:
        batch = bank.view().get(bank.dataset("all"))
    assert (batch.hits, batch.columns["id"].tolist()) == (40, list(range(40)))
