"""Each architecture and tokenizer, on small random checkpoints."""

import itertools

import numpy as np
import pytest
import torch
import transformers

import embank
from gpu_check.architectures import SETTINGS
from support import models, reference
from support.models import rewrite_weights
from support.programs import fail
from support.reference import TEXTS, WORD_LISTS, assert_close


# transformers gives no offsets or word ids for ESM, which test_real_models.py covers.
@pytest.fixture(scope="module", params=[name for name in SETTINGS if name != "esm"])
def pair(request, serve_module, tmp_path_factory):
    folder = models.write_encoder(tmp_path_factory.mktemp("model"), request.param)
    if request.param.endswith("t5"):  # The model itself has no limit.
        models.edit_json(folder / "tokenizer_config.json", model_max_length=64)
    return serve_module(folder).client(), reference.Encoder(folder)


def test_every_layer_and_what_describes_tokens(pair):
    bank, encoder = pair
    view = bank.view(level="token", layers="all")
    for given in [*TEXTS, *WORD_LISTS]:
        batch = view.get([given])
        expected = encoder.tokenize(given)
        assert_close(batch.values, encoder.tokens(given, range(4)))
        assert batch.ids.tolist() == expected.input_ids
        assert list(map(tuple, batch.offsets)) == encoder.offsets(given)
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
    offset_positions = ("roberta", "xlm-roberta", "camembert", "mpnet")
    limit = 62 if encoder.model.config.model_type in offset_positions else 64
    fits = ["a"] * (limit - len(encoder.tokenize("").input_ids))
    too_long = [*fits, "a"]
    assert_close(bank.view(level="word").get([fits]).values, encoder.words(fits))
    for level in ("token", "word"):
        with pytest.raises(embank.InputError, match=f"input 1: it has {limit + 1} tokens.*{limit}"):
            bank.view(level=level, overflow="error").get([fits, too_long])
    assert bank.view(level="word").get([too_long]).lengths.tolist() == [len(too_long)]
    cut = bank.view(level="token", overflow="truncate").get([too_long])
    assert cut.truncated.tolist() == [True]
    assert_close(cut.values, encoder.tokens(fits))


def test_pairs_and_their_ids(pair):
    bank, encoder = pair
    view = bank.view(level="token")
    for given in itertools.pairwise([*TEXTS[:5], TEXTS[5][:8]]):
        batch = view.get([given])
        assert_close(batch.values, encoder.tokens(given))
        assert list(map(tuple, batch.offsets)) == encoder.tokenize(given).offset_mapping
        assert_close(view.get(view.tokenize([given])).values, batch.values, 1e-5)


def test_a_batch_gives_what_each_input_gives_alone(pair):
    bank, encoder = pair
    texts = [*TEXTS, "Snow hit Rome.", "Rain hit Rome."]
    for text, rows in zip(texts, bank.view(level="token", layers=2).get(texts), strict=True):
        assert_close(rows, encoder.tokens(text, [2]))


@pytest.mark.parametrize("text", ["a" * 200_000, " " * 200_000], ids=["letters", "spaces"])
def test_huge_input_gives_a_result(pair, text):
    assert np.isfinite(pair[0].view().get([text]).values).all()


VARIANTS = {
    "sharded": {"shard_size": "20KB"},
    "masked-lm": {"architecture": "roberta", "head": transformers.AutoModelForMaskedLM},
    "gelu_new": {"hidden_act": "gelu_new", "layer_norm_eps": 0.01},
    "silu": {"hidden_act": "silu"},
    "ernie-1.0": {"architecture": "ernie", "hidden_act": "relu", "use_task_id": False},
    "electra-base": {"architecture": "electra", "embedding_size": models.WIDTH},
    "deberta-v2-xlarge": {"architecture": "deberta-v2", "conv_kernel_size": 3, "conv_act": "gelu"},
    "deberta-v3-buckets": {
        "architecture": "deberta-v2",
        "position_buckets": 256,
        "max_relative_positions": 512,
    },
    "deberta-unshared": {
        "architecture": "deberta-v2",
        "share_att_key": False,
        "position_buckets": -1,
        "max_relative_positions": 10,
        "norm_rel_ebd": "none",
        "position_biased_input": True,
        "type_vocab_size": 2,
    },
    "deberta-p2c": {"architecture": "deberta-v2", "pos_att_type": "p2c"},
    "modernbert-biases": {
        "architecture": "modernbert",
        "norm_bias": True,
        "mlp_bias": True,
        "attention_bias": True,
    },
    **{
        f"{name}-tagger": {
            "architecture": name,
            "head": transformers.AutoModelForTokenClassification,
        }
        for name in SETTINGS
        if name not in ("clip_text_model", "gemma3_text", "roberta", "xlm-roberta")
    },
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_checkpoint_variants_on_a_long_text(serve, tmp_path, variant):
    folder = models.write_encoder(tmp_path, max_position_embeddings=514, **VARIANTS[variant])
    assert (variant == "sharded") == (folder / "model.safetensors.index.json").exists()
    text = " ".join([TEXTS[-1]] * 10)
    batch = serve(folder).client().view(level="token").get([text])
    assert_close(batch.values, reference.Encoder(folder).tokens(text))


def test_rotary_settings_as_older_versions_write_them(serve, tmp_path):
    folder = models.write_encoder(tmp_path, "modernbert")
    older = {"global_rope_theta": 50.0, "local_rope_theta": 5.0, "global_attn_every_n_layers": 3}
    models.edit_json(folder / "config.json", rope_parameters=None, layer_types=None, **older)
    batch = serve(folder).client().view(level="token").get(TEXTS[-1:])
    assert_close(batch.values, reference.Encoder(folder).tokens(TEXTS[-1]))


def test_a_causal_model_pools_its_last_token(serve, tmp_path):
    folder = models.write_encoder(tmp_path, "qwen3", head=transformers.AutoModelForCausalLM)
    batch = serve(folder).client().view().get(TEXTS[:6])
    assert_close(batch.values, reference.sentence_vectors(folder, TEXTS[:6]))
    assert_close(batch[0], reference.Encoder(folder).tokens(TEXTS[0])[-1:])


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
        ({"model_type": "xlnet"}, 'architecture "xlnet" is not built in'),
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
