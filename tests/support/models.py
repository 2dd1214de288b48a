"""Small random checkpoints mostly with real tokenizers, written by the reference libraries."""

import functools
import json
import shutil
import tempfile
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import sentencepiece
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from gpu_check.architectures import make_config, make_model
from support.model_edits import vocabularies
from support.programs import ROOT

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = make_config("bert").hidden_size
REAL = {
    "bert": "google-bert/bert-base-cased",
    "distilbert": "distilbert/distilbert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
}
# The real models whose weights `./dev test` downloads.
SMALL = {
    MINILM,
    REAL["distilbert"],
    "intfloat/e5-small-v2",
    "sentence-transformers/all-MiniLM-L12-v2",
}


def by_size(names):
    """As a test's parameters, of which the large models are left to `./dev test --all`."""
    return [
        pytest.param(name, marks=[] if name in SMALL else pytest.mark.extended) for name in names
    ]


def write_vocabulary(folder, architecture):
    """Just the files that an old checkpoint has."""
    if architecture == "deberta-v2":
        corpus = sorted((ROOT / "examples/demo/corpus").glob("*.txt"))
        specials = {"pad": "[PAD]", "bos": "[CLS]", "eos": "[SEP]", "unk": "[UNK]"}
        with (folder / "spm.model").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                input=corpus,
                model_writer=file,
                vocab_size=400,
                minloglevel=2,
                **{f"{role}_piece": piece for role, piece in specials.items()},
                **{f"{role}_id": number for number, role in enumerate(specials)},
            )
        return
    is_bpe = architecture in ("roberta", "qwen3")
    source = REAL.get(architecture, REAL["roberta" if is_bpe else "bert"])
    for name in ("vocab.json", "merges.txt") if is_bpe else ("vocab.txt",):
        shutil.copyfile(huggingface_hub.hf_hub_download(source, name), folder / name)


@functools.cache
def load_tokenizer(architecture):
    own_classes = {
        "deberta-v2": transformers.DebertaV2Tokenizer,
        "qwen3": transformers.Qwen2Tokenizer,
    }
    if architecture in own_classes:
        with tempfile.TemporaryDirectory() as folder:
            write_vocabulary(Path(folder), architecture)
            return own_classes[architecture].from_pretrained(folder)
    if architecture in ("camembert", "xlm-roberta"):
        # The real one has 250,000 tokens, which take seconds to load each time.
        return vocabularies.new_tokenizer("xlm-roberta")
    if architecture not in (*REAL, "electra", "ernie", "modernbert"):
        return vocabularies.new_tokenizer(architecture)
    borrowed = "roberta" if architecture == "modernbert" else "bert"
    return transformers.AutoTokenizer.from_pretrained(REAL.get(architecture, REAL[borrowed]))


def write_encoder(
    folder, architecture="bert", seed=0, head=transformers.AutoModel, shard_size="1GB", **settings
):
    tokenizer = load_tokenizer(architecture)
    settings = vocabularies.token_settings(architecture, tokenizer) | settings
    model = make_model(make_config(architecture, vocab_size=len(tokenizer), **settings), seed, head)
    model.save_pretrained(folder, max_shard_size=shard_size)
    tokenizer.save_pretrained(folder)
    return folder


def write_pipeline(folder, encoder, *later_modules, **settings):
    later_modules = later_modules or [modules.Pooling(WIDTH)]
    SentenceTransformer(
        modules=[modules.Transformer(str(encoder)), *later_modules], **settings
    ).save(str(folder), create_model_card=False)
    return folder


def rewrite_weights(folder, change):
    path = folder / "model.safetensors"
    safetensors.torch.save_file(
        change(safetensors.torch.load(path.read_bytes())), path, {"format": "pt"}
    )


def edit_json(path, **changes):
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps({**old, **changes}))
