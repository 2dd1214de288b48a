"""A client leaves no descriptor, thread or mapping behind. See support/scripts/leaks.py."""

import os
import signal
import subprocess
import sys

import pytest

from support.programs import ROOT, suspend
from support.scripts.leaks import SENTENCES

WAYS = ("shared memory", "tcp", "relay")


def run_case(daemon, way, case, count):
    command = [
        sys.executable,
        ROOT / "tests/support/scripts/leaks.py",
        daemon.tcp_address,
        way,
        case,
        str(count),
    ]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr[-3000:]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("case", "count"),
    [
        ("keep_first_batches", 800),
        ("keep_errors", 40),
        ("interrupt_at_random", 300),
        pytest.param("interrupt_at_random", 1500, marks=pytest.mark.extended),
        pytest.param("interrupt_torch", 1500, marks=pytest.mark.extended),
        pytest.param("keep_closed_clients", 40, marks=pytest.mark.extended),
    ],
)
def test_nothing_grows(daemon, way, case, count):
    run_case(daemon, way, case, count)


@pytest.mark.parametrize(("case", "count"), [("interrupt_torch", 200), ("keep_closed_clients", 40)])
def test_nothing_grows_in_shared_memory(daemon, case, count):
    run_case(daemon, "shared memory", case, count)


@pytest.mark.unsanitized
def test_calls_that_are_cancelled_over_grpc_free_their_memory(daemon):
    run_case(daemon, "tcp", "abandon_large_requests", 100)


@pytest.mark.parametrize("way", WAYS)
def test_an_interrupted_wait_ends_its_calls(daemon, bank, way):
    bank.view(level="word").get([*SENTENCES, [way]])
    worker = bank.status().worker_pid
    suspend(worker)
    try:
        run_case(daemon, way, "interrupt_waits", 20)
    finally:
        os.kill(worker, signal.SIGCONT)


def test_a_process_with_no_descriptor_left_still_reads(daemon):
    run_case(daemon, "shared memory", "run_out_of_descriptors", 3)
