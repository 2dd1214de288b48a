"""From Python values to the messages of embank.v1."""

from __future__ import annotations

import numbers
import operator
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence, cast

import numpy as np

from embank import _errors
from embank._choices import CHOICES, choice_number
from embank._datasets._dataset import Dataset
from embank._inputs import InContext, Input, Tokens, as_list, is_pair
from embank.v1 import admin_pb2, embank_pb2, local_pb2

if TYPE_CHECKING:
    from embank._fetching._schedule import Indices

# The daemon takes up to 64 MiB.
_REQUEST_BYTES = 32 << 20
_SMALL_BYTES = 4 << 20
_REQUEST_INPUTS = 1 << 16
_REPLY_BYTES = 8 << 30


def _set_layers(view: embank_pb2.View, layers: Any) -> None:
    if isinstance(layers, str) and layers == "all":
        view.all_layers = True
        return
    try:
        view.layers.extend(operator.index(layer) for layer in np.atleast_1d(layers))
    except (TypeError, ValueError):
        view.ClearField("layers")
    if not view.layers:
        raise _errors.ViewError(f'layers is {layers!r}. Give "all", or a list such as [-1, -2].')


def make_view(**options: Any) -> embank_pb2.View:
    """Options that are None are left to their defaults."""
    view = embank_pb2.View()
    for option, value in options.items():
        if value is None:
            continue
        if option == "layers":
            _set_layers(view, value)
        elif option == "context" and isinstance(value, str) and value == "fill":
            view.fill_context = True
        elif option == "context" and isinstance(value, bool):
            raise _errors.ViewError('context is a number of words, such as 64, or "fill".')
        elif option in CHOICES:
            setattr(view, option, choice_number(option, value))
        else:
            try:
                setattr(view, option, value)
            except (TypeError, ValueError) as error:
                raise _errors.ViewError(f"{option} can't be {value!r}: {error}") from None
    return view


def _explain(value: object, error: Exception) -> str:
    if isinstance(error, UnicodeError) or "unicode" in str(error).lower() or "UTF-8" in str(error):
        return "not valid UTF-8: it has a lone surrogate. Check how its file was decoded."
    if isinstance(value, tuple):
        return "a tuple is a pair, and must have two str. Words go in a list."
    if isinstance(value, list) and isinstance(value[0], (list, tuple)):
        return "it is a list of lists. For documents, pass embank.in_documents(documents)."
    if isinstance(value, (list, np.ndarray, InContext, Tokens)):
        return "every word of a list must be a str, or every token id an int."
    return f"it is a {type(value).__name__}, and must be a str or a list of str."


def _fill(message: embank_pb2.Input, value: Any, context: int, lists: tuple[type, ...]) -> None:
    is_list = isinstance(value, lists)
    if isinstance(value, InContext):
        left, right = value.neighbours(context)
        message.words.SetInParent()
        message.words.words.extend(value.words)
        message.words.left.extend(left)
        message.words.right.extend(right)
    elif isinstance(value, Tokens):
        message.token_ids.SetInParent()
        message.token_ids.ids.extend(as_list(value.ids))
        message.token_ids.type_ids.extend(() if value.type_ids is None else as_list(value.type_ids))
    elif is_list and value and isinstance(value[0], numbers.Integral):
        message.token_ids.ids.extend(value)
    elif is_list:
        message.words.SetInParent()
        message.words.words.extend(value)
    elif is_pair(value):
        message.pair.SetInParent()
        message.pair.first, message.pair.second = value
    else:
        raise TypeError


def add_inputs(
    message: embank_pb2.GetRequest | admin_pb2.DefineDatasetRequest,
    values: Sequence[Input],
    positions: Sequence[int] | Indices,
    context: int,
    lists: tuple[type, ...],
) -> int | None:
    """If all are texts, returns the most bytes that they take. Words come in `lists`."""
    texts = cast("Sequence[str]", values)
    try:
        most_bytes = 4 * sum(map(str.__len__, texts)) + 8 * len(texts)
        message.texts.extend(texts)
        return most_bytes
    except (TypeError, ValueError):  # The loop below takes them one by one.
        message.ClearField("texts")
    add = message.inputs.add
    for index, value in enumerate(values):
        try:
            if isinstance(value, str):
                add().text = value
            elif type(value) is list and value and type(value[0]) is str:
                add().words.words.extend(value)
            else:
                _fill(add(), as_list(value), context, lists)
        except (TypeError, ValueError) as error:
            raise _errors.from_failures({int(positions[index]): _explain(value, error)}) from None
    return None


