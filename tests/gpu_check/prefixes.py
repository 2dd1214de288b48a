"""Causal models compute a prefix that inputs share once."""

import numpy as np
import torch

import embank
from gpu_check.architectures import TOLERANCES, make_model, variant_config
from gpu_check.exactness import save_with_numbers

CAUSAL = ("clip_text_model", "gemma2", "gemma3_text", "llama", "mistral", "qwen2", "qwen3")


def draw_sequences(seed):
    """Two prompts that start alike, each before texts of which some start alike too."""
    random = np.random.default_rng(seed)
    start = random.integers(3, 99, 20).tolist()
    prompts = [start + random.integers(3, 99, length).tolist() for length in (10, 60)]
    texts = [random.integers(3, 6, random.integers(0, 12)).tolist() for _ in range(24)]
    return [prompts[index % 2] + text for index, text in enumerate(texts)] + [start[:1], start]


def check_prefixes(device, folder):
    """Inputs that share a prefix, beside transformers on each alone"""
    models = {name: make_model(variant_config(name)) for name in CAUSAL}
    folders = [save_with_numbers(model, folder / name) for name, model in models.items()]
    sequences = draw_sequences(0)
    with embank.launch(folders, folder / "store", device=device) as bank:
        for name, model in models.items():
            with torch.no_grad():
                states = [model(torch.tensor([ids])).last_hidden_state[0] for ids in sequences]
            expected = torch.cat(states).numpy()
            for precision in ("float32", "bfloat16"):
                view = bank.view(folder / name, level="token", precision=precision)
                errors = np.abs(view.get(sequences).values - expected)
                difference = errors.max() / np.abs(expected).max()
                print(f"{name} in {precision}: {difference:.0e}", flush=True)
                assert difference <= TOLERANCES[precision]
