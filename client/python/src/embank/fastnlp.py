"""embank for fastNLP: a TokenEmbedding with no parameters.

embed = Embedding(vocabulary, bank.view("google-bert/bert-base-cased", level="word"))
x, mask = embed(words), embed.mask(words)
"""

from __future__ import annotations

import torch
from fastNLP import Vocabulary
from fastNLP.embeddings.torch.embedding import TokenEmbedding

from embank._view import Stack, View, require_a_row_for_each_word

__all__ = ["Embedding"]


class Embedding(TokenEmbedding):  # type: ignore[misc]
    """Turns word indices back into words, and those into a word-level view's vectors.

    A word that `vocab` lacks has lost its text, and is an error. So index every split, and add new
    text's words to `vocab` before indexing it: that changes no weights.

    Args:
        vocab: What the words were indexed with.
        dropout: Of the vectors. There is no word dropout, which would make every epoch all misses.
        allow_unknown: Encodes such a word as the text `vocab.unknown`, as for a corpus that has
            `<unk>` in it.
    """

    _placement: torch.Tensor
    allow_unknown = False

    def __init__(
        self,
        vocab: Vocabulary,
        view: View | Stack,
        dropout: float = 0.0,
        *,
        allow_unknown: bool = False,
    ) -> None:
        require_a_row_for_each_word(view)
        super().__init__(vocab, dropout=dropout)
        self.view = view
        self.allow_unknown = allow_unknown
        self._embed_size = view.width
        self.register_buffer("_placement", torch.empty(0), persistent=False)

    def mask(self, words: torch.Tensor) -> torch.Tensor:
        """True at real words. Unlike `seq_len_to_mask`, it is as wide as `words` in any slice."""
        return words.ne(self._word_pad_index)

    def forward(self, words: torch.Tensor) -> torch.Tensor:
        """From indices [sentences, width] to vectors [sentences, width, embedding_dim]."""
        vocab = self.get_word_vocab()
        sentences: list[list[str]] = []
        for indices in words.tolist():
            while indices and indices[-1] == self._word_pad_index:
                indices.pop()
            if vocab.unknown_idx in indices and not self.allow_unknown:
                raise ValueError(
                    f"word {indices.index(vocab.unknown_idx)} of sentence {len(sentences)} was "
                    f"indexed as {vocab.unknown!r}, so its text is lost. Add every word to the "
                    "vocabulary before indexing, with no min_freq or max_size."
                )
            sentences.append([vocab.to_word(index) for index in indices])
        batch = self.view.get(sentences, pad_to=words.shape[1])
        x: torch.Tensor = self.dropout(batch.to_torch(words.device, self._placement.dtype)[0])
        return x

    def extra_repr(self) -> str:
        return repr(self.view)
