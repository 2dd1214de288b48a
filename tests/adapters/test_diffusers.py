"""PromptEncoder against the `encode_prompt` of diffusers' own pipelines."""

import functools
import inspect
import json
import os
import pickle
import re
import shutil
import subprocess
import sys

import psutil
import pytest
import torch

import embank
from embank._diffusers._families import STAND_INS
from embank.diffusers import PromptEncoder
from support import hub
from support.diffusion_pipelines import PIPELINES, WIDTH, load_pipeline, write_pipeline
from support.examples import TRAINERS, run_without_weights
from support.programs import ROOT, list_views

SHORT = "A photo of a red fox!"
MESSY = "  Caf&amp;eacute; <b>NAÃ¯VE</b>\n\tboats @dawn  雪 https://example.com/a.png  {x} "
LONG = "An oil painting of 2 boats at dawn, " * 150
CAPTIONS = ["", SHORT, MESSY, LONG]
NEGATIVES = ["blurry", "", LONG, "Low  quality"]
GUIDED = {"do_classifier_free_guidance": True}
# A pipeline is called with each of these that it has all the arguments of.
VARIATIONS = [
    {},
    {"prompt": ""},
    {"prompt": SHORT},
    {"prompt": [SHORT, SHORT.lower()]},
    {"prompt_2": CAPTIONS[::-1]},
    {"prompt_3": CAPTIONS[::-1]},
    {"do_classifier_free_guidance": False},
    {"prompt": SHORT, "negative_prompt": "blurry"},
    {"negative_prompt": NEGATIVES},
    {"negative_prompt": NEGATIVES, "negative_prompt_2": "an oil painting"},
    {"negative_prompt_2": NEGATIVES},
    {"negative_prompt_3": NEGATIVES},
    {"num_images_per_prompt": 3},
    {"num_images_per_prompt": 2, "negative_prompt": NEGATIVES},
    {"num_videos_per_prompt": 2, "negative_prompt": NEGATIVES},
    {"clip_skip": 0},
    {"clip_skip": 2, "negative_prompt": NEGATIVES},
    {"max_sequence_length": 9},
    {"max_sequence_length": 600},
    {"clean_caption": True, "negative_prompt": MESSY},
    {"complex_human_instruction": ["Describe the image.", "User Prompt: "]},
    {"complex_human_instruction": ["a"], "max_sequence_length": 20},
    {"lora_scale": 1.0},
]
RESULTS = {
    "sd": ["prompt_embeds", "negative_prompt_embeds"],
    "sdxl": [
        "prompt_embeds",
        "negative_prompt_embeds",
        "pooled_prompt_embeds",
        "negative_pooled_prompt_embeds",
    ],
    "flux": ["prompt_embeds", "pooled_prompt_embeds"],
    "sana": [
        "prompt_embeds",
        "prompt_attention_mask",
        "negative_prompt_embeds",
        "negative_prompt_attention_mask",
    ],
    "qwen": ["prompt_embeds", "prompt_embeds_mask"],
}
RESULTS.update(sd3=RESULTS["sdxl"], pixart=RESULTS["sana"], wan=RESULTS["sd"])


@pytest.fixture(scope="module", autouse=True)
def diffusers():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(os.environ["EMBANK_DIFFUSERS_PATH"])
        import diffusers

        diffusers.logging.set_verbosity_error()
        diffusers.logging.disable_progress_bar()
        yield diffusers


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    return functools.cache(lambda name: write_pipeline(tmp_path_factory.mktemp(name), name))


@pytest.fixture(scope="module")
def daemon(serve_module, tiny):
    return serve_module(tiny)


@pytest.fixture(scope="module")
def encoder_of(folder_of, daemon):
    return lambda name, **options: PromptEncoder(folder_of(name), store=daemon.store, **options)


def call(encoder, **arguments):
    """It fills in the arguments that have no default."""
    usual = {"prompt": CAPTIONS, "num_images_per_prompt": 1, **GUIDED}
    for each in inspect.signature(encoder.encode_prompt).parameters.values():
        if each.default is each.empty and each.kind is not each.VAR_KEYWORD:
            arguments.setdefault(each.name, usual.get(each.name))
    with torch.no_grad():
        return encoder.encode_prompt(**arguments)


def takes(encoder, arguments):
    return set(arguments) <= set(inspect.signature(encoder.encode_prompt).parameters)


def assert_close(results, expected, case=None, tolerance=1e-4):
    for position, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        where = f"result {position} of {case!r:.200}"
        if wanted is None:
            assert result is None, where
            continue
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), where
        assert result.is_contiguous(), where
        assert (result - wanted).abs().max() <= tolerance * wanted.abs().max(), where


@pytest.mark.parametrize("name", STAND_INS)
def test_the_arguments_are_the_pipelines(diffusers, name):
    def describe(kind):
        parameters = inspect.signature(kind.encode_prompt).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert describe(STAND_INS[name]) == describe(getattr(diffusers, name))


@pytest.mark.parametrize("name", PIPELINES)
def test_the_results_are_the_pipelines(folder_of, encoder_of, name):
    pipeline, encoder = load_pipeline(folder_of(name)), encoder_of(name)
    for case in VARIATIONS:
        if takes(pipeline, case):
            assert_close(call(encoder, **case), call(pipeline, **case), case)


