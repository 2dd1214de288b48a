"""Run by flair's Python.

As `flair_factories.py FOLDER SENTENCES`, it writes small word vectors, fastText vectors and a
character language model, and what flair itself gives for their stack.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import (
    FastTextEmbeddings,
    FlairEmbeddings,
    StackedEmbeddings,
    TransformerWordEmbeddings,
    WordEmbeddings,
)
from flair.models import LanguageModel
from gensim.models import FastText, KeyedVectors


def stack(folder):
    return StackedEmbeddings(
        [
            WordEmbeddings(f"{folder}/words.gensim"),
            FlairEmbeddings(f"{folder}/characters.pt"),
            FastTextEmbeddings(f"{folder}/subwords.kv"),
        ]
    )


def without_context():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return TransformerWordEmbeddings(name, use_context_separator=False)


def write(folder, word_lists):
    torch.manual_seed(0)
    vectors = KeyedVectors(5)
    vectors.add_vectors(["rain", "hit", "Oslo"], torch.randn(3, 5).numpy())
    vectors.save(f"{folder}/words.gensim")
    FastText(word_lists, vector_size=3, min_count=1, bucket=50).wv.save(f"{folder}/subwords.kv")
    characters = Dictionary()
    for character in "\n abcdefghijklmnopqrstuvwxyz":
        characters.add_item(character)
    LanguageModel(characters, is_forward_lm=False, hidden_size=6, nlayers=1).save(
        folder / "characters.pt"
    )

    embeddings = stack(folder).eval()
    rows = []
    for sentence in map(Sentence, word_lists):
        embeddings.embed(sentence)
        rows += [word.embedding.numpy() for word in sentence]
    np.save(folder / "expected.npy", rows)


if __name__ == "__main__":
    write(Path(sys.argv[1]), json.loads(sys.argv[2]))
