"""Models that give a vector for each whole word or sentence."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Sequence

import numpy as np

from embank.v1 import embank_pb2
from embank.worker._model import Model, Plan, Refused, Token, Window
from embank.worker.v1 import worker_pb2

if TYPE_CHECKING:
    from embank.worker._model import Floats

_UNITS = {"word": embank_pb2.LEVEL_WORD, "sentence": embank_pb2.LEVEL_SENTENCE}


@dataclasses.dataclass
class Function:
    """Your own function as a model. An input's vectors must not depend on the others in its call.

    Attributes:
        embed: At word level, takes a list of word lists, and gives [words, width] for each. At
            sentence level, takes texts, word lists or pairs, and gives [inputs, width].
        width: The values in a row.
        weights: The `pathlib.Path`s of the files and folders that `embed` reads, and anything else
            that should count in the fingerprint, alone or in lists and dicts. The code and the
            data that `embed` reaches count without being listed.
        level: "word" or "sentence".
        version: Needed if `embed` depends on something that embank can't see into, such as a
            server or an object of a C library. Change it whenever that changes.
    """

    embed: Callable[[list[Any]], Any]
    width: int
    weights: object
    level: str = "word"
    version: str | None = None


@dataclasses.dataclass(frozen=True)
class _WordList:
    """Hashable, and yet no pair."""

    words: tuple[str, ...]


def _unwrap(item: object) -> object:
    return list(item.words) if isinstance(item, _WordList) else item


def _as_floats(rows: Any) -> Floats:
    if hasattr(rows, "detach"):
        rows = rows.detach().float().cpu()
    return np.asarray(rows, np.float32)


def _list_files(weights: object) -> list[Path]:
    if isinstance(weights, dict):
        weights = list(weights.values())
    elif isinstance(weights, (set, frozenset)):
        weights = sorted(weights, key=repr)
    if isinstance(weights, (list, tuple)):
        return [file for each in weights for file in _list_files(each)]
    return [Path(weights)] if isinstance(weights, os.PathLike) else []


class WholeModel(Model):
    def __init__(self, function: Function, architecture: str) -> None:
        if function.level not in _UNITS:
            raise ValueError(f'level is {function.level!r}, and must be "word" or "sentence".')
        self._function = function
        self.identity = function.weights
        self.files = _list_files(function.weights)
        self.description = worker_pb2.Description(
            architecture=architecture,
            unit=_UNITS[function.level],
            width=function.width,
            pool=embank_pb2.POOL_MEAN,
        )

    def plan(self, given: embank_pb2.Input, view: worker_pb2.ResolvedView) -> Plan:
        if given.HasField("token_ids"):
            raise Refused("this model takes no token ids.")
        if self._function.level == "word":
            return self._plan_words(given, view.prompt)
        item: object = view.prompt + given.text
        if given.HasField("words"):
            item = _WordList((*view.prompt.split(), *given.words.words))
        elif given.HasField("pair"):
            item = (view.prompt + given.pair.first, given.pair.second)
        return Plan([Window((item,), (0,))], [Token()])

    def _plan_words(self, given: embank_pb2.Input, prompt: str) -> Plan:
        if given.HasField("pair"):
            raise Refused("this model takes no pairs.")
        own = (
            [*prompt.split(), *given.words.words]
            if given.HasField("words")
            else (prompt + given.text).split()
        )
        words = enumerate([*given.words.left, *own, *given.words.right], -len(given.words.left))
        # An empty word gets zeros, as it does from a transformer.
        seen = [(number, word) for number, word in words if word]
        kept = tuple(at for at, (number, _) in enumerate(seen) if 0 <= number < len(own))
        windows = [Window(tuple(word for _, word in seen), kept)] if kept else []
        return Plan(windows, [Token(word=seen[at][0]) for at in kept])

    def run(self, windows: Sequence[tuple[Any, ...]], layers: set[int]) -> list[dict[int, Floats]]:
        is_words = self._function.level == "word"
        inputs = [list(items) if is_words else _unwrap(items[0]) for items in windows]
        results = [_as_floats(rows) for rows in self._function.embed(inputs)]
        if len(results) != len(inputs):
            raise ValueError(f"it gave {len(results)} results for {len(inputs)} inputs")
        for items, rows in zip(windows, results):
            shape = (len(items), self._function.width)[0 if is_words else 1 :]
            if rows.shape != shape:
                raise ValueError(f"it gave the shape {rows.shape} where {shape} was due")
        return [{0: rows.reshape(-1, self._function.width)} for rows in results]
