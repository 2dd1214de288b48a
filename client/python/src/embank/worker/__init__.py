"""A worker in Python, for models that embank-worker does not run. See docs/guides/models.md.

    embank serve --store bank --model NAME=python:INTERPRETER:MODULE:FUNCTION[:ARGUMENT]

The function returns a transformers model with its tokenizer, a SentenceTransformer, a flair
embedding, or a `Function`. The three functions here load the first three by name.
"""

from __future__ import annotations

from typing import Any

from embank.worker._identity import Versioned
from embank.worker._model import RefusedModel
from embank.worker._whole import Function

__all__ = ["Function", "Versioned", "flair", "sentence_transformers", "transformers"]


def transformers(name: str) -> tuple[Any, Any]:
    """A folder or Hub name, as in `embank.worker:transformers:google-t5/t5-small`."""
    import transformers as library

    config = library.AutoConfig.from_pretrained(name)
    # A T5 checkpoint may hold the encoder alone.
    has_own_class = config.model_type in ("t5", "mt5", "umt5")
    loader = library.AutoModelForTextEncoding if has_own_class else library.AutoModel
    model, report = loader.from_pretrained(name, output_loading_info=True)
    # They would be random.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ValueError(f"its weights lack the tensor {missing[0]}.")
    # transformers passes over these, but within a layer they are scales, biases or an adapter.
    layers = {name for name, part in model.named_modules() if hasattr(part, "in_features")}
    for key in sorted(report["unexpected_keys"]):
        parts = key.replace(f"{model.base_model_prefix}.", "", 1).split(".")
        if any(".".join(parts[:end]) in layers for end in range(len(parts))):
            raise RefusedModel(
                f"its encoder has the tensor {key}, for which its config.json has no use. Write "
                "a function that loads it as its authors do."
            )
    return model, library.AutoTokenizer.from_pretrained(name)


def sentence_transformers(name: str) -> Any:
    """A folder or Hub name, with whatever modules it has."""
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(name, device="cpu")


def flair(class_and_name: str) -> Any:
    """A class and its argument, as in `embank.worker:flair:WordEmbeddings:glove`."""
    import torch
    from flair import embeddings

    torch.manual_seed(0)  # flair gives a transformer a random embedding for its context's border.
    class_name, _, name = class_and_name.partition(":")
    return getattr(embeddings, class_name)(name)
