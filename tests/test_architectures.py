"""Each architecture and tokenizer, on small random checkpoints."""

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import embank
from support import models, reference
from support.programs import fail
from support.reference import TEXTS, WORD_LISTS, assert_close


@pytest.fixture(scope="module", params=models.TOKENIZERS)
def pair(request, serve_module, tmp_path_factory):
    folder = models.write_encoder(tmp_path_factory.mktemp("model"), request.param)
    return serve_module(folder).client(), reference.Encoder(folder)


def test_every_layer_and_what_describes_tokens(pair):
    bank, encoder = pair
    view = bank.view(level="token", layers="all")
    for given in [*TEXTS, *WORD_LISTS]:
        batch = view.get([given])
        expected = encoder.tokenize(given)
        assert_close(batch.values, encoder.tokens(given, range(4)))
        assert batch.ids.tolist() == expected.input_ids
        assert list(map(tuple, batch.offsets)) == expected.offset_mapping
        assert batch.word_ids.tolist() == [
            -1 if word is None else word for word in expected.word_ids()
        ]
        assert {batch.ids.dtype, batch.offsets.dtype, batch.lengths.dtype} == {np.dtype("int64")}


@pytest.mark.parametrize("pool", reference.WORD_POOLS)
@pytest.mark.parametrize("combine", ["concat", "mean"])
def test_one_row_a_word(pair, pool, combine):
    bank, encoder = pair
    batch = bank.view(level="word", pool=pool, layers=[-1, 1], combine=combine).get(
        [*WORD_LISTS, []]
    )
    assert batch.lengths.tolist() == [*map(len, WORD_LISTS), 0]
    expected = np.concatenate(
        [encoder.words(words, pool, layers=[-1, 1], combine=combine) for words in WORD_LISTS]
    )
    assert_close(batch.values, expected)
    assert batch.empty_words.tolist() == (~expected.any(1)).tolist()
    assert batch.padded()[1].sum(1).tolist() == batch.lengths.tolist()


def test_the_positions_are_the_limit_and_nothing_is_cut_silently(pair):
    bank, encoder = pair
    limit = 62 if "roberta" in encoder.model.config.model_type else 64
    fits, too_long = ["a"] * (limit - 2), ["a"] * (limit - 1)
    assert_close(bank.view(level="word").get([fits]).values, encoder.words(fits))
    for level in ("token", "word"):
        with pytest.raises(embank.InputError, match=f"input 1: it has {limit + 1} tokens.*{limit}"):
            bank.view(level=level).get([fits, too_long])
    cut = bank.view(level="token", overflow="truncate").get([too_long])
    assert cut.truncated.tolist() == [True]
    assert_close(cut.values, encoder.tokens(fits))


@pytest.mark.parametrize("text", ["a" * 200_000, " " * 200_000], ids=["letters", "spaces"])
def test_huge_input_gives_a_result(pair, text):
    assert np.isfinite(pair[0].view().get([text]).values).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"shard_size": "20KB"},
        {"head": transformers.AutoModelForTokenClassification},
        {"architecture": "roberta", "head": transformers.AutoModelForMaskedLM},
        {"hidden_act": "gelu_new", "layer_norm_eps": 0.01},
        {"hidden_act": "relu"},
        {"hidden_act": "silu"},
    ],
    ids=["sharded", "tagger", "masked-lm", "gelu_new", "relu", "silu"],
)
def test_checkpoint_variants(serve, tmp_path, settings):
    folder = models.write_encoder(tmp_path, **settings)
    assert ("shard_size" in settings) == (folder / "model.safetensors.index.json").exists()
    batch = serve(folder).client().view(level="token").get(TEXTS[:1])
    assert_close(batch.values, reference.Encoder(folder).tokens(TEXTS[0]))


def rewrite_weights(folder, change):
    path = folder / "model.safetensors"
    safetensors.torch.save_file(
        change(safetensors.torch.load(path.read_bytes())), path, {"format": "pt"}
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_weights_are_computed_in_float32(serve, tiny_copy, dtype):
    rewrite_weights(
        tiny_copy, lambda tensors: {name: each.to(dtype) for name, each in tensors.items()}
    )
    batch = serve(tiny_copy).client().view(level="token").get(TEXTS[:1])
    assert_close(batch.values, reference.Encoder(tiny_copy).tokens(TEXTS[0]))


def test_a_value_past_float16_fails_and_is_not_stored(serve, tiny_copy):
    rewrite_weights(
        tiny_copy,
        lambda tensors: {
            **tensors,
            "embeddings.LayerNorm.bias": torch.full([models.WIDTH], 70_000.0),
        },
    )
    bank = serve(tiny_copy).client()
    with pytest.raises(embank.InputError, match="float16's range"):
        bank.view(layers=0, dtype="float16").get(["Rain"])
    assert bank.status().computed == 0
    assert bank.view(layers=0, dtype="bfloat16").get(["Rain"]).values.min() > 65_504


def test_a_missing_tensor_is_refused_by_name(tiny_copy, tmp_path):
    missing = "encoder.layer.1.output.dense.bias"
    rewrite_weights(
        tiny_copy, lambda tensors: {name: each for name, each in tensors.items() if name != missing}
    )
    assert missing in fail("serve", "--model", tiny_copy, "--store", tmp_path / "store")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "xlnet"}, 'architecture "xlnet" is not supported'),
        ({"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ({"hidden_act": "mish"}, '"mish"'),
        ({"auto_map": {"AutoModel": "own.Model"}}, "code of the model's own"),
        ({"hidden_size": "wide"}, '"hidden_size" has the wrong type'),
        ({"num_attention_heads": 5}, "5 heads"),
        ({"intermediate_size": 50}, "has the shape [48, 32]"),
    ],
)
def test_what_cannot_be_run_exactly_is_refused(tiny_copy, tmp_path, changes, message):
    models.edit_json(tiny_copy / "config.json", **changes)
    assert message in fail("get", "Rain", "--model", tiny_copy, "--store", tmp_path / "store")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", None, "cut short"),
        ("tokenizer.json", None, "tokenizer.json"),
        ("config.json", None, "not valid JSON"),
        ("config.json", b"[" * 100_000 + b"]" * 100_000, "nested"),
    ],
    ids=["lfs-pointer", "half-weights", "half-tokenizer", "half-config", "nested"],
)
def test_broken_files_are_named(tiny_copy, tmp_path, name, contents, message):
    whole = (tiny_copy / name).read_bytes()
    (tiny_copy / name).write_bytes(contents or whole[: len(whole) // 2])
    assert message in fail("get", "Rain", "--model", tiny_copy, "--store", tmp_path / "store")
