"""The keys that the daemon has given for a data set's inputs, so that each text is sent only once.

A key stands for an input's contents, and outlasts any daemon and any change to the store. It is
out of date only when the input at its position changes, and noticing that is this module's work.
"""

from __future__ import annotations

import abc
import contextlib
import marshal
import operator
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple, Sequence, cast

import numpy as np

from embank._datasets._dataset import Dataset
from embank._inputs import InContext, Input, Tokens, settle

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from embank._fetching._schedule import Indices

# Inputs that can't change, or whose copy can't.
_PLAIN = {str, tuple, InContext, list}


class Draw(NamedTuple):
    """The inputs at some positions, as they were when they were looked at."""

    positions: Indices
    keys: NDArray[np.uint64]  # [views, inputs, 2], with zeros for those that have none yet.
    values: Sequence[Input] | None = None  # Unless the table has them.
    digests: NDArray[np.int64] | None = None

    def part(self, start: int, end: int) -> Draw:
        return Draw(
            self.positions[start:end],
            self.keys[:, start:end],
            None if self.values is None else self.values[start:end],
            None if self.digests is None else self.digests[start:end],
        )

    def unknown(self) -> Indices:
        """Indices into `positions`."""
        if not len(self.keys):
            return np.arange(len(self.positions))
        return np.flatnonzero((self.keys[0, :, 0] | self.keys[0, :, 1]) == 0)


class KeyTable(abc.ABC):
    """One loop at a time may use it."""

    def __init__(self, views: int, inputs: int) -> None:
        self._keys = np.zeros((views, inputs, 2), np.uint64)
        self.has_keys = False

    @abc.abstractmethod
    def follow(self, inputs: Sequence[Input]) -> bool:
        """Starts an epoch over `inputs`. False if it can't, so that a new table is needed."""

    @abc.abstractmethod
    def draw(self, positions: Indices) -> Draw: ...

    @abc.abstractmethod
    def values(self, draw: Draw, indices: Indices) -> Sequence[Input]:
        """Of some of a draw's inputs."""

    def learn(self, draw: Draw, keys: Sequence[bytes]) -> None:
        """`keys` are the daemon's, for each view."""
        # As one item of 16 bytes, which NumPy moves several times faster than two numbers.
        for known, given in zip(self._keys.view("V16")[..., 0], keys):
            known[draw.positions] = np.frombuffer(given, "V16")
        self.has_keys = True

    def rest(self) -> None:  # noqa: B027
        """Ends an epoch."""


class _CopyTable(KeyTable):
    """For a list of plain inputs, which is compared with a copy at the start of each epoch.

    The copy shares the texts and words, so that comparing them compares only their addresses.
    """

    def __init__(self, views: int, copy: Sequence[Input]) -> None:
        super().__init__(views, len(copy))
        self._copy = copy

    @staticmethod
    def copy_of(inputs: Sequence[Input]) -> Sequence[Input] | None:
        """None unless they are plain."""
        if type(inputs) not in (list, tuple):
            return None
        kinds = set(map(type, inputs))
        if not kinds <= _PLAIN:
            return None
        if list not in kinds:
            return inputs[:]
        copies = [each[:] if type(each) is list else each for each in inputs]
        return copies if type(inputs) is list else tuple(copies)

    def follow(self, inputs: Sequence[Input]) -> bool:
        if type(inputs) is not type(self._copy) or len(inputs) != len(self._copy):
            return False
        try:
            if inputs == self._copy:
                return True
            copy = self.copy_of(inputs)
            if copy is None:
                return False
            self._keys[:, np.fromiter(map(operator.ne, copy, self._copy), bool, len(copy))] = 0
        except (ValueError, RuntimeError):  # An array won't say whether it is equal.
            return False
        self._copy = copy
        return True

    def draw(self, positions: Indices) -> Draw:
        return Draw(positions, self._keys.take(positions, 1))

    def values(self, draw: Draw, indices: Indices) -> Sequence[Input]:
        return _pick(self._copy, draw.positions[indices])


