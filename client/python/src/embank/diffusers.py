"""A stand-in for the `encode_prompt` of diffusers' pipelines. It loads no text encoder.

encoder = PromptEncoder("./flux", store="bank").to("cuda", torch.bfloat16)
embeds, pooled, text_ids = encoder.encode_prompt(captions, prompt_2=None)
"""

from __future__ import annotations

import inspect
import os
from typing import Any, Callable, Iterable

import torch

from embank._adapters._default_bank import default_bank
from embank._client import Path, launch
from embank._diffusers._encoder import Encoder
from embank._diffusers._families import find_stand_in
from embank._diffusers._files import PipelineFiles
from embank._diffusers._pipeline import Device
from embank._diffusers._stable_diffusion_3 import StableDiffusion3

__all__ = ["PromptEncoder"]


class PromptEncoder:
    """The text encoders of a pipeline, served from a store. It is thread-safe and picklable.

    It knows Stable Diffusion 1 to 3, SDXL, FLUX.1, PixArt, Sana, Wan and Qwen-Image.

    Args:
        pipeline: A folder with a model_index.json, "owner/repository" on the Hub, or
            "owner/repository@revision".
        store: The folder to launch a daemon on. By default, the daemon is that of `embank.use`.
        dtype: "float32", "float16", "bfloat16" or "int8", as stored. `to` sets that of the results.
        precision: As for `Client.view`.
        without_t5: For Stable Diffusion 3, the same as loading it with `text_encoder_3=None`.
        launch_settings: For `embank.launch`, such as `memory`, or the `device` that the encoders
            run on. A daemon that is already running keeps its own.
    """

    def __init__(
        self,
        pipeline: Path,
        *,
        store: Path | None = None,
        dtype: Any = None,
        precision: str | None = None,
        without_t5: bool = False,
        **launch_settings: Any,
    ) -> None:
        unknown = set(launch_settings) - (set(inspect.signature(launch).parameters) - {"models"})
        if unknown:
            raise TypeError(
                f"PromptEncoder takes no {min(unknown)!r}, because the daemon loads the encoders. "
                'Write "name@revision" for a revision, and call `to` for the results\' dtype.'
            )
        # On a CPU, a large encoder may need hours for one group of `warm`.
        launch_settings.setdefault("timeout", None)
        files = PipelineFiles(os.fspath(pipeline))
        stand_in = find_stand_in(files)
        if without_t5:
            if stand_in is not StableDiffusion3:
                raise ValueError(f"without_t5 is for Stable Diffusion 3, and {files.name} is not.")
            files.index.pop("text_encoder_3", None)

        def connect(component: str) -> Encoder:
            name = files.model_name(component)
            if store is None:
                bank = default_bank(name, **launch_settings)
            else:
                bank = launch([name], store, **launch_settings)
            return Encoder(bank, name, {"dtype": dtype, "precision": precision})

        self._name = files.name
        self._pipeline = stand_in(files, connect)

    def __repr__(self) -> str:
        return f"<embank.diffusers.PromptEncoder of {self._name}>"

    @property
    def encode_prompt(self) -> Callable[..., Any]:
        """Takes the arguments of the pipeline's own method, and returns its results."""
        return self._pipeline.encode_prompt

    def to(
        self, device: Device | torch.dtype = None, dtype: torch.dtype | None = None
    ) -> PromptEncoder:
        """Sets the device and the dtype of the results, which are at first the CPU and float32."""
        if isinstance(device, torch.dtype):
            device, dtype = None, device
        if device is not None:
            self._pipeline.device = torch.device(device)
        if dtype is not None:
            self._pipeline.dtype = dtype
        return self

    def warm(
        self,
        captions: Iterable[str],
        *,
        group_size: int = 1024,
        progress: bool = True,
        **arguments: Any,
    ) -> None:
        """Fills the store with the states of `captions`, encoder by encoder, and transfers none.

        Args:
            group_size: The captions in a request. An encoder that runs layer by layer is faster
                on large groups.
            arguments: Those of `encode_prompt` that change a caption's states, such as
                `max_sequence_length` or `clip_skip`. They have the same defaults.
        """
        _, *names = inspect.signature(self._pipeline.requests).parameters
        unknown = set(arguments) - set(names)
        if unknown:
            raise TypeError(
                f"warm takes no {min(unknown)!r}. It takes those arguments of encode_prompt "
                f"that change what is stored for a caption: {', '.join(names) or 'none'}."
            )
        parameters = inspect.signature(self.encode_prompt).parameters
        for name in names:
            default = parameters[name].default
            arguments.setdefault(name, None if default is inspect.Parameter.empty else default)
        for stack, texts in self._pipeline.requests(captions, **arguments):
            stack.warm(texts, progress=progress, group_size=group_size)
