"""From the messages of embank.v1 to a Batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from embank import _errors
from embank._arrays._batch import Batch
from embank._transports._transport import STORED_TYPES, ViewReply

if TYPE_CHECKING:
    from numpy.typing import NDArray


class RowFormat(NamedTuple):
    level: str
    dtype: str
    width: int

    @property
    def row_bytes(self) -> int:
        """With the most that describes a row: its scale, ids and offsets."""
        return self.width * np.dtype(STORED_TYPES[self.dtype]).itemsize + 24


class Summary(NamedTuple):
    """Of one view. `computed` and `truncated` are indices into `lengths`."""

    lengths: NDArray[np.int64]
    computed: list[int]
    truncated: list[int]
    failures: dict[int, str]


def summarize(replies: Sequence[ViewReply], positions: Sequence[int]) -> Summary:
    lengths: list[int] = []
    computed: list[int] = []
    truncated: list[int] = []
    failures = {}
    for reply in replies:
        first = len(lengths)
        for part in reply.parts:
            entries = part.entries
            lengths += entries.lengths[:]
            computed += [first + index for index in entries.computed]
            truncated += [first + index for index in entries.truncated]
            for error in entries.errors:
                cause = _errors.cause(error.error.code, error.error.message)
                failures[positions[first + error.position]] = cause
    if len(lengths) != len(positions) or not all(reply.is_whole for reply in replies):
        raise _errors.Error("the daemon's reply does not fit the request")
    return Summary(np.array(lengths, np.int64), computed, truncated, failures)


def _join_values(replies: Sequence[ViewReply]) -> NDArray[np.uint8]:
    pieces = [piece for reply in replies for piece in reply.values]
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, np.uint8), *pieces])


def _column(replies: Sequence[ViewReply], field: str, stored: Any, wanted: Any) -> NDArray[Any]:
    joined = b"".join([getattr(part, field) for reply in replies for part in reply.parts])
    return np.frombuffer(joined, stored).astype(wanted)


def make_batch(
    replies: Sequence[ViewReply],
    summary: Summary,
    positions: Sequence[int],
    row_format: RowFormat,
    pad_to: int | None,
) -> Batch:
    lengths = summary.lengths
    padded_rows = replies[0].padded_rows
    rows = (len(lengths), padded_rows) if padded_rows else (int(lengths.sum()),)
    stored = _join_values(replies).view(STORED_TYPES[row_format.dtype])
    truncated = np.zeros(len(lengths), bool)
    if summary.truncated:
        truncated[summary.truncated] = True
    batch = Batch(
        stored.reshape(*rows, row_format.width),
        _column(replies, "scales", "<f4", np.float32) if row_format.dtype == "int8" else None,
        lengths,
        np.array(positions, np.int64),
        len(lengths) - len(summary.computed),
        truncated,
        pad_to,
    )
    if row_format.level == "token":
        batch.ids = _column(replies, "token_ids", "<i4", np.int64)
        batch.type_ids = _column(replies, "type_ids", np.uint8, np.int64)
        batch.offsets = _column(replies, "offsets", "<i4", np.int64).reshape(-1, 2)
        batch.word_ids = _column(replies, "word_ids", "<i4", np.int64)
    elif row_format.level == "word":
        batch.empty_words = _column(replies, "empty_words", np.uint8, bool)
    return batch
