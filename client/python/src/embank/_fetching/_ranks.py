"""This process's place in a job of several, from torch.distributed or the launcher's variables."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

# The variables for the rank and for the number of ranks. One launcher often runs within another,
# as torchrun or mpirun does within srun, so the innermost come first.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),  # torchrun, Accelerate and DeepSpeed.
    ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),  # MPICH and Intel MPI.
    # Not SLURM_NTASKS, which is set for the one process of a batch script too.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


class _Job(NamedTuple):
    rank: int | None  # None if it can't be told.
    size: int
    source: str


def read_arguments(rank: int | str | None, world_size: int | None) -> tuple[int, int]:
    """Checks those of `batches`, and fills in their defaults. "auto" is left for `find_rank`."""
    if isinstance(rank, str):
        if rank != "auto":
            raise ValueError(f'rank must be a number or "auto", not {rank!r}.')
        if world_size is not None:
            raise ValueError('rank="auto" finds the world_size too, so leave that out.')
        return 0, 1
    if rank is None:
        require_one_process()
    return rank or 0, 1 if world_size is None else world_size


def find_rank() -> tuple[int, int]:
    """For `rank="auto"`: the rank, and how many there are."""
    job = _find_job()
    if job.size <= 1:
        return 0, 1
    if job.rank is None or not 0 <= job.rank < job.size:
        raise ValueError(
            f'rank="auto" found a job of {job.size} processes in {job.source}, but can\'t tell '
            "which of them this is. Use the batches once torch.distributed is initialized, or pass "
            "rank and world_size yourself: rank=0, world_size=1 if this process is the only one."
        )
    return job.rank, job.size


def require_one_process() -> None:
    """For batches that were given no rank."""
    job = _find_job()
    if job.size > 1:
        raise ValueError(
            f"batches has no rank, but {job.source} says that this job has {job.size} processes, "
            'and each would get the same batches. Pass rank="auto" to give each process its share, '
            "or rank=0, world_size=1 to give each one all the data."
        )


def _find_job() -> _Job:
    # A program that has not imported it has no process group.
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        return _Job(distributed.get_rank(), distributed.get_world_size(), "torch.distributed")

    size = _number("WORLD_SIZE") or 1
    # Lightning sets these, and no RANK. They don't say how many processes the earlier hosts have.
    if size > 1 and _number("RANK") is None and _number("LOCAL_RANK") is not None:
        rank = _number("LOCAL_RANK") if _number("NODE_RANK") == 0 else None
        return _Job(rank, size, "$WORLD_SIZE")

    for rank_name, size_name in _LAUNCHERS:
        rank, ranks = _number(rank_name), _number(size_name)
        if rank is not None and ranks is not None:
            # Of the tasks of `srun --pty bash`, only the first runs what is typed.
            is_shell = rank_name == "SLURM_PROCID" and rank == 0 and "SLURM_PTY_PORT" in os.environ
            return _Job(None if is_shell else rank, ranks, f"${size_name}")
    return _Job(None, size, "$WORLD_SIZE")


def _number(variable: str) -> int | None:
    try:
        return int(os.environ.get(variable, ""))
    except ValueError:
        return None
