"""One piece of the memory that a client shares with the daemon."""

from __future__ import annotations

import ctypes
import mmap
import os
import weakref
from typing import Any

import numpy as np

from embank import _forks

_MAP_FIXED = 0x10
_libc_mmap = ctypes.CDLL(None).mmap
_libc_mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]

_shared: weakref.WeakValueDictionary[int, Slot] = weakref.WeakValueDictionary()


class Slot(mmap.mmap):
    """The daemon may fill it whenever no array refers to it."""

    _descriptor: int
    _forks_before_lease: int
    _leased: weakref.ref[np.ndarray[Any, Any]]

    @classmethod
    def open(cls, descriptor: int, size: int) -> Slot:
        slot = cls(descriptor, size)
        slot._descriptor = os.dup(descriptor)
        weakref.finalize(slot, os.close, slot._descriptor)
        slot.lease()
        _shared[id(slot)] = slot
        return slot

    def lease(self) -> np.ndarray[Any, Any]:
        self._forks_before_lease = _forks.count
        # Every view of this array, and every tensor made from one, keeps it alive.
        array = np.frombuffer(self, np.uint8)
        self._leased = weakref.ref(array)
        return array

    @property
    def is_free(self) -> bool:
        return self._leased() is None

    @property
    def is_retired(self) -> bool:
        """After a fork, another process may hold a batch in it."""
        return self._forks_before_lease != _forks.count or id(self) not in _shared


def _make_batches_private() -> None:
    """Turns kept batches copy-on-write, so that a fork treats them like any other array."""
    for reference in _shared.valuerefs():
        slot = reference()
        array = None if slot is None else slot._leased()
        if slot is not None and array is not None:
            del _shared[id(slot)]
            access = mmap.PROT_READ | mmap.PROT_WRITE
            _libc_mmap(
                array.ctypes.data,
                len(slot),
                access,
                mmap.MAP_PRIVATE | _MAP_FIXED,
                slot._descriptor,
                0,
            )


os.register_at_fork(before=_make_batches_private)
