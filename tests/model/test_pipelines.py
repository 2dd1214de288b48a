"""The sentence-transformers pipeline: modules, prompts and length limits."""

import json

import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from support import models, reference
from support.models import WIDTH, edit_json
from support.programs import fail
from support.reference import TEXTS, assert_close

LONG = "one two three four five six seven eight nine ten " * 8


def assert_matches(serve, folder, texts=(*TEXTS, LONG)):
    batch = serve(folder).client().view().get(texts)
    assert_close(batch.values, reference.sentence_vectors(folder, list(texts)))


def rename_module(folder, index, **changes):
    listed = json.loads((folder / "modules.json").read_text())
    if "path" in changes:
        (folder / listed[index]["path"]).rename(folder / changes["path"])
    listed[index].update(changes)
    (folder / "modules.json").write_text(json.dumps(listed))


def test_a_plain_encoder_is_mean_pooled(serve, tiny):
    assert_matches(serve, tiny)


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_mode_with_a_default_prompt(serve, tiny, tmp_path, include_prompt):
    pooling = modules.Pooling(WIDTH, modules.Pooling.POOLING_MODES, include_prompt=include_prompt)
    folder = models.write_pipeline(
        tmp_path, tiny, pooling, prompts={"query": "Find this: "}, default_prompt_name="query"
    )
    assert_matches(serve, folder)


def test_pooling_flags_of_older_versions(serve, tiny, tmp_path):
    folder = models.write_pipeline(tmp_path, tiny)
    flags = {
        "pooling_mode_mean_tokens": True,
        "pooling_mode_cls_token": True,
        "pooling_mode_max_tokens": True,
    }
    (folder / "1_Pooling/config.json").write_text(
        json.dumps({"word_embedding_dimension": WIDTH, **flags})
    )
    assert_matches(serve, folder)


def test_two_dense_modules_in_oddly_named_folders(serve, tiny, tmp_path):
    later = [
        modules.Pooling(WIDTH),
        modules.Dense(WIDTH, 20),
        modules.Normalize(),
        modules.Dense(20, 12, bias=False, activation_function=torch.nn.Identity()),
        modules.Normalize(),
    ]
    folder = models.write_pipeline(tmp_path, tiny, *later, truncate_dim=10)
    rename_module(folder, 2, path="zz first")
    rename_module(folder, 4, path="1_Normalize")
    assert_matches(serve, folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"type": "sentence_transformers.models.LSTM"}, "LSTM"),
        ({"type": "mine.Dense"}, "mine.Dense"),
        ({"path": "../outside"}, "outside its folder"),
    ],
)
def test_an_unknown_module_is_refused_by_name(tiny, tmp_path, changes, message):
    folder = models.write_pipeline(
        tmp_path / "model", tiny, modules.Pooling(WIDTH), modules.Dense(WIDTH, 4)
    )
    rename_module(folder, 2, **changes)
    assert message in fail("serve", "--model", folder, "--store", tmp_path / "store")


def test_options_match_those_of_encode(serve, tiny, tmp_path):
    folder = models.write_pipeline(
        tmp_path, tiny, modules.Pooling(WIDTH), modules.Normalize(), prompts={"query": "query: "}
    )
    bank = serve(folder).client()
    model = SentenceTransformer(str(folder))
    for ours, theirs in [
        ({"prompt_name": "query"}, {"prompt_name": "query"}),
        ({"prompt": "Say: "}, {"prompt": "Say: "}),
        ({"dimensions": 8}, {"truncate_dim": 8}),
        ({"dimensions": 8, "normalize": True}, {"truncate_dim": 8, "normalize_embeddings": True}),
    ]:
        assert_close(bank.view(**ours).get(TEXTS).values, model.encode(TEXTS, **theirs))


@pytest.mark.parametrize(
    ("sentence_limit", "tokenizer_limit", "expected"),
    [(16, 24, 16), (None, 24, 24), (None, int(1e30), 32)],
)
def test_the_cut_is_where_sentence_transformers_cuts(
    serve, tmp_path, sentence_limit, tokenizer_limit, expected
):
    encoder = models.write_encoder(tmp_path / "encoder", max_position_embeddings=32)
    folder = models.write_pipeline(tmp_path / "model", encoder)
    edit_json(
        folder / "tokenizer.json",
        truncation={"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0},
        padding={
            "strategy": {"Fixed": 30},
            "direction": "Left",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "[PAD]",
        },
    )
    edit_json(
        folder / "tokenizer_config.json", model_max_length=tokenizer_limit, padding_side="left"
    )
    edit_json(folder / "sentence_bert_config.json", max_seq_length=sentence_limit)
    texts = ["a", "a " * (expected - 2), "a " * (expected - 1), LONG]
    batch = serve(folder).client().view().get(texts)
    assert batch.truncated.tolist() == [False, False, True, True]
    assert_close(batch.values, reference.sentence_vectors(folder, texts))


@pytest.mark.parametrize(
    ("architecture", "name", "changes"),
    [
        ("bert", "sentence_bert_config.json", {"do_lower_case": True}),
        (
            "bert",
            "tokenizer_config.json",
            {"do_lower_case": True, "strip_accents": False, "tokenize_chinese_chars": False},
        ),
        ("bert", "tokenizer_config.json", {"truncation_side": "left"}),
        ("roberta", "tokenizer_config.json", {"add_prefix_space": True, "model_max_length": 62}),
    ],
)
def test_settings_outside_tokenizer_json(serve, tmp_path, architecture, name, changes):
    folder = models.write_pipeline(
        tmp_path / "model", models.write_encoder(tmp_path / "encoder", architecture)
    )
    edit_json(folder / name, **changes)
    assert_matches(serve, folder)
