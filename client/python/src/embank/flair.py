"""embank for flair: word and document embeddings with no parameters.

embank.use(embank.launch(["google-bert/bert-base-cased"], store="bank"))
tagger = SequenceTagger(WordEmbeddings("google-bert/bert-base-cased"), labels, "ner")
ModelTrainer(tagger, corpus).train("out", embeddings_storage_mode="none")
"""

from __future__ import annotations

from typing import Any, Sequence

import flair
import torch
from flair.data import DataPoint, Sentence
from flair.embeddings import base

from embank import _errors
from embank._adapters._flair_options import parse_layers, refuse_fine_tuning
from embank._adapters._portable_view import PortableView
from embank._client import Path
from embank._inputs import InContext
from embank._view import View, require_a_row_for_each_word

__all__ = ["DocumentEmbeddings", "WordEmbeddings"]

_FLAIR_CONTEXT = 64


def _words(tokens: Any) -> list[str]:
    return [token.text for token in tokens]


def _opens_with_cls(view: View) -> bool:
    """Of the others, flair takes the last token. A lone opening token, as Llama's, is no CLS."""
    word_ids = view.tokenize([["a"]])[0].word_ids
    return word_ids is not None and bool(word_ids[0] < 0 and word_ids[-1] < 0)


def _has_own_head(view: View, model_width: int) -> bool:
    """Whether a sentence-transformers model's Dense modules or truncate_dim apply to `view`."""
    return "head=yes" in view.canonical_text.splitlines() or view.width < model_width


def _without_head(dimensions: int | None, model_width: int) -> dict[str, Any]:
    """The head applies only to the last layer alone, so these add a layer and cut it off again."""
    width = model_width if dimensions is None else dimensions
    if width > model_width:
        raise _errors.ViewError(f"dimensions is {width}, but this view has 1 to {model_width}.")
    return {"layers": [-1, 0], "combine": "concat", "dimensions": width}


class _Embeddings(base.Embeddings):  # type: ignore[misc]
    def _set_up(self, view: PortableView, name: str | None) -> None:
        # flair keeps a vector under this name, so two views must not share one.
        self.name = name or f"embank-{view.model.rpartition('@')[0]}-{view.resolve().id[:8]}"
        self.static_embeddings = True
        super().__init__()
        self.view = view
        # It follows the model's dtype, as the weights of flair's own embeddings do.
        self.register_buffer("_placement", torch.empty(0), persistent=False)
        self.eval()

    @property
    def embedding_length(self) -> int:
        return self.view.width

    def _attach(self, inputs: Sequence[Any], points: Sequence[DataPoint]) -> None:
        """Gives each of `points` its row of the inputs' vectors."""
        rows = torch.from_numpy(self.view.resolve().get(inputs).values)
        for point, row in zip(points, rows.to(flair.device, self._placement.dtype).unbind()):
            point.set_embedding(self.name, row)

    def to_params(self) -> dict[str, Any]:
        # Unpickling the class imports this module, which is how flair comes to know it.
        return {"class": type(self), "view": self.view, "name": self.name}

    @classmethod
    def from_params(cls, params: dict[str, Any]) -> _Embeddings:
        embeddings: _Embeddings = cls.__new__(cls)
        embeddings._set_up(params["view"], params["name"])
        return embeddings

    def extra_repr(self) -> str:
        return repr(self.view)


@base.register_embeddings("embank.WordEmbeddings")
class WordEmbeddings(_Embeddings, base.TokenEmbeddings):  # type: ignore[misc]
    """What flair's `TransformerWordEmbeddings` gives when frozen, with its arguments and defaults.

    The daemon is that of `embank.use`. A saved model holds the encoder's fingerprint.

    Args:
        use_context: Words on each side, True for 64, or "fill". There is no separator token and
            no context dropout.
        view_options: Further options of `Client.view`, such as `dtype`.
    """

    def __init__(
        self,
        model: Path,
        *,
        layers: str = "-1",
        layer_mean: bool = True,
        subtoken_pooling: str = "first",
        use_context: bool | int | str = False,
        allow_long_sentences: bool = True,
        fine_tune: bool = False,
        name: str | None = None,
        **view_options: Any,
    ) -> None:
        refuse_fine_tuning(fine_tune)
        view = PortableView(
            model,
            level="word",
            layers=parse_layers(layers),
            combine="mean" if layer_mean else "concat",
            pool=subtoken_pooling,
            context=_FLAIR_CONTEXT if use_context is True else use_context or None,
            overflow=None if allow_long_sentences else "error",
            **view_options,
        )
        require_a_row_for_each_word(view.resolve())
        self._set_up(view, name)

    def _add_embeddings_internal(self, sentences: list[Sentence]) -> None:
        count = self.view.resolve().context
        inputs = [
            InContext(_words(s), _words(s.left_context(count)), _words(s.right_context(count)))
            if count
            else _words(s)
            for s in sentences
        ]
        self._attach(inputs, [token for sentence in sentences for token in sentence])


@base.register_embeddings("embank.DocumentEmbeddings")
class DocumentEmbeddings(_Embeddings, base.DocumentEmbeddings):  # type: ignore[misc]
    """What flair's `TransformerDocumentEmbeddings` gives when frozen. See WordEmbeddings."""

    def __init__(
        self,
        model: Path,
        *,
        layers: str = "-1",
        layer_mean: bool = False,
        cls_pooling: str = "cls",
        fine_tune: bool = False,
        name: str | None = None,
        **view_options: Any,
    ) -> None:
        refuse_fine_tuning(fine_tune)
        # flair runs the bare transformer, without the settings of a sentence-transformers model.
        tokens = PortableView(model, level="token").resolve()
        if cls_pooling == "cls" and not _opens_with_cls(tokens):
            cls_pooling = "last"
        bare = {
            "layers": parse_layers(layers),
            "combine": "mean" if layer_mean else "concat",
            "pool": cls_pooling,
            "normalize": False,
            "prompt": "",
            "max_tokens": tokens.max_tokens,
        }
        options = {**bare, **view_options}
        if options.get("level") not in (None, "sentence"):
            raise ValueError("a document has one vector, so its view must be at sentence level.")
        if _has_own_head(PortableView(model, **bare).resolve(), tokens.width):
            options.update(_without_head(options.get("dimensions"), tokens.width))
        view = PortableView(model, **options)
        self._set_up(view, name)

    def _add_embeddings_internal(self, sentences: list[Sentence]) -> None:
        self._attach([_words(sentence) for sentence in sentences], sentences)
