"""Qwen-Image: the states of Qwen2.5-VL for a caption in a chat template, without its opening."""

from __future__ import annotations

import torch

from embank._diffusers._encoder import Request, request
from embank._diffusers._pipeline import (
    Device,
    Given,
    Pipeline,
    Prompt,
    as_texts,
    empty_pipeline,
    repeat,
)

_ORIGINAL = "QwenImagePipeline"


class QwenImage(Pipeline):
    def requests(self, prompt: Prompt) -> list[Request]:
        original = empty_pipeline(_ORIGINAL)
        texts = [original.prompt_template_encode.format(text) for text in as_texts(prompt)]
        limit = original.prompt_template_encode_start_idx + original.tokenizer_max_length
        return [request(texts, self._encoder.states(limit))]

    def encode_prompt(
        self,
        prompt: Prompt,
        device: Device = None,
        num_images_per_prompt: int = 1,
        prompt_embeds: Given = None,
        prompt_embeds_mask: Given = None,
        max_sequence_length: int = 1024,
    ) -> tuple[torch.Tensor, Given]:
        """Returns the embeddings, and their mask or, if none of them is padding, None."""
        states, mask = prompt_embeds, prompt_embeds_mask
        if states is None:
            (batch,) = self.requests(prompt)[0].get()
            states, mask = batch.to_torch(self._device(device), self.dtype)
            opening = empty_pipeline(_ORIGINAL).prompt_template_encode_start_idx
            states, mask = states[:, opening:], mask[:, opening:].long()
        states = repeat(states[:, :max_sequence_length], num_images_per_prompt).contiguous()
        if mask is None or mask[:, :max_sequence_length].all():
            return states, None
        # The pipeline repeats the masks as a whole, though it repeats the states one by one.
        return states, mask[:, :max_sequence_length].repeat(num_images_per_prompt, 1)
