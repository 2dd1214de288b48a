"""The forms of input that are more than a text, a list or a pair."""

from __future__ import annotations

import dataclasses
import operator
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Sequence, Tuple, Union, cast

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


def _as_words(words: Iterable[str]) -> list[str]:
    if isinstance(words, (str, bytes)):
        raise TypeError(f"a sentence must be a list of words, and {words!r:.60} is a text.")
    return list(words)


class InContext:
    """A sentence's words, between those before and after it. Only its own words get rows."""

    __slots__ = ("_document", "_end", "_start")

    def __init__(
        self, words: Iterable[str], left: Iterable[str] = (), right: Iterable[str] = ()
    ) -> None:
        self._document = _as_words(left)
        self._start = len(self._document)
        self._document += _as_words(words)
        self._end = len(self._document)
        self._document += _as_words(right)

    @classmethod
    def _within(cls, document: list[str], start: int, end: int) -> InContext:
        sentence = cls.__new__(cls)
        sentence._document, sentence._start, sentence._end = document, start, end
        return sentence

    @property
    def words(self) -> list[str]:
        return self._document[self._start : self._end]

    def neighbours(self, count: int) -> tuple[list[str], list[str]]:
        """Up to `count` words on its left, and on its right."""
        return (
            self._document[max(self._start - count, 0) : self._start],
            self._document[self._end : self._end + count],
        )

    def __len__(self) -> int:
        return self._end - self._start

    def __repr__(self) -> str:
        return f"<embank.InContext {self.words!r}>"


def in_documents(documents: Iterable[Iterable[Iterable[str]]]) -> list[InContext]:
    """The sentences of all `documents` in one list, each with its own document as its context.

    A document is a list of sentences, and a sentence a list of words. The result can be shuffled
    and split like any list, and holds each word once.
    """
    sentences = []
    for document in documents:
        words: list[str] = []
        for sentence in document:
            start = len(words)
            words += _as_words(sentence)
            sentences.append(InContext._within(words, start, len(words)))
    return sentences


@dataclasses.dataclass(eq=False)
class Tokens:
    """One input's tokens, special ones included. `View.tokenize` gives them, and they are an input.

    Attributes:
        ids: [tokens], without padding.
        type_ids: [tokens], or None if all are 0.
        word_ids: From `tokenize`: as `Batch.word_ids`. Like the next two, ignored in an input.
        offsets: From `tokenize`: as `Batch.offsets`.
        truncated: From `tokenize`: whether the input was cut.
    """

    ids: Sequence[int] | NDArray[np.int64]
    type_ids: Sequence[int] | NDArray[np.int64] | None = None
    word_ids: NDArray[np.int64] | None = None
    offsets: NDArray[np.int64] | None = None
    truncated: bool = False

    def __len__(self) -> int:
        return len(self.ids)


Input = Union[str, Sequence[str], Tuple[str, str], Sequence[int], InContext, Tokens]


class Rows:
    """Inputs that stay in the store. It is the base of Dataset, which this module can't import."""


def is_pair(value: object) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and all(isinstance(t, str) for t in value)


def as_list(values: Any) -> Any:
    """Arrays and tensors become lists."""
    return values.tolist() if hasattr(values, "tolist") else values


def settle(value: Any) -> Any:
    """A copy that its owner can't change, as by refilling one buffer for each input."""
    if type(value) is list:
        return value[:]
    if isinstance(value, Tokens):
        return Tokens(settle(value.ids), settle(value.type_ids))
    return as_list(value)


def count_words(value: Any) -> int:
    if is_pair(value):
        return sum(map(count_words, value))
    return len(value.split()) if isinstance(value, str) else operator.length_hint(value)


def materialize(values: Any) -> list[Any]:
    """A list of the values of a column of pandas, Arrow, `datasets` or any other kind."""
    if type(values) is list:
        return values
    return list(values.to_pylist() if hasattr(values, "to_pylist") else as_list(values))


def as_sequence(inputs: Any) -> Sequence[Input]:
    """`inputs` as something whose indices are positions."""
    if isinstance(inputs, Rows):
        return cast("Sequence[Input]", inputs)
    if isinstance(inputs, (str, bytes)):
        raise TypeError("inputs must be a list of inputs. For one text, pass [text].")
    if isinstance(inputs, Mapping) or hasattr(inputs, "columns") or hasattr(inputs, "column_names"):
        raise TypeError("inputs must be one column, not a whole table.")
    by_position = (
        hasattr(inputs, "__getitem__")
        and hasattr(inputs, "__len__")
        and not hasattr(inputs, "keys")
        and not hasattr(inputs, "to_pylist")  # Arrow's items are scalars of its own.
    )
    sequence: Sequence[Input] = inputs if by_position else materialize(inputs)
    return sequence
