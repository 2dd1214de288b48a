"""Sana: the states of Gemma for a cleaned caption, which may follow an instruction."""

from __future__ import annotations

from typing import Sequence

import torch

from embank._diffusers._encoder import Request, request
from embank._diffusers._pipeline import (
    Device,
    Given,
    Pipeline,
    Prompt,
    as_negatives,
    as_texts,
    empty_pipeline,
    refuse_lora_scale,
    repeat,
    require,
)


class Sana(Pipeline):
    def requests(
        self,
        prompt: Prompt,
        clean_caption: bool,
        max_sequence_length: int,
        complex_human_instruction: Sequence[str] | None,
    ) -> list[Request]:
        texts = empty_pipeline("SanaPipeline")._text_preprocessing(as_texts(prompt), clean_caption)
        length = max_sequence_length
        if complex_human_instruction:
            instruction = "\n".join(complex_human_instruction)
            texts = [instruction + text for text in texts]
            length += self._encoder.count_tokens(instruction) - 2
        return [request(texts, self._encoder.states(length, "masked"))]

    def _encode(
        self, requests: list[Request], length: int, device: Device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        (batch,) = requests[0].get()
        states, mask = self._states(batch, device), self._attention_mask(batch, device)
        rows = states.shape[1]
        if rows == length:
            return states, mask
        # The instruction's rows go, but not the opening token's.
        kept = [0, *range(rows - length + 1, rows)]
        return states[:, kept], mask[:, kept]

    def encode_prompt(
        self,
        prompt: Prompt,
        do_classifier_free_guidance: bool = True,
        negative_prompt: Prompt = "",
        num_images_per_prompt: int = 1,
        device: Device = None,
        prompt_embeds: Given = None,
        negative_prompt_embeds: Given = None,
        prompt_attention_mask: Given = None,
        negative_prompt_attention_mask: Given = None,
        clean_caption: bool = False,
        max_sequence_length: int = 300,
        complex_human_instruction: Sequence[str] | None = None,
        lora_scale: float | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor, Given, Given]:
        """Returns the embeddings and their mask, and then the same for the negative prompts."""
        refuse_lora_scale(lora_scale)
        states, mask = prompt_embeds, prompt_attention_mask
        length, times = max_sequence_length, num_images_per_prompt
        if states is None:
            requests = self.requests(prompt, clean_caption, length, complex_human_instruction)
            states, mask = self._encode(requests, length, device)
        count = len(states)
        # The pipeline repeats the masks as a whole, though it repeats the states one by one.
        mask = require(mask, "prompt_attention_mask").repeat(times, 1)
        states = repeat(states, times)
        if not do_classifier_free_guidance:
            return states, mask, None, None
        negative, negative_mask = negative_prompt_embeds, negative_prompt_attention_mask
        if negative is None:
            requests = self.requests(
                as_negatives(negative_prompt, count), clean_caption, length, None
            )
            negative, negative_mask = self._encode(requests, length, device)
        negative_mask = require(negative_mask, "negative_prompt_attention_mask").repeat(times, 1)
        return states, mask, repeat(self._move(negative, device), times), negative_mask
