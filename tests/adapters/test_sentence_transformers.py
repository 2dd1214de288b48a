"""The stand-in for SentenceTransformer, beside the real one."""

import numpy as np
import pytest
import sentence_transformers

import embank
from embank.sentence_transformers import SentenceTransformer
from support import models
from support.reference import TEXTS, assert_close

INPUTS = [*TEXTS, "one two three four five six seven eight nine ten " * 8]
PROMPTS = {"query": "Find\nmax_tokens=5\nthé: ", "topic": "Topic: "}


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    return str(models.write_pipeline(folder, tiny, prompts=PROMPTS, default_prompt_name="topic"))


@pytest.fixture(scope="module")
def daemon(serve_module, folder):
    return serve_module(folder, models.MINILM)


@pytest.fixture(autouse=True)
def use_the_daemon(bank):
    embank.use(bank)
    yield
    embank.use(None)


def both(name, **options):
    real = sentence_transformers.SentenceTransformer(name, device="cpu", **options)
    return SentenceTransformer(name, device="cpu", **options), real


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
        return
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prompt_name": "query"},
        {"prompt_name": "document"},
        {"prompt": ""},
        {"prompt": "Say: ", "prompt_name": "query"},
        {"truncate_dim": 8, "normalize_embeddings": True},
        {"truncate_dim": 999, "batch_size": 2, "show_progress_bar": True},
        {"convert_to_tensor": True},
        {"convert_to_numpy": False},
        {"precision": "binary"},
        {"precision": "ubinary", "convert_to_tensor": True},
        {"output_value": "token_embeddings"},
    ],
    ids=str,
)
def test_encode_returns_the_same(folder, options):
    ours, theirs = both(folder)
    for inputs in (INPUTS, np.array(INPUTS[:3]), INPUTS[0]):
        assert_same(ours.encode(inputs, **options), theirs.encode(inputs, **options))
    nothing = ours.encode([], **options)
    assert (type(nothing), np.shape(nothing)) == (type(theirs.encode([], **options)), (0,))


@pytest.mark.parametrize("precision", ["int8", "uint8"])
def test_eight_bits_are_quantized_alike(folder, precision):
    ours = SentenceTransformer(folder)
    expected = sentence_transformers.util.quantize_embeddings(ours.encode(INPUTS), precision)
    assert_same(ours.encode(INPUTS, precision=precision), expected)


def test_settings_queries_documents_and_pairs(folder):
    ours, theirs = both(folder, truncate_dim=8, prompts={"document": "Text: "})
    assert ours.get_sentence_embedding_dimension() == theirs.get_embedding_dimension() == 8
    assert ours.max_seq_length == theirs.max_seq_length
    ours.max_seq_length = theirs.max_seq_length = 24
    assert_same(ours.encode(sentences=INPUTS), theirs.encode(INPUTS))
    assert_same(ours.encode_query(INPUTS), theirs.encode_query(INPUTS))
    assert_same(ours.encode_document(INPUTS), theirs.encode_document(INPUTS))
    pairs = [["Rain hit Oslo", "It is wet"], ["Again", "No"]]
    assert_same(ours.encode(pairs, prompt=""), theirs.encode(pairs, prompt=""))


def test_a_short_name_and_one_entry_for_every_width(bank):
    ours, theirs = both("all-MiniLM-L6-v2")
    assert_close(ours.encode(TEXTS), theirs.encode(TEXTS))
    computed = bank.status().computed
    ours.encode(TEXTS, truncate_dim=64, normalize_embeddings=True, precision="binary")
    assert bank.status().computed == computed


def test_mistakes_are_named(folder):
    with pytest.raises(embank.ViewError, match='"absent"'):
        SentenceTransformer("absent")
    with pytest.raises(TypeError, match="takes no 'revision'"):
        SentenceTransformer(folder, revision="main")
    model = SentenceTransformer(folder)
    with pytest.raises(TypeError, match="one column"):
        model.encode({"text": ["Rain"]})
    with pytest.raises(ValueError, match="no prompt named"):
        model.encode("Rain", prompt_name="absent")
    with pytest.raises(ValueError, match="precision is 'int4'"):
        model.encode("Rain", precision="int4")
    with pytest.raises(ValueError, match="give several"):
        model.encode("Rain", precision="int8")
    with pytest.raises(ValueError, match="output_value is None"):
        model.encode("Rain", output_value=None)
    with pytest.raises(embank.InputError, match="input 300: it is a NoneType"):
        model.encode(["Rain"] * 300 + [None])


def test_each_process_of_a_job_encodes_all_its_texts(monkeypatch):
    ours, texts = SentenceTransformer(models.MINILM), [f"text {index}" for index in range(600)]
    alone = ours.encode(texts)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    np.testing.assert_array_equal(ours.encode(texts), alone)
