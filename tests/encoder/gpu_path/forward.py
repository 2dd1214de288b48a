"""bridge.cc, from Python."""

import ctypes
import itertools
import json
import weakref

import numpy as np


def _check(error):
    if error:
        raise RuntimeError(error.decode())


def _pointer(array):
    return None if array is None else array.ctypes.data_as(ctypes.c_void_p)


class Forward:
    """`attention` is the best kernel that it may use: flash, efficient or padded; or any."""

    def __init__(self, library, spec, tensors, device, precision, attention="any", streams=False):
        self._library = ctypes.CDLL(str(library))
        self._library.Open.restype = self._library.Run.restype = ctypes.c_char_p
        self._spec, self._has_values = spec, device != "meta"
        self._tensors = {name: each.float().contiguous() for name, each in tensors.items()}
        settings = {
            "spec": spec,
            "device": device,
            "precision": precision,
            "attention": attention,
            "streams": streams,
            "tensors": {
                name: {"address": each.data_ptr(), "shape": list(each.shape)}
                for name, each in self._tensors.items()
            },
        }
        self._model = ctypes.c_void_p()
        _check(self._library.Open(json.dumps(settings).encode(), ctypes.byref(self._model)))
        weakref.finalize(self, self._library.Close, self._model)

    def _run(self, sequences, means, shape, rows=None):
        ids = np.fromiter(itertools.chain.from_iterable(sequences), np.int64)
        if rows is not None:
            ids = ids[np.unique(rows, return_index=True)[1]]
        starts = np.cumsum([0, *map(len, sequences)], dtype=np.int64)
        result = np.empty(shape, np.float32) if self._has_values else None
        _check(
            self._library.Run(
                self._model,
                _pointer(ids),
                _pointer(starts),
                _pointer(rows),
                len(sequences),
                means,
                _pointer(result),
            )
        )
        return result

    def all_layers(self, sequences, rows=None):
        """`rows` has the row of each token, if some tokens share one."""
        width = self._spec["width"] * (len(self._spec["layers"]) + 1)
        if rows is None:
            return self._run(sequences, 0, (sum(map(len, sequences)), width))
        return self._run(sequences, 0, (rows[-1] + 1, width), rows)[rows]

    def means(self, sequences):
        return self._run(sequences, 1, (len(sequences), self._spec["width"]))
