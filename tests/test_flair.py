"""The adapters for flair and ACE. The cases are in support/flair_cases.py, for flair's Python."""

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
    daemon = serve(model)
    run_without_weights(
        flair_python(),
        *("-m", "unittest", "support.flair_cases"),
        PYTHONPATH=f"{ROOT}/tests:{ROOT}/client/python/src",
        MODEL=str(model),
        EMBANK_SERVER=daemon.address,
        OTHER_SERVER=serve(f"encoder={copy}").address,
        CHANGED_SERVER=serve(f"encoder={tiny}").address,
    )
    assert daemon.status().computed > 0
