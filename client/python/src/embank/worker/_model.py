"""What the worker needs of any kind of model."""

from __future__ import annotations

import abc
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from embank.v1 import embank_pb2
from embank.worker.v1 import worker_pb2

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Floats = NDArray[np.float32]


class Refused(Exception):
    """An input that the view can't take."""


class RefusedModel(ValueError):
    """A model whose vectors would be wrong, or could go stale."""


class Token(NamedTuple):
    """`text` is 0, or 1 in a pair's second. It and `word` are -1 for a special token."""

    id: int = 0
    type_id: int = 0
    text: int = 0
    word: int = 0
    begin: int = 0
    end: int = 0


class Window(NamedTuple):
    """What the model sees at once: hashable, so that views can share it."""

    items: tuple[Any, ...]
    kept: tuple[int, ...]


@dataclasses.dataclass
class Plan:
    """How to make one entry. `tokens` stand for what the windows keep, in order."""

    windows: list[Window]
    tokens: list[Token]
    has_opening: bool = False
    has_closing: bool = False
    truncated: bool = False


class Model(abc.ABC):
    description: worker_pb2.Description
    identity: object  # All that its vectors depend on.
    files: Sequence[Path] = ()  # Those of `identity` whose contents count.
    is_corrected = False  # Whether the first release gave it other vectors.

    @abc.abstractmethod
    def plan(self, given: embank_pb2.Input, view: worker_pb2.ResolvedView) -> Plan: ...

    @abc.abstractmethod
    def run(self, windows: Sequence[tuple[Any, ...]], layers: set[int]) -> list[dict[int, Floats]]:
        """For each window's items, [items, width] by layer."""


def torch_device(name: str) -> Any:
    import torch

    if hasattr(torch, "set_float32_matmul_precision"):
        torch.set_float32_matmul_precision("highest")  # The factory may have lowered it.
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    elif name == "cuda" and not torch.cuda.is_available():
        raise RuntimeError(
            f"cannot use the device cuda: torch {torch.__version__} sees no GPU. To compute on the "
            "CPU, pass --device cpu."
        )
    return torch.device(name)
