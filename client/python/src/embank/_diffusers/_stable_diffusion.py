"""Stable Diffusion 1 and 2: the states of one CLIP."""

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
    as_negatives,
    as_texts,
    refuse_lora_scale,
    repeat,
)


class StableDiffusion(Pipeline):
    def __init__(self, files: PipelineFiles, connect: Connect) -> None:
        super().__init__(files, connect)
        is_masked = files.read("text_encoder/config.json").get("use_attention_mask")
        self._padding = "masked" if is_masked else "unmasked"

    def requests(self, prompt: Prompt, clip_skip: int | None) -> list[Request]:
        layer = -1 - (clip_skip or 0)
        view = self._encoder.states(self._encoder.max_tokens, self._padding, layer, final_norm=True)
        return [request(as_texts(prompt), view)]

    def encode_prompt(
        self,
        prompt: Prompt,
        device: Device,
        num_images_per_prompt: int,
        do_classifier_free_guidance: bool,
        negative_prompt: Prompt = None,
        prompt_embeds: Given = None,
        negative_prompt_embeds: Given = None,
        lora_scale: float | None = None,
        clip_skip: int | None = None,
    ) -> tuple[torch.Tensor, Given]:
        """Returns the embeddings, and those of the negative prompts."""
        refuse_lora_scale(lora_scale)
        states, negative = prompt_embeds, negative_prompt_embeds
        if states is None:
            states = self._states(self.requests(prompt, clip_skip)[0].get()[0], device)
        if do_classifier_free_guidance:
            if negative is None:
                count, length, _ = states.shape
                view = self._encoder.states(length, self._padding)
                negative = self._states(view.get(as_negatives(negative_prompt, count)), device)
            negative = repeat(self._move(negative, device), num_images_per_prompt)
        return repeat(self._move(states, device), num_images_per_prompt), negative
