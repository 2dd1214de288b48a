"""A tokenizer of a few hundred tokens for each architecture, the same in every run."""

import collections
import functools
import io
import json
import re
import tempfile
from pathlib import Path

import sentencepiece
import tokenizers
import transformers
from sentencepiece import sentencepiece_model_pb2

from support.model_edits.texts import TEXTS
from support.programs import ROOT

# Below the models' positions, as RoBERTa's must be.
MAX_LENGTH = 56
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>"]
RESIDUES = [
    "<cls>",
    "<pad>",
    "<eos>",
    "<unk>",
    *"LAGVSERTIDPKQNFYMHWCXBUZO.-",
    "<null_1>",
    "<mask>",
]
SENTINELS = 4


@functools.cache
def _lines():
    paths = sorted((ROOT / "examples/demo/corpus").glob("*.txt"))
    lines = [line for path in paths for line in path.read_text().splitlines()]
    # The emoji stays unknown.
    return [*lines, *(re.sub(r"😀|<\S+?>|\[\w+\]", "", text) for text in TEXTS), "<>[]|/_:"]


def _word_pieces(specials):
    """By hand, because the library's trainer breaks ties at random."""
    text = " ".join(_lines())
    letters = sorted(set("".join((text + text.lower()).split())))
    words = collections.Counter(re.findall(r"\w\w+", text)).most_common(100)
    pieces = [*specials, *letters, *(f"##{each}" for each in letters), *dict(words), "##ing"]
    return {piece: number for number, piece in enumerate(pieces)}


def _train_pairs(tokenizer, size, specials):
    tokenizer.train_from_iterator(_lines(), size, special_tokens=specials, show_progress=False)
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(pair) for pair in model["merges"]]}


def _byte_pairs(specials):
    return _train_pairs(tokenizers.ByteLevelBPETokenizer(), 420, specials)


def _letter_pairs(specials):
    """As Llama's and Gemma's, which spell an unknown letter in bytes."""
    each_byte = [f"<0x{byte:02X}>" for byte in range(256)]
    return _train_pairs(tokenizers.SentencePieceBPETokenizer(), 520, [*specials, *each_byte])


