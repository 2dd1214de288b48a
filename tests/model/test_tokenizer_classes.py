"""The tokenizers of T5, CLIP, Llama, Gemma and ESM, in each form that checkpoints have them."""

import json

import grpc
import huggingface_hub
import pytest
import transformers

import embank
from embank.v1 import embank_pb2
from gpu_check.architectures import make_config, make_model
from support import models
from support.model_edits.folders import editing
from support.model_edits.texts import PAIR, TEXTS
from support.model_edits.vocabularies import new_tokenizer, write_bare_vocabulary
from support.models import edit_json
from support.programs import fail

PROTEINS = ["MKTAYIAK", "M K T", "mktAY", "MJJ1 2K\x1c*\u2003é", "<mask>K<null_1><nul-.", " "]
INPUTS = [*TEXTS[:-1], *PROTEINS, "Wow!! it's <|startoftext|>", "<extra_id_99><extra_id_0>"]
SIDES = {"direction": "Left", "strategy": "BatchLongest", "pad_id": 0, "pad_type_id": 0}


@pytest.fixture
def assert_same_ids(tmp_path_factory):
    def check(folder):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        inputs = [text for text in INPUTS if tokenizer(text).input_ids]
        with embank.launch(str(folder), tmp_path_factory.mktemp("store")) as bank:
            found = bank.view(level="token", overflow="truncate", max_tokens=64).tokenize(
                [*inputs, PAIR]
            )
            padded = bank.view(level="token", max_tokens=24, padding="masked").get(["Rain"])
        for given, tokens in zip([*([text] for text in inputs), PAIR], found, strict=True):
            expected = tokenizer(*given, truncation=True, max_length=64).input_ids
            assert tokens.ids.tolist() == expected, given
        expected = tokenizer("Rain", padding="max_length", max_length=24).input_ids
        assert padded.ids.tolist() == expected
        return tokenizer

    return check


def refusal(folder):
    return fail("get", "Rain", "--model", folder, "--store", folder.parent / "refusing store")


