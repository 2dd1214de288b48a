"""The state dict of batches: how far a run has come, and what its batches follow from."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any, Mapping

import numpy as np

if TYPE_CHECKING:
    from embank._fetching._schedule import Counts, Done, Schedule

_FORMAT = 1
_ARGUMENTS = ("batch_size", "token_budget", "shuffle", "seed", "bucket", "drop_last", "even")


def describe(
    inputs: object, count: int, lengths: Counts | None, schedule: Schedule
) -> dict[str, Any]:
    """All that decides an epoch's batches, apart from the ranks, in Python's plain types."""
    arguments = {name: getattr(schedule, name) for name in _ARGUMENTS}
    return {
        "inputs": count,
        "dataset": getattr(inputs, "_identity", None),
        **{
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in arguments.items()
        },
        "lengths": None if lengths is None else zlib.crc32(lengths.data),
    }


def write(description: dict[str, Any], epoch: int, done: Done) -> dict[str, Any]:
    stages = [[int(ranks), int(steps)] for ranks, steps in done if steps]
    return {"format": _FORMAT, "epoch": int(epoch), "done": stages, **description}


def read(state: Mapping[str, Any], description: dict[str, Any]) -> tuple[int, Done]:
    """The epoch, and what is done of it."""
    try:
        if state["format"] != _FORMAT:
            raise ValueError(f"its format is {state['format']!r}, and this embank reads {_FORMAT}")
        saved = {name: state[name] for name in description}
        epoch = int(state["epoch"])
        done = tuple((int(ranks), int(steps)) for ranks, steps in state["done"])
        if epoch < 0 or any(min(stage) < 1 for stage in done):
            raise ValueError("a count in it is too low")
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"this is not what Batches.state_dict returns: {cause}.") from None
    for name, value in description.items():
        if saved[name] != value:
            raise ValueError(
                f"the state is of other batches: {_difference(name, saved[name], value)}. Resume "
                "with the data and the arguments that it was saved with, or leave the state out "
                f"and start its epoch again with epoch={epoch}."
            )
    return epoch, done


def _difference(name: str, saved: object, value: object) -> str:
    if name == "inputs":
        return f"they had {saved} inputs, and these have {value}"
    if name == "dataset":
        was, now = ("a list" if each is None else f"the data set {each}" for each in (saved, value))
        return f"they came from {was}, and these come from {now}"
    if name == "lengths":
        return "their inputs had other lengths"
    return f"they had {name}={saved}, and these have {name}={value}"
