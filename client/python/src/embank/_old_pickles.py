"""Keeps the pickles of version 0.1.0 loading, such as checkpoints that hold a view or an adapter.

A pickle names the module of each class. When a module with such a class moves, add it here.
"""

import importlib
import sys

_MOVED_TO = {
    "_adapters": ["_portable_view"],
    "_arrays": ["_batch", "_stacked_batch"],
    "_connection": ["_launcher", "_link"],
    "_fetching": ["_batches", "_fetcher", "_replies", "_schedule", "_source"],
    "_transports": ["_credentials", "_transport"],
}


def register_old_module_names() -> None:
    for package, names in _MOVED_TO.items():
        for name in names:
            sys.modules[f"embank.{name}"] = importlib.import_module(f"embank.{package}.{name}")
