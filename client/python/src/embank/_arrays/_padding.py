"""Refusing padding that does not fit in memory, before the kernel kills the process for it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from embank import _errors
from embank._arrays import _memory

if TYPE_CHECKING:
    from embank._arrays._batch import Batch

# Below this, looking at the limits would cost a noticeable share of the batch's time.
_SMALL_BYTES = 64 << 20


def check_fits(batch: Batch, rows: int, written: int, zeros: int = 0) -> None:
    """For new arrays of `batch` at `rows`: `written` bytes to fill, and `zeros` left as they come.

    Pages that are never written take no memory, so those need not be free now.
    """
    if written + zeros < _SMALL_BYTES:
        return
    room = _memory.measure()
    if written + zeros > room.total:
        raise too_large(batch, rows, written + zeros, f"may have {_format_size(room.total)}")
    if written > room.free:
        raise too_large(batch, rows, written, f"has {_format_size(room.free)} left")


def too_large(batch: Batch, rows: int, size: int, shortage: str) -> _errors.Error:
    cost = (
        f"padding {len(batch)} inputs to {rows} rows takes {_format_size(size)} of memory, "
        f"and this process {shortage}."
    )
    if rows > batch.lengths.max(initial=0):
        return _errors.Error(f"{cost} Lower pad_to, or take fewer inputs at a time.")
    cause = (
        f"it has {rows} rows: {cost} Batch by token_budget=, lower the view's max_tokens, "
        "or use the packed batch.values."
    )
    return _errors.from_failures({int(batch.indices[batch.lengths.argmax()]): cause})


def _format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size, 0) / 1e6:.0f} MB"
