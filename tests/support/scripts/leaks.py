"""Uses a client roughly, in a process of its own, and fails if that leaves anything behind.

usage: leaks.py ADDRESS WAY CASE COUNT
"""

import contextlib
import gc
import multiprocessing
import os
import random
import resource
import signal
import sys
import time

import numpy as np
import psutil

import embank

SENTENCES = [[f"word{index}"] * (1 + index % 7) for index in range(64)]
# What a client may keep for its next calls: idle connections with their slots, and gRPC's pool.
SLACK = {"descriptors": 30, "threads": 4, "slots": 20, "children": 0}


def count_slots():
    with open("/proc/self/maps") as maps:
        return sum("embank-batch" in line for line in maps)


def count_resources():
    """With those of a relay."""
    processes = [psutil.Process(), *psutil.Process().children()]
    return {
        "descriptors": sum(each.num_fds() for each in processes),
        "threads": sum(each.num_threads() for each in processes),
        "slots": count_slots(),
        "children": len(processes),
    }


@contextlib.contextmanager
def no_growth(**slack):
    before, slack = count_resources(), {**SLACK, **slack}
    yield
    deadline = time.monotonic() + 20
    while True:
        with contextlib.suppress(psutil.NoSuchProcess):
            after = count_resources()
            if all(after[name] <= before[name] + slack[name] for name in after):
                return
            assert time.monotonic() < deadline, f"{before} became {after}"
        time.sleep(0.01)


def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


def keep_first_batches(connect, view, count):
    entries = view.get(SENTENCES)
    batches = view.batches(SENTENCES, 4, shuffle=True)
    # Stands for vm.max_map_count, which a test can't lower.
    embank._transports._slot._MOST_DETACHED = count // 4
    with no_growth(slots=count // 4 + SLACK["slots"]):
        kept = [next(iter(batches)) for _ in range(count)]

    def check():
        for batch in kept:
            assert np.array_equal(batch.values, np.concatenate([entries[i] for i in batch.indices]))

    def check_and_overwrite():
        check()
        for batch in kept:
            batch.values[:] = 0

    in_child(check_and_overwrite)
    check()


def abandon_large_requests(connect, view, count):
    batches = view.batches([["a" * 100_000]] * 40, 4)

    def abandon_and_measure():
        with no_growth():
            for _ in range(count):
                next(iter(batches))
        return psutil.Process().memory_info().rss

    before = abandon_and_measure()
    assert abandon_and_measure() - before < count * 200_000


def keep_errors(connect, view, count):
    """As a notebook does. Each traceback holds the frames of its loop."""
    errors = []
    with no_growth(slots=3 * count):
        for index in range(count):
            try:
                list(view.batches([*SENTENCES[:4], "no words", *SENTENCES], 4, prefetch=index % 4))
            except embank.InputError as error:
                errors.append(error)
    assert len(errors) == count


def keep_closed_clients(connect, view, count):
    kept = []
    with no_growth(slots=count + SLACK["slots"]):
        for _ in range(count):
            with connect() as bank:
                kept.append((bank, bank.view(level="word").get(SENTENCES[:2])))
    assert all(np.array_equal(batch.values, kept[0][1].values) for _, batch in kept)


def interrupt(work, seconds):
    """Returns whether KeyboardInterrupt came out of it.

    Python drops one within a finalizer, so a wait gets another, as it would from a user.
    """
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, 30)
        work()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
        return True
    return False


def interrupt_at_random(connect, view, count, more_works=()):
    works = [
        lambda: [view.get(SENTENCES[:8], padded=True) for _ in range(4)],
        lambda: list(view.batches(SENTENCES, 8)),
        lambda: list(view.batches(SENTENCES, 16, prefetch=0)),
        lambda: [next(iter(view.batches(SENTENCES, 8))) for _ in range(3)],
        lambda: view.stored(SENTENCES),
        *more_works,
    ]
    expected = view.get(SENTENCES).values.copy()
    for work in works:
        work()  # So that no import is interrupted.
    generator = random.Random(0)
    with no_growth():
        while count:
            count -= interrupt(generator.choice(works), 10 ** generator.uniform(-4.5, -2))
    assert np.array_equal(np.concatenate(list(view.batches(SENTENCES, 8))), expected)


def interrupt_torch(connect, view, count):
    import embank.torch

    collate, layer = embank.torch.Collate(view), embank.torch.Embedding(view)
    works = [lambda: [collate(SENTENCES) for _ in range(3)], lambda: layer(SENTENCES)]
    interrupt_at_random(connect, view, count, works * 5)


def interrupt_waits(connect, view, count):
    """The daemon's worker must be suspended."""
    misses = [[f"new{os.getpid()}"]] * 9
    works = [lambda: list(view.batches(misses, 2)), lambda: view.get(misses)]
    with no_growth():
        assert all(interrupt(works[index % 2], 0.02) for index in range(count))


def run_out_of_descriptors(connect, view, count):
    """A connection then gets its values through the socket."""
    expected = view.get(SENTENCES).values
    with contextlib.ExitStack() as files:
        with contextlib.suppress(OSError):
            while True:
                files.enter_context(open("/dev/null"))
        kept = [view.get(SENTENCES, padded=True) for _ in range(count)]
    assert all(np.array_equal(batch.values, expected) for batch in kept)


def main(address, way, case, count):
    def connect():
        return embank.Client(address, shared_memory=way == "shared memory")

    def run_case():
        bank = connect()
        assert (bank.transport == "grpc through a relay") == (way == "relay")
        view = bank.view(level="word")
        view.get(SENTENCES)
        globals()[case](connect, view, int(count))

    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    gc.disable()  # As some trainers do.
    if way == "relay":
        connect().close()
        in_child(run_case)
    else:
        run_case()


if __name__ == "__main__":
    main(*sys.argv[1:])
