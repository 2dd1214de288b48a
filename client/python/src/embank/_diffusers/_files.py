"""The configs of a pipeline that is in a folder or on the Hub."""

from __future__ import annotations

import json
import os
from typing import Any

from embank import _errors


class PipelineFiles:
    """`name` is a folder, "owner/repository" or "owner/repository@revision".

    Attributes:
        index: The contents of model_index.json.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._is_folder = os.path.isdir(name)
        self.index = self.read("model_index.json")

    def class_of(self, component: str) -> str | None:
        """None if the pipeline was saved without it."""
        _, name = self.index.get(component) or (None, None)
        return None if name is None else str(name)

    def model_name(self, component: str) -> str:
        """What the daemon calls it."""
        if self.class_of(component) is None:
            raise _errors.Error(
                f"{self.name} was saved without its {component}. Name a pipeline that has it."
            )
        if self._is_folder:
            return os.path.abspath(os.path.join(self.name, component))
        repository, at, revision = self.name.partition("@")
        return f"{repository}/{component}{at}{revision}"

    def read(self, file: str) -> dict[str, Any]:
        try:
            path = os.path.join(self.name, file) if self._is_folder else self._download(file)
            with open(path, encoding="utf-8") as opened:
                return dict(json.load(opened))
        except (OSError, TypeError, ValueError) as error:
            raise _errors.Error(
                f"cannot read {file} of {self.name}: {error}\nPromptEncoder takes the folder of a "
                "whole diffusers pipeline, or its name on the Hub."
            ) from None

    def _download(self, file: str) -> str:
        if self.name.startswith((".", "/", "~")):
            raise FileNotFoundError("there is no such folder.")
        from huggingface_hub import hf_hub_download

        repository, _, revision = self.name.partition("@")
        return str(hf_hub_download(repository, file, revision=revision or None))
