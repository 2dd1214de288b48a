"""FLUX.1: the states of T5, and CLIP's pooled vector."""

from __future__ import annotations

import torch

from embank._diffusers._encoder import Request, request
from embank._diffusers._files import PipelineFiles
from embank._diffusers._pipeline import (
    Connect,
    Device,
    Given,
    Pipeline,
    Prompt,
    as_texts,
    refuse_lora_scale,
    repeat,
)


class Flux(Pipeline):
    def __init__(self, files: PipelineFiles, connect: Connect) -> None:
        self._clip, self._t5 = connect("text_encoder"), connect("text_encoder_2")

    def requests(self, prompt: Prompt, prompt_2: Prompt, max_sequence_length: int) -> list[Request]:
        texts = as_texts(prompt)
        return [
            request(texts, self._clip.pooled(self._clip.max_tokens)),
            request(as_texts(prompt_2 or texts), self._t5.states(max_sequence_length, "unmasked")),
        ]

    def encode_prompt(
        self,
        prompt: Prompt,
        prompt_2: Prompt = None,
        device: Device = None,
        num_images_per_prompt: int = 1,
        prompt_embeds: Given = None,
        pooled_prompt_embeds: Given = None,
        max_sequence_length: int = 512,
        lora_scale: float | None = None,
    ) -> tuple[torch.Tensor, Given, torch.Tensor]:
        """Returns the embeddings, the pooled vectors, and the positions' ids, which are zeros."""
        refuse_lora_scale(lora_scale)
        states, pooled = prompt_embeds, pooled_prompt_embeds
        if states is None:
            clip, t5 = self.requests(prompt, prompt_2, max_sequence_length)
            pooled = repeat(self._pooled(clip.get()[0], device), num_images_per_prompt)
            states = repeat(self._states(t5.get()[0], device), num_images_per_prompt)
        return states, pooled, self._move(torch.zeros(states.shape[1], 3), device)
