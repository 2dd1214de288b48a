"""The adapters for flair and ACE. flair's Python runs support/scripts/flair_cases.py."""

import json
import shutil

from sentence_transformers.sentence_transformer import modules

from support import models
from support.examples import run_without_weights
from support.programs import ROOT, flair_python


def test_the_adapters(serve, tiny, tmp_path):
    # flair ignores a pipeline's prompt, norm and length limit, and so must the adapter.
    pipeline = (modules.Pooling(models.WIDTH), modules.Normalize())
    prompts = {"prompts": {"query": "Find: "}, "default_prompt_name": "query"}
    model = models.write_pipeline(tmp_path / "model", tiny, *pipeline, **prompts)
    models.edit_json(model / "sentence_bert_config.json", max_seq_length=16)
    copy = shutil.copytree(model, tmp_path / "copy")
    causal = models.write_encoder(tmp_path / "causal", "qwen3")
    # Not Qwen's own tokenizer, with which flair runs the words together.
    shutil.copy(tiny / "tokenizer.json", causal)
    models.edit_json(causal / "tokenizer.json", post_processor=None)
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]"}
    settings["model_input_names"] = ["input_ids", "attention_mask"]
    (causal / "tokenizer_config.json").write_text(json.dumps(settings))
    # Nor does flair run the Dense modules, or cut to truncate_dim.
    head = (modules.Pooling(models.WIDTH, "cls"), modules.Dense(models.WIDTH, models.WIDTH))
    dense = models.write_pipeline(tmp_path / "dense", tiny, *head)
    cut = models.write_pipeline(tmp_path / "cut", tiny, head[0])
    models.edit_json(cut / "config_sentence_transformers.json", truncate_dim=8)
    roberta = models.write_encoder(tmp_path / "roberta", "roberta")
    daemon = serve(model)
    run_without_weights(
        flair_python(),
        *("-m", "unittest", "support.scripts.flair_cases"),
        PYTHONPATH=f"{ROOT}/tests:{ROOT}/client/python/src",
        MODEL=str(model),
        EMBANK_SERVER=daemon.address,
        OTHER_SERVER=serve(f"encoder={copy}").address,
        CHANGED_SERVER=serve(f"encoder={tiny}").address,
        CAUSAL_MODEL=str(causal),
        DENSE_MODEL=str(dense),
        CUT_MODEL=str(cut),
        ROBERTA_MODEL=str(roberta),
        VARIANTS_SERVER=serve(causal, dense, cut, roberta).address,
    )
    assert daemon.status().computed > 0
