"""The Python client at a daemon's limits: it splits, backs off and fetches again by itself."""

import multiprocessing
import os
import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import embank
from support.programs import suspend, wait_until


def test_a_reply_that_could_pass_the_limit_is_split(daemon, way):
    """Each space might be a token, so the daemon takes these for 10 GB."""
    view = daemon.client(way).view(level="token", layers="all")
    texts = [f"{number % 3}".ljust(32_000) for number in range(600)]
    expected = view.get([text.strip() for text in texts]).padded()[0]
    assert np.array_equal(view.get(texts, padded=True).padded()[0], expected)
    assert np.array_equal(next(iter(view.batches(texts, 600, padded=True))).padded()[0], expected)


@pytest.fixture
def full_queue(serve, tiny):
    """A daemon whose one place in the queue is taken, and what frees it."""
    daemon = serve(tiny, flags=["--max-queue=1"])
    view = daemon.client().view()
    view.get(["stored"])
    worker = daemon.status().worker_pid
    suspend(worker)
    with ThreadPoolExecutor() as pool:
        pool.submit(view.get, ["waiting"])
        try:
            wait_until(lambda: daemon.count_queued() == 1)
            yield daemon, lambda: os.kill(worker, signal.SIGCONT)
        finally:
            os.kill(worker, signal.SIGCONT)


def test_a_full_queue_is_waited_for_until_the_timeout(full_queue, way):
    daemon, free = full_queue
    impatient, patient = daemon.client(way, timeout=1).view(), daemon.client(way).view()
    texts = [f"text {number}" for number in range(40)]
    state = random.getstate()
    with ThreadPoolExecutor() as pool:
        try:
            epoch = pool.submit(lambda: [batch.values for batch in patient.batches(texts, 4)])
            for call in (impatient.get, lambda inputs: list(impatient.batches(inputs))):
                with pytest.raises(embank.Timeout, match="--max-queue"):
                    call(["new"])
            assert (impatient.get(["stored"]).hits, epoch.done()) == (1, False)
        finally:
            free()
        assert np.array_equal(np.concatenate(epoch.result()), patient.get(texts).values)
    assert random.getstate() == state  # A trainer's seed is left alone.


def test_a_relay_passes_on_that_the_daemon_is_busy(full_queue):
    def in_child():
        bank = daemon.client("tcp", timeout=3)
        assert bank.transport == "grpc through a relay"
        with pytest.raises(embank.Timeout, match="--max-queue"):
            bank.view().get(["new"])

    daemon, _ = full_queue
    daemon.client("tcp").close()
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_dialing_waits_for_a_free_connection(serve, tiny):
    daemon = serve(tiny, flags=["--max-connections=2"])
    with (
        ThreadPoolExecutor() as pool,
        socket.socket(socket.AF_UNIX) as first,
        socket.socket(socket.AF_UNIX) as second,
    ):
        for holder in (first, second):
            holder.connect(f"{daemon.address[5:]}.local")
        dialing = pool.submit(daemon.client, connect_timeout=0.1, timeout=60)
        with pytest.raises(embank.Timeout, match="--max-connections"):
            daemon.client(connect_timeout=0.1, timeout=1)
        assert not dialing.done()
        first.close()
        assert dialing.result().transport == "shared memory"


def large_batches(daemon, way, count, **options):
    """Each is 16 MB, which no buffer holds, and comes with what it must be."""
    view = daemon.client(way, timeout=60).view(level="token", layers="all")
    texts = [f"{number} " * 60 for number in range(count)]
    entries = view.get(texts)
    inputs = [text for text in texts for _ in range(500)]
    for index, batch in enumerate(view.batches(inputs, 500, **options)):
        yield view, np.array_equal(batch.values, np.tile(entries[index], (500, 1)))


def test_prefetches_do_not_starve_their_own_client(serve, tiny, way):
    daemon = serve(tiny, flags=["--max-connections=2"])
    steps = [
        (is_right, len(view.get(["Unseen"] * 3)))
        for view, is_right in large_batches(daemon, way, 8, prefetch=5)
    ]
    assert steps == [(True, 3)] * 8


def test_prefetches_that_a_pause_left_unread_are_made_again(serve, tiny):
    def train(way):
        steps = []
        for _, is_right in large_batches(daemon, way, 5):
            time.sleep(0 if steps else 3)
            steps.append(is_right)
        return steps

    daemon = serve(tiny, flags=["--stall-timeout=1"])
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(train, ["unix grpc", "tcp"])) == [[True] * 5] * 2
    assert daemon.status().hits > 2 * (5 + 5 * 500)  # Some were served twice.
