"""Run by flair's Python: the largest difference from flair's word vectors.

usage: compare_with_flair.py ADDRESS MODEL < JOB

JOB is JSON, with lists of sentences under "plain", "long" and "context"; the last is one document.
Each is compared under every pooling and choice of layers. The last line printed is JSON too.
"""

import itertools
import json
import sys

import numpy as np
import torch
from flair.data import Sentence
from flair.embeddings import TransformerWordEmbeddings

import embank

POOLS = ("first", "last", "first_last", "mean")
LAYERS = (([-1], "concat"), ([-1, -2, -3, -4], "concat"), ("all", "mean"))
CONTEXT = 64

address, name = sys.argv[1:]
bank = embank.Client(address)
flair = TransformerWordEmbeddings(
    name, layers="all", fine_tune=False, use_context_separator=False
).eval()
all_layers = flair.layer_indexes
width = flair.embedding_length
forward = flair.model.forward
outputs = []


def forward_once(*arguments, **options):
    """One pass over a batch serves every choice."""
    if not outputs:
        outputs.append(forward(*arguments, **options))
    return outputs[0]


flair.model.forward = forward_once


def flair_rows(sentences, pool, layers, combine):
    flair.subtoken_pooling = pool
    flair.layer_indexes = all_layers if layers == "all" else layers
    flair.layer_mean = combine == "mean"
    parts = (1 if flair.layer_mean else len(layers)) * (2 if pool == "first_last" else 1)
    flair.embedding_length_internal = parts * width
    for sentence in sentences:
        sentence.clear_embeddings()
    flair.embed(sentences)
    return torch.stack([word.embedding for sentence in sentences for word in sentence]).numpy()


def difference(word_lists, context):
    choices = list(itertools.product(POOLS, LAYERS))
    stack = embank.Stack(
        bank.view(level="word", pool=pool, layers=layers, combine=combine, context=context)
        for pool, (layers, combine) in choices
    )
    flair.context_length = context
    sentences = [Sentence(words) for words in word_lists]
    Sentence.set_context_for_sentences(sentences)
    largest = 0.0
    for batch in stack.batches(embank.in_documents([word_lists]), 8, bucket=True):
        outputs.clear()
        group = [sentences[index] for index in batch.indices]
        for (pool, layers), ours in zip(choices, batch.parts, strict=True):
            largest = max(largest, np.abs(flair_rows(group, pool, *layers) - ours.values).max())
        for sentence in group:
            sentence.clear_embeddings()
    return float(largest)


job = json.load(sys.stdin)
print(json.dumps({key: difference(job[key], CONTEXT * (key == "context")) for key in job}))
