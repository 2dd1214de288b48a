"""Stable Diffusion 3 and 3.5: the states of two CLIPs side by side, followed by those of T5."""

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


class StableDiffusion3(Pipeline):
    def __init__(self, files: PipelineFiles, connect: Connect) -> None:
        self._clips = [connect("text_encoder"), connect("text_encoder_2")]
        self._t5 = connect("text_encoder_3") if files.class_of("text_encoder_3") else None
        if self._t5 is None:
            self._zeros_width = files.read("transformer/config.json")["joint_attention_dim"]

    def requests(
        self,
        prompt: Prompt,
        prompt_2: Prompt,
        prompt_3: Prompt,
        clip_skip: int | None,
        max_sequence_length: int,
    ) -> list[Request]:
        texts = as_texts(prompt)
        length, layer = self._clips[0].max_tokens, -2 - (clip_skip or 0)
        requests = [
            request(
                own, clip.states(length, "unmasked", layer, final_norm=False), clip.pooled(length)
            )
            for clip, own in zip(self._clips, [texts, as_texts(prompt_2 or texts)])
        ]
        if self._t5 is not None:
            view = self._t5.states(max_sequence_length, "unmasked")
            requests.append(request(as_texts(prompt_3 or texts), view))
        return requests

    def _encode(
        self, requests: list[Request], t5_length: int, times: int, device: Device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        replies = [each.get() for each in requests]
        clips = torch.cat([self._states(reply[0], device) for reply in replies[:2]], -1)
        pooled = torch.cat([self._pooled(reply[1], device) for reply in replies[:2]], -1)
        if self._t5 is None:
            t5 = clips.new_zeros(len(clips), t5_length, self._zeros_width)
        else:
            t5 = self._states(replies[2][0], device)
        widened = torch.nn.functional.pad(clips, (0, t5.shape[2] - clips.shape[2]))
        return repeat(torch.cat([widened, t5], 1), times), repeat(pooled, times)

    def encode_prompt(
        self,
        prompt: Prompt,
        prompt_2: Prompt,
        prompt_3: Prompt,
        device: Device = None,
        num_images_per_prompt: int = 1,
        do_classifier_free_guidance: bool = True,
        negative_prompt: Prompt = None,
        negative_prompt_2: Prompt = None,
        negative_prompt_3: Prompt = None,
        prompt_embeds: Given = None,
        negative_prompt_embeds: Given = None,
        pooled_prompt_embeds: Given = None,
        negative_pooled_prompt_embeds: Given = None,
        clip_skip: int | None = None,
        max_sequence_length: int = 256,
        lora_scale: float | None = None,
    ) -> tuple[torch.Tensor, Given, Given, Given]:
        """Returns the embeddings, the negative ones, and then the pooled vectors of both."""
        refuse_lora_scale(lora_scale)
        states, pooled = prompt_embeds, pooled_prompt_embeds
        negative, negative_pooled = negative_prompt_embeds, negative_pooled_prompt_embeds
        length, times = max_sequence_length, num_images_per_prompt
        prompt = None if prompt is None else as_texts(prompt)
        if states is None:
            requests = self.requests(prompt, prompt_2, prompt_3, clip_skip, length)
            states, pooled = self._encode(requests, length, times, device)
        if do_classifier_free_guidance and negative is None:
            count = len(states if prompt is None else prompt)
            first = as_negatives(negative_prompt, count)
            second = as_negatives(negative_prompt_2 or first, count)
            third = as_negatives(negative_prompt_3 or first, count)
            requests = self.requests(first, second, third, None, length)
            negative, negative_pooled = self._encode(requests, length, times, device)
        return states, negative, pooled, negative_pooled
