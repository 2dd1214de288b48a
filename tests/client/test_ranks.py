"""`rank="auto"`, and batches with no rank in a job of several processes."""

import subprocess
import sys

import pytest

TEXTS = [f"text {index}" for index in range(24)]
SBATCH = "SLURM_PROCID=0 SLURM_NTASKS=4"
SRUN = "SLURM_PROCID=1 SLURM_NTASKS=4 SLURM_STEP_NUM_TASKS=2"


@pytest.fixture
def view(bank):
    return bank.view()


@pytest.fixture
def launched_with(monkeypatch):
    def set_variables(variables):
        for each in variables.split():
            monkeypatch.setenv(*each.split("="))

    return set_variables


def positions(batches):
    return [int(batch.indices[0]) for batch in batches]


@pytest.mark.parametrize(
    ("variables", "rank", "world_size"),
    [
        ("", 0, 1),
        ("RANK=2 WORLD_SIZE=3 LOCAL_RANK=0", 2, 3),
        ("RANK=high WORLD_SIZE=", 0, 1),
        ("WORLD_SIZE=3 LOCAL_RANK=2 NODE_RANK=0", 2, 3),
        ("PADDLE_TRAINER_ID=2 PADDLE_TRAINERS_NUM=3", 2, 3),
        ("MV2_COMM_WORLD_RANK=2 MV2_COMM_WORLD_SIZE=3", 2, 3),
        (SBATCH, 0, 1),
        (SRUN, 1, 2),
        (f"{SRUN} WORLD_SIZE=2", 1, 2),
        (f"{SRUN} RANK=5 WORLD_SIZE=8", 5, 8),
        (f"{SRUN} RANK=0 WORLD_SIZE=1", 0, 1),
        (f"{SRUN} OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", 5, 8),
        (f"{SRUN} PMI_RANK=5 PMI_SIZE=8", 5, 8),
        ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_PTY_PORT=4000", 0, 1),
    ],
)
def test_the_launchers(view, launched_with, variables, rank, world_size):
    launched_with(variables)
    assert positions(view.batches(TEXTS, 1, rank="auto")) == list(range(rank, 24, world_size))
    assert len(view.batches(TEXTS, 1, rank=0, world_size=1)) == 24
    if world_size == 1:
        assert len(view.batches(TEXTS, 1)) == 24
    else:
        choices = f'has {world_size} processes.*rank="auto".*rank=0, world_size=1'
        for options in ({}, {"world_size": world_size}):
            with pytest.raises(ValueError, match=choices):
                view.batches(TEXTS, **options)


@pytest.mark.parametrize(
    "variables",
    [
        "WORLD_SIZE=4",
        "WORLD_SIZE=4 RANK=4",
        "WORLD_SIZE=4 LOCAL_RANK=1 NODE_RANK=1",
        "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000",
    ],
)
def test_a_rank_in_doubt_is_not_guessed(view, launched_with, variables):
    launched_with(variables)
    batches = view.batches(TEXTS, rank="auto")
    with pytest.raises(ValueError, match=r"a job of 4 processes .* can't tell which"):
        list(batches)


def test_a_job_that_starts_after_the_batches_are_made(view, launched_with):
    automatic, rankless = view.batches(TEXTS, 1, rank="auto"), view.batches(TEXTS, 1)
    assert len(automatic) == len(rankless) == 24
    launched_with("WORLD_SIZE=2 LOCAL_RANK=0 NODE_RANK=0")
    assert positions(automatic) == list(range(0, 24, 2))
    with pytest.raises(ValueError, match="batches has no rank"):
        positions(rankless)


def test_torch_distributed_comes_before_the_variables(view, launched_with):
    from torch import distributed
    from torch.testing._internal.distributed.fake_pg import FakeStore

    launched_with("RANK=0 WORLD_SIZE=2")
    distributed.init_process_group("fake", store=FakeStore(), rank=2, world_size=3)
    try:
        assert positions(view.batches(TEXTS, 1, rank="auto")) == list(range(2, 24, 3))
        with pytest.raises(ValueError, match=r"torch\.distributed says that this job has 3"):
            view.batches(TEXTS)
    finally:
        distributed.destroy_process_group()


def test_finding_the_rank_does_not_import_torch(daemon):
    script = (
        "import embank, sys; list(embank.Client(sys.argv[1]).view().batches(['a'], rank='auto'))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, daemon.address], check=True, timeout=60)


def test_wrong_arguments(view):
    with pytest.raises(ValueError, match="rank must be a number or \"auto\", not '1'"):
        view.batches(TEXTS, rank="1")
    with pytest.raises(ValueError, match="finds the world_size too"):
        view.batches(TEXTS, rank="auto", world_size=2)
