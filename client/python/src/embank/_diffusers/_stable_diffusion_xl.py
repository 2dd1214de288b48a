"""SDXL: the states of two CLIPs side by side, and a pooled vector. The refiner has one CLIP."""

from __future__ import annotations

import torch

from embank import _errors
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
    require,
)

_PROJECTED_CLIP = "CLIPTextModelWithProjection"


class StableDiffusionXL(Pipeline):
    def __init__(self, files: PipelineFiles, connect: Connect) -> None:
        names = ["text_encoder", "text_encoder_2"]
        if files.class_of("text_encoder") is None:
            del names[0]
        self._encoders = [connect(name) for name in names]
        classes = [files.class_of(name) for name in names]
        if _PROJECTED_CLIP not in classes:
            raise _errors.Error(f"{files.name} has no {_PROJECTED_CLIP} to give a pooled vector.")
        self._pooling = classes.index(_PROJECTED_CLIP)
        self._zeros_for_no_negative = files.index.get("force_zeros_for_empty_prompt", True)

    def requests(self, prompt: Prompt, prompt_2: Prompt, clip_skip: int | None) -> list[Request]:
        texts = as_texts(prompt)
        return self._requests([texts, as_texts(prompt_2 or texts)], -2 - (clip_skip or 0))

    def _requests(self, texts: list[list[str]], layer: int, length: int = 0) -> list[Request]:
        requests = []
        for position, encoder in enumerate(self._encoders):
            limit = length or encoder.max_tokens
            views = [encoder.states(limit, "unmasked", layer, final_norm=False)]
            if position == self._pooling:
                views.append(encoder.pooled(limit))
            requests.append(request(texts[position], *views))
        return requests

    def _encode(
        self, requests: list[Request], pooled: Given, device: Device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        replies = [each.get() for each in requests]
        if pooled is None:
            pooled = self._pooled(replies[self._pooling][1], device)
        return torch.cat([self._states(reply[0], device) for reply in replies], -1), pooled

    def encode_prompt(
        self,
        prompt: Prompt,
        prompt_2: Prompt = None,
        device: Device = None,
        num_images_per_prompt: int = 1,
        do_classifier_free_guidance: bool = True,
        negative_prompt: Prompt = None,
        negative_prompt_2: Prompt = None,
        prompt_embeds: Given = None,
        negative_prompt_embeds: Given = None,
        pooled_prompt_embeds: Given = None,
        negative_pooled_prompt_embeds: Given = None,
        lora_scale: float | None = None,
        clip_skip: int | None = None,
    ) -> tuple[torch.Tensor, Given, torch.Tensor, Given]:
        """Returns the embeddings, the negative ones, and then the pooled vectors of both."""
        refuse_lora_scale(lora_scale)
        states, pooled = prompt_embeds, pooled_prompt_embeds
        negative, negative_pooled = negative_prompt_embeds, negative_pooled_prompt_embeds
        if states is None:
            states, pooled = self._encode(
                self.requests(prompt, prompt_2, clip_skip), pooled, device
            )
        pooled = require(pooled, "pooled_prompt_embeds")
        times = num_images_per_prompt
        if do_classifier_free_guidance:
            if negative is None and negative_prompt is None and self._zeros_for_no_negative:
                negative, negative_pooled = torch.zeros_like(states), torch.zeros_like(pooled)
            elif negative is None:
                count, length, _ = states.shape
                texts = as_negatives(negative_prompt, count)
                both = [texts, as_negatives(negative_prompt_2 or texts, count)]
                requests = self._requests(both, -2, length)
                negative, negative_pooled = self._encode(requests, negative_pooled, device)
            negative = repeat(self._move(negative, device), times)
            negative_pooled = require(negative_pooled, "negative_pooled_prompt_embeds")
            negative_pooled = repeat(negative_pooled, times)
        states = repeat(self._move(states, device), times)
        return states, negative, repeat(pooled, times), negative_pooled