def write_weights(folder, architecture, rows=1000):
    make_model(make_config(architecture, vocab_size=rows)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("architecture", ["clip_text_model", "esm", "gemma2", "llama", "t5"])
def test_as_transformers_saves_it(assert_same_ids, tmp_path, architecture):
    assert_same_ids(models.write_encoder(tmp_path, architecture))


@pytest.mark.parametrize(
    ("architecture", "name", "files"),
    [
        ("t5", "google-t5/t5-small", ["spiece.model"]),
        ("t5", "google/flan-t5-base", ["tokenizer.json", "special_tokens_map.json"]),
        ("t5", "google/flan-t5-base", ["spiece.model", "special_tokens_map.json"]),
        ("llama", "HuggingFaceTB/SmolLM2-135M-Instruct", ["tokenizer.json"]),
        ("esm", "facebook/esm2_t6_8M_UR50D", ["vocab.txt", "special_tokens_map.json"]),
    ],
)
def test_published_files(assert_same_ids, tmp_path, architecture, name, files):
    write_weights(tmp_path, architecture, rows=50_000)
    for file in (*files, "tokenizer_config.json"):
        (tmp_path / file).symlink_to(huggingface_hub.hf_hub_download(name, file))
    assert_same_ids(tmp_path)


@pytest.mark.parametrize("settings", [{}, {"extra_ids": 0}, {"additional_special_tokens": ["K"]}])
def test_a_bare_spiece_model_gets_its_sentinels(assert_same_ids, tmp_path, settings):
    write_bare_vocabulary(write_weights(tmp_path, "t5"), "t5")
    edit_json(tmp_path / "tokenizer_config.json", **settings)
    assert_same_ids(tmp_path)


def test_sdxls_second_tokenizer_pads_with_an_exclamation_mark(assert_same_ids, tmp_path):
    write_bare_vocabulary(write_weights(tmp_path, "clip_text_model"), "clip_text_model")
    edit_json(tmp_path / "tokenizer_config.json", tokenizer_class="CLIPTokenizer")
    edit_json(tmp_path / "special_tokens_map.json", pad_token="!")
    assert assert_same_ids(tmp_path).pad_token_id == 0


@pytest.mark.parametrize(
    ("architecture", "vocabulary", "settings", "loaded"),
    [
        ("llama", "llama", {"legacy": True}, "LlamaTokenizer"),
        ("llama", "llama", {"add_prefix_space": False, "padding_side": "right"}, "LlamaTokenizer"),
        ("llama", "qwen2", {"tokenizer_class": "LlamaTokenizerFast"}, "TokenizersBackend"),
        ("llama", "llama", {"tokenizer_class": None, "legacy": True}, "TokenizersBackend"),
        ("mistral", "llama", {"legacy": True}, "TokenizersBackend"),
        ("qwen2", "roberta", {}, "Qwen2Tokenizer"),
        ("umt5", "t5", {"extra_ids": 9}, "TokenizersBackend"),
    ],
)
def test_the_class_is_chosen_as_autotokenizer_does(
    assert_same_ids, tmp_path, architecture, vocabulary, settings, loaded
):
    new_tokenizer(vocabulary).save_pretrained(tmp_path)
    edit_json(write_weights(tmp_path, architecture) / "tokenizer_config.json", **settings)
    assert type(assert_same_ids(tmp_path)).__name__ == loaded


@pytest.mark.parametrize(
    ("architecture", "saved", "side"),
    [("llama", {"direction": "Right"}, "right"), ("gemma2", None, "left"), ("t5", {}, "left")],
)
def test_the_side_of_padding_without_a_setting(
    assert_same_ids, tmp_path, architecture, saved, side
):
    models.write_encoder(tmp_path, architecture)
    with editing(tmp_path / "tokenizer_config.json") as config:
        config.pop("padding_side", None)
        pad_token = config.pop("pad_token")
    if saved is not None:
        edit_json(tmp_path / "tokenizer.json", padding={**SIDES, "pad_token": pad_token, **saved})
    assert assert_same_ids(tmp_path).padding_side == side


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"split_special_tokens": True}, "split_special_tokens"),
        ({"added_tokens_decoder": {"40": {"content": "<new>"}}}, "out of order"),
        ({"added_tokens_decoder": {"33": {"content": "J", "single_word": True}}}, "single_word"),
    ],
)
def test_what_esms_tokenizer_does_in_its_own_way_is_refused(tmp_path, settings, cause):
    folder = models.write_encoder(tmp_path / "esm", "esm")
    edit_json(folder / "tokenizer_config.json", **settings)
    assert cause in refusal(folder)


def test_t5_without_a_tokenizer_is_refused(tmp_path):
    message = refusal(write_weights(tmp_path / "t5", "t5"))
    assert "no tokenizer.json or spiece.model. Save the tokenizer that it was trained" in message


def test_another_padding_token_is_another_model(tmp_path):
    folder = models.write_encoder(tmp_path / "llama", "llama")
    with embank.launch(str(folder), tmp_path / "store") as bank:
        before = bank.view().id
        (folder / "special_tokens_map.json").write_text(json.dumps({"pad_token": "<unk>"}))
        assert bank.view().id != before


@pytest.mark.parametrize(
    ("architecture", "expected"),
    [("t5", 2), ("esm", 3), ("clip_text_model", None), ("qwen2", None)],
)
def test_a_view_tells_the_unknown_token(serve, tmp_path, architecture, expected):
    daemon = serve(models.write_encoder(tmp_path, architecture))
    with grpc.insecure_channel(f"unix:{daemon.store}/embank.sock") as channel:
        resolve = channel.unary_unary(
            "/embank.v1.BankService/ResolveView",
            embank_pb2.ResolveViewRequest.SerializeToString,
            embank_pb2.ResolveViewResponse.FromString,
        )
        view = resolve(embank_pb2.ResolveViewRequest(view={}), timeout=60)
    assert (view.unknown_id if view.HasField("unknown_id") else None) == expected