class _DigestTable(KeyTable):
    """For any inputs. Each is taken anew for its batch, and compared with a digest of the last."""

    def __init__(self, views: int, inputs: Sequence[Input], context: int) -> None:
        super().__init__(views, len(inputs))
        self._inputs = inputs
        self._context = context
        self._digests = np.zeros(len(inputs), np.int64)

    def follow(self, inputs: Sequence[Input]) -> bool:
        self._inputs = inputs
        return len(inputs) == len(self._digests)

    def draw(self, positions: Indices) -> Draw:
        values = [settle(self._inputs[position]) for position in positions.tolist()]
        digests = np.fromiter(map(self._digest, values), np.int64, len(values))
        keys = self._keys.take(positions, 1)
        keys[:, (digests != self._digests[positions]) | (digests == 0)] = 0
        return Draw(positions, keys, values, digests)

    def values(self, draw: Draw, indices: Indices) -> Sequence[Input]:
        assert draw.values is not None
        return _pick(draw.values, indices)

    def learn(self, draw: Draw, keys: Sequence[bytes]) -> None:
        assert draw.digests is not None
        # Ctrl-C may strike between these lines.
        self._digests[draw.positions] = 0
        super().learn(draw, keys)
        self._digests[draw.positions] = draw.digests

    def rest(self) -> None:
        self._inputs = ()

    def _digest(self, value: Any) -> int:
        """64 bits of SipHash, or 0 for a value of an unusual type."""
        if isinstance(value, InContext):
            value = {"words": (value.words, *value.neighbours(self._context))}
        elif isinstance(value, Tokens):
            value = {"tokens": (value.ids, value.type_ids)}
        elif not isinstance(value, (str, list, tuple)):
            return 0
        try:
            # Later versions of the format depend on how many references an object has.
            return hash(marshal.dumps(value, 2))
        except ValueError:
            return 0


class _RowTable(KeyTable):
    """For a data set in the store, whose keys the daemon has. It holds nothing for each input."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(0, 0)
        self._dataset = dataset

    def follow(self, inputs: object) -> bool:
        self.has_keys = True
        return inputs is self._dataset

    def draw(self, positions: Indices) -> Draw:
        return Draw(positions, np.empty((0, len(positions), 2), np.uint64))

    def values(self, draw: Draw, indices: Indices) -> Sequence[Input]:
        return cast("Sequence[Input]", self._dataset._take(draw.positions[indices]))


def _pick(values: Sequence[Input], indices: Indices) -> Sequence[Input]:
    if len(indices) < 2:
        return [values[index] for index in indices]
    # Its loop is tight enough for the CPU to wait for several scattered inputs at once.
    picked: Sequence[Input] = operator.itemgetter(*indices.tolist())(values)
    return picked


class KeyStore:
    """Keeps a data set's table between epochs. Loops that overlap get a table each."""

    def __init__(self, views: int, context: int) -> None:
        self._views = views
        self._context = context
        self._idle: list[KeyTable] = []

    @contextlib.contextmanager
    def lend(self, inputs: Sequence[Input], may_copy: bool) -> Iterator[KeyTable]:
        """Unless it `may_copy` them now, each input is read only when it is drawn."""
        table = None
        with contextlib.suppress(IndexError):
            table = self._idle.pop()
        is_allowed = may_copy or not isinstance(table, _CopyTable)
        if isinstance(table, _RowTable) != isinstance(inputs, Dataset):
            table = None  # The inputs have the address of others that are gone.
        if table is None or not is_allowed or not table.follow(inputs):
            table = self._make_table(inputs, may_copy)
        try:
            yield table
        finally:
            table.rest()
            self._idle[:] = [table]

    def _make_table(self, inputs: Sequence[Input], may_copy: bool) -> KeyTable:
        if isinstance(inputs, Dataset):
            return _RowTable(inputs)
        copy = _CopyTable.copy_of(inputs) if may_copy else None
        if copy is None:
            return _DigestTable(self._views, inputs, self._context)
        return _CopyTable(self._views, copy)
