"""Loads factories as the worker in Python does, all in one process, because starting one is slow.

usage: fingerprints.py FOLDER FACTORY [FOLDER FACTORY ...]

The last line is JSON: for each, its fingerprint and its vector of a text, or else its error.
"""

import importlib
import json
import os
import sys

from embank.v1 import embank_pb2
from embank.worker import _libraries
from embank.worker.v1 import worker_pb2


def describe(factory):
    try:
        model, (fingerprint, _) = _libraries.load(factory, "cpu")
    except ValueError as error:
        return {"error": str(error)}
    view = worker_pb2.ResolvedView(max_tokens=8, overflow=embank_pb2.OVERFLOW_TRUNCATE)
    text = embank_pb2.Input(text="Rain hit Oslo and then it moved on to Bergen " * 4)
    (window,) = model.plan(text, view).windows
    last = model.description.layers
    return {
        "fingerprint": fingerprint,
        "vector": model.run([window.items], {last})[0][last].tolist(),
    }


def describe_in(folder, factory):
    os.chdir(folder)
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    earlier = set(sys.modules)
    described = describe(factory)
    for name in set(sys.modules) - earlier:
        if str(vars(sys.modules[name]).get("__file__")).startswith(folder):
            del sys.modules[name]
    sys.path.remove(folder)
    return described


if __name__ == "__main__":
    arguments = iter(sys.argv[1:])
    print(json.dumps([describe_in(folder, next(arguments)) for folder in arguments]))
