"""What the stand-ins for the pipelines share."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable, Iterable, Optional, Union

import numpy as np
import torch

from embank._arrays._batch import Batch
from embank._diffusers._encoder import Encoder, Request
from embank._diffusers._files import PipelineFiles

Prompt = Union[str, Iterable[str], None]
Device = Union[torch.device, str, int, None]
Given = Optional[torch.Tensor]
Connect = Callable[[str], Encoder]

_PADDING_WORD = -2


class Pipeline:
    """Stands in for one family of pipelines. A subclass is made from the files and a `Connect`.

    Attributes:
        encode_prompt: Has the signature of the family's own.
        requests: What `encode_prompt` asks the daemon for, apart from negative prompts. It takes
            those arguments of `encode_prompt` that decide it, under the same names.
        device: Where results go if a call names no device.
        dtype: That of the results.
    """

    encode_prompt: Callable[..., Any]
    requests: Callable[..., list[Request]]
    device: Device = None
    dtype = torch.float32

    def __init__(self, files: PipelineFiles, connect: Connect) -> None:
        self._encoder = connect("text_encoder")

    def _device(self, device: Device) -> Device:
        return self.device if device is None else device

    def _move(self, tensor: torch.Tensor, device: Device) -> torch.Tensor:
        return tensor.to(device=self._device(device), dtype=self.dtype)

    def _states(self, batch: Batch, device: Device) -> torch.Tensor:
        return batch.to_torch(self._device(device), self.dtype)[0]

    def _pooled(self, batch: Batch, device: Device) -> torch.Tensor:
        return self._states(batch, device)[:, 0]

    def _attention_mask(self, batch: Batch, device: Device) -> torch.Tensor:
        """Of a view with padding."""
        is_real = np.asarray(batch.word_ids).reshape(len(batch), -1) != _PADDING_WORD
        return torch.from_numpy(is_real).to(device=self._device(device), dtype=torch.int64)


def as_texts(prompt: Prompt) -> list[str]:
    if prompt is None:
        raise ValueError("give either prompt or prompt_embeds.")
    texts = [prompt] if isinstance(prompt, str) else list(prompt)
    for position, text in enumerate(texts):
        # The daemon would take a list for words or token ids, and a tuple for a pair.
        if not isinstance(text, str):
            raise TypeError(f"prompt {position} is {text!r:.60}, and must be a str.")
    return texts


def as_negatives(negative: Prompt, count: int) -> list[str]:
    """One for each of `count` prompts."""
    if negative is None or isinstance(negative, str):
        return [negative or ""] * count
    texts = as_texts(negative) or [""] * count
    if len(texts) != count:
        raise ValueError(
            f"there are {len(texts)} negative prompts for {count} prompts. Give one for each "
            "prompt, or a single str."
        )
    return texts


def repeat(tensor: torch.Tensor, times: int) -> torch.Tensor:
    """Each prompt's rows, `times` in a row."""
    return tensor if times == 1 else tensor.repeat_interleave(times, 0)


def require(tensor: Given, name: str) -> torch.Tensor:
    if tensor is None:
        raise ValueError(
            f"{name} is missing. Give it along with the embeddings that it belongs to."
        )
    return tensor


def refuse_lora_scale(scale: float | None) -> None:
    if scale is not None and scale != 1:
        raise ValueError(
            f"lora_scale is {scale}, but the stored states are those of the text encoders with no "
            "LoRA. Leave it out, or fuse the LoRA into the encoders and save that pipeline."
        )


@functools.lru_cache(maxsize=None)
def empty_pipeline(class_name: str) -> Any:
    """diffusers' own pipeline with no components, for its templates and its cleaning of text."""
    import diffusers

    pipeline = getattr(diffusers, class_name)
    parameters = inspect.signature(pipeline).parameters.values()
    return pipeline(**{each.name: None for each in parameters if each.default is each.empty})