@pytest.mark.parametrize("name", PIPELINES)
def test_given_embeddings_are_treated_as_the_pipeline_treats_them(folder_of, encoder_of, name):
    pipeline, encoder = load_pipeline(folder_of(name)), encoder_of(name)
    first = {"prompt": [SHORT, "boats"], "negative_prompt": ["blurry", "snow"]}
    results = call(pipeline, **{key: each for key, each in first.items() if takes(pipeline, [key])})
    given = dict(zip(RESULTS[name.split("-")[0]], results, strict=False))
    negative = {key: each for key, each in given.items() if key.startswith("negative")}
    positive = {key: each for key, each in given.items() if key not in negative}
    twice = {"num_videos_per_prompt" if name == "wan" else "num_images_per_prompt": 2}
    for case in [
        {"prompt": None, **given},
        {"prompt": None, **positive},
        {"prompt": None, **positive, "negative_prompt": ["a", "b"]},
        {"prompt": ["a", "b"], **negative},
        {"prompt": ["a", "b"], **negative, "do_classifier_free_guidance": False},
    ]:
        if takes(pipeline, case):
            expected = call(pipeline, **case, **twice)
            assert_close(call(encoder, **case, **twice), expected, list(case))


def test_sd3_can_leave_out_its_t5(folder_of, encoder_of):
    pipeline = load_pipeline(folder_of("sd3"), text_encoder_3=None, tokenizer_3=None)
    assert_close(call(encoder_of("sd3", without_t5=True)), call(pipeline))
    with pytest.raises(ValueError, match="without_t5 is for Stable Diffusion 3"):
        encoder_of("flux", without_t5=True)


@pytest.mark.parametrize("name", PIPELINES)
def test_results_have_the_device_and_dtype_that_are_asked_for(encoder_of, name):
    encoder = encoder_of(name)
    exact = call(encoder)
    narrowed = [
        each.bfloat16() if each is not None and each.is_floating_point() else each for each in exact
    ]
    assert_close(call(encoder.to(torch.bfloat16)), narrowed, tolerance=0)
    if name == "wan":
        assert_close(call(encoder, dtype=torch.float32), exact, tolerance=0)
    if name != "qwen-image":  # It reads its mask, and the meta device holds no values.
        assert all(each.is_meta for each in call(encoder, device="meta"))
        assert all(each.is_meta for each in call(encoder.to("meta")))
    assert_close(call(encoder.to("meta"), device="cpu"), narrowed, tolerance=0)


@pytest.mark.parametrize("name", PIPELINES)
def test_after_warm_only_new_captions_are_computed(daemon, encoder_of, name):
    encoder = encoder_of(name)
    captions = [f"{name}, fox, snow, {number}" for number in range(5)]
    options = {"clip_skip": 1, "complex_human_instruction": ["Describe:"], "clean_caption": True}
    options = {key: value for key, value in options.items() if takes(encoder, [key])}
    encoder.warm(iter(captions), group_size=2, progress=False, **options)
    if takes(encoder, GUIDED):
        options["do_classifier_free_guidance"] = False
    computed = daemon.status().computed
    call(encoder, prompt=captions, **options)
    assert daemon.status().computed == computed
    call(encoder, prompt=[f"snow, fox, {name}"], **options)
    assert daemon.status().computed > computed


@pytest.mark.parametrize("name", ["wan", "qwen-image"])
def test_padding_that_the_pipeline_discards_is_not_stored(serve, tiny, folder_of, name):
    store = serve(tiny).store
    encoder = PromptEncoder(folder_of(name), store=store, dtype="bfloat16")
    pipeline = load_pipeline(folder_of(name))
    assert_close(call(encoder, prompt=""), call(pipeline, prompt=""), tolerance=0.01)
    (view,) = list_views(store)
    assert view["options"]["dtype"] == "bfloat16"
    assert view["bytes"] < int(view["options"]["max_tokens"]) * WIDTH * 2 / 4


def test_it_finds_its_daemon_as_the_other_adapters_do(
    serve, folder_of, encoder_of, tmp_path, monkeypatch
):
    folder, expected = folder_of("flux"), call(encoder_of("flux"))
    with pytest.raises(embank.Error, match="Set EMBANK_STORE"):
        PromptEncoder(folder)

    monkeypatch.chdir(folder.parent)
    monkeypatch.setenv("EMBANK_STORE", str(tmp_path / "store"))
    launched = PromptEncoder(folder.name, memory="2GB", device="cpu")
    assert_close(call(launched), expected)
    pid = json.loads((tmp_path / "store/owner.json").read_text())["pid"]
    assert {"--memory=2GB", "--device=cpu"} <= set(psutil.Process(pid).cmdline())

    daemon = serve(folder / "text_encoder", folder / "text_encoder_2")
    monkeypatch.setenv("EMBANK_SERVER", daemon.address)
    assert_close(call(PromptEncoder(folder)), expected)
    assert daemon.status().computed == 2 * len(CAPTIONS)


