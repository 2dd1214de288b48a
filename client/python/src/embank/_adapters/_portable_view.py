"""A view that can go into a checkpoint."""

from __future__ import annotations

import os
from typing import Any

from embank._adapters._default_bank import default_bank
from embank._client import Path
from embank._view import View


class PortableView:
    """Its pickle holds the model's fingerprint and the options, and nothing about a daemon.

    Once loaded, it asks the default daemon for that very model when it is first used.
    """

    def __init__(self, model: Path, **options: Any) -> None:
        model = os.fspath(model)
        view = default_bank(model).view(model, **options)
        self.model = view.model
        self.options = options
        self.width = view.width
        self._view: View | None = view

    def resolve(self) -> View:
        if self._view is None:
            self._view = default_bank(self.model).view(self.model, **self.options)
        return self._view

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_view": None}

    def __repr__(self) -> str:
        options = (f"{name}={value!r}" for name, value in self.options.items() if value is not None)
        return ", ".join([self.model, *options])
