"""A data set gives what the list of its inputs gives."""

import multiprocessing
import pickle
import random
import signal

import grpc
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import embank
from embank.torch import Collate, Dataset
from embank.v1 import admin_pb2, embank_pb2

WORDS = ["the", "a", "rain", "city", "river", "north", "über", "雨"]


def make_sentence(rng):
    return rng.choices(WORDS, k=rng.randint(1, 9))


def make_documents(rng, count=6):
    return [[make_sentence(rng) for _ in range(rng.randint(1, 7))] for _ in range(count)]


def make_inputs(form, seed=0):
    rng = random.Random(seed)
    if form in ("documents", "shuffled documents"):
        sentences = embank.in_documents(make_documents(rng))
        return sentences if form == "documents" else rng.sample(sentences, len(sentences) - 3)
    words = [make_sentence(rng) for _ in range(23)]
    return {
        "texts": ["", *map(" ".join, words)],
        "words": words,
        "pairs": [(" ".join(each), each[0]) for each in words],
        "ids": [embank.Tokens([2, *range(5, 5 + len(each)), 3]) for each in words],
        "mixed": ["rain", ["rain"], ("a", "b"), embank.InContext(["a"], ["the"], ["city"]), [2, 3]],
    }[form]


def assert_equal_batches(found, expected):
    np.testing.assert_array_equal(found.values, expected.values)
    for name in ("lengths", "indices", "truncated", "ids", "offsets", "word_ids", "empty_words"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("texts", {}),
        ("texts", {"max_tokens": 6, "dtype": "int8"}),
        ("texts", {"level": "token", "context": 4}),
        ("words", {"level": "word", "layers": "all"}),
        ("words", {"level": "word", "context": 5}),
        ("pairs", {"level": "token"}),
        ("ids", {"level": "token"}),
        ("mixed", {"level": "token", "context": 2}),
        ("documents", {}),
        ("documents", {"level": "word", "context": 3}),
        ("documents", {"level": "token", "context": "fill"}),
        ("shuffled documents", {"level": "word", "context": 12}),
    ],
)
def test_every_form_under_every_kind_of_view(owner, form, options):
    inputs, view = make_inputs(form), owner.view(**options)
    dataset = owner.dataset("forms", inputs, {"position": range(len(inputs))})
    from_rows = view.get(dataset)
    from_list = view.get(inputs)
    assert from_list.hits == len(inputs)  # So both have the same keys.
    assert_equal_batches(from_rows, from_list)
    assert from_rows.columns["position"].tolist() == list(range(len(inputs)))
    assert from_list.columns == {}


@pytest.mark.parametrize("seed", range(20))
def test_context_is_that_of_the_list_however_it_is_cut_up(owner, seed):
    rng = random.Random(seed)
    sentences = embank.in_documents([*make_documents(rng, 3), [[], ["a"], [], ["city"]]])
    runs = [sentences[rng.randrange(len(sentences)) :][: rng.randint(1, 6)] for _ in range(5)]
    inputs = [sentence for run in runs for sentence in run]
    view = owner.view(level="word", context=rng.randint(1, 25))
    view.warm(inputs, progress=False)
    assert view.stored(owner.dataset("runs", inputs)).all()


def test_more_context_than_was_kept_is_refused(owner):
    sentences = embank.in_documents([[["rain"] * 100] * 15])
    view = owner.view(level="word", context=1100)
    assert view.get(owner.dataset("long", sentences)[[14]]).lengths.tolist() == [100]
    assert view.stored(sentences[14:]).all()
    with pytest.raises(embank.ViewError, match="has kept only 1024"):
        view.get(owner.dataset("long", sentences[::-1]))
    copy = owner.dataset("long-copy", list(owner.dataset("long")))
    with pytest.raises(embank.ViewError, match="has kept only 1024"):
        view.get(copy)


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 4, "shuffle": True, "padded": True},
        {"batch_size": 5, "bucket": True, "shuffle": True, "rank": 1, "world_size": 2},
        {"token_budget": 20, "prefetch": 0},
        {"batch_size": 3, "drop_last": True, "epoch": 2, "start": 1, "shuffle": True},
    ],
)
@pytest.mark.parametrize("level", ["sentence", "token", "word"])
def test_batches_are_those_of_the_list(owner, level, arguments):
    inputs = make_inputs("words", seed=len(level) + len(arguments))
    tags = [[word.upper() for word in words] for words in inputs]
    view = owner.view(level=level)
    ours = view.batches(owner.dataset("epochs", inputs, {"tags": tags}), **arguments)
    theirs = view.batches(inputs, **arguments)
    for _ in range(3):
        for found, expected in zip(ours, theirs, strict=True):
            assert_equal_batches(found, expected)
            assert found.columns == {"tags": [tags[index] for index in found.indices]}


