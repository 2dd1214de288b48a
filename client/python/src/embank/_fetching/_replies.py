"""From the messages of embank.v1 to batches."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple, Sequence

import numpy as np

from embank import _errors
from embank._arrays._batch import Batch
from embank._datasets._column import Column, ColumnSpec
from embank._transports._transport import STORED_TYPES, Reply, ViewReply

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from embank._fetching._schedule import Indices

# For each level, the attributes of a Batch that have an element for each row: their field in
# GetResponse, its type, and their own.
_COLUMNS: dict[str, dict[str, tuple[str, Any, Any]]] = {
    "sentence": {},
    "token": {
        "ids": ("token_ids", "<i4", np.int64),
        "type_ids": ("type_ids", np.uint8, np.int64),
        "offsets": ("offsets", np.dtype(("<i4", 2)), np.int64),
        "word_ids": ("word_ids", "<i4", np.int64),
    },
    "word": {"empty_words": ("empty_words", np.uint8, bool)},
}
_SCALES = {"_scales": ("scales", "<f4", np.float32)}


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


def summarize(replies: Sequence[ViewReply], positions: Sequence[int] | Indices) -> Summary:
    computed: list[int] = []
    truncated: list[int] = []
    failures = {}
    lengths = [reply.lengths() for reply in replies]
    first = 0
    for reply, its_lengths in zip(replies, lengths):
        for entries in reply.entries:
            computed += [first + index for index in entries.computed]
            truncated += [first + index for index in entries.truncated]
            for error in entries.errors:
                cause = _errors.cause(error.error.code, error.error.message)
                failures[int(positions[first + error.position])] = cause
        first += len(its_lengths)
    if first != len(positions) or not all(reply.is_whole for reply in replies):
        raise _errors.Error("the daemon's reply does not fit the request")
    joined = lengths[0] if len(lengths) == 1 else np.concatenate(lengths)
    return Summary(joined, computed, truncated, failures)


def _values_by_batch(replies: Sequence[ViewReply], batches: int) -> Sequence[NDArray[np.uint8]]:
    pieces = [piece for reply in replies for piece in reply.values]
    if len(pieces) == batches:
        return pieces
    return [np.concatenate([np.empty(0, np.uint8), *pieces]) for _ in range(batches)]


def make_batches(
    replies: Sequence[ViewReply],
    summary: Summary,
    positions: Indices,
    sizes: Sequence[int],
    row_format: RowFormat,
    pad_to: int | None,
) -> list[Batch]:
    """A batch of each of `sizes`. If there are several, all of their inputs must be hits."""
    lengths, width = summary.lengths, row_format.width
    stored_type = STORED_TYPES[row_format.dtype]
    indices = positions.astype(np.int64)
    truncated = np.zeros(len(lengths), bool)
    if summary.truncated:
        truncated[summary.truncated] = True
    starts = [0, *itertools.accumulate(sizes)]
    row_starts = (
        starts
        if row_format.level == "sentence"
        else np.concatenate([[0], lengths.cumsum()])[starts].tolist()
    )
    batches = []
    for index, values in enumerate(_values_by_batch(replies, len(sizes))):
        start, end = starts[index], starts[index + 1]
        longest = replies[0].padded_rows[index] if replies[0].padded_rows else 0
        rows = (end - start, longest) if longest else (row_starts[index + 1] - row_starts[index],)
        batches.append(
            Batch(
                np.ndarray((*rows, width), stored_type, values),
                None,
                lengths[start:end],
                indices[start:end],
                end - start - len(summary.computed),
                truncated[start:end],
                pad_to,
            )
        )

    columns = {**_COLUMNS[row_format.level], **(_SCALES if row_format.dtype == "int8" else {})}
    for attribute, (field, sent_type, own_type) in columns.items():
        sent = b"".join([getattr(part, field) for reply in replies for part in reply.parts])
        if not sent and row_starts[-1]:  # A data set's token ids are for its owner alone.
            continue
        column = np.frombuffer(sent, sent_type)
        for batch, start, end in zip(batches, row_starts, row_starts[1:]):
            setattr(batch, attribute, column[start:end].astype(own_type))
    return batches


def add_columns(
    batches: Sequence[Batch], specs: Sequence[ColumnSpec], replies: Sequence[Reply]
) -> None:
    parts: list[list[Any]] = [[] for _ in specs]
    for reply in replies:
        for part in reply.columns:
            parts[part.column].append(part)
    columns = list(map(Column.join, specs, parts))
    start = 0
    for batch in batches:
        batch._unread_columns = (columns, start)
        start += len(batch)
