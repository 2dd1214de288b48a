"""Defining a data set from Python: its columns, its name, and what a second definition does."""

import math
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import datasets
import grpc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch

import embank
from embank.v1 import admin_pb2
from support.programs import list_datasets, succeed

TEXTS = ["the rain", "a city", "north"]


def plain(column):
    return [each.tolist() if hasattr(each, "tolist") else each for each in column]


def versions(daemon, name):
    return sorted(daemon.store.glob(f"datasets/{name}.*"))


@pytest.mark.parametrize(
    ("given", "expected", "dtype"),
    [
        ([1, -2, 2**63 - 1], None, np.int64),
        ([1, 0.5, np.float32(2)], None, np.float64),
        ([True, False, np.True_], None, bool),
        (["007", "", "雨\0"], None, list),
        (["7", None, "9"], None, list),
        ([2**60 + 1, None, 3], None, list),
        ([[1, 2], [], None], None, list),
        ([["B", "O"], ("I",), []], [["B", "O"], ["I"], []], list),
        (np.uint8([1, 2, 3]), [1, 2, 3], np.int64),
        (np.uint64([1, 2, 3]), [1, 2, 3], np.int64),
        (np.array(["a", "bc", ""]), ["a", "bc", ""], list),
        (np.eye(3, 2), [[1, 0], [0, 1], [0, 0]], list),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, None, 3], list),
        (torch.tensor([4, 5, 6]), [4, 5, 6], np.int64),
        ([torch.tensor([4]), np.array([5, 6]), [7]], [[4], [5, 6], [7]], list),
        (pd.Series([3, 1, 2], index=[2, 0, 1]), [3, 1, 2], np.int64),
        (pd.Series(["a", None, "c"]), ["a", None, "c"], list),
        (pd.Series([1, None, 3], dtype="Int64"), [1, None, 3], list),
        (pd.Series(["x", "y", "x"], dtype="category"), ["x", "y", "x"], list),
        (pa.chunked_array([[1], [None, 3]]), [1, None, 3], list),
        (datasets.Dataset.from_dict({"y": [[1], [], [2, 3]]})["y"], [[1], [], [2, 3]], list),
        (iter(range(3)), [0, 1, 2], np.int64),
    ],
)
def test_a_column_comes_back_as_it_was_given(owner, given, expected, dtype):
    dataset = owner.dataset("columns", TEXTS, {"y": given})
    expected = given if expected is None else expected
    assert plain(dataset.columns["y"]) == expected
    for batch in owner.view().batches(dataset, 2):
        column = batch.columns["y"]
        assert plain(column) == [expected[index] for index in batch.indices]
        assert getattr(column, "dtype", type(column)) == dtype


def test_a_missing_float_is_nan(owner):
    column = owner.dataset("nan", TEXTS, {"y": [None, math.nan, 0.5]}).columns["y"]
    np.testing.assert_array_equal(column, [math.nan, math.nan, 0.5])
    column[0] = 1  # It is writable, as torch wants.


@pytest.mark.parametrize("seed", range(10))
def test_random_columns_stay_with_their_rows(owner, seed):
    rng = random.Random(seed)
    count = rng.choice([0, 1, 50, 9000])
    items = [
        lambda: rng.getrandbits(62),
        lambda: "é" * rng.randrange(4),
        lambda: rng.random() < 0.5,
    ]

    def make_column():
        item, is_list, nulls = rng.choice(items), rng.random() < 0.5, rng.choice([0, 0.3])
        make = (lambda: [item() for _ in range(rng.randrange(4))]) if is_list else item
        return [None if rng.random() < nulls else make() for _ in range(count)]

    columns = {f"column {index}": make_column() for index in range(rng.randint(1, 4))}
    dataset = owner.dataset("random", ["rain"] * count, columns)
    seen = 0
    for batch in owner.view().batches(dataset, rng.randint(7, 99), shuffle=True):
        seen += len(batch)
        for name, column in columns.items():
            assert plain(batch.columns[name]) == [column[index] for index in batch.indices]
    assert seen == count


@pytest.mark.parametrize("inputs", [TEXTS, [text.split() for text in TEXTS]])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda rows: datasets.Dataset.from_dict({"x": rows[::-1]}).select([2, 1, 0])["x"],
        lambda rows: pd.Series(rows, index=[2, 0, 1]),
        lambda rows: pa.table({"x": rows}).to_pandas()["x"],
        pa.array,
        lambda rows: pa.chunked_array([rows[:1], rows[1:]]),
    ],
)
def test_columns_of_libraries_are_inputs(owner, wrap, inputs):
    assert list(owner.dataset("library", wrap(inputs))) == inputs
    view = owner.view()
    expected = view.get(inputs).values
    np.testing.assert_array_equal(view.get(wrap(inputs)).values, expected)
    np.testing.assert_array_equal(next(iter(view.batches(wrap(inputs)))).values, expected)