def test_a_stack_takes_texts_for_one_view_and_their_words_for_another(owner):
    texts = ["the north  river", "a city"]
    whole, words = owner.view(pool="max"), owner.view(level="word", pool="last")
    batch = embank.Stack([whole, words]).get(owner.dataset("stacked", texts, {"y": [1, 2]}))
    assert_equal_batches(batch.parts[0], whole.get(texts))
    assert_equal_batches(batch.parts[1], words.get([text.split() for text in texts]))
    assert batch.columns["y"].tolist() == [1, 2]


def test_rows_are_picked_as_from_an_array(owner):
    texts = np.array(make_inputs("texts"), object)
    dataset = owner.dataset("picked", texts, {"position": np.arange(len(texts))})
    view = owner.view()
    for rows in ([3, 5, 3], [], slice(None, None, -2), np.arange(24) % 3 == 0, np.uint8([7]), [-1]):
        assert list(dataset[rows]) == texts[rows].tolist()
        assert list(dataset[1:][::-1][2:9]) == texts[1:][::-1][2:9].tolist()
        batch = view.get(dataset[rows])
        assert_equal_batches(batch, view.get(texts[rows]))
        assert batch.columns["position"].tolist() == np.arange(24)[rows].tolist()
    assert dataset[-2] == dataset[np.int64(22)] == texts[22]
    for rows in (24, [0, -25], [0.5], np.ones(3, bool)):
        with pytest.raises(IndexError):
            dataset[rows]
    assert view.tokenize(dataset[1:3])[1].ids.tolist() == view.tokenize(texts[2:3])[0].ids.tolist()


def test_a_bad_row_fails_alone_and_is_named(owner):
    dataset = owner.dataset("bad", ["rain", "rain " * 20, "city"])
    view = owner.view(max_tokens=8, overflow="error")
    with pytest.raises(embank.InputError, match="input 1: "):
        list(view.batches(dataset, 2))
    assert view.stored(dataset)[:2].tolist() == [True, False]


def test_large_columns_and_more_rows_than_a_request_takes(owner):
    count = 70_000
    notes = ["é" * 400_000 if index in (5, 6, 7, 8) else "" for index in range(count)]
    dataset = owner.dataset("many", ["rain"] * count, {"n": np.arange(count), "note": notes})
    for columns in (owner.view(dimensions=1).get(dataset).columns, dataset.columns):
        np.testing.assert_array_equal(columns["n"], np.arange(count))
        assert columns["note"] == notes


def test_other_clients_read_vectors_and_columns_but_no_texts(owner, daemon, way):
    inputs = make_inputs("words", seed=5)
    own = owner.dataset("shared", inputs, {"label": range(len(inputs)), "tags": inputs})
    with daemon.client(way) as bank:
        dataset, view = bank.dataset("shared"), bank.view(level="token", layers=[1])
        assert "shared" in bank.datasets()
        assert dataset.columns["tags"] == inputs
        for batch in [*view.batches(dataset, 4), *view.batches(dataset, 4, bucket=True)]:
            expected = view.get([inputs[index] for index in batch.indices])
            np.testing.assert_array_equal(batch.values, expected.values)
            assert batch.columns["label"].tolist() == batch.indices.tolist()
            assert (batch.ids, batch.offsets) == (None, None)
        for forbidden in (
            lambda: dataset[0],
            lambda: view.tokenize(dataset),
            lambda: bank.view(level="token", layers=[0]).get(dataset),
            lambda: bank.view(level="word", layers="all").get(dataset),
            lambda: bank.dataset("shared", ["other"]),
        ):
            with pytest.raises(embank.NotOwner, match="only the store's owner"):
                forbidden()
    assert owner.dataset("shared").id == own.id


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_it_works_in_another_process(owner, method):
    dataset, view = owner.dataset("child", ["a", "the"], {"id": ["x", "y"]}), owner.view()
    context = multiprocessing.get_context(method)
    results = context.SimpleQueue()
    # As text, since a spawned child can't import this module.
    script = "import pickle; out.put((list(rows[:2]), pickle.dumps(view.get(rows[[1]]))))"
    names = {"rows": dataset, "view": view, "out": results}
    child = context.Process(target=exec, args=(script, names))
    child.start()
    child.join(60)
    assert child.exitcode == 0
    texts, batch = results.get()
    assert (texts, pickle.loads(batch).columns) == (["a", "the"], {"id": ["y"]})


def test_a_running_epoch_keeps_its_version_across_a_replacement_and_a_restart(serve, tiny):
    daemon = serve(tiny)
    bank = embank.Client(f"unix:{daemon.store}/embank.sock", shared_memory=False)
    texts = make_inputs("texts")
    view = bank.view()
    first = bank.dataset("train", texts, {"text": texts})
    epoch = iter(view.batches(first, 4, shuffle=True, prefetch=0))
    batches = [next(epoch)]
    second = bank.dataset("train", ["other"], {"text": [7]})
    daemon.restart(signal.SIGKILL)
    batches += epoch
    assert sorted(text for batch in batches for text in batch.columns["text"]) == sorted(texts)
    for batch in batches:
        np.testing.assert_array_equal(batch.values, view.get(batch.columns["text"]).values)
    assert bank.dataset("train").id == second.id != first.id


