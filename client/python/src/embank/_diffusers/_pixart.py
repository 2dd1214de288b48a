"""PixArt: the states of T5 for a cleaned caption, with its attention mask."""

from __future__ import annotations

from typing import Any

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
    repeat,
    require,
)


class PixArtAlpha(Pipeline):
    _original = "PixArtAlphaPipeline"

    def requests(
        self, prompt: Prompt, clean_caption: bool, max_sequence_length: int
    ) -> list[Request]:
        texts = empty_pipeline(self._original)._text_preprocessing(as_texts(prompt), clean_caption)
        return [request(texts, self._encoder.states(max_sequence_length, "masked"))]

    def _encode(
        self, prompt: Prompt, clean: bool, length: int, device: Device
    ) -> tuple[torch.Tensor, torch.Tensor]:
        (batch,) = self.requests(prompt, clean, length)[0].get()
        return self._states(batch, device), self._attention_mask(batch, device)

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
        max_sequence_length: int = 120,
        **kwargs: Any,
    ) -> tuple[torch.Tensor, torch.Tensor, Given, Given]:
        """Returns the embeddings and their mask, and then the same for the negative prompts."""
        states, mask = prompt_embeds, prompt_attention_mask
        if states is None:
            states, mask = self._encode(prompt, clean_caption, max_sequence_length, device)
        count, length, _ = states.shape
        times = num_images_per_prompt
        states = repeat(self._move(states, device), times)
        mask = repeat(require(mask, "prompt_attention_mask"), times)
        if not do_classifier_free_guidance:
            return states, mask, None, None
        negative, negative_mask = negative_prompt_embeds, negative_prompt_attention_mask
        if negative is None:
            texts = as_negatives(negative_prompt, count)
            negative, negative_mask = self._encode(texts, clean_caption, length, device)
        negative_mask = repeat(require(negative_mask, "negative_prompt_attention_mask"), times)
        return states, mask, repeat(self._move(negative, device), times), negative_mask


class PixArtSigma(PixArtAlpha):
    _original = "PixArtSigmaPipeline"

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
        **kwargs: Any,
    ) -> tuple[torch.Tensor, torch.Tensor, Given, Given]:
        """As PixArt-alpha's, with a longer default length."""
        return super().encode_prompt(
            prompt,
            do_classifier_free_guidance,
            negative_prompt,
            num_images_per_prompt,
            device,
            prompt_embeds,
            negative_prompt_embeds,
            prompt_attention_mask,
            negative_prompt_attention_mask,
            clean_caption,
            max_sequence_length,
        )
