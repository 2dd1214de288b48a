"""From what a factory returns to a Model. It imports no library that the factory has not."""

from __future__ import annotations

import dataclasses
import importlib
import math
import os
import sys
from typing import TYPE_CHECKING, Any, Sequence

from embank._choices import choice_name
from embank.v1 import embank_pb2
from embank.worker._fingerprint import WithoutPooler
from embank.worker._identity import Identity, Versioned, identify
from embank.worker._model import Model, Plan, Refused, Token, Window, torch_device
from embank.worker._tokenizer import refuse_placeholder
from embank.worker._whole import Function, WholeModel
from embank.worker.v1 import worker_pb2

if TYPE_CHECKING:
    from embank.worker._model import Floats

_TASK_SETTINGS = ("query_length", "document_length", "query_expansion")


def _is_instance(made: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(made, getattr(sys.modules[module], name))


def load(factory: str, device: str) -> tuple[Model, Identity]:
    module, name, *argument = factory.split(":", 2)
    made = getattr(importlib.import_module(module), name)(*argument)
    version = made.version if isinstance(made, (Function, Versioned)) else None
    model = _wrap(made.model if isinstance(made, Versioned) else made, device)
    return model, identify(model, factory, version)


def _wrap(made: Any, device: str) -> Model:
    if isinstance(made, Function):
        return _wrap_function(made)
    if _is_instance(made, "flair.embeddings", "Embeddings"):
        return _wrap_flair(made, device)
    if _is_instance(made, "sentence_transformers", "SentenceTransformer"):
        return _SentenceTransformerModel(made, device)
    if (
        isinstance(made, tuple)
        and len(made) == 2
        and _is_instance(made[0], "transformers", "PreTrainedModel")
    ):
        from embank.worker._transformers import TransformersModel

        return TransformersModel(made[0], made[1], device)
    raise TypeError(
        f"it returned the type {type(made).__name__}. Return a transformers model with its "
        "tokenizer, a SentenceTransformer, a flair embedding or an embank.worker.Function."
    )


def _wrap_function(function: Function) -> Model:
    given = function.weights
    for each in given if isinstance(given, (list, tuple)) else [given]:
        if isinstance(each, str) and os.path.exists(each):
            raise TypeError(
                f"weights has the text {each!r}. For its contents, give a pathlib.Path."
            )
    return WholeModel(dataclasses.replace(function, weights=(given, function.embed)), "function")


def _refuse_placeholders(model: Any) -> None:
    for module in model.modules():
        refuse_placeholder(getattr(module, "tokenizer", None))


def _wrap_flair(embeddings: Any, device: str) -> Model:
    import flair
    import torch
    from flair.data import Sentence

    _refuse_placeholders(embeddings)
    flair.device = torch_device(device)
    embeddings.eval()
    embeddings.to(flair.device)
    is_words = embeddings.embedding_type == "word-level"

    def make_sentence(given: Any) -> Any:
        if isinstance(given, tuple):
            raise TypeError("a flair embedding takes no pairs")
        if isinstance(given, str):
            return Sentence(given)
        if hasattr(Sentence, "add_token"):  # Older versions, and ACE's fork.
            sentence = Sentence()
            for word in given:
                sentence.add_token(flair.data.Token(word))
        else:
            sentence = Sentence(given)
        # Otherwise flair would take the others in the batch for its context.
        sentence._has_context = True
        return sentence

    def embed(inputs: list[Any]) -> list[Any]:
        sentences = [make_sentence(given) for given in inputs]
        with torch.no_grad():
            embeddings.embed(sentences)
        if is_words:
            return [torch.stack([word.get_embedding() for word in each]) for each in sentences]
        return [sentence.get_embedding() for sentence in sentences]

    level = "word" if is_words else "sentence"
    # flair concatenates the vectors of a stack in the order of their names.
    names = [str(getattr(part, "name", "")) for part in embeddings.children()]
    weights = (WithoutPooler(embeddings), sorted(range(len(names)), key=names.__getitem__))
    return WholeModel(Function(embed, embeddings.embedding_length, weights, level), "flair")


def _take_normalize(model: Any) -> bool:
    """Removes a pipeline's last module if it is a plain Normalize, which views then apply."""
    last = model[-1]
    is_normalize = (
        type(last).__name__ == "Normalize"
        and type(last).__module__.startswith("sentence_transformers.")
        and getattr(last, "module_input_name", "sentence_embedding") == "sentence_embedding"
        and getattr(last, "module_output_name", "sentence_embedding") == "sentence_embedding"
        and not last._forward_hooks
    )
    if is_normalize:
        delattr(model, list(model._modules)[-1])
    return is_normalize


def _takes_task(model: Any) -> bool:
    """Whether `encode_query` may differ from `encode` in more than its prompt."""
    return any(
        type(module).__name__ == "Router"
        or "message" in getattr(module, "modality_config", ())
        or any(getattr(module, name, None) for name in _TASK_SETTINGS)
        for module in model.modules()
    ) or any("task" in names for names in (getattr(model, "module_kwargs", None) or {}).values())


class _SentenceTransformerModel(Model):
    def __init__(self, model: Any, device: str) -> None:
        if getattr(model, "backend", "torch") != "torch":
            raise TypeError("only the torch backend has weights that can be fingerprinted.")
        _refuse_placeholders(model)
        self._model = model.float().eval().to(torch_device(device))
        self.identity = WithoutPooler(model)
        normalize = _take_normalize(model)
        # Views cut the vectors, so that one may keep more than the model's own number.
        dimensions = getattr(model, "truncate_dim", None) or 0
        if hasattr(model, "truncate_dim"):
            model.truncate_dim = None
        self.is_corrected = normalize or dimensions > 0
        prompts = {name: text or "" for name, text in getattr(model, "prompts", {}).items()}
        self.description = worker_pb2.Description(
            architecture="sentence-transformers",
            unit=embank_pb2.LEVEL_SENTENCE,
            width=len(model.encode("a", show_progress_bar=False)),
            pool=embank_pb2.POOL_MEAN,
            prompt=prompts.get(getattr(model, "default_prompt_name", ""), ""),
            named_prompts=prompts,
            normalize=normalize,
            dimensions=dimensions,
            takes_task=_takes_task(model),
        )

    def plan(self, given: embank_pb2.Input, view: worker_pb2.ResolvedView) -> Plan:
        if given.WhichOneof("form") not in ("text", None):
            raise Refused("this model takes only texts.")
        tokenizer = getattr(self._model, "tokenizer", None)
        task = choice_name("task", view.task) if view.task else None
        own_limit = getattr(self._model[0], f"{task}_length", None)
        limit = own_limit or self._model.max_seq_length or math.inf
        is_cut = (
            callable(tokenizer)
            and len(tokenizer(view.prompt + given.text, verbose=False).input_ids) > limit
        )
        return Plan([Window((view.prompt, task, given.text), (0,))], [Token()], truncated=is_cut)

    def run(self, windows: Sequence[tuple[Any, ...]], layers: set[int]) -> list[dict[int, Floats]]:
        vectors: dict[tuple[Any, ...], Floats] = {}
        for prompt, task in {window[:2] for window in windows}:
            group = [window for window in windows if window[:2] == (prompt, task)]
            options = {"prompt": prompt} if hasattr(self._model, "prompts") else {}
            if task:
                options["task"] = task
            rows = self._model.encode(
                [text for _, _, text in group], show_progress_bar=False, **options
            )
            vectors.update(zip(group, rows))
        return [{0: vectors[window][None]} for window in windows]