class ReplyBound(NamedTuple):
    """The most that a reply can take: no input has more rows than it has bytes in the request."""

    per_input: int
    per_request_byte: int


class GetRequests:
    """Makes the requests for some views. `context` is the most words on a side that any needs."""

    def __init__(self, views: Sequence[embank_pb2.View], context: int, bound: ReplyBound) -> None:
        self._bound = bound
        self._views = views
        self._context = context
        self._most_inputs = _REQUEST_INPUTS // (1 + context // 16)
        # Word level takes no pairs, so there a tuple is words.
        takes_words = any(view.level == embank_pb2.LEVEL_WORD for view in views)
        self._lists = (list, tuple) if takes_words else (list,)

    def make(
        self, values: Sequence[Input], positions: Sequence[int] | Indices, **flags: bool
    ) -> list[local_pb2.LocalRequest]:
        """The requests for `values`: one, unless it would pass a limit.

        Errors name them by `positions`. `flags` are fields of GetRequest.
        """
        if len(values) <= self._most(values) or len(values) == 1:
            request, size = self._make_one(values, positions, **flags)
            if self._fits(request, len(values), size) or self._fits(
                request, len(values), request.ByteSize()
            ):
                return [request]
            if len(values) == 1:
                raise _errors.from_failures(
                    {int(positions[0]): "it is far past the limit of 1 MiB."}
                )
        half = len(values) // 2
        return [
            *self.make(values[:half], positions[:half], **flags),
            *self.make(values[half:], positions[half:], **flags),
        ]

    def _most(self, values: Sequence[Input]) -> int:
        return _REQUEST_INPUTS if isinstance(values, Dataset) else self._most_inputs

    def _fits(self, request: local_pb2.LocalRequest, inputs: int, size: int) -> bool:
        reply = self._bound.per_input * inputs + self._bound.per_request_byte * size
        return size <= _REQUEST_BYTES and (
            reply <= _REPLY_BYTES or request.get.omit_columns or inputs <= 1
        )

    def make_for_hits(
        self, keys: Sequence[bytes], unknown: Sequence[Input], max_bytes: int
    ) -> local_pb2.LocalRequest | None:
        """`unknown` are the inputs that have no keys. None if they need `make`."""
        key_bytes = sum(map(len, keys))
        if key_bytes > 16 * _REQUEST_INPUTS * len(keys) or len(unknown) > self._most(unknown):
            return None
        try:
            request, size = self._make_one(
                unknown, range(len(unknown)), only_hits=True, with_keys=bool(unknown)
            )
        except _errors.InputError:
            return None
        request.get.keys.extend(keys)
        request.get.max_bytes = max_bytes
        return request if size + key_bytes <= _REQUEST_BYTES else None

    def _make_one(
        self, values: Sequence[Input], positions: Sequence[int] | Indices, **flags: bool
    ) -> tuple[local_pb2.LocalRequest, int]:
        """Also returns the most bytes that it can have."""
        request = local_pb2.LocalRequest()
        request.get.views.extend(self._views)
        for flag, is_set in flags.items():
            setattr(request.get, flag, is_set)
        if isinstance(values, Dataset):
            request.get.with_keys = False
            values._select(request.get.rows, [] if request.get.omit_columns else values._specs)
            return request, 0
        # Measuring a message takes as long as writing it.
        other_bytes = request.ByteSize()
        text_bytes = add_inputs(request.get, values, positions, self._context, self._lists)
        is_small = text_bytes is not None and text_bytes < _SMALL_BYTES
        return request, other_bytes + (text_bytes or 0) if is_small else request.ByteSize()