def test_a_pipeline_on_the_hub(folder_of, encoder_of, tmp_path):
    script = (
        "import sys, torch; from embank.diffusers import PromptEncoder\n"
        "encoder = PromptEncoder(sys.argv[1], store='store')\n"
        "torch.save(encoder.encode_prompt(sys.argv[2]), 'results')"
    )
    with hub.Hub(folder_of("flux"), tmp_path) as server:
        env = {name: value for name, value in {**os.environ, **server.env}.items() if value}
        command = [sys.executable, "-c", script, f"{hub.NAME}@{hub.COMMITS['main']}", SHORT]
        subprocess.run(command, cwd=tmp_path, env=env, check=True, timeout=300)
    assert_close(torch.load(tmp_path / "results"), call(encoder_of("flux"), prompt=SHORT))


def test_a_pickle_works_in_the_workers_of_a_data_loader(encoder_of):
    encoder = encoder_of("flux").to(torch.float16)
    expected = encoder.encode_prompt(CAPTIONS)
    for collate in [encoder.encode_prompt, pickle.loads(pickle.dumps(encoder)).encode_prompt]:
        (results,) = torch.utils.data.DataLoader(CAPTIONS, 4, collate_fn=collate, num_workers=1)
        assert_close(results, expected, tolerance=0)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        *[(name, {"lora_scale": 0.5}, "no LoRA") for name in ["sd", "sdxl", "sd3", "flux", "sana"]],
        ("wan", {"negative_prompt": ["blurry"]}, "1 negative prompts for 4 prompts"),
        ("flux", {"prompt": None}, "either prompt or prompt_embeds"),
        ("flux", {"prompt": ["a", ["fox", "snow"]]}, "prompt 1 is .* must be a str"),
        ("sana", {"prompt_embeds": torch.zeros(4, 3, WIDTH)}, "prompt_attention_mask is missing"),
    ],
)
def test_an_argument_that_cannot_be_honoured_is_an_error(encoder_of, name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(encoder_of(name), **arguments)


def test_unknown_options_are_errors(encoder_of):
    with pytest.raises(TypeError, match="takes no 'torch_dtype'"):
        encoder_of("flux", torch_dtype=torch.float16)
    with pytest.raises(TypeError, match=r"takes no 'clip_skip'.*: prompt_2, max_sequence_length"):
        encoder_of("flux").warm(CAPTIONS, clip_skip=1)
    with pytest.raises(ValueError, match="group_size can't be -1"):
        encoder_of("flux").warm(CAPTIONS, group_size=-1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"_class_name": "QwenImageEditPipeline"}, "is a QwenImageEditPipeline, and"),
        ({"text_encoder_2": [None, None]}, "saved without its text_encoder_2"),
    ],
)
def test_a_pipeline_that_it_cannot_stand_in_for(daemon, folder_of, tmp_path, change, message):
    index = shutil.copytree(folder_of("flux"), tmp_path / "flux") / "model_index.json"
    index.write_text(json.dumps({**json.loads(index.read_text()), **change}))
    with pytest.raises(embank.Error, match=message):
        PromptEncoder(index.parent, store=daemon.store)


def test_a_folder_that_is_no_pipeline(folder_of, tmp_path):
    for folder in [folder_of("flux") / "text_encoder", tmp_path / "missing"]:
        with pytest.raises(embank.Error, match=r"cannot read model_index\.json"):
            PromptEncoder(folder)


def test_the_oldest_python_can_compile_it():
    package = ROOT / "client/python/src/embank"
    script = "import sys\nfor path in sys.argv[1:]: compile(open(path).read(), path, 'exec')"
    files = [package / "diffusers.py", *package.glob("_diffusers/*.py")]
    assert subprocess.call([os.environ["EMBANK_OLDEST_PYTHON"], "-c", script, *files]) == 0


def test_the_example_trains_a_lora_with_no_text_encoder(diffusers, serve, tmp_path):
    torch.manual_seed(0)
    small = {"block_out_channels": (16, 16), "layers_per_block": 1, "norm_num_groups": 4}
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        **small,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        **small,
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    folder = write_pipeline(tmp_path / "sd", "sd", unet=unet, vae=vae, scheduler=scheduler)
    daemon = serve(folder / "text_encoder")

    printed = run_without_weights(
        sys.executable,
        TRAINERS / "diffusion_lora.py",
        *[f"--model={folder}", f"--store={daemon.store}", f"--out={tmp_path / 'lora'}"],
        *["--size=16", "--steps=30", "--learning-rate=0.01"],
        PYTHONPATH=os.pathsep.join([os.environ["PYTHONPATH"], os.environ["EMBANK_DIFFUSERS_PATH"]]),
    )
    before, after = map(float, re.findall(r"^Loss \w+ training: ([\d.]+)", printed, re.MULTILINE))
    assert after < before
    # Six images, each with six orders of its tags, and the empty caption.
    assert 6 + 1 < daemon.status().computed <= 6 * 6 + 1
    pipeline = load_pipeline(folder)
    pipeline.load_lora_weights(tmp_path / "lora")
    assert list(pipeline.get_list_adapters()) == ["unet"]
