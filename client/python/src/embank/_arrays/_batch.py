from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from embank._arrays import _padding

if TYPE_CHECKING:
    import torch
    from numpy.typing import NDArray

    from embank._datasets._column import Column


def _widen(stored: NDArray[Any], scales: NDArray[np.float32] | None) -> NDArray[Any]:
    """int8 and bfloat16 become float32."""
    if scales is not None:
        return np.asarray(stored * scales[..., None])
    if stored.dtype != np.uint16:
        return stored
    wide = stored.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


class Batch:
    """The vectors of some inputs. Its arrays are writable, and no other batch shares them.

    Attributes:
        lengths: int64 [inputs], the rows of each input.
        indices: int64 [inputs], each input's position in the list or data set that it came from.
        hits: How many inputs were in the store already.
        truncated: bool [inputs], whether each was cut to the view's `max_tokens`.
        ids: At token level, int64 [rows]. Of a data set, only for the store's owner.
        type_ids: At token level, int64 [rows].
        offsets: At token level, int64 [rows, 2]: a slice of the input's text, or of its word.
        word_ids: At token level, int64 [rows]; -1 for a special token, and -2 for padding.
        empty_words: At word level, bool [rows]: words without subwords, whose values are zeros.
    """

    ids: NDArray[np.int64] | None = None
    type_ids: NDArray[np.int64] | None = None
    offsets: NDArray[np.int64] | None = None
    word_ids: NDArray[np.int64] | None = None
    empty_words: NDArray[np.bool_] | None = None
    _columns: dict[str, Any] | None = None
    # Those of all batches that came in one request, and this one's first row in them.
    _unread_columns: tuple[list[Column], int] | None = None

    def __init__(
        self,
        stored: NDArray[Any],
        scales: NDArray[np.float32] | None,
        lengths: NDArray[np.int64],
        indices: NDArray[np.int64],
        hits: int,
        truncated: NDArray[np.bool_],
        pad_to: int | None,
    ) -> None:
        self._stored = stored  # Packed [rows, width], or padded [inputs, rows, width].
        self._scales = scales  # For int8: [rows].
        self._values: NDArray[Any] | None = None
        self._starts: NDArray[np.int64] | None = None
        self._pad_to = pad_to
        self._ready: tuple[NDArray[Any], NDArray[np.bool_]] | None = None
        self.lengths = lengths
        self.indices = indices
        self.hits = hits
        self.truncated = truncated

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> NDArray[Any]:
        """One input's [rows, width], as a slice of `values`."""
        if self._starts is None:
            self._starts = np.cumsum(self.lengths) - self.lengths
        start = self._starts[index]
        return self.values[start : start + self.lengths[index]]

    def __repr__(self) -> str:
        rows, width = self.lengths.sum(), self._stored.shape[-1]
        return f"<embank.Batch of {len(self)} inputs: {rows} rows of {width}>"

    @property
    def values(self) -> NDArray[Any]:
        """[rows, width]: every input's rows, packed. bfloat16 and int8 are widened to float32."""
        if self._values is None:
            stored = self._stored
            self._values = _widen(
                stored if stored.ndim == 2 else stored[self._mask(stored.shape[1])], self._scales
            )
        return self._values

    @property
    def columns(self) -> dict[str, Any]:
        """The rows' columns, if they are of a data set: arrays of numbers, and otherwise lists."""
        if self._columns is None:
            columns, start = self._unread_columns or ([], 0)
            end = start + len(self)
            self._columns = {each.spec.name: each.to_python(start, end) for each in columns}
        return self._columns

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_columns": self.columns, "_unread_columns": None}

    def padded(self, pad_to: int | None = None) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Values [inputs, rows, width] with zeros after each input, and a mask [inputs, rows].

        The mask is True at real rows. `rows` is `pad_to`, or else the longest input's. If the batch
        was fetched with `padded=True`, this copies nothing but what it widens. If the result
        would not fit in memory, it raises an InputError about the longest input.
        """
        stored, mask = self._pad(pad_to)
        if self._scales is not None or stored.dtype == np.uint16:
            _padding.check_fits(self, mask.shape[1], written=4 * stored.size)
        return _widen(stored, self._pad_scales(mask)), mask

    def to_torch(
        self,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        pad_to: int | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """`padded` as tensors on `device`, in torch's default dtype unless `dtype` is given.

        Copies to a GPU go through pinned memory, in the stored type, and don't block.
        """
        import torch

        def move(tensor: torch.Tensor) -> torch.Tensor:
            if device is None:
                return tensor
            if torch.device(device).type == "cuda":
                return tensor.pin_memory().to(device, non_blocking=True)
            return tensor.to(device)

        stored, mask = self._pad(pad_to)
        if stored.dtype == np.uint16:
            values = torch.from_numpy(stored.view(np.int16)).view(torch.bfloat16)
        else:
            values = torch.from_numpy(stored)
        dtype = dtype or torch.get_default_dtype()
        kind = "cpu" if device is None else torch.device(device).type
        copies = [values.dtype] if kind == "cuda" else []  # In the host's memory.
        if kind == "cpu":
            widened = values.dtype if self._scales is None else torch.float32
            copies = list({widened, dtype} - {values.dtype})
        if copies:
            value_bytes = sum(torch.empty(0, dtype=each).element_size() for each in copies)
            _padding.check_fits(self, mask.shape[1], written=value_bytes * stored.size)
        values = move(values)
        scales = self._pad_scales(mask)
        if scales is not None:
            values = values.float().mul_(move(torch.from_numpy(scales))[..., None])
        return values.to(dtype), move(torch.from_numpy(mask))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype) if copy else np.asarray(self.values, dtype)

    def __dlpack__(self, **options: Any) -> Any:
        """Exports `values` without a copy. It needs NumPy 1.22 or later."""
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.values.__dlpack_device__()

    def _stored_bytes(self) -> int:
        return self._stored.nbytes

    def _column_bytes(self) -> int:
        """Of all batches that came with it."""
        return sum(each.nbytes for each in self._unread_columns[0]) if self._unread_columns else 0

    def _pad_ahead(self) -> None:
        """Done where a batch is fetched, so that a prefetching thread spares the trainer it."""
        self._ready = self._pad(None)
        self._stored = self._ready[0]

    def _pad_scales(self, mask: NDArray[np.bool_]) -> NDArray[np.float32] | None:
        if self._scales is None:
            return None
        scales = np.zeros(mask.shape, np.float32)
        scales[mask] = self._scales
        return scales

    def _mask(self, rows: int) -> NDArray[np.bool_]:
        if not len(self):
            return np.empty((0, rows), bool)
        return np.arange(rows) < self.lengths[:, None]

    def _pad(self, pad_to: int | None) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        if pad_to is None and self._ready is not None:
            return self._ready
        lengths = self.lengths.tolist()
        longest = max(lengths, default=0)
        if pad_to is None:
            pad_to = self._pad_to
        rows = longest if pad_to is None else pad_to
        if rows < longest:
            position = self.indices[lengths.index(longest)]
            raise ValueError(f"pad_to is {rows}, but input {position} has {longest} rows.")

        stored = self._stored
        shape = (len(lengths), rows, stored.shape[-1])
        if stored.shape == shape or (stored.ndim == 2 and len(stored) == len(lengths) * rows):
            return stored.reshape(shape), self._mask(rows)
        row_bytes = shape[2] * stored.itemsize
        size = len(lengths) * rows * row_bytes
        written = sum(lengths) * row_bytes
        mask_bytes = (len(lengths) + 8) * rows  # With the range that it is made from.
        _padding.check_fits(self, rows, written + mask_bytes, zeros=size - written)
        try:
            padded = np.zeros(shape, stored.dtype)
        except MemoryError:
            raise _padding.too_large(self, rows, size, "was refused that much") from None
        if stored.ndim == 3:
            padded[:, :longest] = stored[:, :longest]
        else:
            start = 0
            for index, length in enumerate(lengths):
                padded[index, :length] = stored[start : start + length]
                start += length
        return padded, self._mask(rows)
