"""The daemon's limits, and clients that stall or vanish, through raw sockets and stock gRPC."""

import contextlib
import itertools
import os
import re
import resource
import signal
import socket
import struct
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait

import grpc
import psutil
import pytest

from embank._transports import _frames
from embank.v1 import embank_pb2 as pb
from embank.v1 import local_pb2
from support.programs import BUILD, fetch, succeed, suspend, wait_until

SYNTHETIC = f"--worker-program={BUILD / 'bench/synthetic-worker'}"
RESOURCE_EXHAUSTED = 8
GET = "/embank.v1.BankService/Get"
# Its reply is far more than a socket's buffers take.
LARGE = pb.GetRequest(
    views=[pb.View(level=pb.LEVEL_WORD, all_layers=True)],
    inputs=[pb.Input(words=pb.Words(words=["word"] * 1000))] * 100,
)


def request_for(*texts):
    return pb.GetRequest(views=[pb.View()], inputs=[pb.Input(text=text) for text in texts])


def grpc_error(daemon, request):
    with grpc.insecure_channel(daemon.tcp_address) as channel:
        try:
            list(channel.unary_stream(GET)(request.SerializeToString()))
        except grpc.RpcError as error:
            return error.code().name, error.details()
    return None


def connect_locally(daemon):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(daemon.address.removeprefix("unix:") + ".local")
    return connection


def local_error(connection, request):
    _frames.send(connection, local_pb2.LocalRequest(get=request).SerializeToString())
    while not (reply := local_pb2.LocalResponse.FromString(_frames.receive(connection)[0])).last:
        pass
    return reply.error if reply.HasField("error") else None


def post(daemon, body):
    url = re.search(r"answering at (\S+)", daemon.log)[1]
    return fetch(urllib.request.Request(f"{url}/embeddings", body))


@pytest.mark.parametrize(
    ("make", "code", "message"),
    [
        (lambda: request_for(*[""] * 65_537), "INVALID_ARGUMENT", "at most 65536 inputs"),
        (lambda: pb.GetRequest(views=[pb.View()] * 65), "INVALID_ARGUMENT", "1 to 64 views"),
        (
            lambda: pb.GetRequest(views=[LARGE.views[0]] * 64, inputs=list(LARGE.inputs) * 10),
            "INVALID_ARGUMENT",
            "the limit is 8.0 GiB",
        ),
        (lambda: request_for("x" * (64 << 20)), "RESOURCE_EXHAUSTED", "67108864"),
    ],
    ids=["inputs", "views", "reply", "bytes"],
)
def test_a_request_past_a_limit_is_refused_before_any_work(daemon, make, code, message):
    before = daemon.status().misses
    found, details = grpc_error(daemon, make())
    assert found == code
    assert message in details
    assert daemon.status().misses == before


def test_a_request_at_the_limit_is_served(daemon):
    assert grpc_error(daemon, request_for(*["a"] * 65_536)) is None


def test_a_length_past_the_limit_is_refused_without_its_bytes(daemon):
    with connect_locally(daemon) as connection:
        connection.sendall(struct.pack("<I", 1 << 31))
        error = local_pb2.LocalResponse.FromString(_frames.receive(connection)[0]).error
    assert (error.code, "past the limit" in error.message) == (RESOURCE_EXHAUSTED, True)


def test_a_malformed_request_is_an_invalid_argument(daemon):
    with (
        grpc.insecure_channel(daemon.tcp_address) as channel,
        pytest.raises(grpc.RpcError) as raised,
    ):
        list(channel.unary_stream(GET)(b"\xff\xff"))
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@contextlib.contextmanager
def one_waiting_miss(daemon, way):
    """ "stored" is a hit meanwhile."""
    with daemon.client(way) as bank, ThreadPoolExecutor(1) as pool:
        view = bank.view()
        view.get(["stored"])
        worker = bank.status().worker_pid
        suspend(worker)
        waiting = pool.submit(view.get, ["waiting"])
        try:
            wait_until(lambda: daemon.count_queued() == 1)
            yield
        finally:
            os.kill(worker, signal.SIGCONT)
        waiting.result()


