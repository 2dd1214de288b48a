"""The text encoders of a diffusers pipeline, in a folder and on the Hub."""

import json
import shutil

import pytest
import torch
import transformers

import embank
from gpu_check.architectures import make_config, make_model
from support.hub import NAME, Hub
from support.model_edits.vocabularies import new_tokenizer, token_settings
from support.models import edit_json
from support.programs import fail
from support.reference import assert_close

TEXT = "A red fox, at dawn!"
PARTS = {
    "": ("clip_text_model", "CLIPTextModel", "CLIPTokenizer"),
    "_2": ("t5", "T5EncoderModel", "T5TokenizerFast"),
    "_3": ("gemma2", "Gemma2Model", "GemmaTokenizerFast"),
    "_4": ("clip_text_model", "CLIPTextModelWithProjection", "CLIPTokenizer"),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pipeline")
    index = {"_class_name": "FluxPipeline", "vae": ["diffusers", "AutoencoderKL"]}
    for suffix, (architecture, model_class, tokenizer_class) in PARTS.items():
        tokenizer = new_tokenizer(architecture)
        settings = token_settings(architecture, tokenizer)
        config = make_config(architecture, vocab_size=len(tokenizer), **settings)
        model = make_model(config, head=getattr(transformers, model_class))
        model.save_pretrained(folder / f"text_encoder{suffix}")
        tokenizer.save_pretrained(folder / f"tokenizer{suffix}")
        index[f"text_encoder{suffix}"] = ["transformers", model_class]
        index[f"tokenizer{suffix}"] = ["transformers", tokenizer_class]
    edit_json(folder / "model_index.json", **index, text_encoder_5=[None, None])
    return folder


@pytest.fixture
def pipeline(original, tmp_path):
    return shutil.copytree(original, tmp_path / "pipeline")


@pytest.fixture
def hub(pipeline, tmp_path):
    with Hub(pipeline, tmp_path) as server:
        yield server


@pytest.fixture
def view_of(tmp_path):
    with embank.launch([], tmp_path / "store"):
        yield lambda model, **options: embank.launch(str(model), tmp_path / "store").view(**options)


def run_as_diffusers(pipeline, suffix):
    index = json.loads((pipeline / "model_index.json").read_text())
    tokenizer, model = (
        getattr(transformers, index[name][1]).from_pretrained(pipeline / name)
        for name in (f"tokenizer{suffix}", f"text_encoder{suffix}")
    )
    with torch.no_grad():
        return model(**tokenizer(TEXT, return_tensors="pt"))


def refusal(model, tmp_path):
    return fail("get", TEXT, "--model", model, "--store", tmp_path / "refusing store")


def test_each_encoder_finds_its_tokenizer(pipeline, view_of):
    for suffix in PARTS:
        found = view_of(pipeline / f"text_encoder{suffix}", level="token").get([TEXT])
        assert_close(found.values, run_as_diffusers(pipeline, suffix).last_hidden_state[0].numpy())


def test_the_index_decides_whether_clip_projects(pipeline, view_of):
    folder = pipeline / "text_encoder_4"
    projected = view_of(folder).get([TEXT]).values
    assert_close(projected, run_as_diffusers(pipeline, "_4").text_embeds.numpy())
    edit_json(pipeline / "model_index.json", text_encoder_4=["transformers", "CLIPTextModel"])
    pooled = view_of(folder).get([TEXT]).values
    assert_close(pooled, run_as_diffusers(pipeline, "_4").pooler_output.numpy())


def test_the_index_decides_the_tokenizers_class(pipeline, view_of):
    folder = pipeline / "text_encoder_2"
    edit_json(pipeline / "tokenizer_2/tokenizer.json", post_processor=None)
    own_class = view_of(folder, level="token").get([TEXT]).ids.tolist()
    edit_json(pipeline / "model_index.json", tokenizer_2=["transformers", "TokenizersBackend"])
    assert view_of(folder, level="token").get([TEXT]).ids.tolist() == own_class[:-1]


def test_sana_pads_on_the_right(pipeline, view_of):
    def padded_ids():
        view = view_of(pipeline / "text_encoder_3", level="token", padding="masked", max_tokens=32)
        return view.get([TEXT]).ids.tolist()

    ids = new_tokenizer("gemma2")(TEXT).input_ids
    padding = [0] * (32 - len(ids))
    assert padded_ids() == padding + ids
    edit_json(pipeline / "model_index.json", _class_name="SanaSprintPipeline")
    assert padded_ids() == ids + padding


def test_the_same_files_are_one_model_wherever_they_are(pipeline, view_of, tmp_path):
    expected = view_of(pipeline / "text_encoder_2").id
    assert view_of(f"{pipeline}/text_encoder_2/").id == expected

    flat = shutil.copytree(pipeline / "text_encoder_2", tmp_path / "flat")
    shutil.copytree(pipeline / "tokenizer_2", flat, dirs_exist_ok=True)
    assert view_of(flat).id == expected

    (tmp_path / "link").symlink_to(pipeline / "text_encoder_2")
    assert view_of(tmp_path / "link").id == expected

    other = tmp_path / "other"
    shutil.copytree(pipeline / "tokenizer_2", other / "tokenizer_3")
    (other / "text_encoder_3").symlink_to((pipeline / "text_encoder_2").rename(tmp_path / "t5"))
    edit_json(
        other / "model_index.json",
        _class_name="StableDiffusion3Pipeline",
        text_encoder_3=["transformers", "T5EncoderModel"],
        tokenizer_3=["transformers", "T5Tokenizer"],
    )
    assert view_of(other / "text_encoder_3").id == expected


def test_a_bert_with_its_own_tokenizer_stays_the_model_that_it_was(pipeline, view_of, tiny):
    shutil.rmtree(pipeline / "text_encoder")
    shutil.copytree(tiny, pipeline / "text_encoder")
    assert view_of(pipeline / "text_encoder").id == view_of(tiny).id


def test_a_variant_of_the_weights_counts_if_it_is_the_only_one(pipeline, view_of, tmp_path):
    folder = pipeline / "text_encoder_2"
    expected = view_of(folder).get([TEXT]).values
    model = transformers.T5EncoderModel.from_pretrained(folder)
    weights = (folder / "model.safetensors").rename(tmp_path / "weights")
    model.save_pretrained(folder, variant="fp16", max_shard_size="20KB")
    assert (folder / "model.safetensors.index.fp16.json").exists()
    assert_close(view_of(folder).get([TEXT]).values, expected)
    weights.rename(folder / "model.bf16.safetensors")
    assert "several of them" in refusal(folder, tmp_path)


def test_a_whole_pipeline_is_answered_with_its_text_encoders(pipeline, hub, tmp_path):
    def listed(root):
        return ": " + ", ".join(f"{root}/text_encoder{suffix}" for suffix in PARTS) + "."

    assert listed(pipeline) in refusal(pipeline, tmp_path)
    assert listed(NAME) in hub.get(fail)
    assert hub.downloads() == ["model_index.json"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"text_encoder_2": ["kolors", "T5EncoderModel"]}, "another library"),
        ({"text_encoder_2": ["transformers", "UMT5EncoderModel"]}, "UMT5EncoderModel"),
        ({"tokenizer_2": ["transformers", "ByT5Tokenizer"]}, "ByT5Tokenizer"),
        ({"tokenizer_2": [None, None]}, "it has no tokenizer"),
    ],
)
def test_refusals(pipeline, tmp_path, change, cause):
    edit_json(pipeline / "model_index.json", **change)
    assert cause in refusal(pipeline / "text_encoder_2", tmp_path)


def test_only_the_encoder_and_its_tokenizer_are_downloaded(hub, pipeline):
    name = f"{NAME}/text_encoder_2"
    expected = hub.get(model=name)
    cached = [path for path in hub.snapshot.rglob("*") if path.is_file()]
    assert {str(path.relative_to(hub.snapshot)) for path in cached} == {
        "model_index.json",
        "text_encoder_2/config.json",
        "text_encoder_2/model.safetensors",
        "tokenizer_2/tokenizer.json",
        "tokenizer_2/tokenizer_config.json",
    }
    assert '"hit":true' in hub.get(model=pipeline / "text_encoder_2")
    assert '"hit":true' in hub.get(model=f"{name}@refs/pr/1")

    assert hub.get(model=name, store="offline", HF_HUB_OFFLINE=1) == expected
    lacking = hub.get(fail, model=f"{NAME}/text_encoder", HF_HUB_OFFLINE=1)
    assert 'lacks "text_encoder/config.json"' in lacking

    shutil.rmtree(hub.cache)
    assert '"hit":false' in hub.get(model=name, text="Snow")
    assert "it has no text_encoder_5/config.json" in hub.get(fail, model=f"{NAME}/text_encoder_5")
