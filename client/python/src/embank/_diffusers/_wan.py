"""Wan: the states of UMT5 for a cleaned caption, followed by zeros."""

from __future__ import annotations

import torch

from embank._diffusers._encoder import Request, request
from embank._diffusers._pipeline import (
    Device,
    Given,
    Pipeline,
    Prompt,
    as_negatives,
    as_texts,
    repeat,
)


class Wan(Pipeline):
    def requests(self, prompt: Prompt, max_sequence_length: int) -> list[Request]:
        from diffusers.pipelines.wan.pipeline_wan import prompt_clean

        texts = [prompt_clean(text) for text in as_texts(prompt)]
        return [request(texts, self._encoder.states(max_sequence_length))]

    def encode_prompt(
        self,
        prompt: Prompt,
        negative_prompt: Prompt = None,
        do_classifier_free_guidance: bool = True,
        num_videos_per_prompt: int = 1,
        prompt_embeds: Given = None,
        negative_prompt_embeds: Given = None,
        max_sequence_length: int = 226,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> tuple[torch.Tensor, Given]:
        """Returns the embeddings, and those of the negative prompts."""

        def encode(texts: Prompt) -> torch.Tensor:
            (batch,) = self.requests(texts, max_sequence_length)[0].get()
            padded, _ = batch.to_torch(
                self._device(device), dtype or self.dtype, max_sequence_length
            )
            return repeat(padded, num_videos_per_prompt)

        prompt = None if prompt is None else as_texts(prompt)
        states = encode(prompt) if prompt_embeds is None else prompt_embeds
        if do_classifier_free_guidance and negative_prompt_embeds is None:
            count = len(states if prompt is None else prompt)
            return states, encode(as_negatives(negative_prompt, count))
        return states, negative_prompt_embeds
