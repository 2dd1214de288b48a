"""Telling whether a model is as its library made it, so that its weights and settings say all."""

from __future__ import annotations

import enum
import functools
import inspect
from typing import Any, Iterable

from embank.worker import _bytecode
from embank.worker._fingerprint import INCIDENTAL, PLAIN
from embank.worker._origins import Origins

_TOKENIZER_SETTINGS = ("padding_side", "truncation_side", "split_special_tokens")


def is_plain(model: object, origins: Origins) -> bool:
    """False if it has an adapter, a hook, a patch, or any other package's class or function."""
    seen: dict[int, object] = {}
    waiting = [model]
    while waiting:
        value = waiting.pop()
        if isinstance(value, (*PLAIN, enum.Enum)) or id(value) in seen:
            continue
        seen[id(value)] = value
        if _is_addition(value, origins):
            return False
        waiting.extend(_parts(value))
    return True


def _is_addition(value: Any, origins: Origins) -> bool:
    if inspect.isfunction(value) or inspect.isclass(value):
        return origins.is_own(value)
    if not origins.is_trusted(type(value)) or origins.patches(type(value)):
        return True
    if hasattr(value, "backend_tokenizer"):
        return any(
            getattr(value, name, False) != getattr(type(value), name, False)
            for name in _TOKENIZER_SETTINGS
        )
    # sentence-transformers then applies the tokenizer's chat template.
    return "message" in getattr(value, "__dict__", {}).get("modality_config", ())


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, (list, tuple, set, frozenset)):
        return value
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if inspect.ismethod(value):
        return value.__func__, value.__self__
    if inspect.isfunction(value):  # A library's decorator may be around the user's function.
        return filter(inspect.isroutine, _bytecode.closure(value).values())
    if inspect.ismodule(value) or inspect.isclass(value):
        return ()
    attributes = getattr(value, "__dict__", {})
    if hasattr(value, "backend_tokenizer"):  # Its fingerprint has all but patched methods.
        return filter(inspect.isroutine, attributes.values())
    return [each for name, each in attributes.items() if name not in INCIDENTAL]
