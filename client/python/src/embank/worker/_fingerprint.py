"""A hash of a model's contents that is the same in every process and on every device."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import Any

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
        "model_card_data",
        "name",
        "name_or_path",
        "training",
        "transformers_version",
    )
)
_PLAIN = (str, bytes, bool, int, float, type(None))


def fingerprint(*parts: object) -> str:
    hasher = _Hasher()
    hasher.add(("embank-python-model", _REVISION, *parts))
    return hasher.sha256.hexdigest()


class _Hasher:
    def __init__(self) -> None:
        self.sha256 = hashlib.sha256()
        self._open: set[int] = set()

    def add(self, value: Any, is_attribute: bool = False) -> None:
        """A module's attributes may be anything; of what is unknown there, the class counts."""
        torch = sys.modules.get("torch")
        if isinstance(value, _PLAIN):
            self._text(repr(value))
        elif isinstance(value, (np.ndarray, np.generic)):
            self._array(np.asarray(value))
        elif torch and isinstance(value, torch.Tensor):
            tensor = value.detach().cpu()
            self._array((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())
        elif isinstance(value, os.PathLike) and not is_attribute:
            self._path(Path(value))
        elif id(value) not in self._open:
            self._open.add(id(value))
            self._text(type(value).__name__)
            parts = _parts(value, is_attribute)
            self._text(str(len(parts)))
            for part in parts:
                self.add(
                    part, is_attribute or not isinstance(value, (list, tuple, set, frozenset, dict))
                )
            self._open.remove(id(value))

    def _text(self, text: str) -> None:
        self.sha256.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def _array(self, array: np.ndarray[Any, Any]) -> None:
        self._text(f"{array.dtype.str}{array.shape}")
        if array.dtype.hasobject:
            self.add(array.tolist())
        else:
            self.sha256.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def _path(self, path: Path) -> None:
        if path.is_dir():
            self.add({each.name: each for each in path.iterdir()})
            return
        self._text(str(path.stat().st_size))
        with path.open("rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                self.sha256.update(block)


def _parts(value: Any, is_attribute: bool) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return list(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if isinstance(value, dict):
        return [part for key in sorted(value, key=repr) for part in (key, value[key])]
    if hasattr(value, "backend_tokenizer"):
        return [_tokenizer_settings(value), value.model_max_length]
    if hasattr(value, "to_dict") and hasattr(value, "model_type"):
        return [_settings(value.to_dict())]
    if hasattr(value, "named_children"):
        weights = dict(value.named_parameters(recurse=False))
        weights.update(value.named_buffers(recurse=False))
        children = dict(value.named_children())
        if hasattr(value, "base_model_prefix"):
            children.pop(
                "pooler", None
            )  # transformers makes a random one if a checkpoint has none.
        return [_settings(vars(value)), weights, list(children.items())]
    if is_attribute:
        return (
            [_settings(vars(value))] if hasattr(value, "__dict__") and not callable(value) else []
        )
    raise TypeError(
        f"the contents of a {type(value).__name__} can't be hashed. In `weights`, give the path of "
        "its file instead."
    )


def _settings(attributes: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in attributes.items() if k not in _INCIDENTAL and not k.startswith("_")}


def _tokenizer_settings(tokenizer: Any) -> dict[str, Any]:
    # These two hold whatever its last call asked for.
    return {**json.loads(tokenizer.backend_tokenizer.to_str()), "truncation": None, "padding": None}
