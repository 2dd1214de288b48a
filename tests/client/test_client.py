"""The Python client: batches, their memory, errors and restarts."""

import os
import pickle
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

import embank
from support.programs import ROOT, WAYS, succeed, suspend, wait_until

SENTENCES = [["Rain", "hit", "Oslo"], ["Again"], []]


@pytest.fixture
def view(daemon, way):
    with daemon.client(way) as bank:
        yield bank.view(level="word", layers=[-1, -2], dtype="float16")


def slots_of(pid):
    return sum(
        "embank-batch" in each.path for each in psutil.Process(pid).memory_maps(grouped=False)
    )


def test_the_fastest_way_is_picked(daemon):
    assert embank.Client(daemon.address).transport == "shared memory"
    assert embank.Client(daemon.tcp_address).transport == "shared memory"
    assert daemon.client("tcp").transport == "grpc"


def test_it_falls_back_to_grpc(serve, tiny):
    """As in another container, which sees the port or one socket, and not the daemon's files."""
    daemon = serve(tiny)
    expected = daemon.client().view().get(["Rain"]).values
    os.unlink(daemon.address[5:] + ".local")
    os.unlink(daemon.store / "embank.sock.local")
    for address in (daemon.address, daemon.tcp_address):
        bank = embank.Client(address)
        assert bank.transport == "grpc"
        assert np.array_equal(bank.view().get(["Rain"]).values, expected)


@pytest.mark.parametrize("asked", [{}, {"padded": True}, {"pad_to": 3}, {"pad_to": 5}])
def test_packed_and_padded_agree(view, bank, asked):
    expected = bank.view(level="word", layers=[-1, -2], dtype="float16").get(SENTENCES).values
    batch = view.get(SENTENCES, **asked)
    np.testing.assert_array_equal(batch.values, expected, strict=True)
    assert (expected.shape, batch.lengths.tolist(), batch.hits, len(batch)) == (
        (4, 64),
        [3, 1, 0],
        3,
        3,
    )
    for pad_to, rows in ((None, asked.get("pad_to", 3)), (3, 3), (7, 7)):
        x, mask = batch.padded(pad_to)
        assert (x.shape, mask.shape, mask.dtype) == ((3, rows, 64), (3, rows), bool)
        assert np.array_equal(x[mask], expected)
        assert not x[~mask].any()
    with pytest.raises(ValueError, match="pad_to is 2, but input 0 has 3 rows"):
        batch.padded(2)


def test_torch_and_dlpack(view):
    batch = view.get(SENTENCES)
    x, mask = batch.to_torch("cpu")
    assert (x.dtype, mask.dtype) == (torch.float32, torch.bool)
    assert torch.equal(x[mask], torch.from_dlpack(batch).float())
    x, mask = batch.to_torch("meta", torch.bfloat16, pad_to=4)
    assert (x.device.type, mask.device.type, x.dtype, x.shape) == (
        "meta",
        "meta",
        torch.bfloat16,
        (3, 4, 64),
    )


@pytest.mark.parametrize("padded", [False, True])
def test_nothing_in_gives_nothing_out(view, padded):
    for inputs in ([], [[]]):
        batch = view.get(inputs, padded=padded)
        assert (batch.values.shape, batch.padded()[0].shape) == ((0, 64), (len(inputs), 0, 64))


def test_kept_batches_stay_right_and_changed_ones_change_nothing(view):
    inputs = [[[f"word{index}"] * (1 + index % 5), ["b"]] for index in range(100)]
    expected = [view.get(each).padded()[0].copy() for each in inputs]
    for each in inputs:
        view.get(each, padded=True).padded()[0][:] = 7
    keep = (
        lambda batch: batch.padded()[0][:],
        lambda batch: batch.to_torch(dtype=torch.float16)[0],
    )
    kept = [keep[index % 2](view.get(each, padded=True)) for index, each in enumerate(inputs)]
    for each, right in zip(inputs, expected, strict=True):
        assert np.array_equal(view.get(each, padded=True).padded()[0], right)
    assert all(np.array_equal(*pair) for pair in zip(kept, expected, strict=True))


def test_a_batch_outlives_its_client_and_daemon(serve, tiny):
    daemon = serve(tiny)
    with daemon.client() as bank:
        view = bank.view()
        batch = view.get(["Rain"])
    copy = batch.values.copy()
    daemon.stop(signal.SIGKILL)
    assert np.array_equal(pickle.loads(pickle.dumps(batch)).values, copy)
    with pytest.raises(embank.Error, match="closed"):
        view.get(["Rain"])


