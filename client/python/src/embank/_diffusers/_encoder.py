"""One text encoder of a pipeline, as the daemon serves it."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from embank._arrays._batch import Batch
from embank._client import Client
from embank._view import Stack, View


class Request(NamedTuple):
    """Some texts under one or more views of one encoder."""

    stack: Stack
    texts: list[str]

    def get(self) -> tuple[Batch, ...]:
        return self.stack.get(self.texts).parts


class Encoder:
    """Keeps the contents that the model has now. `options` go into each of its views.

    Attributes:
        max_tokens: The length limit of its tokenizer.
    """

    def __init__(self, bank: Client, name: str, options: Mapping[str, Any]) -> None:
        self._bank = bank
        self._options = dict(options)
        self._whole_texts = bank.view(name, level="token", **options)
        self._views: dict[tuple[Any, ...], View] = {}
        self.max_tokens = int(self._whole_texts.max_tokens or 0)

    def states(
        self,
        max_tokens: int,
        padding: str | None = None,
        layer: int = -1,
        final_norm: bool | None = None,
    ) -> View:
        return self._view(
            level="token",
            max_tokens=max_tokens,
            overflow="truncate",
            padding=padding,
            layers=layer,
            final_norm=final_norm,
        )

    def pooled(self, max_tokens: int) -> View:
        """CLIP's. Its attention is causal, so the padding after a text changes nothing here."""
        return self._view(level="sentence", max_tokens=max_tokens)

    def count_tokens(self, text: str) -> int:
        return len(self._whole_texts.tokenize([text])[0].ids)

    def _view(self, **options: Any) -> View:
        key = tuple(options.items())
        if key not in self._views:
            model = self._whole_texts.model
            self._views[key] = self._bank.view(model, **self._options, **options)
        return self._views[key]


def request(texts: list[str], *views: View) -> Request:
    return Request(Stack(views), texts)
