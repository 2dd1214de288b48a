"""From Python values to the messages that define a data set."""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Mapping

from embank import _errors
from embank._connection._link import Link
from embank._datasets._column import encode_column
from embank._datasets._dataset import Dataset
from embank._fetching._requests import add_inputs
from embank._inputs import InContext, Input, as_sequence, materialize
from embank.v1 import admin_pb2, local_pb2

_ROWS_PER_MESSAGE = 1 << 13
_MESSAGE_BYTES = 16 << 20
# A sentence that is apart from its neighbours keeps a copy of its context. Without a limit, the
# shuffled sentences of one document would take the square of its size.
_CONTEXT_WORDS = 1024


def define(link: Link, name: str, inputs: Iterable[Input], columns: Mapping[str, Any]) -> Dataset:
    if isinstance(inputs, Dataset):
        raise TypeError("for a copy of a data set's inputs, pass list(it).")
    messages = _Messages(name, materialize(as_sequence(inputs)), columns)
    with _errors.about_datasets():
        return Dataset(link, link.call_as_owner(messages).last.define_dataset.dataset)


def _follows(sentence: object, earlier: object) -> bool:
    return (
        isinstance(sentence, InContext)
        and isinstance(earlier, InContext)
        and sentence._document is earlier._document
        and sentence._start == earlier._end
    )


class _Messages:
    """It can be iterated again, for a daemon that has restarted."""

    def __init__(self, name: str, inputs: list[Input], columns: Mapping[str, Any]) -> None:
        if not hasattr(columns, "items"):
            raise TypeError('columns must be a dict, such as {"label": labels}.')
        self._name = name
        self._inputs = inputs
        self._columns = [encode_column(*column, len(inputs)) for column in columns.items()]
        self._continues = b""
        if any(issubclass(kind, InContext) for kind in set(map(type, inputs))):
            self._continues = bytes(map(_follows, [*inputs, None], [None, *inputs]))

    def _context(self, position: int) -> tuple[list[str], list[str]]:
        """What its neighbours in the data set don't give it."""
        sentence = self._inputs[position]
        if not isinstance(sentence, InContext):
            return [], []
        has_left, has_right = self._continues[position : position + 2]
        left, right = sentence.neighbours(0 if has_left and has_right else _CONTEXT_WORDS)
        return [] if has_left else left, [] if has_right else right

    def __iter__(self) -> Iterator[local_pb2.LocalRequest]:
        header = admin_pb2.DatasetHeader(name=self._name)
        for column in self._columns:
            header.columns.add(**column.spec._asdict())
        sides = (
            side for position in range(len(self._continues) - 1) for side in self._context(position)
        )
        if any(len(side) == _CONTEXT_WORDS for side in sides):
            header.context_limit = _CONTEXT_WORDS
        yield local_pb2.LocalRequest(define_dataset=admin_pb2.DefineDatasetRequest(header=header))
        for start in range(0, len(self._inputs), _ROWS_PER_MESSAGE):
            yield from self._make(start, min(start + _ROWS_PER_MESSAGE, len(self._inputs)))
        yield local_pb2.LocalRequest(define_dataset=admin_pb2.DefineDatasetRequest(is_last=True))

    def _make(self, start: int, end: int) -> Iterator[local_pb2.LocalRequest]:
        request = local_pb2.LocalRequest()
        message = request.define_dataset
        add_inputs(message, self._inputs[start:end], range(start, end), context=0, lists=(list,))
        if self._continues and message.inputs:
            message.continues = self._continues[start:end]
            for position, added in enumerate(message.inputs, start):
                left, right = self._context(position)
                if left or right:
                    added.words.left.extend(left)
                    added.words.right.extend(right)
        message.columns.extend([column.to_message(start, end) for column in self._columns])
        if request.ByteSize() <= _MESSAGE_BYTES:
            yield request
        elif end - start == 1:
            raise _errors.from_failures(
                {start: "it or its columns are far past the limit of 1 MiB."}
            )
        else:
            del request, message
            yield from self._make(start, (start + end) // 2)
            yield from self._make((start + end) // 2, end)