def test_requests_and_replies_of_any_size(bank, daemon, way):
    view = daemon.client(way).view(level="token", layers="all", overflow="truncate")
    pair = ["a " * 100, "b"]
    one = view.get(pair)
    many = view.get(pair * 35_000, padded=True)  # More than one request, and than a slot holds.
    assert many.truncated.tolist() == [True, False] * 35_000
    assert np.array_equal(many.values[-len(one.values) :], one.values)
    assert np.array_equal(many.ids, np.tile(one.ids, 35_000))
    assert len(bank.view().get([" " * 1_000_000] * 70)) == 70


def test_threads_share_a_view(view):
    inputs = [[f"thread{index}"] * (index + 1) for index in range(30)]
    expected = view.get(inputs)

    def work(seed):
        generator = random.Random(seed)
        for _ in range(100):
            picked = generator.sample(range(30), 5)
            assert np.array_equal(
                view.get([inputs[i] for i in picked]).values,
                np.concatenate([expected[i] for i in picked]),
            )

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (["caf\udce9"], "not valid UTF-8"),
        (None, "it is a NoneType"),
        (b"bytes", "it is a bytes"),
        (["a", 1], "every word"),
        ("a text", "takes a list of words"),
        (["x" * (2 << 20)], "the limit is"),
        (["x" * (70 << 20)], "past the limit"),
    ],
    ids=["surrogate", "none", "bytes", "number", "text", "long", "huge"],
)
def test_a_bad_input_is_named(view, bad, message):
    with pytest.raises(embank.InputError, match=f"input 1: .*{message}") as raised:
        view.get([["fine"], bad])
    assert list(pickle.loads(pickle.dumps(raised.value)).failures) == [1]


def test_one_text_is_not_taken_for_a_list(bank):
    with pytest.raises(TypeError, match=r"pass \[text\]"):
        bank.view().get("Rain")


def test_a_daemon_that_is_not_there(serve, tiny):
    daemon = serve(tiny)
    daemon.stop()
    for way in WAYS:
        with pytest.raises(
            embank.Unavailable, match=r"no embank daemon answers at .* `embank serve`"
        ):
            daemon.client(way, connect_timeout=0.1)
    with pytest.raises(ValueError, match="not an address"):
        embank.Client("/tmp/embank.sock")
    starter = threading.Timer(0.3, daemon.start)
    starter.start()
    assert daemon.client().status().hits == 0
    starter.join()


def test_an_epoch_rides_out_a_kill(serve, tiny, way):
    daemon = serve(tiny)
    view = daemon.client(way).view()
    texts = [f"text {index}" for index in range(100)]
    expected = view.get(texts).values
    restart = threading.Timer(0.3, daemon.start)
    seen = []
    for step, batch in enumerate(view.batches(texts, 5)):
        seen.append(batch.values)
        if step == 3:
            daemon.stop(signal.SIGKILL)
            restart.start()
    restart.join()
    assert np.array_equal(np.concatenate(seen), expected)


WAITER = """
import embank, sys
view = embank.Client(sys.argv[1], shared_memory=sys.argv[2] == "shared memory").view()
kept = view.get(["stored"])
try:
    {}
except KeyboardInterrupt:
    print(view.get(["stored"]).hits)
"""


@pytest.mark.parametrize("call", ["view.get(['new'])", "list(view.batches(['new']))"])
def test_ctrl_c_interrupts_a_wait_and_nothing_leaks(serve, tiny, way, call):
    daemon = serve(tiny)
    succeed("get", "stored", "--model", tiny, "--server", daemon.address)
    worker = daemon.status().worker_pid
    suspend(worker)
    address = daemon.tcp_address if way == "tcp" else daemon.address
    command = [
        sys.executable,
        "-c",
        "import signal; signal.signal(2, signal.default_int_handler)" + WAITER.format(call),
        address,
        way,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        wait_until(lambda: daemon.status().misses == 2)
        client.send_signal(signal.SIGINT)
        assert client.communicate(timeout=30)[0] == b"1\n"
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: slots_of(daemon.process.pid) == 0)


def test_a_killed_client_leaks_nothing(serve, tiny):
    daemon = serve(tiny)
    script = WAITER.format("print(flush=True); sys.stdin.read()")
    with subprocess.Popen(
        [sys.executable, "-c", script, daemon.address, "shared memory"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as client:
        client.stdout.readline()
        assert slots_of(daemon.process.pid) == 1
        client.kill()
    wait_until(lambda: slots_of(daemon.process.pid) == 0)


def test_the_oldest_python(daemon, bank, tiny, tmp_path):
    script = ROOT / "tests/support/scripts/oldest_python.py"
    arguments = [daemon.tcp_address, tiny, tmp_path / "store"]
    output = subprocess.check_output(
        [os.environ["EMBANK_OLDEST_PYTHON"], script, *arguments], text=True, timeout=120
    )
    assert output.split() == [
        "3.7",
        *[bank.view(level="word").get(SENTENCES).values.tobytes().hex()] * 3,
    ]
