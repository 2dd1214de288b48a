"""Small random pipelines, with their tokenizers' files laid out as the published ones have them."""

import inspect
import io
import json

import sentencepiece
import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers, trainers

TEXT = [
    "a photo of a red fox in the snow, sharp focus!",
    "An oil painting of 2 boats at dawn; blurry, low quality.",
    "Describe the image & its colours: café, naïve <b>style</b> (masterpiece)",
]
WIDTH = 48
GATED_T5 = {
    "d_kv": 8,
    "d_ff": 64,
    "num_layers": 2,
    "num_heads": 4,
    "feed_forward_proj": "gated-gelu",
}
DECODER = {
    "hidden_size": WIDTH,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}


def write_json(path, contents):
    path.write_text(json.dumps(contents), "utf-8")


def train_bpe(pre_tokenizer, **settings):
    """The tokens in the order of their ids, and the merges."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(TEXT, trainers.BpeTrainer(show_progress=False, **settings))
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [tuple(m) for m in model["merges"]]


def number(tokens):
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def write_bpe(folder, vocabulary, merges):
    write_json(folder / "vocab.json", vocabulary)
    lines = ["#version: 0.2", *map(" ".join, merges)]
    (folder / "merges.txt").write_text("\n".join(lines) + "\n", "utf-8")


def clip_tokenizer(folder, pad_token="<|endoftext|>"):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = pre_tokenizers.Sequence([pre_tokenizers.Whitespace(), pre_tokenizers.ByteLevel(False)])
    tokens, merges = train_bpe(words, end_of_word_suffix="</w>")
    start, end = "<|startoftext|>", "<|endoftext|>"
    vocabulary = number([*alphabet, *(each + "</w>" for each in alphabet), *tokens, start, end])
    write_bpe(folder, vocabulary, merges)
    special = {"bos_token": start, "eos_token": end, "unk_token": end, "pad_token": pad_token}
    write_json(folder / "special_tokens_map.json", special)
    settings = {"add_prefix_space": False, "do_lower_case": True, "errors": "replace"}
    return {"tokenizer_class": "CLIPTokenizer", "model_max_length": 77, **special, **settings}


def open_clip_tokenizer(folder):
    return clip_tokenizer(folder, pad_token="!")


def slow_t5_tokenizer(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXT),
        model_writer=model,
        vocab_size=90,
        hard_vocab_limit=False,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
        num_threads=1,
    )
    (folder / "spiece.model").write_bytes(model.getvalue())
    special = {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"}
    write_json(folder / "special_tokens_map.json", special)
    settings = {"extra_ids": 100, "legacy": True, "model_max_length": 512}
    return {"tokenizer_class": "T5Tokenizer", **special, **settings}


def t5_tokenizer(folder):
    config = slow_t5_tokenizer(folder)
    write_json(folder / "tokenizer_config.json", config)
    converted = transformers.T5Tokenizer.from_pretrained(folder)
    converted.backend_tokenizer.save(str(folder / "tokenizer.json"))
    return config


def gemma_tokenizer(folder):
    tokens, merges = train_bpe(pre_tokenizers.Metaspace(prepend_scheme="never"))
    special = {f"{name}_token": f"<{name}>" for name in ("pad", "eos", "bos", "unk")}
    raw_bytes = [f"<0x{byte:02X}>" for byte in range(256)]
    vocabulary = number([*special.values(), "<mask>", *raw_bytes, *tokens])
    tokenizer = transformers.GemmaTokenizer(vocabulary, merges, add_bos_token=True)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"add_bos_token": True, "add_eos_token": False, "model_max_length": int(1e30)}
    return {"tokenizer_class": "GemmaTokenizer", **special, **settings}


def qwen_tokenizer(folder):
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokens, merges = train_bpe(pre_tokenizers.ByteLevel(False), initial_alphabet=alphabet)
    write_bpe(folder, number(tokens), merges)
    special = dict(enumerate(["<|endoftext|>", "<|im_start|>", "<|im_end|>"], len(tokens)))
    write_json(folder / "added_tokens.json", {token: index for index, token in special.items()})
    flags = {"lstrip": False, "rstrip": False, "normalized": False, "single_word": False}
    return {
        "tokenizer_class": "Qwen2Tokenizer",
        "added_tokens_decoder": {
            index: {"content": token, "special": True, **flags} for index, token in special.items()
        },
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "unk_token": None,
        "model_max_length": 131072,
    }


def clip(size, kind=transformers.CLIPTextModel, **settings):
    # The published configs have these ids, which are not the tokenizer's.
    ids = {"bos_token_id": 0, "eos_token_id": 2, "pad_token_id": 1}
    shape = {
        "hidden_size": 16,
        "intermediate_size": 32,
        "num_hidden_layers": 4,
        "num_attention_heads": 2,
    }
    return kind(
        transformers.CLIPTextConfig(vocab_size=size, projection_dim=24, **ids, **shape, **settings)
    )


def masked_clip(size):
    return clip(size, use_attention_mask=True)


def projected_clip(size):
    return clip(size, transformers.CLIPTextModelWithProjection, hidden_act="gelu")


def t5(size):
    return transformers.T5EncoderModel(
        transformers.T5Config(vocab_size=size, d_model=WIDTH, **GATED_T5)
    )


def umt5(size):
    return transformers.UMT5EncoderModel(
        transformers.UMT5Config(vocab_size=size, d_model=WIDTH, **GATED_T5)
    )


def gemma(size):
    return transformers.Gemma2Model(
        transformers.Gemma2Config(vocab_size=size, head_dim=16, **DECODER)
    )


def qwen(size):
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [2, 2, 2]}
    ids = {"bos_token_id": size - 3, "eos_token_id": size - 1}
    config = transformers.Qwen2_5_VLConfig(
        text_config={"vocab_size": size, "rope_parameters": rope, **ids, **DECODER},
        vision_config={
            "depth": 1,
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_heads": 2,
            "out_hidden_size": WIDTH,
        },
    )
    return transformers.Qwen2_5_VLForConditionalGeneration(config)


CLIP, OPEN_CLIP = (clip, clip_tokenizer), (projected_clip, open_clip_tokenizer)
SD3_CLIPS = [(projected_clip, clip_tokenizer), OPEN_CLIP]
# Each one's class, its encoders in their order, and further entries of model_index.json.
PIPELINES = {
    "sd": ("StableDiffusionPipeline", [CLIP], {"requires_safety_checker": False}),
    "sd-masked": (
        "StableDiffusionInpaintPipeline",
        [(masked_clip, open_clip_tokenizer)],
        {"requires_safety_checker": False},
    ),
    "sdxl": ("StableDiffusionXLPipeline", [CLIP, OPEN_CLIP], {}),
    "sdxl-refiner": (
        "StableDiffusionXLImg2ImgPipeline",
        [None, OPEN_CLIP],
        {"force_zeros_for_empty_prompt": False},
    ),
    "sd3": ("StableDiffusion3Pipeline", [*SD3_CLIPS, (t5, t5_tokenizer)], {}),
    "sd3-without-t5": ("StableDiffusion3Pipeline", [*SD3_CLIPS, None], {}),
    "flux": ("FluxPipeline", [CLIP, (t5, t5_tokenizer)], {}),
    "pixart-alpha": ("PixArtAlphaPipeline", [(t5, slow_t5_tokenizer)], {}),
    "pixart-sigma": ("PixArtSigmaPipeline", [(t5, slow_t5_tokenizer)], {}),
    "sana": ("SanaPipeline", [(gemma, gemma_tokenizer)], {}),
    "wan": ("WanPipeline", [(umt5, t5_tokenizer)], {}),
    "qwen-image": ("QwenImagePipeline", [(qwen, qwen_tokenizer)], {}),
}


def write_encoder(folder, suffix, make_model, write_tokenizer):
    """Returns its entries for model_index.json."""
    files = folder / f"tokenizer{suffix}"
    files.mkdir(parents=True)
    config = write_tokenizer(files)
    write_json(files / "tokenizer_config.json", config)
    kind = config["tokenizer_class"]
    model = make_model(len(getattr(transformers, kind).from_pretrained(files)))
    with torch.no_grad():
        for parameter in model.parameters():  # Or each norm would have the same weights.
            parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder / f"text_encoder{suffix}")
    fast = "Fast" if (files / "tokenizer.json").exists() else ""
    return {
        f"text_encoder{suffix}": ["transformers", type(model).__name__],
        f"tokenizer{suffix}": ["transformers", kind + fast],
    }


def write_pipeline(folder, name, **components):
    """`components` are diffusers' own, such as a UNet. The pipeline lacks those not given."""
    import diffusers

    kind, encoders, settings = PIPELINES[name]
    parameters = inspect.signature(getattr(diffusers, kind)).parameters.values()
    index = {each.name: [None, None] for each in parameters if each.default is each.empty}
    torch.manual_seed(0)
    for suffix, encoder in zip(["", "_2", "_3"], encoders, strict=False):
        if encoder:
            index.update(write_encoder(folder, suffix, *encoder))
    if name.startswith("sd3"):
        components["transformer"] = diffusers.SD3Transformer2DModel(
            sample_size=4,
            num_layers=1,
            attention_head_dim=4,
            num_attention_heads=1,
            joint_attention_dim=WIDTH,
            caption_projection_dim=4,
            pooled_projection_dim=48,
        )
    for component, model in components.items():
        model.save_pretrained(folder / component)
        index[component] = ["diffusers", type(model).__name__]
    index.update(settings, _class_name=kind, _diffusers_version=diffusers.__version__)
    write_json(folder / "model_index.json", index)
    return folder


def load_pipeline(folder, **components):
    import diffusers

    index = json.loads((folder / "model_index.json").read_text())
    absent = {name: None for name, entry in index.items() if entry == [None, None]}
    pipeline = diffusers.DiffusionPipeline.from_pretrained(folder, **{**absent, **components})
    if isinstance(pipeline.text_encoder, transformers.CLIPTextModel):
        # For clip_skip, diffusers 0.43 reads an attribute that transformers 5.27 no longer has.
        vars(pipeline.text_encoder).setdefault("text_model", pipeline.text_encoder)
    return pipeline
