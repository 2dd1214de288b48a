"""A stand-in for `SentenceTransformer`, for code that calls `encode`. It loads no model.

model = SentenceTransformer("all-MiniLM-L6-v2")
vectors = model.encode(["Rain hit Oslo", "It is wet"], normalize_embeddings=True)
"""

from __future__ import annotations

import inspect
import os
from typing import TYPE_CHECKING, Any, Iterable, Mapping

import numpy as np

from embank import _errors
from embank._adapters._default_bank import default_bank
from embank._client import Client, Path
from embank._inputs import as_sequence
from embank._view import View

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["SentenceTransformer"]

_PRECISIONS = ("float32", "int8", "uint8", "binary", "ubinary")
# sentence-transformers gives every model prompts of these names, empty if it has none.
_TASKS = ("query", "document")
_INPUTS_IN_A_REQUEST = 256


def _quantize(vectors: NDArray[Any], precision: str) -> NDArray[Any]:
    """As sentence-transformers does: the 8-bit ranges are those of the vectors at hand."""
    if precision == "float32":
        return vectors
    if precision.endswith("binary"):
        unsigned = np.packbits(vectors > 0, axis=-1)
    elif len(vectors) == 1:
        raise ValueError(f"precision {precision!r} takes its ranges from the inputs: give several.")
    else:
        steps = np.ptp(vectors, axis=0) / 255
        levels = np.floor((vectors - vectors.min(0)) / np.where(steps == 0, 1, steps))
        unsigned = np.clip(levels, 0, 255).astype(np.uint8)
    return unsigned if precision.startswith("u") else (unsigned ^ 128).view(np.int8)