def call(channel, method, request, response_type, service="BankService", streams=False):
    make = channel.unary_stream if streams else channel.unary_unary
    path = f"/embank.v1.{service}/{method}"
    return make(path, type(request).SerializeToString, response_type.FromString)(request)


def test_any_language_reads_by_position(owner, daemon):
    tags = [["B", "O"], None, ["PER"]]
    dataset = owner.dataset("plain", ["a", "the", "city"], {"id": [7, 8, 9], "tags": tags})
    rows = embank_pb2.DatasetRows(dataset="plain", positions=[0, 2, 1], columns=["tags"])
    with grpc.insecure_channel(daemon.tcp_address) as channel:

        def get(**fields):
            request = embank_pb2.GetRequest(views=[{}], **fields)
            return list(call(channel, "Get", request, embank_pb2.GetResponse, streams=True))

        parts = get(rows=rows)
        assert b"".join(part.values for part in parts) == (
            owner.view().get(["a", "city", "the"]).values.tobytes()
        )
        assert parts[-1].column == embank_pb2.ColumnData(
            values=b"BOPER",
            text_sizes=np.uint32([1, 1, 3]).tobytes(),
            list_lengths=np.uint32([2, 1, 0]).tobytes(),
            nulls=b"\0\0\1",
        )
        request = embank_pb2.ReadDatasetRequest(rows={"dataset": "plain"})
        described = call(channel, "ReadDataset", request, embank_pb2.ReadDatasetResponse).dataset
        assert (described.id, described.rows) == (dataset.id, 3)

        for fields, message in [
            ({"rows": {"dataset": "plain", "positions": [3]}}, "none at position 3"),
            ({"rows": {"dataset": "plain", "positions": [-1]}}, "none at position -1"),
            ({"rows": {"dataset": "plain", "columns": ["y"]}}, 'no column "y" (it has: "id"'),
            ({"rows": {"dataset": "../plain"}}, "can't be a data set's name"),
            ({"rows": rows, "with_keys": True}, "rows do not go with"),
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                get(**fields)
            assert message in refusal.value.details()
        request = admin_pb2.ReadInputsRequest(rows=rows)
        with pytest.raises(grpc.RpcError) as refusal:
            call(channel, "ReadInputs", request, admin_pb2.ReadInputsResponse, "AdminService")
        assert refusal.value.code() == grpc.StatusCode.UNIMPLEMENTED


def test_a_data_loader_reads_rows_with_their_context(owner, daemon):
    inputs = make_inputs("documents")
    owner.dataset("loaded", inputs, {"tags": [np.arange(len(each)) for each in inputs]})
    with daemon.client() as bank:
        dataset, collate = bank.dataset("loaded"), Collate(bank.view(level="word", context=4))
        ours = Dataset(dataset, dataset.columns["tags"])
        theirs = Dataset(inputs, [list(range(len(each))) for each in inputs])
        loaders = (DataLoader(each, 5, collate_fn=collate) for each in (ours, theirs))
        for found, expected in zip(*loaders, strict=True):
            torch.testing.assert_close(found, expected, rtol=0, atol=0)


def test_a_sentence_that_is_read_back_keeps_its_context(owner):
    dataset = owner.dataset("read-back", make_inputs("documents"))
    view = owner.view(level="word", context=8)
    expected = view.get(dataset).values
    np.testing.assert_array_equal(view.get(list(dataset)).values, expected)
    loader = DataLoader(dataset, 5, collate_fn=Collate(view))
    np.testing.assert_array_equal(torch.cat([x[mask] for x, mask in loader]), expected)
    assert view.stored(owner.dataset("copied", list(dataset))).all()


def test_a_state_resumes_on_the_same_rows_alone(owner):
    texts, view = make_inputs("texts"), owner.view()
    batches = view.batches(owner.dataset("resumed", texts)[::2], 4, shuffle=True)
    epoch = iter(batches)
    next(epoch)
    state = batches.state_dict()
    resumed = view.batches(owner.dataset("renamed", texts)[::2], 4, shuffle=True)
    resumed.load_state_dict(state)
    assert [each.indices.tolist() for each in resumed] == [each.indices.tolist() for each in epoch]
    for other in (owner.dataset("resumed")[1::2], owner.dataset("resumed", texts[::-1])[::2]):
        with pytest.raises(ValueError, match="these come from the data set"):
            view.batches(other, 4, shuffle=True).load_state_dict(state)
