"""LoRA adapters, as PEFT and sentence-transformers save them."""

import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer

import embank
from support import models, reference
from support.models import edit_json
from support.programs import fail
from support.reference import TEXTS, assert_close


def disturb_trained(model):
    torch.manual_seed(1)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.1 * torch.randn_like(parameter)


def write_adapter(folder, base, head=transformers.AutoModel, **settings):
    """Returns PEFT's own model."""
    settings = {"r": 4, "target_modules": ["query", "value"], **settings}
    model = peft.get_peft_model(head.from_pretrained(str(base)), peft.LoraConfig(**settings))
    disturb_trained(model)
    model.save_pretrained(folder)
    return model.eval()


def assert_gives(view, model, base):
    plain = reference.Encoder(base)
    for text in TEXTS[:3]:
        ids = torch.tensor([plain.tokenize(text).input_ids])
        with torch.no_grad():
            expected = model(input_ids=ids, output_hidden_states=True).hidden_states[-1][0].numpy()
        assert np.abs(expected - plain.tokens(text)).max() > 0.01
        assert_close(view.get([text]).values, expected)


@pytest.fixture(scope="module")
def token_view(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    with embank.launch([], store):
        yield lambda folder: embank.launch(folder, store).view(level="token")


SETTINGS = {
    "usual": {"lora_alpha": 16},
    "every linear layer": {"target_modules": "all-linear", "use_rslora": True},
    "a pattern": {"target_modules": r".*\.[02]\.attention\.self\.key"},
    "some layers": {"layers_to_transform": [1], "exclude_modules": ["self.value"]},
    "ranks by module": {"rank_pattern": {"query": 2}, "alpha_pattern": {r"1\..*\.value": 32}},
    "DoRA": {"use_dora": True},
    "biases": {"bias": "all", "lora_bias": True},
    "embeddings": {"target_modules": ["word_embeddings", "key"]},
    "whole modules": {"modules_to_save": ["intermediate"]},
    "a classifier": {
        "head": transformers.AutoModelForSequenceClassification,
        "task_type": "SEQ_CLS",
    },
}


@pytest.mark.parametrize("name", SETTINGS)
def test_an_adapter_alone_is_merged_into_its_base(token_view, tiny, tmp_path, name):
    model = write_adapter(tmp_path, tiny, **SETTINGS[name])
    assert_gives(token_view(tmp_path), model, tiny)


def test_an_adapter_beside_the_weights_makes_another_model(serve, tiny, tiny_copy):
    bank = serve(tiny_copy).client()
    base = bank.view(level="token")
    base.get(TEXTS)
    model = write_adapter(tiny_copy, tiny)
    edit_json(tiny_copy / "adapter_config.json", base_model_name_or_path="gone/away")
    adapted = bank.view(level="token")
    assert adapted.model != base.model
    assert_gives(adapted, model, tiny)
    assert_close(adapted.get(TEXTS[:1]).values, reference.Encoder(tiny_copy).tokens(TEXTS[0]))


def test_an_adapter_may_leave_out_the_pooler_that_its_base_has(token_view, tmp_path):
    base = models.write_encoder(tmp_path / "base", "roberta")
    head = transformers.AutoModelForTokenClassification
    model = write_adapter(tmp_path / "adapter", base, head, target_modules=["dense"])
    assert_gives(token_view(tmp_path / "adapter"), model, base)


def test_a_change_to_the_base_makes_another_model(serve, tiny_copy, tmp_path):
    write_adapter(tmp_path / "adapter", tiny_copy)
    bank = serve(tmp_path / "adapter").client()
    before = bank.view().model
    edit_json(tiny_copy / "config.json", layer_norm_eps=0.1)
    assert bank.view().model != before


def test_a_pipeline_whose_base_is_on_the_hub(serve, tmp_path):
    model = SentenceTransformer(models.MINILM, device="cpu")
    model.add_adapter(peft.LoraConfig(r=4, target_modules=["query", "dense"]))
    disturb_trained(model)
    model.save(str(tmp_path / "model"), create_model_card=False)
    assert not (tmp_path / "model/model.safetensors").exists()
    daemon = serve(tmp_path / "model", env={"HF_HUB_CACHE": str(tmp_path / "empty cache")})
    assert_close(daemon.client().view().get(TEXTS).values, model.encode(TEXTS, batch_size=1))


def test_dora_is_refused_where_the_libraries_disagree_on_it(tiny, tmp_path):
    folder = models.write_pipeline(tmp_path / "model", tiny)
    write_adapter(folder, tiny, use_dora=True)
    assert '"use_dora"' in fail("get", "a", "--model", folder, "--store", tmp_path / "store")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"peft_type": "IA3"}, '"peft_type" names another kind of adapter'),
        ({"init_lora_weights": "pissa"}, "changes the weights of the base too"),
        ({"layer_replication": [[0, 2], [1, 3]]}, '"layer_replication"'),
        ({"target_modules": ["query"]}, "value.lora_A.weight"),
        ({"target_modules": ["query", "key", "value"]}, "lacks the tensor"),
        ({"r": 8}, "has the shape"),
        ({"base_model_name_or_path": "../base"}, "or an absolute path"),
        ({"base_model_name_or_path": "/no/such/folder"}, "is not a folder"),
    ],
)
def test_what_is_not_followed_is_refused_by_name(tiny, tmp_path, changes, message):
    write_adapter(tmp_path / "adapter", tiny)
    edit_json(tmp_path / "adapter/adapter_config.json", **changes)
    assert message in fail("get", "a", "--model", tmp_path / "adapter", "--store", tmp_path / "s")


def test_the_adapters_own_tokenizer_comes_first(token_view, tiny, tmp_path):
    write_adapter(tmp_path, tiny)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(tiny / name, tmp_path)
    edit_json(tmp_path / "tokenizer_config.json", do_lower_case=True)
    upper, lower = token_view(tmp_path).tokenize(["RAIN", "rain"])
    assert upper.ids.tolist() == lower.ids.tolist()


@pytest.mark.parametrize("target", ["shared", "embed_tokens"])
def test_an_adapter_of_t5s_tied_embeddings_is_refused(tmp_path, target):
    base = models.write_encoder(tmp_path / "t5", "t5")
    write_adapter(tmp_path / "adapter", base, transformers.T5EncoderModel, target_modules=[target])
    message = fail("get", "a", "--model", tmp_path / "adapter", "--store", tmp_path / "store")
    assert f"{target} in a way that embank does not" in message
