"""One piece of the memory that a client shares with the daemon."""

from __future__ import annotations

import ctypes
import io
import mmap
import os
import threading
import weakref
from typing import Any

import numpy as np

from embank import _forks

# Each is a mapping, and vm.max_map_count allows a process 65,530 by default.
_MOST_DETACHED = 8192

# One batch that is kept holds the memory of all that came with it.
_MOST_BYTES_IN_GROUPS = 256 << 20

_MAP_FIXED = 0x10
_libc_mmap = ctypes.CDLL(None, use_errno=True).mmap
_libc_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
_libc_mmap.restype = ctypes.c_void_p

_shared: weakref.WeakValueDictionary[int, Slot] = weakref.WeakValueDictionary()
_detached: weakref.WeakValueDictionary[int, Slot] = weakref.WeakValueDictionary()
_groups: weakref.WeakValueDictionary[int, np.ndarray[Any, Any]] = weakref.WeakValueDictionary()
# Reentrant, because the collector may close a connection at any point.
_detaching = threading.RLock()


class Slot(mmap.mmap):
    """The daemon may fill it whenever no array refers to it, until it is detached."""

    _file: io.FileIO
    _address: int
    _forks_before_lease: int
    _leased: weakref.ref[np.ndarray[Any, Any]]

    @classmethod
    def open(cls, file: io.FileIO, size: int) -> Slot:
        """Takes over `file`."""
        # Given the file, mmap would keep a descriptor of its own for as long as a batch lives.
        slot = cls(-1, size, mmap.MAP_PRIVATE)
        slot._file = file
        slot._address = slot.lease(size).ctypes.data
        slot._map(mmap.MAP_SHARED)
        _shared[id(slot)] = slot
        return slot

    def _map(self, sharing: int) -> None:
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, sharing | _MAP_FIXED
        mapped = _libc_mmap(self._address, len(self), access, flags, self._file.fileno(), 0)
        if mapped != self._address:
            raise OSError(ctypes.get_errno(), "cannot map shared memory")

    def lease(self, size: int) -> np.ndarray[Any, Any]:
        self._forks_before_lease = _forks.count
        # Every view of this array, and every tensor made from one, keeps it alive.
        array = np.frombuffer(self, np.uint8, size)
        self._leased = weakref.ref(array)
        return array

    def detach(self) -> None:
        """Frees its descriptor. A batch in it turns copy-on-write, like any other array."""
        with _detaching:
            if self._file.closed:
                return
            with self._file:
                if not self.is_free:
                    self._map(mmap.MAP_PRIVATE)
                    _detached[id(self)] = self
            _shared.pop(id(self), None)

    @property
    def is_free(self) -> bool:
        return self._leased() is None

    @property
    def is_retired(self) -> bool:
        """After a fork, another process may hold a batch in it."""
        return self._forks_before_lease != _forks.count or self._file.closed


def are_too_many_kept() -> bool:
    """Whether further batches must be copied out of their slots."""
    return len(_detached) >= _MOST_DETACHED


def may_share(lease: np.ndarray[Any, Any]) -> bool:
    """Whether several batches may stay in it. Otherwise they must be copied out."""
    held = [reference() for reference in _groups.valuerefs()]
    if sum([len(each) for each in held if each is not None]) >= _MOST_BYTES_IN_GROUPS:
        return False
    _groups[id(lease)] = lease
    return True


def _detach_kept_batches() -> None:
    for reference in _shared.valuerefs():
        slot = reference()
        if slot is not None and not slot.is_free:
            slot.detach()


def _renew_lock() -> None:
    global _detaching
    _detaching = threading.RLock()


os.register_at_fork(before=_detach_kept_batches, after_in_child=_renew_lock)