def test_a_full_queue_refuses_misses_and_serves_hits(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--max-queue=1", "--http=127.0.0.1:0"])
    with one_waiting_miss(daemon, "shared memory"), ThreadPoolExecutor(1) as pool:
        code, message = grpc_error(daemon, request_for("new"))
        assert code == "RESOURCE_EXHAUSTED"
        assert message.startswith("busy: the daemon has reached its --max-queue of 1")
        assert post(daemon, b'{"input": "new"}')[0] == 429
        assert grpc_error(daemon, request_for("stored")) is None

        misses = daemon.status().misses
        command = pool.submit(succeed, "get", "new", "--model", tiny, "--server", daemon.address)
        wait_until(lambda: daemon.status().misses > misses + 3)
        os.kill(daemon.status().worker_pid, signal.SIGCONT)
        assert '"hit":false' in command.result()


def test_too_many_calls_are_told_so_and_the_owner_still_gets_in(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--max-connections=2"])
    with grpc.insecure_channel(daemon.tcp_address) as channel, one_waiting_miss(daemon, "tcp"):
        second = channel.unary_stream(GET)(request_for("waiting").SerializeToString())
        wait_until(lambda: '"misses": 3' in succeed("status", "--json", "--store", daemon.store))
        code, message = grpc_error(daemon, request_for("stored"))
        assert (code, "--max-connections of 2" in message) == ("RESOURCE_EXHAUSTED", True)
        second.cancel()
        wait_until(lambda: grpc_error(daemon, request_for("stored")) is None)


def test_too_many_local_connections_are_told_so(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--max-connections=1"])

    def try_another():
        with connect_locally(daemon) as connection:
            return local_error(connection, request_for("a"))

    with connect_locally(daemon) as first:
        assert local_error(first, request_for("a")) is None
        assert "--max-connections of 1" in try_another().message
    wait_until(lambda: try_another() is None)


def test_past_the_shared_memory_of_all_clients_values_go_through_the_socket(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--max-shared-memory=1.5MB"])  # A slot has over 1 MiB.

    def ask(connection):
        request = local_pb2.LocalRequest(get=request_for("a"), slot=local_pb2.SlotOffer())
        _frames.send(connection, request.SerializeToString())
        return local_pb2.LocalResponse.FromString(_frames.receive(connection)[0])

    with connect_locally(daemon) as second:
        with connect_locally(daemon) as first:
            assert ask(first).placements
            reply = ask(second)
            assert not reply.placements
            assert daemon.client().view().get(["a"]).values.tobytes() == reply.get.values
        wait_until(lambda: ask(second).placements)


@contextlib.contextmanager
def no_descriptors_left(daemon):
    process = psutil.Process(daemon.process.pid)
    limits = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.unsanitized  # UBSan needs a pipe to check a virtual call.
def test_without_descriptors_a_read_waits_and_does_not_fail(serve, tiny, way):
    daemon = serve(tiny, flags=[SYNTHETIC])
    inputs = [["word"] * 1000]
    view = daemon.client(way).view(level="word", layers="all")
    stored = view.get(inputs).values.copy()
    daemon.restart()  # Now the entry lies in a file that is not open.
    view.get([["connect"]])
    with connect_locally(daemon) as connection, ThreadPoolExecutor(1) as pool:
        assert local_error(connection, request_for("a")) is None
        with no_descriptors_left(daemon):
            refusal = local_error(connection, LARGE)
            assert refusal.code == RESOURCE_EXHAUSTED
            assert re.match("busy: .*ulimit -n", refusal.message)
            waiting = pool.submit(view.get, inputs)
            assert not wait([waiting], timeout=0.3).done
        assert waiting.result().values.tobytes() == stored.tobytes()


@pytest.mark.unsanitized  # UBSan needs a pipe to check a virtual call.
def test_without_descriptors_a_write_waits_and_does_not_fail(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--cache-size=32MB"])
    view = daemon.client().view(level="word", layers="all")
    view.get([["start", "the", "worker"]])

    def write_until_it_works_again():
        for serial in itertools.count():
            view.get([[str(serial), str(index), *["word"] * 100] for index in range(20)])
            if "works again" in daemon.log:
                return

    with ThreadPoolExecutor(1) as pool:
        with no_descriptors_left(daemon):
            writing = pool.submit(write_until_it_works_again)
            wait_until(lambda: "ulimit -n" in daemon.log or writing.done())
        writing.result()
    assert " 0 damaged" in succeed("verify", "--store", daemon.store)


def stall_locally(daemon, data):
    connection = connect_locally(daemon)
    connection.sendall(data)
    return connection


def stall_in_grpc(daemon, stack, while_sending):
    # Without probing, gRPC keeps a small window, and stops reading once that is full.
    channel = grpc.insecure_channel(daemon.tcp_address, [("grpc.http2.bdp_probe", 0)])
    stack.enter_context(channel)
    if not while_sending:
        return channel.unary_stream(GET)(LARGE.SerializeToString())
    mine, theirs = map(stack.enter_context, socket.socketpair())
    stack.callback(theirs.close)
    return channel.stream_stream(GET)(iter(lambda: mine.recv(1), b""))


@pytest.mark.parametrize("while_sending", [True, False], ids=["request", "reply"])
@pytest.mark.parametrize("way", ["local", "grpc"])
def test_a_stalled_client_is_dropped(serve, tiny, way, while_sending):
    daemon = serve(tiny, flags=[SYNTHETIC, "--max-connections=1", "--stall-timeout=2"])

    def is_served():
        if way == "grpc":
            return grpc_error(daemon, request_for("a")) is None
        with connect_locally(daemon) as connection:
            return local_error(connection, request_for("a")) is None

    with contextlib.ExitStack() as stack:
        if way == "grpc":
            stack.callback(stall_in_grpc(daemon, stack, while_sending).cancel)
        else:
            message = local_pb2.LocalRequest(get=LARGE).SerializeToString()
            sent = message[:100] if while_sending else message
            stack.enter_context(stall_locally(daemon, struct.pack("<I", len(message)) + sent))
        assert daemon.client("unix grpc").view().get(["others go on"]).values.size
        wait_until(lambda: not is_served())
        wait_until(is_served)


def test_a_quiet_client_is_not_a_stalled_one(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--stall-timeout=1"])
    with connect_locally(daemon) as quiet, stall_locally(daemon, b"\x10") as stalled:
        assert local_error(quiet, request_for("a")) is None
        stalled.settimeout(30)
        assert stalled.recv(1) == b""
        assert local_error(quiet, request_for("a")) is None


@pytest.mark.parametrize(
    "sent", [b"", b"POST /v1/embeddings HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"]
)
def test_stalled_tcp_connections_are_closed(serve, tiny, sent):
    daemon = serve(tiny, flags=[SYNTHETIC, "--http=127.0.0.1:0", "--stall-timeout=1"])
    address = re.search(r"http://(\S+)/v1", daemon.log)[1] if sent else daemon.tcp_address
    with socket.create_connection(address.split(":"), timeout=30) as connection:
        connection.sendall(sent)
        assert post(daemon, b'{"input": "a"}')[0] == 200
        while connection.recv(4096):
            pass


def test_stalled_clients_do_not_keep_a_daemon_from_stopping(serve, tiny):
    daemon = serve(tiny, flags=[SYNTHETIC, "--http=127.0.0.1:0"])
    message = local_pb2.LocalRequest(get=LARGE).SerializeToString()
    with contextlib.ExitStack() as stack:
        stack.enter_context(stall_locally(daemon, struct.pack("<I", len(message)) + message))
        stack.callback(stall_in_grpc(daemon, stack, while_sending=False).cancel)
        http = re.search(r"http://(\S+)/v1", daemon.log)[1].split(":")
        stack.enter_context(socket.create_connection(http)).sendall(b"POST /v1/embe")
        wait_until(lambda: (status := daemon.status()).hits + status.misses >= 200)
        assert daemon.stop() == 0


@pytest.mark.unsanitized
def test_lengths_alone_take_little_memory(serve, tiny):
    daemon = serve(tiny)
    process = psutil.Process(daemon.process.pid)
    before, threads = process.memory_info().rss, process.num_threads()
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(stall_locally(daemon, struct.pack("<I", 60 << 20)))
        wait_until(lambda: process.num_threads() >= threads + 35)
        daemon.status()
        assert process.memory_info().rss - before < 200 << 20