class SentenceTransformer:
    """Takes `device`, `prompts`, `default_prompt_name` and `truncate_dim` as its namesake does.

    The daemon is that of `embank.use`. For a revision, write "name@revision".
    It needs torch only to return tensors.

    Args:
        device: Where tensors are returned. The model runs on the daemon's device.
        view_options: Further options of `Client.view`, such as `dtype`.

    Attributes:
        max_seq_length: The length limit. It can be set.
    """

    def __init__(
        self,
        model_name_or_path: Path,
        *,
        device: Any = None,
        prompts: Mapping[str, str] | None = None,
        default_prompt_name: str | None = None,
        truncate_dim: int | None = None,
        **view_options: Any,
    ) -> None:
        unknown = set(view_options) - set(inspect.signature(Client.view).parameters)
        if unknown:
            raise TypeError(
                f"this stand-in takes no {min(unknown)!r}, because the daemon loads the model. "
                'Write "name@revision" for a revision, and set HF_HOME or HF_TOKEN for the Hub.'
            )
        self.device = device
        self.prompts = dict(prompts or {})
        self.default_prompt_name = default_prompt_name
        self.truncate_dim = truncate_dim
        self._options = view_options
        self._views: dict[tuple[Any, ...], View] = {}
        name = os.fspath(model_name_or_path)
        try:
            self._open(name)
        except _errors.Error as error:
            if "/" in name or isinstance(error, (_errors.Unavailable, _errors.Timeout)):
                raise
            try:
                self._open(f"sentence-transformers/{name}")
            except _errors.Error:
                raise error from None

    def _open(self, name: str) -> None:
        self._bank = default_bank(name)
        view = self._bank.view(name, **self._options)
        self._model = view.model
        self.max_seq_length = view.max_tokens

    def _view(self, **options: Any) -> View:
        key = tuple(options.items())
        if key not in self._views:
            given = dict(self._options)
            if options.keys() & {"prompt", "prompt_name"} or options.get("task"):
                given.update(prompt=None, prompt_name=None)
            self._views[key] = self._bank.view(self._model, **{**given, **options})
        return self._views[key]

    def _prompt(self, name: str | None) -> dict[str, str]:
        if name is None:
            return {"prompt": self._view().prompt}
        if name in self.prompts:
            return {"prompt": self.prompts[name]}
        return {"prompt": self._view(task=name).prompt} if name in _TASKS else {"prompt_name": name}

    def _sentence_view(self, task: str | None, width: int | None, **options: Any) -> View:
        """At least `width` wide, if the model can be."""
        task = task or self._options.get("task")
        plain = self._view(task=task)
        if width and plain.width < min(width, plain._full_width):
            options["dimensions"] = plain._full_width
        limit = plain._task_max_tokens or self.max_seq_length
        return self._view(task=task, max_tokens=limit, **options)

    def get_embedding_dimension(self) -> int:
        width = self._sentence_view(None, self.truncate_dim).width
        return min(width, self.truncate_dim or width)

    get_sentence_embedding_dimension = get_embedding_dimension

    def encode(
        self,
        inputs: str | Iterable[Any] | None = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
        output_value: str | None = "sentence_embedding",
        precision: str = "float32",
        convert_to_numpy: bool = True,
        convert_to_tensor: bool = False,
        device: Any = None,
        normalize_embeddings: bool = False,
        truncate_dim: int | None = None,
        *,
        task: str | None = None,
        sentences: str | Iterable[Any] | None = None,
    ) -> Any:
        """What `SentenceTransformer.encode` returns, for texts and pairs of texts.

        `batch_size` is ignored, because the daemon makes its own batches. `sentences` is the older
        name of `inputs`.
        """
        inputs = sentences if inputs is None else inputs
        if inputs is None:
            raise TypeError("encode takes a text, or a list of texts.")
        if precision not in _PRECISIONS:
            raise ValueError(f"precision is {precision!r}. Choose from: {', '.join(_PRECISIONS)}.")
        texts: list[Any] = [inputs] if isinstance(inputs, str) else list(as_sequence(inputs))
        # To embank a list is a list of words, and to sentence-transformers a pair.
        texts = [tuple(text) if isinstance(text, list) else text for text in texts]
        width = truncate_dim or self.truncate_dim
        if prompt is None:
            view = self._sentence_view(
                task, width, **self._prompt(prompt_name or self.default_prompt_name)
            )
        else:
            view = self._sentence_view(task, width, prompt=prompt)

        results: Any
        if output_value == "token_embeddings" and precision == "float32":
            tokens = self._view(level="token", overflow="truncate", max_tokens=view.max_tokens)
            batch = tokens.get([view.prompt + t for t in texts] if view.prompt else texts)
            results = [self._tensor(batch[i].astype(np.float32), device) for i in range(len(batch))]
        elif output_value == "sentence_embedding":
            results = _fetch(view, texts, width, show_progress_bar)
            if normalize_embeddings:
                results /= np.maximum(np.linalg.norm(results, axis=1, keepdims=True), 1e-12)
            results = _quantize(results, precision) if texts else np.empty(0, np.float32)
            if convert_to_tensor:
                results = self._tensor(results, device)
            elif not convert_to_numpy:
                results = list(self._tensor(results, device))
        else:
            raise ValueError(
                f'output_value is {output_value!r}. embank gives "sentence_embedding", or '
                '"token_embeddings" in float32.'
            )
        return results[0] if isinstance(inputs, str) else results

    def encode_query(
        self, inputs: str | Iterable[Any], prompt_name: str | None = None, **options: Any
    ) -> Any:
        """`encode` with the prompt and the length limit for queries."""
        return self.encode(inputs, prompt_name or "query", task="query", **options)

    def encode_document(
        self, inputs: str | Iterable[Any], prompt_name: str | None = None, **options: Any
    ) -> Any:
        """`encode` with the prompt and the length limit for documents."""
        return self.encode(inputs, prompt_name or "document", task="document", **options)

    def _tensor(self, array: NDArray[Any], device: Any) -> Any:
        import torch

        return torch.from_numpy(array).to(self.device if device is None else device)


def _fetch(view: View, texts: list[Any], width: int | None, progress: bool | None) -> NDArray[Any]:
    """Cut here and not by the view, so that every width shares one entry."""
    from tqdm.auto import tqdm

    vectors = np.empty((len(texts), min(view.width, width or view.width)), np.float32)
    batches = view.batches(texts, _INPUTS_IN_A_REQUEST, rank=0, world_size=1)
    for batch in tqdm(batches, "Batches", disable=not progress):
        vectors[batch.indices] = batch.values[:, :width]
    return vectors
