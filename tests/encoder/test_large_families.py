"""What the encoders of image, video and protein models need beyond BERT's: padding, the last
norm, CLIP's pooling, scaled positions, and the text parts of vision-language checkpoints."""

import json

import numpy as np
import pytest
import torch
import transformers

import embank
from gpu_check.architectures import SETTINGS, TOLERANCES, VARIANTS, make_config, make_model
from gpu_check.exactness import save_with_numbers
from support import models
from support.programs import fail

LENGTHS = (1, 7, 39, 40, 55)
LIMIT = 40
PAD = 1
SMALL_VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def draw_ids(length):
    return np.random.default_rng(length).integers(3, 99, length).tolist()


def as_text(ids):
    return " ".join(map(str, ids))


def assert_near(found, expected, tolerance=1e-4):
    expected = np.asarray(expected.detach() if torch.is_tensor(expected) else expected)
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


def small(architecture, head=transformers.AutoModel, **settings):
    return make_model(make_config(architecture, vocab_size=100, **settings), head=head)


@pytest.fixture
def load(owner_of_many, tmp_path):
    """Saves a model, and gives a function that makes views of it."""

    def load(model, name="model", edit=None, **tokenizer):
        folder = save_with_numbers(model, tmp_path / name, **tokenizer)
        if edit:
            path = folder / "config.json"
            path.write_text(json.dumps(edit(json.loads(path.read_text()))))
        return owner_of_many(folder).view

    return load


@pytest.fixture(scope="module")
def owner_of_many(daemon):
    return lambda folder: embank.launch([folder], daemon.store)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("name", [name for name in VARIANTS if "deberta" not in name])
def test_padded_positions_have_the_states_that_transformers_gives(load, name, side):
    model = small(**VARIANTS[name])
    view_of = load(model, pad_token="<pad>", padding_side=side)
    own = [draw_ids(length) for length in LENGTHS]
    ids = [each[:LIMIT] + [PAD] * (LIMIT - len(each)) for each in own]
    if side == "left":
        ids = [[PAD] * (LIMIT - len(each)) + each[:LIMIT] for each in own]
    ids = torch.tensor(ids)
    for padding, mask in [("unmasked", torch.ones_like(ids)), ("masked", (ids != PAD).long())]:
        expected = model(ids, attention_mask=mask).last_hidden_state.detach().numpy()
        # Without PyTorch's own attention, a position that sees no token has no defined state.
        is_eager = model.config._attn_implementation == "eager" and name == "gemma2"
        defined = mask.bool().numpy() | (not is_eager)
        for precision in ("float32", "bfloat16"):
            view = view_of(level="token", max_tokens=LIMIT, padding=padding, precision=precision)
            batch = view.get(own)
            found = batch.values.reshape(expected.shape)
            assert_near(found[defined], expected[defined], max(TOLERANCES[precision] * 2, 1e-4))
            assert batch.ids.tolist() == ids.flatten().tolist()
            assert (batch.word_ids == -2).tolist() == (ids == PAD).flatten().tolist()
            assert batch.truncated.tolist() == [length > LIMIT for length in LENGTHS]


def test_only_a_view_with_padding_stores_any(load):
    view_of = load(small("t5"), pad_token="<pad>")
    options = {"level": "token", "max_tokens": LIMIT, "overflow": "truncate"}
    plain, masked = view_of(**options), view_of(**options, padding="masked")
    assert view_of(**options, padding="none").id == plain.id
    both = [view.get(["5 6 7", ""]) for view in (plain, masked)]
    assert [batch.lengths.tolist() for batch in both] == [[3, 0], [LIMIT, LIMIT]]
    assert_near(both[1][0][:3], both[0][0], 1e-6)
    assert len(masked.tokenize(["5"])[0].ids) == LIMIT


def test_padding_that_makes_no_sense_is_refused(load):
    view_of = load(small("t5"), pad_token="<pad>")
    for options, message in [
        ({"level": "sentence"}, "only at token level"),
        ({"level": "word"}, "only at token level"),
        ({"level": "token", "overflow": "window"}, "window"),
        ({"level": "token", "context": 4}, "context"),
    ]:
        with pytest.raises(embank.ViewError, match=message):
            view_of(padding="masked", **options)
    deberta = load(small("deberta-v2"), "deberta", pad_token="<pad>")
    with pytest.raises(embank.InputError, match="no masked padding"):
        deberta(level="token", padding="masked").get(["5"])
    with pytest.raises(embank.ViewError, match="has none"):
        load(small("llama"), "other")(level="token", padding="masked")


def test_final_norm_goes_with_any_layer_or_none(load):
    model, ids = small("clip_text_model"), draw_ids(9)
    view_of = load(model)
    raw = []
    model.encoder.layers[-1].register_forward_hook(lambda _, __, output: raw.append(output))
    output = model(torch.tensor([ids]), output_hidden_states=True)
    earlier, norm = output.hidden_states[-2][0], model.final_layer_norm
    for final_norm, expected in [
        (None, [earlier, output.last_hidden_state[0]]),
        (True, [norm(earlier), output.last_hidden_state[0]]),
        (False, [earlier, raw[0][0]]),
    ]:
        view = view_of(level="token", layers=[-2, -1], final_norm=final_norm)
        assert_near(view.get([ids]).values, torch.cat(expected, 1))
    assert view_of(final_norm=True).id == view_of().id
    assert (
        view_of(level="token", layers=1, final_norm=False).id == view_of(level="token", layers=1).id
    )


