"""The unedited folders."""

import functools
import os
import shutil
from typing import NamedTuple

import torch
from sentence_transformers.sentence_transformer import modules

from gpu_check.architectures import SETTINGS, make_config, make_model
from support.model_edits.folders import editing, write_json
from support.model_edits.vocabularies import make_tokenizer, token_settings, write_bare_vocabulary
from support.models import WIDTH, write_pipeline

PIPELINES = ["mean", "prompts", "dense"]
PROMPTS = {"query": "Query: ", "document": "Text: ", "topic": "Topic\n"}
# embank reads no bare vocabulary of these.
NEED_TOKENIZER_JSON = [
    *("camembert", "gemma2", "gemma3_text", "gte", "llama", "mistral", "modernbert", "umt5"),
    "xlm-roberta",
]
ARCHITECTURES = os.environ.get("EMBANK_TEST_MODEL_ARCHITECTURES", ",".join(sorted(SETTINGS)))
# Rows of the embeddings for the tokens that edits add.
SPARE_ROWS = 12


class Base(NamedTuple):
    architecture: str
    pipeline: str | None = None  # None is a plain folder of transformers.
    tokenizer: str = "version 5"  # Or as "version 4" of transformers saved it, or "bare".

    def __str__(self):
        pipeline = f"pipeline {self.pipeline}" if self.pipeline else "plain"
        return f"{self.architecture}, {pipeline}, tokenizer {self.tokenizer}"


def draw_base(chance):
    architecture = chance.choice(ARCHITECTURES.split(","))
    tokenizers = ["version 5", "version 4", *["bare"] * (architecture not in NEED_TOKENIZER_JSON)]
    return Base(architecture, chance.choice([None, None, *PIPELINES]), chance.choice(tokenizers))


def base_config(architecture):
    tokenizer = make_tokenizer(architecture)
    settings = token_settings(architecture, tokenizer)
    rows = len(tokenizer) + SPARE_ROWS
    return make_config(architecture, vocab_size=rows, num_hidden_layers=2, **settings)


@functools.cache
def build(base, root):
    """The folder of `base` under `root`. Copy it before changing it."""
    folder = root / "-".join(filter(None, base)).replace(" ", "-")
    if base.tokenizer != "version 5":
        shutil.copytree(build(base._replace(tokenizer="version 5"), root), folder)
        _list_tokens_as_version_4(folder, make_tokenizer(base.architecture))
        if base.tokenizer == "bare":
            (folder / "tokenizer.json").unlink(missing_ok=True)
            # Checkpoints that old lack this list, which would overrule added_tokens.json.
            with editing(folder / "tokenizer_config.json") as config:
                del config["added_tokens_decoder"]
        if base.architecture not in NEED_TOKENIZER_JSON:
            write_bare_vocabulary(folder, base.architecture)
    elif base.pipeline:
        _write_pipeline(folder, build(Base(base.architecture), root), base)
    else:
        make_model(base_config(base.architecture)).save_pretrained(folder)
        make_tokenizer(base.architecture).save_pretrained(folder)
    return folder


def _write_pipeline(folder, encoder, base):
    torch.manual_seed(0)
    match base.pipeline:
        case "mean":
            write_pipeline(folder, encoder)
        case "prompts":
            pooling = modules.Pooling(WIDTH, "lasttoken" if base.architecture == "qwen3" else "cls")
            write_pipeline(folder, encoder, pooling, modules.Normalize(), prompts=PROMPTS)
        case "dense":
            later = modules.Pooling(WIDTH), modules.Dense(WIDTH, 24), modules.Normalize()
            write_pipeline(folder, encoder, *later, prompts=PROMPTS, default_prompt_name="topic")


def _list_tokens_as_version_4(folder, tokenizer):
    added = tokenizer.added_tokens_decoder.items()
    with editing(folder / "tokenizer_config.json") as config:
        config["added_tokens_decoder"] = {number: token.__getstate__() for number, token in added}
        config.pop("backend", None)
    roles = {key: token for key, token in config.items() if key.endswith("_token") and token}
    write_json(folder / "special_tokens_map.json", roles)