def _clip_pairs():
    """By hand, because the library's trainer numbers the ends of words at random."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    words = collections.Counter(re.findall("[a-z]{2,}", " ".join(_lines()).lower()))
    merges = {}
    for word, _ in words.most_common(60):
        for at in range(1, len(word)):
            merges[word[:at], word[at] + "</w>" * (at == len(word) - 1)] = None
    pieces = [*letters, *(f"{each}</w>" for each in letters), *map("".join, merges)]
    pieces += ["<|startoftext|>", "<|endoftext|>"]
    return {"vocab": {piece: number for number, piece in enumerate(pieces)}, "merges": [*merges]}


@functools.cache
def _sentencepiece_model(is_t5=False):
    specials = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    if is_t5:
        specials = {"pad": "<pad>", "eos": "</s>", "unk": "<unk>"}
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_lines()),
        model_writer=model,
        vocab_size=300,
        character_coverage=1,
        num_threads=1,
        minloglevel=2,
        **{f"{role}_piece": piece for role, piece in specials.items()},
        **{"bos_id": -1} | {f"{role}_id": number for number, role in enumerate(specials)},
    )
    return model.getvalue()


def unigrams(specials, mask):
    model = sentencepiece_model_pb2.ModelProto.FromString(_sentencepiece_model())
    pieces = [(each.piece, each.score) for each in model.pieces if each.type == each.NORMAL]
    return {
        "vocab": [*((each, 0.0) for each in specials), *pieces, (mask, 0.0)],
        "_spm_precompiled_charsmap": model.normalizer_spec.precompiled_charsmap,
    }


def _modernbert_tokenizer():
    """It has no class of its own, so its tokenizer.json is all there is."""
    specials = {role: f"[{role.upper()}]" for role in ("unk", "pad", "cls", "sep", "mask")}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(**_byte_pairs([*specials.values()])))
    backend.normalizer = tokenizers.normalizers.NFC()
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B [SEP]", [("[CLS]", 2), ("[SEP]", 3)]
    )
    return transformers.TokenizersBackend(
        tokenizer_object=backend,
        model_input_names=["input_ids", "attention_mask"],
        **{f"{role}_token": token for role, token in specials.items()},
    )


def _from_file(cls, content, **settings):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, cls.vocab_files_names["vocab_file"]).write_bytes(content)
        return cls.from_pretrained(folder, **settings)


def _t5_tokenizer():
    model = sentencepiece_model_pb2.ModelProto.FromString(_sentencepiece_model(is_t5=True))
    sentinels = [(f"<extra_id_{number}>", 0.0) for number in reversed(range(SENTINELS))]
    return transformers.T5Tokenizer(
        [*((each.piece, each.score) for each in model.pieces), *sentinels],
        extra_ids=SENTINELS,
        _spm_precompiled_charsmap=model.normalizer_spec.precompiled_charsmap,
    )


def new_tokenizer(architecture):
    """With no limit on its length."""
    match architecture:
        case "clip" | "clip_text_model":
            return transformers.CLIPTokenizer(**_clip_pairs())
        case "esm":
            return _from_file(transformers.EsmTokenizer, "\n".join(RESIDUES).encode())
        case "gemma2" | "gemma3" | "gemma3_text":
            pairs = _letter_pairs(["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"])
            return transformers.GemmaTokenizer(**pairs, add_bos_token=True)
        case "llama" | "llava" | "mistral" | "mistral3":
            pairs = _letter_pairs(["<unk>", "<s>", "</s>"])
            settings = {"add_bos_token": True, "pad_token": "</s>", "padding_side": "left"}
            return transformers.LlamaTokenizer(**pairs, **settings)
        case "mt5" | "t5" | "umt5":
            return _t5_tokenizer()
        case "camembert":
            return transformers.CamembertTokenizer(**unigrams(FAIRSEQ, "<mask>"))
        case "deberta-v2":
            specials = ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
            return transformers.DebertaV2Tokenizer(**unigrams(specials, "[MASK]"))
        case "modernbert":
            return _modernbert_tokenizer()
        case "mpnet":
            return transformers.MPNetTokenizer(_word_pieces([*FAIRSEQ, "[UNK]", "<mask>"]))
        case "qwen2" | "qwen2_5_vl" | "qwen2_vl" | "qwen3":
            return transformers.Qwen2Tokenizer(**_byte_pairs(["<|endoftext|>"]))
        case "roberta":
            return transformers.RobertaTokenizer(**_byte_pairs([*FAIRSEQ, "<mask>"]))
        case "gte" | "xlm-roberta":
            return transformers.XLMRobertaTokenizer(**unigrams(FAIRSEQ, "<mask>"))
    pieces = _word_pieces(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    return transformers.BertTokenizer(pieces, do_lower_case=architecture != "bert")


@functools.cache
def make_tokenizer(architecture):
    tokenizer = new_tokenizer(architecture)
    tokenizer.model_max_length = MAX_LENGTH
    return tokenizer


def token_settings(architecture, tokenizer):
    """What a config.json must know of its tokenizer."""
    roles = ["bos", "eos", "pad"] if architecture == "clip_text_model" else []
    return {f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in roles}


def write_bare_vocabulary(folder, architecture):
    """The files that the tokenizer's class reads if there is no tokenizer.json."""
    tokenizer = make_tokenizer(architecture)
    if not tokenizer.is_fast:
        tokenizer.save_vocabulary(str(folder), None)
        return
    model = tokenizer.backend_tokenizer.model
    if isinstance(model, tokenizers.models.Unigram):
        pieces = _sentencepiece_model(is_t5=isinstance(tokenizer, transformers.T5Tokenizer))
        (folder / tokenizer.vocab_files_names["vocab_file"]).write_bytes(pieces)
    else:
        model.save(str(folder))
