"""The soak's inputs, which never run out, and what transformers says their vectors are.

WordPiece drops white space and a store's key does not. So a sentence with a number written after
it, in spaces and tabs, is a real miss whose right vectors are known.
"""

import dataclasses
import pickle
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import embank
from bench.common import ROOT, Array

VIEWS: dict[str, dict[str, Any]] = {
    "sentence": {"pool": "mean", "normalize": False},
    "word": {"layers": [-1, -2], "pool": "first", "dtype": "float16"},
    "token": {"layers": [1], "dtype": "int8"},
}
# As shares of a row's largest value: the stored type's rounding, and a little for the arithmetic.
TOLERANCES = {"sentence": 2e-4, "word": 1e-3, "token": 5e-3}
MOST_TOKENS = 64
_BLANKS = str.maketrans("01", " \t")


class WrongReply(Exception):
    pass


@dataclasses.dataclass
class Reference:
    """Input `number` is sentence `number % len(sentences)`, followed by the quotient."""

    sentences: list[list[str]]
    rows: dict[str, list[Array]]  # For each level and sentence.

    def input(self, level: str, number: int) -> str | list[str]:
        variant, index = divmod(number, len(self.sentences))
        *words, last = self.sentences[index]
        words.append(last + f"{variant:b}".translate(_BLANKS))
        return words if level == "word" else " ".join(words)

    def check(self, level: str, numbers: Sequence[int], batch: embank.Batch, padded: bool) -> None:
        entries = [self.rows[level][number % len(self.sentences)] for number in numbers]
        expected = np.concatenate(entries)
        if batch.lengths.tolist() != [len(entry) for entry in entries]:
            raise WrongReply(f"wrong lengths at {level} level, among the inputs {numbers}")
        if padded:
            values, mask = batch.padded()
            if values[~mask].any():
                raise WrongReply(f"padding that is not zero at {level} level")
        found = values[mask] if padded else batch.values
        errors = np.abs(found - expected).max(1) / np.abs(expected).max(1)
        wrong = np.flatnonzero(~(errors <= TOLERANCES[level]))  # NaN is wrong too.
        if len(wrong):
            number = np.repeat(numbers, batch.lengths)[wrong[0]]
            raise WrongReply(
                f"a wrong vector at {level} level for {self.input(level, number)!r}: "
                f"off by {errors[wrong[0]]:.2g} of its largest value"
            )

    def save(self, path: Path) -> None:
        path.write_bytes(pickle.dumps(self))

    @staticmethod
    def load(path: Path) -> "Reference":
        reference: Reference = pickle.loads(path.read_bytes())
        return reference


def compute(model: str, count: int, seed: int) -> Reference:
    """Of `count` random sentences, one at a time."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    encoder = transformers.AutoModel.from_pretrained(model, dtype=torch.float32)
    corpus = sorted((ROOT / "examples/demo/corpus").glob("*.txt"))
    vocabulary = " ".join(path.read_text("utf-8") for path in corpus).split()
    generator = random.Random(seed)
    reference = Reference([], {level: [] for level in VIEWS})
    while len(reference.sentences) < count:
        words = generator.choices(vocabulary, k=1 + int(generator.expovariate(1 / 12)))
        tokens = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        if len(tokens.word_ids()) > MOST_TOKENS:
            continue
        if tokenizer(" ".join(words) + "\t ").input_ids != tokens.input_ids[0].tolist():
            raise SystemExit("the soak needs a model whose tokenizer drops white space, as BERT's.")
        with torch.inference_mode():
            layers = encoder(**tokens, output_hidden_states=True).hidden_states
        states = [layer[0].numpy() for layer in layers]
        firsts = [tokens.word_ids().index(word) for word in range(len(words))]
        reference.sentences.append(words)
        reference.rows["sentence"].append(states[-1].mean(0, keepdims=True))
        reference.rows["word"].append(np.concatenate([states[-1], states[-2]], 1)[firsts])
        reference.rows["token"].append(states[1])
    return reference
