"""A hash of a model's contents that is the same in every process and on every device."""

from __future__ import annotations

import enum
import hashlib
import inspect
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Part of every fingerprint. A change that corrects this worker's vectors must raise it.
_REVISION = 1

# Attributes that tell where a model came from or where it runs, not what it computes.
_INCIDENTAL = frozenset(
    (
        "base_model_name",
        "device",
        "embedding_names",
        "instance_parameters",
        "lifecycle_events",
        "model_card_data",
        "name",
        "name_or_path",
        "training",
        "transformers_version",
    )
)
PLAIN = (str, bytes, bool, int, float, type(None))
_CONTAINERS = (list, tuple, set, frozenset, dict)


class WithoutPooler(NamedTuple):
    """A module that uses no pooler: transformers makes a random one if a checkpoint has none."""

    module: Any


def fingerprint(*parts: object) -> str:
    hasher = _Hasher()
    hasher.add(("embank-python-model", _REVISION, *parts), is_attribute=False)
    return hasher.sha256.hexdigest()


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


class _Hasher:
    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()
        self._open: set[int] = set()

    def add(self, value: Any, is_attribute: bool) -> None:
        """An attribute may be anything; of one whose contents are hidden, the class counts."""
        if isinstance(value, (*PLAIN, enum.Enum)):
            self._text(repr(value))
        elif isinstance(value, (np.ndarray, np.generic)):
            self._array(np.asarray(value))
        elif _is_tensor(value):
            tensor = (value.dequantize() if value.is_quantized else value).detach().cpu()
            self._array((tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy())
        elif isinstance(value, os.PathLike) and not is_attribute:
            self._path(Path(value))
        elif id(value) not in self._open:
            self._open.add(id(value))
            parts = _parts(value, is_attribute)
            self._text(f"{type(value).__name__} of {len(parts)}")
            for part in parts:
                self.add(part, is_attribute or type(value) not in _CONTAINERS)
            self._open.remove(id(value))

    def _text(self, text: str) -> None:
        self.sha256.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def _array(self, array: np.ndarray[Any, Any]) -> None:
        self._text(f"{array.dtype.str}{array.shape}")
        if array.dtype.hasobject:
            self.add(array.tolist(), is_attribute=True)
        else:
            self.sha256.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def _path(self, path: Path) -> None:
        if path.is_dir():
            self.add({each.name: each for each in path.iterdir()}, is_attribute=False)
            return
        self._text(str(path.stat().st_size))
        with path.open("rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                self.sha256.update(block)


def _parts(value: Any, is_attribute: bool) -> list[Any]:
    if isinstance(value, WithoutPooler):
        return _module_parts(value.module, uses_pooler=False)
    if isinstance(value, (list, tuple)):
        return list(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, dict):
        return [part for key in sorted(value, key=repr) for part in (key, value[key])]
    if inspect.isroutine(value) or inspect.isclass(value):
        return [getattr(value, "__qualname__", "")]
    if hasattr(value, "backend_tokenizer"):
        # Those two hold whatever its last call asked for.
        settings = {**json.loads(value.backend_tokenizer.to_str()), "truncation": 0, "padding": 0}
        return [json.dumps(settings), value.model_max_length]
    if hasattr(value, "to_dict") and hasattr(value, "model_type"):
        return [_settings(value.to_dict())]
    if hasattr(value, "named_modules"):
        return _module_parts(value, uses_pooler=True)
    if not is_attribute:
        raise TypeError(
            f"the contents of a {type(value).__name__} can't be hashed. In `weights`, give the "
            "path of its file instead."
        )
    is_global = inspect.ismodule(value) or isinstance(value, logging.Logger)
    return [] if is_global else [_settings(getattr(value, "__dict__", {}))]


def _module_parts(module: Any, uses_pooler: bool) -> list[Any]:
    weights = {**module.state_dict(), **dict(module.named_buffers())}
    return [
        {k: v for k, v in weights.items() if uses_pooler or ".pooler.dense." not in "." + k},
        [(name, type(each), _settings(vars(each))) for name, each in module.named_modules()],
    ]


def _settings(attributes: dict[str, Any]) -> dict[str, Any]:
    def counts(name: str, value: object) -> bool:
        if name.startswith("_"):
            return isinstance(value, np.ndarray) or _is_tensor(value)
        # flair keeps the path of its word vectors under that name.
        return name not in _INCIDENTAL and not (name == "embeddings" and isinstance(value, str))

    return {name: value for name, value in attributes.items() if counts(name, value)}
