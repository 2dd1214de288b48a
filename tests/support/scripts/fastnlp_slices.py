"""Run by fastNLP's Python: the example's tagger on a batch that is cut as DataParallel cuts it.

usage: fastnlp_slices.py ADDRESS EXAMPLES
"""

import runpy
import sys
import unittest

import fastNLP
import torch
from fastNLP.embeddings.torch import StackEmbedding

import embank
from embank.fastnlp import Embedding

SENTENCES = [["Rain", "hit", "Oslo", "on", "Monday"], ["It", "is", "wet"], ["Again"], ["So", "wet"]]

raises = unittest.TestCase().assertRaisesRegex
address, examples = sys.argv[1:]
view = embank.Client(address).view(level="word")
vocab = fastNLP.Vocabulary().add_word_lst([word for words in SENTENCES for word in words])
indices = [torch.tensor([vocab[word] for word in words]) for words in SENTENCES]
batch = torch.nn.utils.rnn.pad_sequence(indices, batch_first=True)

embed = Embedding(vocab, view)
assert (list(embed.parameters()), embed.state_dict()) == ([], {})
x, mask = view.get(SENTENCES).to_torch()
assert torch.equal(embed(batch), x)
assert torch.equal(embed.mask(batch), mask)
assert torch.equal(StackEmbedding([embed, embed])(batch), torch.cat([x, x], -1))

tagger = runpy.run_path(f"{examples}/fastnlp_tagger.py")["Tagger"](embed, 3)
losses = []
for words in batch.chunk(2):
    assert embed(words).shape[:2] == embed.mask(words).shape == (2, 5)
    losses.append(tagger(words, words % 3)["loss"])
torch.testing.assert_close(sum(losses) / 2, tagger(batch, batch % 3)["loss"])

unknown = torch.tensor([[vocab["Rain"], vocab["unseen"]]])
with raises(ValueError, "word 1 of sentence 0 was indexed as"):
    embed(unknown)
as_text = view.get([["Rain", "<unk>"]]).to_torch()[0]
assert torch.equal(Embedding(vocab, view, allow_unknown=True)(unknown), as_text)

with_ends = embank.Client(address).view(level="word", special_tokens=True)
for shifted in (with_ends, embank.Stack([with_ends, with_ends])):
    with raises(ValueError, "special_tokens"):
        Embedding(vocab, shifted)

vocab.add_word("unseen")
assert torch.equal(embed(torch.tensor([[vocab["unseen"]]])), view.get([["unseen"]]).to_torch()[0])
print(len(losses), "slices")
