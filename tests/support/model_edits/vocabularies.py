"""A tokenizer of a few hundred tokens for each architecture, the same in every run."""

import collections
import functools
import io
import json
import re

import sentencepiece
import tokenizers
import transformers
from sentencepiece import sentencepiece_model_pb2

from support.model_edits.texts import TEXTS
from support.programs import ROOT

# Below the models' positions, as RoBERTa's must be.
MAX_LENGTH = 56
FAIRSEQ = ["<s>", "<pad>", "</s>", "<unk>"]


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


def _byte_pairs(specials):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(_lines(), 420, special_tokens=specials, show_progress=False)
    model = json.loads(trained.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(pair) for pair in model["merges"]]}


@functools.cache
def _sentencepiece_model():
    specials = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_lines()),
        model_writer=model,
        vocab_size=300,
        character_coverage=1,
        num_threads=1,
        minloglevel=2,
        **{f"{role}_piece": piece for role, piece in specials.items()},
        **{f"{role}_id": number for number, role in enumerate(specials)},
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


def _make_tokenizer(architecture):
    match architecture:
        case "camembert":
            return transformers.CamembertTokenizer(**unigrams(FAIRSEQ, "<mask>"))
        case "deberta-v2":
            specials = ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]
            return transformers.DebertaV2Tokenizer(**unigrams(specials, "[MASK]"))
        case "modernbert":
            return _modernbert_tokenizer()
        case "mpnet":
            return transformers.MPNetTokenizer(_word_pieces([*FAIRSEQ, "[UNK]", "<mask>"]))
        case "qwen3":
            return transformers.Qwen2Tokenizer(**_byte_pairs(["<|endoftext|>"]))
        case "roberta":
            return transformers.RobertaTokenizer(**_byte_pairs([*FAIRSEQ, "<mask>"]))
        case "xlm-roberta":
            return transformers.XLMRobertaTokenizer(**unigrams(FAIRSEQ, "<mask>"))
    pieces = _word_pieces(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    return transformers.BertTokenizer(pieces, do_lower_case=architecture != "bert")


@functools.cache
def make_tokenizer(architecture):
    tokenizer = _make_tokenizer(architecture)
    tokenizer.model_max_length = MAX_LENGTH
    return tokenizer


def write_bare_vocabulary(folder, architecture):
    """The files that the tokenizer's class reads if there is no tokenizer.json."""
    tokenizer = make_tokenizer(architecture)
    model = tokenizer.backend_tokenizer.model
    if isinstance(model, tokenizers.models.Unigram):
        (folder / tokenizer.vocab_files_names["vocab_file"]).write_bytes(_sentencepiece_model())
    else:
        model.save(str(folder))
