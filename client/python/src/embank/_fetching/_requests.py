"""From Python values to the messages of embank.v1."""

from __future__ import annotations

import numbers
import operator
from typing import Any, NamedTuple, Sequence

import numpy as np

from embank import _errors
from embank._choices import CHOICES, choice_number
from embank._inputs import InContext, Input, Tokens, is_pair
from embank.v1 import embank_pb2, local_pb2

# The daemon takes up to 64 MiB.
_REQUEST_BYTES = 32 << 20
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


def _as_list(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values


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
        # Word level takes no pairs, so there a tuple is words.
        takes_words = any(view.level == embank_pb2.LEVEL_WORD for view in views)
        self._lists = (list, tuple) if takes_words else (list,)

    def make(
        self, inputs: Sequence[Input], positions: Sequence[int], omit_columns: bool
    ) -> list[local_pb2.LocalRequest]:
        """The requests for the inputs at `positions`: one, unless it would pass a limit."""
        if len(positions) <= _REQUEST_INPUTS // (1 + self._context // 16) or len(positions) == 1:
            request = self._make_one(inputs, positions)
            request.get.omit_columns = omit_columns
            size = request.ByteSize()
            reply = self._bound.per_input * len(positions) + self._bound.per_request_byte * size
            reply_fits = reply <= _REPLY_BYTES or omit_columns or len(positions) <= 1
            if size <= _REQUEST_BYTES and reply_fits:
                return [request]
            if len(positions) == 1:
                raise _errors.from_failures({positions[0]: "it is far past the limit of 1 MiB."})
        half = len(positions) // 2
        return [
            request
            for part in (positions[:half], positions[half:])
            for request in self.make(inputs, part, omit_columns)
        ]

    def _make_one(
        self, inputs: Sequence[Input], positions: Sequence[int]
    ) -> local_pb2.LocalRequest:
        request = local_pb2.LocalRequest()
        request.get.views.extend(self._views)
        add = request.get.inputs.add
        for position in positions:
            value = inputs[position]
            try:
                if isinstance(value, str):
                    add().text = value
                elif type(value) is list and value and type(value[0]) is str:
                    add().words.words.extend(value)
                else:
                    self._fill(add(), _as_list(value))
            except (TypeError, ValueError) as error:
                raise _errors.from_failures({position: _explain(value, error)}) from None
        return request

    def _fill(self, message: embank_pb2.Input, value: Any) -> None:
        if isinstance(value, InContext):
            left, right = value.neighbours(self._context)
            message.words.SetInParent()
            message.words.words.extend(value.words)
            message.words.left.extend(left)
            message.words.right.extend(right)
        elif isinstance(value, Tokens):
            message.token_ids.SetInParent()
            message.token_ids.ids.extend(_as_list(value.ids))
            message.token_ids.type_ids.extend(
                () if value.type_ids is None else _as_list(value.type_ids)
            )
        elif isinstance(value, self._lists) and value and isinstance(value[0], numbers.Integral):
            message.token_ids.ids.extend(value)
        elif isinstance(value, self._lists):
            message.words.SetInParent()
            message.words.words.extend(value)
        elif is_pair(value):
            message.pair.SetInParent()
            message.pair.first, message.pair.second = value
        else:
            raise TypeError
