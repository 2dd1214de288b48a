"""Models of real shapes with random weights, and texts for them."""

import random
from pathlib import Path

import torch
import transformers

DATA = Path(__file__).resolve().parents[1] / "data"


def write_model(shape, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(DATA / shape)
    transformers.AutoModel.from_config(config).save_pretrained(folder / shape)
    transformers.AutoTokenizer.from_pretrained(DATA / shape).save_pretrained(folder / shape)
    return folder / shape


def draw_texts(count, lengths, seed, topic="*"):
    """Of words from the demo's corpus. Another seed gives other texts."""
    paths = sorted(DATA.glob(f"corpus/{topic}.txt"))
    words = [word for path in paths for word in path.read_text().split()]
    draw = random.Random(seed)
    return [" ".join(draw.choices(words, k=draw.choice(lengths))) for _ in range(count)]


def least_cosine(left, right):
    return float(torch.cosine_similarity(torch.tensor(left), torch.tensor(right)).min())
