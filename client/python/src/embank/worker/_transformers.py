from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any, Sequence

import torch

from embank.v1 import embank_pb2
from embank.worker._fingerprint import WithoutPooler
from embank.worker._model import Model, Plan, Refused, torch_device
from embank.worker._tokenizer import Tokenizer
from embank.worker._windows import MAX_WINDOWED_TOKENS
from embank.worker.v1 import worker_pb2

if TYPE_CHECKING:
    from embank.worker._model import Floats

_USUAL_LIMIT = 512
_TOKENS_AT_ONCE = 4096


def _positions(model: Any) -> int | None:
    positions: int = getattr(model.config, "max_position_embeddings", None) or 0
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    # RoBERTa and its like count positions on from the padding id.
    padding_id = getattr(table, "padding_idx", None)
    return positions - (0 if padding_id is None else padding_id + 1) if positions > 0 else None


def _layers(output: Any) -> tuple[Any, ...]:
    """The last is the model's output. In CLIP's `hidden_states`, it lacks the final norm."""
    *earlier, last = output.hidden_states
    final = getattr(output, "last_hidden_state", None)
    return (*earlier, final if final is not None and final.shape == last.shape else last)


class TransformersModel(Model):
    """The encoder of any transformers model that gives a hidden state for each token."""

    def __init__(self, model: Any, tokenizer: Any, device: str) -> None:
        self._tokenizer = Tokenizer(tokenizer)
        self._takes_type_ids = "token_type_ids" in tokenizer.model_input_names
        self._device = torch_device(device)
        config = model.config
        encoder = model.get_encoder() if config.is_encoder_decoder else model.base_model
        self._encoder = encoder.float().eval().to(self._device)
        self._id_count = model.get_input_embeddings().weight.shape[0]
        self._type_count = self._takes_type_ids * getattr(config, "type_vocab_size", 0) or 255

        probe = self._tokenizer.plan(
            embank_pb2.Input(text="a b c"), worker_pb2.ResolvedView(max_tokens=64)
        )
        items = probe.windows[0].items
        output = self._call([items])
        states = _layers(output)
        if any(layer.shape != (1, len(probe.tokens), states[-1].shape[-1]) for layer in states):
            raise TypeError("its layers don't all have one row of one width for each token.")
        positions = _positions(encoder)
        stated = tokenizer.model_max_length
        is_causal = str((config.architectures or [""])[0]).endswith("ForCausalLM")
        is_causal = is_causal and getattr(config, "is_causal", True)
        self.description = worker_pb2.Description(
            architecture="transformers",
            unit=embank_pb2.LEVEL_TOKEN,
            layers=len(states) - 1,
            width=states[-1].shape[-1],
            max_positions=positions or MAX_WINDOWED_TOKENS,
            max_tokens=int(
                min(stated, positions)
                if positions
                else stated
                if stated <= MAX_WINDOWED_TOKENS
                else _USUAL_LIMIT
            ),
            pool=embank_pb2.POOL_LAST if is_causal else embank_pb2.POOL_MEAN,
            padding=self._tokenizer.padding,
            is_causal=not self._first_token_sees_later_ones(items),
        )
        has_final_norm = not torch.equal(states[-1], output.hidden_states[-1])
        self.is_corrected = has_final_norm or self._tokenizer.splits_special_tokens
        self.identity = (
            WithoutPooler(encoder),
            self._tokenizer.json,
            self._tokenizer.truncates_left,
            self._takes_type_ids,
            # Only the models that these concern have them, so the others keep their entries.
            *["final norm"] * has_final_norm,
            *["split special tokens"] * self._tokenizer.splits_special_tokens,
        )

    def _first_token_sees_later_ones(self, items: tuple[Any, ...]) -> bool:
        others = (items[0], *(((number + 1) % self._id_count, kind) for number, kind in items[1:]))
        one, other = (_layers(self._call([each]))[-1][0, 0] for each in (items, others))
        return len(items) < 2 or not torch.allclose(one, other, rtol=1e-6, atol=1e-6)

    def plan(self, given: embank_pb2.Input, view: worker_pb2.ResolvedView) -> Plan:
        plan = self._tokenizer.plan(given, view)
        # On a GPU, an id past a table would break the device for every later input.
        for number, kind in {item for window in plan.windows for item in window.items}:
            if number >= self._id_count:
                raise Refused(
                    f"it has the id {number}, but the model has only {self._id_count} embeddings."
                )
            if kind >= self._type_count:
                raise Refused(
                    f"it has the type id {kind}, but the model's end at {self._type_count - 1}."
                )
        return plan

    def run(self, windows: Sequence[tuple[Any, ...]], layers: set[int]) -> list[dict[int, Floats]]:
        # Only equal lengths share a batch: in some architectures, padding changes the vectors.
        by_length = collections.defaultdict(list)
        for window in windows:
            by_length[len(window)].append(window)
        results = {}
        for length, alike in by_length.items():
            count = max(_TOKENS_AT_ONCE // length, 1)
            for first in range(0, len(alike), count):
                group = alike[first : first + count]
                states = _layers(self._call(group))
                arrays = {layer: states[layer].cpu().numpy() for layer in layers}
                for index, window in enumerate(group):
                    results[window] = {layer: rows[index] for layer, rows in arrays.items()}
        return [results[window] for window in windows]

    def _call(self, windows: Sequence[tuple[Any, ...]]) -> Any:
        ids, type_ids = torch.tensor(windows, device=self._device).permute(2, 0, 1).contiguous()
        options = {"token_type_ids": type_ids} if self._takes_type_ids else {}
        with torch.no_grad():
            return self._encoder(
                input_ids=ids, output_hidden_states=True, return_dict=True, **options
            )
