"""embank for PyTorch: data sets and a collate function, and a layer with no parameters.

loader = DataLoader(Dataset(sentences, tags), batch_size=32, collate_fn=Collate(view))
for x, mask, labels in loader: ...
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator, Mapping, Sequence, Tuple

import numpy as np
import torch
import torch.utils.data

from embank._datasets._dataset import Dataset as StoredDataset
from embank._fetching._batches import Batches, BatchT
from embank._inputs import Input, as_sequence
from embank._view import Stack, View

__all__ = ["Collate", "Dataset", "Embedding", "IterableBatches"]


class Dataset(torch.utils.data.Dataset[Tuple[Input, Any]]):
    """Pairs of an input and its label. It holds no vectors: `Collate` fetches them for each batch.

    `inputs` may be a named data set, whose rows then keep their context.
    """

    def __init__(self, inputs: Iterable[Input], labels: Iterable[Any] | None = None) -> None:
        self.inputs = as_sequence(inputs)
        self.labels = None if labels is None else as_sequence(labels)
        if self.labels is not None and len(self.labels) != len(self.inputs):
            raise ValueError(f"there are {len(self.labels)} labels for {len(self.inputs)} inputs.")

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        # A row of a stored data set stays there, with its context.
        inputs = self.inputs
        item = inputs[[index]] if isinstance(inputs, StoredDataset) else inputs[index]
        return item, None if self.labels is None else self.labels[index]


class Collate:
    """A DataLoader's `collate_fn`. It works in worker processes under any start method.

    It takes inputs, or (input, label) tuples, and gives `(x, mask)` or `(x, mask, labels)`. `x` and
    `mask` are as from `Batch.to_torch`. At token and word level, a list of labels must have
    one for each row, and is padded as wide as the mask with `ignore_index`.
    """

    def __init__(
        self,
        view: View | Stack,
        *,
        dtype: torch.dtype | None = None,
        pad_to: int | None = None,
        ignore_index: int = -100,
    ) -> None:
        self.view = view
        self.dtype = dtype
        self.pad_to = pad_to
        self.ignore_index = ignore_index

    def __call__(self, items: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        inputs, labels = zip(*(item if isinstance(item, tuple) else (item, None) for item in items))
        if isinstance(labels[0], str):
            raise TypeError("labels must be numbers. For pairs of texts, use Dataset(pairs).")
        if any(
            isinstance(tag, str) for tags in labels if isinstance(tags, list) for tag in tags[:1]
        ):
            raise TypeError(
                "labels must be numbers. Give each tag its index in a list of all tags."
            )
        rows = StoredDataset._join(inputs) if isinstance(inputs[0], StoredDataset) else inputs
        batch = self.view.get(rows, padded=True, pad_to=self.pad_to)
        x, mask = batch.to_torch(dtype=self.dtype)
        if labels[0] is None:
            return x, mask
        if self.view.level == "sentence" or np.ndim(labels[0]) == 0:
            return x, mask, torch.stack([torch.as_tensor(label) for label in labels])
        for words, label, rows in zip(inputs, labels, batch.lengths):
            if len(label) != rows:
                raise ValueError(
                    f"there are {len(label)} labels for the {rows} rows of {words!r:.200}."
                )
        flat = torch.cat(
            [torch.as_tensor(label) for label in labels if len(label)]
            or [torch.empty(0, dtype=torch.int64)]
        )
        padded = flat.new_full((*mask.shape, *flat.shape[1:]), self.ignore_index)
        padded[mask] = flat
        return x, mask, padded


class IterableBatches(torch.utils.data.IterableDataset[BatchT]):
    """What `View.batches` returns, for code that needs a DataLoader, such as a StatefulDataLoader.

    Give the loader `batch_size=None` and no workers. Its `collate_fn` then gets each Batch.
    """

    def __init__(self, batches: Batches[BatchT]) -> None:
        if not isinstance(batches, Batches):
            raise TypeError(f"this takes what view.batches returns, and not {batches!r:.60}.")
        self.batches = batches

    def __iter__(self) -> Iterator[BatchT]:
        return iter(self.batches)

    def __len__(self) -> int:
        return len(self.batches)

    def state_dict(self) -> dict[str, Any]:
        return self.batches.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.batches.load_state_dict(state)


class Embedding(torch.nn.Module):
    """A frozen encoder as a layer with no parameters and nothing in its state dict.

    Its output follows the module to whatever device and dtype `to` moves it.
    """

    _placement: torch.Tensor

    def __init__(self, view: View | Stack) -> None:
        super().__init__()
        self.view = view
        self.embedding_dim = view.width
        self.register_buffer("_placement", torch.empty(0), persistent=False)

    def forward(
        self, inputs: Iterable[Input], pad_to: int | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns values [inputs, rows, embedding_dim] and a mask [inputs, rows]."""
        if getattr(self, "_is_replica", False) and not isinstance(inputs, torch.Tensor):
            raise RuntimeError(
                "DataParallel splits only tensors, so every device would get the whole batch. "
                "Call this layer outside the DataParallel, and pass x and mask in."
            )
        batch = self.view.get(inputs, padded=True, pad_to=pad_to)
        return batch.to_torch(self._placement.device, self._placement.dtype)

    def extra_repr(self) -> str:
        return repr(self.view)
