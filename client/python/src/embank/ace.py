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
from typing import Any, Iterable

import flair.embeddings
import torch

from embank._client import Path
from embank._flair_options import parse_layers, refuse_fine_tuning
from embank._inputs import InContext
from embank._portable_view import PortableView

__all__ = ["EmbankWordEmbeddings"]

# ACE looks for these in a name, and then reaches into the embedding for a vocabulary or an LSTM.
_RESERVED = ("Word:", "Char", "lemma", "elmo")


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


def _words(sentence: Any) -> list[str]:
    return [token.text for token in sentence]


def _nearest(sentences: Iterable[Any], count: int) -> list[list[str]]:
    """The words of as many of `sentences` as it takes to have `count`."""
    taken = []
    for sentence in sentences:
        if count <= 0:
            break
        taken.append(_words(sentence))
        count -= len(sentence)
    return taken


def _in_document(sentence: Any, count: int) -> InContext:
    if not hasattr(sentence, "doc"):
        raise ValueError("v2_doc needs the trainer's assign_doc_id and train_with_doc to be true.")
    left = _nearest(reversed(sentence.doc[: sentence.doc_pos]), count)
    right = _nearest(sentence.doc[sentence.doc_pos + 1 :], count)
    return InContext(
        _words(sentence),
        [word for words in reversed(left) for word in words],
        [word for words in right for word in words],
    )


class EmbankWordEmbeddings(flair.embeddings.TokenEmbeddings):  # type: ignore[misc]
    """ACE's frozen `TransformerWordEmbeddings`, with its arguments, defaults, name and columns.

    The daemon is that of `embank.use`. A saved model holds the encoder's fingerprint.

    Args:
        batch_size: Ignored, like `doc_batch_size`: the daemon makes its own batches.
        view_options: Further options of `Client.view`, such as `dtype`.
    """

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

    def _inputs(self, sentences: Any) -> list[Any]:
        count = self.view.resolve().context
        return [_in_document(each, count) if count else _words(each) for each in sentences]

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
