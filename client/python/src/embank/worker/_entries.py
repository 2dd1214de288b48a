"""From a model's states to a view's entry, by the steps of docs/reference.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

import numpy as np

from embank.v1 import embank_pb2 as pb
from embank.worker._model import Plan, Refused
from embank.worker.v1 import worker_pb2

if TYPE_CHECKING:
    from embank.worker._model import Floats

_MAX_ENTRY_BYTES = 128 << 20
_VALUE_BYTES = {pb.DTYPE_FLOAT32: 4, pb.DTYPE_FLOAT16: 2, pb.DTYPE_BFLOAT16: 2, pb.DTYPE_INT8: 1}

_POOLS: dict[int, Callable[[Floats], Any]] = {
    pb.POOL_FIRST: lambda rows: rows[0],
    pb.POOL_CLS: lambda rows: rows[0],
    pb.POOL_LAST: lambda rows: rows[-1],
    pb.POOL_FIRST_LAST: lambda rows: np.concatenate([rows[0], rows[-1]]),
    pb.POOL_MEAN: lambda rows: rows.mean(0),
    pb.POOL_MAX: lambda rows: rows.max(0),
    pb.POOL_MEAN_SQRT_LENGTH: lambda rows: rows.sum(0) / np.sqrt(len(rows)),
    pb.POOL_WEIGHTED_MEAN: lambda rows: np.average(rows, 0, np.arange(1, len(rows) + 1)),
}


def check_size(plan: Plan, view: worker_pb2.ResolvedView) -> None:
    """At the other levels, the daemon knows the rows, and has checked."""
    rows = len(plan.tokens) if view.format.level == pb.LEVEL_TOKEN else 0
    if rows * view.format.width * _VALUE_BYTES[view.format.dtype] > _MAX_ENTRY_BYTES:
        raise Refused(
            f"its {rows} rows would pass the limit of 128 MiB. Split it into shorter inputs."
        )


def _groups(plan: Plan, view: worker_pb2.ResolvedView, words: int) -> list[list[int]]:
    """The tokens that make each row."""
    count = len(plan.tokens)
    if view.format.level == pb.LEVEL_SENTENCE:
        return [list(range(count))]
    if view.format.level == pb.LEVEL_TOKEN:
        return [[position] for position in range(count)]
    groups: list[list[int]] = [[] for _ in range(words)]
    for position, token in enumerate(plan.tokens):
        if token.word >= 0:
            groups[token.word].append(position)
    if view.special_tokens:
        groups = [[0] * plan.has_opening, *groups, [count - 1] * plan.has_closing]
    return groups


def _unit_length(rows: Floats) -> Floats:
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return rows


def _pool(layers: list[Floats], groups: list[list[int]], view: worker_pb2.ResolvedView) -> Floats:
    rows = np.zeros((len(groups), view.format.width), np.float32)
    if layers:
        states = (
            np.mean(layers, 0) if view.combine == pb.COMBINE_MEAN else np.concatenate(layers, 1)
        )
        pool = _POOLS[view.pools[0] if view.pools else pb.POOL_FIRST]
        for row, group in zip(rows, groups):
            if group:
                pooled = pool(states[group])
                if view.normalize == worker_pb2.NORMALIZE_BEFORE_CUT:
                    pooled = _unit_length(pooled[None])[0]
                row[:] = pooled[: len(row)]
    return _unit_length(rows) if view.normalize == worker_pb2.NORMALIZE_YES else rows


def _set_values(entry: worker_pb2.Entry, rows: Floats, dtype: int) -> None:
    if not np.isfinite(rows).all():
        raise Refused("the model gave NaN or infinity.")
    stored: Any = rows
    if dtype == pb.DTYPE_FLOAT16:
        with np.errstate(over="ignore"):  # The daemon refuses the result.
            stored = rows.astype(np.float16)
    elif dtype == pb.DTYPE_BFLOAT16:
        bits = rows.view(np.uint32)
        stored = ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)  # Ties to even.
    elif dtype == pb.DTYPE_INT8:
        scales = np.abs(rows).max(1, keepdims=True) / np.float32(127)
        stored = np.rint(rows / np.maximum(scales, np.finfo(np.float32).tiny)).astype(np.int8)
        entry.scales = scales.tobytes()
    entry.values = stored.tobytes()


def make_entry(
    plan: Plan, layers: list[Floats], view: worker_pb2.ResolvedView, words: int
) -> worker_pb2.Entry:
    """`layers` are the view's, if any, each with a row for each of the plan's tokens."""
    groups = _groups(plan, view, words)
    entry = worker_pb2.Entry(
        rows=len(groups), truncated=plan.truncated, computed_in=pb.DTYPE_FLOAT32
    )
    _set_values(entry, _pool(layers, groups, view), view.format.dtype)
    if view.format.level == pb.LEVEL_TOKEN:
        table = np.array(plan.tokens, np.int32).reshape(-1, 6)
        entry.token_ids = table[:, 0].tobytes()
        entry.type_ids = table[:, 1].astype(np.uint8).tobytes()
        entry.word_ids = table[:, 3].tobytes()
        entry.offsets = table[:, 4:].tobytes()
    elif view.format.level == pb.LEVEL_WORD:
        entry.empty_words = bytes(not group for group in groups)
    return entry
