"""A hash of weights and settings that is the same in every process and on every device."""

from __future__ import annotations

import enum
import hashlib
import inspect
import json
import logging
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Part of every fingerprint. A change that corrects this worker's vectors must raise it.
_REVISION = 1

# Attributes that tell where a model came from or where it runs, not what it computes.
INCIDENTAL = frozenset(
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


class WithoutPooler(NamedTuple):
    """A module that uses no pooler: transformers makes a random one if a checkpoint has none."""

    module: Any


def fingerprint(*parts: object) -> str:
    """Of code, and of an object whose contents are hidden, only the name counts."""
    digest = Digest()
    _add(digest, ("embank-python-model", _REVISION, *parts), set())
    return digest.hex()


def _is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_array(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) or _is_tensor(value)


class Digest:
    def __init__(self) -> None:
        self._sha256 = hashlib.sha256()

    def hex(self) -> str:
        return self._sha256.hexdigest()

    def add_text(self, text: str) -> None:
        self._sha256.update(f"{len(text)}:{text}".encode(errors="surrogatepass"))

    def add_bytes(self, data: bytes) -> None:
        self._sha256.update(b"%d=%b" % (len(data), data))

    def add_array(self, value: Any) -> None:
        if _is_tensor(value):
            tensor = (value.dequantize() if value.is_quantized else value).detach().cpu()
            value = (tensor.float() if "bfloat" in str(tensor.dtype) else tensor).numpy()
        array = np.asarray(value)
        self.add_text(f"{array.dtype.str}{array.shape}")
        if array.dtype.hasobject:
            _add(self, array.tolist(), set())
        else:
            self._sha256.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)

    def add_file(self, path: Path) -> None:
        """Its contents, or a folder's names and contents."""
        if path.is_dir():
            members = sorted(path.iterdir())
            self.add_text(repr([member.name for member in members]))
            for member in members:
                self.add_file(member)
            return
        self.add_text(str(path.stat().st_size))
        with path.open("rb") as file:
            for block in iter(lambda: file.read(1 << 20), b""):
                self._sha256.update(block)


def _add(digest: Digest, value: Any, owners: set[int]) -> None:
    if isinstance(value, (*PLAIN, enum.Enum)):
        digest.add_text(repr(value))
    elif is_array(value):
        digest.add_array(value)
    elif id(value) not in owners:
        owners.add(id(value))
        parts = _parts(value)
        digest.add_text(f"{type(value).__name__} of {len(parts)}")
        for part in parts:
            _add(digest, part, owners)
        owners.remove(id(value))


def _parts(value: Any) -> list[Any]:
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
        return name not in INCIDENTAL and not (name == "embeddings" and isinstance(value, str))

    return {name: value for name, value in attributes.items() if counts(name, value)}
