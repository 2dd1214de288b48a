"""embank for ACE (Alibaba-NLP/ACE). After `import embank.ace`, a config can name it:

embeddings:
  EmbankWordEmbeddings-0:
    model: bert-base-cased
    pooling_operation: mean
"""

from __future__ import annotations

import collections
import functools
import os
from typing import Any, Callable, Iterable

import flair.embeddings
import torch

from embank._adapters._flair_options import parse_layers, refuse_fine_tuning
from embank._adapters._portable_view import PortableView
from embank._client import Path
from embank._inputs import InContext
from embank._view import View, require_a_row_for_each_word

__all__ = ["EmbankWordEmbeddings"]

# ACE looks for these in a name, and then reaches into the embedding for a vocabulary or an LSTM.
_RESERVED = ("Word:", "Char", "lemma", "elmo")
# In a corpus, this word stands for the tokenizer's end token, which is one of the others.
_EOS = "<EOS>"
_END_TOKENS = ("</s>", "[SEP]", "<|endoftext|>")


class _Features(collections.UserDict):  # type: ignore[type-arg]
    """A batch's `features`. ACE keeps every batch for the whole run, so ours are made when read."""

    def __getitem__(self, name: str) -> Any:
        value = self.data[name]
        return value() if callable(value) else value


def _features(batch: Any) -> _Features:
    if not isinstance(batch.features, _Features):
        batch.features = _Features(batch.features)
    features: _Features = batch.features
    return features


def _find_end_token(view: View) -> str:
    if view.max_tokens is None:  # A model of whole words has no tokenizer.
        return _EOS
    for text, tokens in zip(_END_TOKENS, view.tokenize([[text] for text in _END_TOKENS])):
        if tokens.word_ids is not None and (tokens.word_ids == 0).sum() == 1:
            return text
    raise ValueError(
        f"{_EOS} stands for the tokenizer's end token, and {view.model} has none of "
        f"{', '.join(_END_TOKENS)}. Write that token itself in the corpus."
    )


def _nearest(sentences: Iterable[Any], count: int) -> list[Any]:
    """As many of `sentences` as it takes to have `count` words."""
    taken = []
    for sentence in sentences:
        if count <= 0:
            break
        taken.append(sentence)
        count -= len(sentence)
    return taken


def _in_document(sentence: Any, count: int, words_of: Callable[[Any], list[str]]) -> InContext:
    if not hasattr(sentence, "doc"):
        raise ValueError("v2_doc needs the trainer's assign_doc_id and train_with_doc to be true.")
    left = _nearest(reversed(sentence.doc[: sentence.doc_pos]), count)
    right = _nearest(sentence.doc[sentence.doc_pos + 1 :], count)
    return InContext(
        words_of(sentence),
        [word for each in reversed(left) for word in words_of(each)],
        [word for each in right for word in words_of(each)],
    )


class EmbankWordEmbeddings(flair.embeddings.TokenEmbeddings):  # type: ignore[misc]
    """ACE's frozen `TransformerWordEmbeddings`, with its arguments, defaults, name and columns.

    The daemon is that of `embank.use`. A saved model holds the encoder's fingerprint.

    Args:
        batch_size: Ignored, like `doc_batch_size`: the daemon makes its own batches.
        view_options: Further options of `Client.view`, such as `dtype`.
    """

    # None until it is needed. Checkpoints of version 0.1.0 lack it, and were trained on this.
    _end_token: str | None = _EOS

    def __init__(
        self,
        model: Path,
        *,
        layers: str | int = "-1,-2,-3,-4",
        pooling_operation: str = "first",
        use_scalar_mix: bool = False,
        stride: int = -1,
        maximum_window: bool = False,
        v2_doc: bool = False,
        embedding_name: str | None = None,
        fine_tune: bool = False,
        batch_size: int | None = None,
        doc_batch_size: int | None = None,
        **view_options: Any,
    ) -> None:
        super().__init__()
        refuse_fine_tuning(fine_tune)
        # ACE orders columns and the controller's choices by name.
        self.name = (embedding_name or os.fspath(model)) + ("_v2doc" if v2_doc else "")
        for part in _RESERVED:
            if part in self.name:
                raise ValueError(
                    f"ACE takes a name with {part!r} in it for one of its own kinds of embedding. "
                    f"Give {self.name!r} another embedding_name."
                )
        self.static_embeddings = True
        if stride != -1 and not v2_doc:
            view_options["stride"] = stride
            view_options.setdefault("max_tokens", None if maximum_window else 2 * stride)
        self.view = PortableView(
            model,
            level="word",
            layers=parse_layers(layers),
            combine="mean" if use_scalar_mix else "concat",
            pool=pooling_operation,
            context="fill" if v2_doc else None,
            **view_options,
        )
        require_a_row_for_each_word(self.view.resolve())
        self._end_token = None
        # ACE puts each layer's first and last subword side by side, except under v2_doc.
        self._interleaved_width = 0
        if pooling_operation == "first_last" and not v2_doc:
            self._interleaved_width = PortableView(model, level="word").width

    @property
    def embedding_length(self) -> int:
        return self.view.width

    def embed(self, sentences: Any) -> Any:
        if not hasattr(sentences, "features"):
            return super().embed(sentences)
        features = _features(sentences)
        if self.name not in features:
            # ACE's pass over the corpus before training fills the store, model by model.
            self.view.resolve().warm(self._inputs(sentences), progress=False)
        features[self.name] = functools.partial(self._fetch, sentences)
        return sentences

    def assign_batch_features(
        self, sentences: Any, embedding_length: int | None = None, assign_zero: bool = False
    ) -> Any:
        """ACE asks for zeros in place of an embedding that the controller has left out."""
        if not assign_zero:
            return self.embed(sentences)
        shape = (len(sentences), max(map(len, sentences)), self.embedding_length)
        _features(sentences)[self.name] = functools.partial(torch.zeros, shape)
        return sentences

    def _add_embeddings_internal(self, sentences: Any) -> Any:
        """For plain lists of sentences, as in `predict`."""
        for sentence, rows in zip(sentences, self._fetch(sentences)):
            for token, row in zip(sentence, rows):
                token.set_embedding(self.name, row)
        return sentences

    def _words(self, sentence: Any) -> list[str]:
        words = [token.text for token in sentence]
        if _EOS not in words:
            return words
        self._end_token = self._end_token or _find_end_token(self.view.resolve())
        return [self._end_token if word == _EOS else word for word in words]

    def _inputs(self, sentences: Any) -> list[Any]:
        count = self.view.resolve().context
        return [
            _in_document(each, count, self._words) if count else self._words(each)
            for each in sentences
        ]

    def _fetch(self, sentences: Any) -> torch.Tensor:
        batch = self.view.resolve().get(self._inputs(sentences), padded=True)
        x, _ = batch.to_torch(flair.device)
        if self._interleaved_width:
            by_end = x.reshape(*x.shape[:2], 2, -1, self._interleaved_width)
            return by_end.transpose(2, 3).reshape(x.shape)
        return x

    def extra_repr(self) -> str:
        return repr(self.view)


# Where ACE's ConfigParser looks up the class that a config names.
flair.embeddings.EmbankWordEmbeddings = EmbankWordEmbeddings
