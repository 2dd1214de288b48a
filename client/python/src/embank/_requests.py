"""From Python values to the messages of embank.v1."""

from __future__ import annotations

import operator
from typing import Any, Sequence, Union

import numpy as np

from embank import _errors
from embank.v1 import embank_pb2, local_pb2

Input = Union[str, Sequence[str]]

# The daemon takes up to 64 MiB.
_REQUEST_BYTES = 32 << 20
_REQUEST_INPUTS = 1 << 16

_CHOICES = {
    "level": embank_pb2.Level,
    "combine": embank_pb2.Combine,
    "pool": embank_pb2.Pool,
    "overflow": embank_pb2.Overflow,
    "dtype": embank_pb2.Dtype,
    "precision": embank_pb2.Precision,
}


def choice_name(option: str, number: int) -> str:
    return str(_CHOICES[option].Name(number))[len(option) + 1 :].lower()


def _choice_number(option: str, value: object) -> int:
    numbers = {choice_name(option, n): n for n in _CHOICES[option].values() if n}
    # NumPy's and torch's dtypes are as good as their names.
    name = str(getattr(value, "__name__", value)).replace("torch.", "")
    if name not in numbers:
        raise _errors.ViewError(f"{option} is {value!r}. Choose from: {', '.join(numbers)}.")
    return int(numbers[name])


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
        elif option in _CHOICES:
            setattr(view, option, _choice_number(option, value))
        else:
            try:
                setattr(view, option, value)
            except (TypeError, ValueError) as error:
                raise _errors.ViewError(f"{option} can't be {value!r}: {error}") from None
    return view


def as_sequence(inputs: Any) -> Sequence[Input]:
    """`inputs` as something whose indices are positions."""
    if isinstance(inputs, (str, bytes)):
        raise TypeError("inputs must be a list of inputs. For one text, pass [text].")
    if hasattr(inputs, "columns") or hasattr(inputs, "column_names"):
        raise TypeError("inputs must be one column, not a whole table.")
    by_position = (
        hasattr(inputs, "__getitem__")
        and hasattr(inputs, "__len__")
        and not hasattr(inputs, "keys")
    )
    sequence: Sequence[Input] = inputs if by_position else list(inputs)
    return sequence


def _explain(value: object, error: Exception) -> str:
    if isinstance(error, ValueError):
        return "not valid UTF-8: it has a lone surrogate. Check how its file was decoded."
    if isinstance(value, (list, np.ndarray)):
        return "every word of a list must be a str."
    return f"it is a {type(value).__name__}, and must be a str or a list of str."


def get_requests(
    view: embank_pb2.View, inputs: Sequence[Input], positions: Sequence[int], omit_columns: bool
) -> list[local_pb2.LocalRequest]:
    """The requests for the inputs at `positions`: one, unless they are very many."""
    if len(positions) <= _REQUEST_INPUTS:
        request = _get_request(view, inputs, positions)
        request.get.omit_columns = omit_columns
        if request.ByteSize() <= _REQUEST_BYTES:
            return [request]
        if len(positions) == 1:
            raise _errors.from_failures({positions[0]: "it is far past the limit of 1 MiB."})
    half = len(positions) // 2
    return [
        request
        for part in (positions[:half], positions[half:])
        for request in get_requests(view, inputs, part, omit_columns)
    ]


def _get_request(
    view: embank_pb2.View, inputs: Sequence[Input], positions: Sequence[int]
) -> local_pb2.LocalRequest:
    request = local_pb2.LocalRequest()
    request.get.views.append(view)
    add = request.get.inputs.add
    # Where a text would do too, a tuple could be taken for a pair of texts.
    word_lists = (
        (list, np.ndarray, tuple) if view.level == embank_pb2.LEVEL_WORD else (list, np.ndarray)
    )
    for position in positions:
        value = inputs[position]
        try:
            if isinstance(value, str):
                add().text = value
            elif not isinstance(value, word_lists):
                raise TypeError
            elif len(value):
                add().words.words.extend(value)
            else:
                add().words.SetInParent()
        except (TypeError, ValueError) as error:
            raise _errors.from_failures({position: _explain(value, error)}) from None
    return request
