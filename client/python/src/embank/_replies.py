"""From the messages of embank.v1 to a Batch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from embank import _errors
from embank._batch import Batch
from embank._transport import Reply

if TYPE_CHECKING:
    from numpy.typing import NDArray

_STORED_TYPES = {"float32": np.float32, "float16": np.float16, "bfloat16": np.uint16}


class RowFormat(NamedTuple):
    level: str
    dtype: str
    width: int


class Summary(NamedTuple):
    lengths: NDArray[np.int64]
    hits: int
    truncated: NDArray[np.bool_]
    failures: dict[int, str]


def summarize(replies: Sequence[Reply], positions: Sequence[int]) -> Summary:
    lengths: list[int] = []
    hits = len(positions)
    truncated = np.zeros(len(positions), bool)
    failures = {}
    for reply in replies:
        first = len(lengths)
        for part in reply.parts:
            entries = part.entries
            lengths += entries.lengths[:]
            hits -= len(entries.computed)
            for index in entries.truncated:
                truncated[first + index] = True
            for error in entries.errors:
                failures[positions[first + error.position]] = error.error.message
    if len(lengths) != len(positions) or not all(reply.is_whole for reply in replies):
        raise _errors.Error("the daemon's reply does not fit the request")
    return Summary(np.array(lengths, np.int64), hits, truncated, failures)


def _join_values(replies: Sequence[Reply]) -> NDArray[np.uint8]:
    pieces = [piece for reply in replies for piece in reply.values]
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, np.uint8), *pieces])


def _column(replies: Sequence[Reply], field: str, stored: Any, wanted: Any) -> NDArray[Any]:
    joined = b"".join([getattr(part, field) for reply in replies for part in reply.parts])
    return np.frombuffer(joined, stored).astype(wanted)


def make_batch(
    replies: Sequence[Reply],
    positions: Sequence[int],
    row_format: RowFormat,
    padded: bool,
    pad_to: int | None,
) -> Batch:
    """`padded` tells that the only request asked for a padded layout."""
    lengths, hits, truncated, failures = summarize(replies, positions)
    if failures:
        raise _errors.from_failures(failures)
    stored = _join_values(replies).view(_STORED_TYPES[row_format.dtype])
    if padded and replies[0].is_placed:
        stored = stored.reshape(
            len(lengths), replies[0].last.placements[0].padded_rows, row_format.width
        )
    else:
        stored = stored.reshape(-1, row_format.width)
    batch = Batch(stored, lengths, np.array(positions, np.int64), hits, truncated, pad_to)
    if row_format.level == "token":
        batch.ids = _column(replies, "token_ids", "<i4", np.int64)
        batch.offsets = _column(replies, "offsets", "<i4", np.int64).reshape(-1, 2)
        batch.word_ids = _column(replies, "word_ids", "<i4", np.int64)
    elif row_format.level == "word":
        batch.empty_words = _column(replies, "empty_words", np.uint8, bool)
    return batch
