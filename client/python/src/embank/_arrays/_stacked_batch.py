from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from embank._arrays import _padding
from embank._arrays._batch import Batch

if TYPE_CHECKING:
    import torch
    from numpy.typing import NDArray


class StackedBatch(Batch):
    """A batch under several views. Its values are theirs, concatenated when they are asked for.

    `hits` counts the inputs that every view had stored. `truncated` and `empty_words` are true
    where they are for any view. The other attributes are the first view's.

    Attributes:
        parts: Each view's own Batch. These exist even if the views' rows don't line up.
    """

    def __init__(self, parts: Sequence[Batch], hits: int, rows_line_up: bool) -> None:
        first = parts[0]
        truncated = np.any([part.truncated for part in parts], axis=0)
        super().__init__(first._stored, None, first.lengths, first.indices, hits, truncated, None)
        self.parts = tuple(parts)
        self._rows_line_up = rows_line_up
        self.ids, self.type_ids = first.ids, first.type_ids
        self.offsets, self.word_ids = first.offsets, first.word_ids
        if rows_line_up and first.empty_words is not None:
            self.empty_words = np.any([np.asarray(part.empty_words) for part in parts], axis=0)

    def __repr__(self) -> str:
        return f"<embank.StackedBatch of {len(self)} inputs under {len(self.parts)} views>"

    def _stored_bytes(self) -> int:
        return sum(part._stored_bytes() for part in self.parts)

    def _lined_up(self) -> tuple[Batch, ...]:
        if not self._rows_line_up:
            raise ValueError(
                "these views can't be concatenated, because their rows stand for different things. "
                "Use batch.parts."
            )
        return self.parts

    @property
    def values(self) -> NDArray[Any]:
        if self._values is None:
            self._values = np.concatenate([part.values for part in self._lined_up()], -1)
        return self._values

    def padded(self, pad_to: int | None = None) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        values, masks = zip(*(part.padded(pad_to) for part in self._lined_up()))
        written = sum(each.size for each in values) * np.result_type(*values).itemsize
        _padding.check_fits(self, masks[0].shape[1], written)
        return np.concatenate(values, -1), masks[0]

    def to_torch(
        self,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        pad_to: int | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        import torch

        values, masks = zip(*(part.to_torch(device, dtype, pad_to) for part in self._lined_up()))
        if values[0].device.type == "cpu":
            written = sum(each.numel() * each.element_size() for each in values)
            _padding.check_fits(self, masks[0].shape[1], written)
        return torch.cat(values, -1), masks[0]