@pytest.mark.parametrize(
    ("inputs", "columns", "message"),
    [
        (TEXTS, {"y": [1, 2]}, "column 'y' has 2 values for 3 inputs"),
        (TEXTS, {"y": np.arange(4)}, "column 'y' has 4 values for 3 inputs"),
        (TEXTS, {"y": "abc"}, "column 'y': it is a str"),
        (TEXTS, {"y": [1, "2", 3]}, "column 'y': it has int and str"),
        (TEXTS, {"y": [{}, {}, {}]}, "column 'y': it has dict"),
        (TEXTS, {"y": [[1], 2, [3]]}, "each row must be a list"),
        (TEXTS, {"y": [1, 2, 2**63]}, "too large to keep exactly"),
        (TEXTS, {"y": [0.5, 2, 2**53 + 1]}, "too large to keep exactly"),
        (TEXTS, {"y": ["a", "\ud800", "c"]}, "column 'y': .*surrogate"),
        (TEXTS, {"y": ["a", "b" * 2**21, "c"]}, "input 1: its columns are larger than the limit"),
        (TEXTS, {"": [1, 2, 3]}, "can't be a column's name"),
        (["a", None], {}, "input 1: it is a NoneType"),
        (pd.Series(["a"] * 9000 + [None]), {}, "input 9000: it is a"),
        (["a"] * 9000 + ["b" * 2**21], {}, "input 9000: it has 2097152 bytes"),
    ],
)
def test_a_bad_definition_is_explained_and_changes_nothing(owner, inputs, columns, message):
    before = owner.dataset("kept", ["before"]).id
    with pytest.raises(embank.Error, match=message):
        owner.dataset("kept", inputs, columns)
    assert owner.dataset("kept").id == before


@pytest.mark.parametrize(
    "name",
    ["../x", "/x", "a//b", "a/", "", ".x", "a/..", "-x", "a b", "a@b", "a+b", "x" * 201, "\ud800"],
)
def test_a_bad_name_is_refused(owner, name):
    with pytest.raises(embank.DatasetError, match="can't be a data set's name"):
        owner.dataset(name, TEXTS)


def test_names_are_kept_apart(serve, tiny):
    daemon = serve(tiny)
    names = ["a", "a.1", "a.1.dataset", "a/b", "评论/训练", "x" * 200]
    with embank.launch([], daemon.store) as bank:
        for name in names:
            bank.dataset(name, [name])
        daemon.restart()
        assert bank.datasets() == sorted(names)
        assert [bank.dataset(name)[0] for name in names] == names
        with pytest.raises(embank.DatasetError, match=r'no data set "b" \(it has: a, a.1, '):
            bank.dataset("b")
        assert bank.status().computed == 0


def test_the_same_contents_write_nothing_and_any_change_replaces(owner, daemon):
    texts = [f"text {index}" for index in range(20_000)]
    labels = list(range(len(texts)))
    with ThreadPoolExecutor(4) as ranks:
        (first,) = set(ranks.map(lambda _: owner.dataset("again", texts, {"y": labels}).id, "0123"))
    (file,) = versions(daemon, "again")
    before = os.stat(file), os.stat(file.parent).st_mtime_ns
    assert owner.dataset("again", tuple(texts), {"y": np.array(labels)}).id == first
    assert (os.stat(file).st_ino, os.stat(file.parent).st_mtime_ns) == (before[0].st_ino, before[1])

    ids = {first}
    for inputs, columns in [
        ([*texts[:-1], "other"], {"y": labels}),
        (texts, {"y": [*labels[:-1], 0]}),
        (texts[:-1], {"y": labels[:-1]}),
        (texts, {"z": labels}),
        ([*texts, "more"], {"z": [*labels, 0]}),
    ]:
        ids.add(owner.dataset("again", inputs, columns).id)
        assert list(owner.dataset("again")) == inputs
        assert {
            name: plain(each) for name, each in owner.dataset("again").columns.items()
        } == columns
    assert len(ids) == 6
    assert owner.dataset("again", texts, {"y": labels}).id == first
    assert len(versions(daemon, "again")) == 6


def test_a_replaced_version_goes_once_it_has_long_gone_unread(owner, daemon):
    read, unread = owner.dataset("aging", ["read"]), owner.dataset("aging", ["unread"])
    owner.dataset("aging", ["latest"])
    for file in versions(daemon, "aging"):
        os.utime(file, (0, time.time() - 25 * 3600))
    assert read[0] == "read"
    owner.dataset("another", ["new"])
    assert [read[0], owner.dataset("aging")[0]] == ["read", "latest"]
    with pytest.raises(embank.DatasetError, match="has been replaced since it was opened"):
        unread[0]
    listed = [each["replaced"] for each in list_datasets(daemon.store) if each["name"] == "aging"]
    assert listed == [True, False]
    succeed("rm", "--superseded", f"--store={daemon.store}")
    assert [file.suffix for file in versions(daemon, "aging")] == [".dataset"]


def test_over_grpc_only_a_complete_and_consistent_definition_counts(owner, daemon):
    header = {"name": "streamed", "columns": [{"name": "y", "type": "COLUMN_TYPE_INT64"}]}
    rows = {"texts": ["a", "b"], "columns": [{"values": np.int64([1, 2]).tobytes()}]}
    with grpc.insecure_channel(f"unix:{daemon.store}/embank.sock") as channel:

        def define(*messages):
            method = channel.stream_unary("/embank.v1.AdminService/DefineDataset")
            method(admin_pb2.DefineDatasetRequest(**each).SerializeToString() for each in messages)

        for messages, cause in [
            ([{"header": header, **rows}], "before its last message"),
            ([{**rows, "is_last": True}], "has its header"),
            ([{"header": header, **rows, "texts": ["a"]}], "one value for each of the 1 inputs"),
            ([{"header": header, "texts": ["a"]}], "has 1 columns, and a message has 0"),
            ([{"header": header, **rows, "continues": b"\1"}], "one item for each input"),
        ]:
            with pytest.raises(grpc.RpcError, match=cause):
                define(*messages)
            assert "streamed" not in owner.datasets()
        define({"header": header, **rows}, {**rows, "is_last": True})
    assert owner.dataset("streamed").columns["y"].tolist() == [1, 2, 1, 2]
