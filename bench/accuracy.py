"""The largest difference from the Python libraries, over whole corpora."""

import itertools
from typing import Any

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

import embank
from bench import common

CORPORA = ("en_ewt-ud-dev.conllu", "zh_gsdsimp-ud-dev.conllu")
# With each, the step through the corpora.
SENTENCE_MODELS = {
    common.MINILM: 1,
    "intfloat/e5-small-v2": 1,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 1,
    "sentence-transformers/all-mpnet-base-v2": 20,
}
ENCODERS = {
    common.BERT: 1,
    "FacebookAI/roberta-base": 1,
    "FacebookAI/xlm-roberta-base": 1,
    "distilbert/distilbert-base-uncased": 1,
    "answerdotai/ModernBERT-base": 20,
}
LAYERS = [-1, -2, -3, -4]


def sentence_difference(bank: embank.Client, name: str, texts: list[str]) -> float:
    expected = SentenceTransformer(name, device="cpu").encode(texts, batch_size=8)
    return float(np.abs(bank.view().get(texts).values - expected).max())


def check_token_ids(bank: embank.Client, name: str, texts: list[str]) -> None:
    expected = transformers.AutoTokenizer.from_pretrained(name)(texts).input_ids
    if [list(tokens.ids) for tokens in bank.view(level="token").tokenize(texts)] != expected:
        raise SystemExit(f"{name} tokenizes a text in another way")


def state_differences(bank: embank.Client, name: str, sentences: list[list[str]]) -> list[float]:
    """At token level and at word level."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    if "ModernBERT" in name:  # transformers 4 does this itself.
        tokenizer.backend_tokenizer.pre_tokenizer.add_prefix_space = True
    model = transformers.AutoModel.from_pretrained(name)
    encoded = tokenizer(sentences, is_split_into_words=True)
    stack = embank.Stack(bank.view(level=level, layers=LAYERS) for level in ("token", "word"))
    tokens, words = stack.get(sentences).parts

    def length(index: int) -> int:
        return len(encoded.input_ids[index])

    differences: list[tuple[Any, Any]] = []
    for _, alike in itertools.groupby(sorted(range(len(sentences)), key=length), length):
        group = list(alike)
        with torch.inference_mode():
            ids = torch.tensor([encoded.input_ids[index] for index in group])
            states = model(ids, output_hidden_states=True).hidden_states
        for index, rows in zip(
            group, torch.cat([states[k] for k in LAYERS], -1).numpy(), strict=True
        ):
            owners = encoded.word_ids(index)
            firsts = [
                rows[owners.index(word)] if word in owners else 0 * rows[0]
                for word in range(len(sentences[index]))
            ]
            differences.append(
                (np.abs(tokens[index] - rows).max(), np.abs(words[index] - firsts).max())
            )
    return list(map(float, np.max(differences, 0)))


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    common.print_table(["Model", "English", "Chinese"], [])
    for name, least_step in {**SENTENCE_MODELS, **ENCODERS}.items():
        cells, step = [], max(least_step, context.every)
        with common.serve(context.scratch / "store", name, "--device=cpu") as daemon:
            for corpus in CORPORA:
                if name in SENTENCE_MODELS:
                    found = [sentence_difference(daemon.bank, name, context.texts(corpus)[::step])]
                else:
                    check_token_ids(daemon.bank, name, context.texts(corpus))
                    found = state_differences(daemon.bank, name, context.sentences(corpus)[::step])
                cells.append(" / ".join(f"{each:.1e}" for each in found))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