@pytest.mark.parametrize("end_id", [2, 50])
@pytest.mark.parametrize("kind", ["CLIPTextModel", "CLIPTextModelWithProjection", "CLIPModel"])
def test_clip_pools_and_projects_as_its_class_does(load, kind, end_id):
    config = make_config("clip_text_model", vocab_size=100, eos_token_id=end_id)
    if kind == "CLIPModel":
        config = transformers.CLIPConfig(
            text_config=config.to_dict(), vision_config=SMALL_VISION, projection_dim=20
        )
    model = make_model(config, head=getattr(transformers, kind))
    # The end is not the last token, nor does it have the highest id.
    ids = [4, 9, 50, 97, 50, 8]
    if kind == "CLIPModel":
        expected = model.get_text_features(torch.tensor([ids])).pooler_output
    else:
        output = model(torch.tensor([ids]))
        expected = output.pooler_output if kind == "CLIPTextModel" else output.text_embeds
    assert_near(load(model)().get([as_text(ids)]).values, expected)


def vision_language(kind):
    text = {"llava": "llama", "mistral3": "mistral", "gemma3": "gemma3_text"}.get(kind, "qwen2")
    settings, vision = make_config(text, vocab_size=100).to_dict(), SMALL_VISION
    if text == "qwen2":
        del settings["model_type"]
        settings["rope_parameters"] = {"type": "mrope", "mrope_section": [2, 1, 1]}
        vision = {"depth": 1, "embed_dim": 16, "num_heads": 2, "out_hidden_size": 32, **vision}
    config = transformers.AutoConfig.for_model(kind, text_config=settings, vision_config=vision)
    return make_model(config, head=transformers.AutoModelForImageTextToText)


@pytest.mark.parametrize("kind", ["gemma3", "llava", "mistral3", "qwen2_vl", "qwen2_5_vl"])
def test_the_text_part_of_a_vision_language_model(load, kind):
    model, ids = vision_language(kind), draw_ids(30)
    expected = model.model(torch.tensor([ids])).last_hidden_state[0]
    edits = {"whole": (model, None), "headless": (model.model, None)}
    if kind.startswith("qwen2"):
        edits["flat"] = (model, lambda config: {**config.pop("text_config"), **config})
    for name, (saved, edit) in edits.items():
        assert_near(load(saved, name, edit)(level="token").get([ids]).values, expected)


LINEAR = {"rope_type": "linear", "factor": 8.0}


@pytest.mark.parametrize(
    ("architecture", "older"),
    [
        ("llama", {"rope_theta": 50.0, "rope_scaling": {"type": "linear", "factor": 4.0}}),
        ("llama", {"is_causal": False}),
        ("mistral", {"sliding_window": None}),
        ("mistral", {"is_causal": False}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
        ("gemma2", {"attn_logit_softcapping": None}),
        ("gemma3_text", {"rope_scaling": LINEAR, "rope_theta": 90.0, "rope_local_base_freq": 9.0}),
        ("nomic_bert", {"auto_map": {"AutoModel": "own.Model"}, "n_embd": 32, "prenorm": False}),
    ],
)
def test_settings_as_published_checkpoints_spell_them(owner_of_many, tmp_path, architecture, older):
    folder = save_with_numbers(small(architecture), tmp_path)
    config = json.loads((folder / "config.json").read_text())
    for derived in ("rope_parameters", "layer_types"):
        config.pop(derived, None)
    (folder / "config.json").write_text(json.dumps({**config, **older}))
    ids = draw_ids(50)
    model = transformers.AutoModel.from_pretrained(folder, trust_remote_code=False)
    expected = model(torch.tensor([ids])).last_hidden_state[0]
    assert_near(owner_of_many(folder).view(level="token").get([ids]).values, expected)


def test_esm_uses_its_saved_rates_and_runs_past_its_positions(load):
    model, ids = small("esm"), [*draw_ids(150), SETTINGS["esm"]["mask_token_id"]]
    model.rotary_emb.inv_freq.mul_(1.01)
    found = load(model)(level="token", max_tokens=200).get([ids]).values
    assert_near(found, model(torch.tensor([ids])).last_hidden_state[0])


@pytest.mark.parametrize(
    ("architecture", "changes", "message"),
    [
        ("llama", {"rope_scaling": {"rope_type": "yarn", "factor": 2.0}}, '"yarn"'),
        ("llama", {"rope_scaling": {"rope_type": "linear"}}, '"factor" is missing'),
        ("mistral", {"layer_types": ["full_attention"] * 3}, "Ministral"),
        ("gemma2", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("esm", {"position_embedding_type": "absolute"}, "only ESM-2"),
        ("nomic_bert", {"rotary_emb_base": 10_000}, "rotary_emb_base"),
        ("nomic_bert", {"moe_every_n_layers": 2}, "moe_every_n_layers"),
        ("gte", {"logn_attention_scale": True}, "logn_attention_scale"),
        ("t5", {"is_decoder": True}, "one-way"),
    ],
)
def test_what_is_not_understood_is_refused(tmp_path, architecture, changes, message):
    folder = save_with_numbers(small(architecture), tmp_path / "model")
    models.edit_json(folder / "config.json", **changes)
    assert message in fail("get", "5", "--model", folder, "--store", tmp_path / "store")
