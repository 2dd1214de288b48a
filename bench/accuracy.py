"""The largest difference from the Python libraries, over whole corpora."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

import embank
from bench import common
from bench.common import Array

CORPORA = ("en_ewt-ud-dev.conllu", "zh_gsdsimp-ud-dev.conllu")
SENTENCE_MODELS = (
    common.MINILM,
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
)
ENCODERS = (
    common.BERT,
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "distilbert/distilbert-base-uncased",
    "answerdotai/ModernBERT-base",
)
LAYERS = [-1, -2, -3, -4]


def reference_rows(name: str, inputs: list[Any], level: str) -> Iterator[Array]:
    """`inputs` should be sorted by length, so that little is padded."""
    words = level == "word"
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        name, **({"add_prefix_space": True} if words else {})
    )
    if words and "ModernBERT" in name:  # transformers 4 does this itself.
        tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True
    model = transformers.AutoModel.from_pretrained(name)
    for first in range(0, len(inputs), 16):
        group = inputs[first : first + 16]
        encoded = tokenizer(group, is_split_into_words=words, padding=True, return_tensors="pt")
        with torch.inference_mode():
            states = model(**encoded, output_hidden_states=True).hidden_states
        for index, rows in enumerate(torch.cat([states[layer] for layer in LAYERS], -1).numpy()):
            if words:
                owners = encoded.word_ids(index)
                yield np.stack(
                    [
                        rows[owners.index(word)] if word in owners else 0 * rows[0]
                        for word in range(len(group[index]))
                    ]
                )
            else:
                yield rows[: encoded.attention_mask[index].sum()]


def difference(bank: embank.Client, name: str, level: str, inputs: list[Any]) -> float:
    if level == "sentence":
        return float(
            np.abs(
                bank.view().get(inputs).values
                - SentenceTransformer(name, device="cpu").encode(inputs)
            ).max()
        )
    inputs = sorted(inputs, key=len)
    ours = bank.view(level=level, layers=LAYERS).get(inputs)
    return max(
        float(np.abs(ours[index] - rows).max())
        for index, rows in enumerate(reference_rows(name, inputs, level))
    )


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    common.print_table(["Model", "Level", "English", "Chinese"], [])
    for name in SENTENCE_MODELS + ENCODERS:
        with common.serve(context.scratch / "store", name, "--device=cpu") as daemon:
            for level in ("sentence",) if name in SENTENCE_MODELS else ("token", "word"):
                read = context.sentences if level == "word" else context.texts
                found = [difference(daemon.bank, name, level, read(corpus)) for corpus in CORPORA]
                print(f"| {name} | {level} | {found[0]:.1e} | {found[1]:.1e} |", flush=True)
