"""Notices the data loaders within which a loop would silently get the wrong batches."""

from __future__ import annotations

import inspect
import sys
from types import FrameType
from typing import Any, Iterator

# They share out what they read among the processes, and read ahead of the loop.
_PREPARED_BY_ACCELERATE = {"DataLoaderDispatcher", "DataLoaderShard", "IterableDatasetShard"}


def worker() -> Any:
    """torch's WorkerInfo, if this process is a worker of a DataLoader."""
    data = sys.modules.get("torch.utils.data")
    return None if data is None else data.get_worker_info()


def check_worker(was_made_in_one: bool, has_own_rank: bool) -> None:
    info = worker()
    if info is None:
        return
    if not was_made_in_one:
        raise ValueError(
            "each worker of a DataLoader would loop over its own copy of these batches, which "
            "repeats them and loses count of epochs and steps. Pass num_workers=0 to the "
            "DataLoader: embank fetches ahead by itself."
        )
    is_stream = isinstance(info.dataset, sys.modules["torch.utils.data"].IterableDataset)
    if is_stream and info.num_workers > 1 and not has_own_rank:
        raise ValueError(
            f"each of a DataLoader's {info.num_workers} workers would get the same batches. Pass "
            "num_workers=0 to the DataLoader, or give each worker's batches a rank and a "
            "world_size: rank=0, world_size=1 if each worker has other inputs."
        )


def _callers(package: str) -> Iterator[FrameType]:
    frame = inspect.currentframe() if package.partition(".")[0] in sys.modules else None
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith(package):
            yield frame
        frame = frame.f_back


def is_called_by_accelerate() -> bool:
    """Whether the caller runs within a prepared DataLoader, which tells its data set nothing."""
    frames = _callers("accelerate.data_loader")
    return any(
        type(each.f_locals.get("self")).__name__ in _PREPARED_BY_ACCELERATE for each in frames
    )


def is_restored_by_lightning() -> bool:
    packages = ("lightning.pytorch", "pytorch_lightning")
    return any(any(_callers(f"{each}.utilities.combined_loader")) for each in packages)
