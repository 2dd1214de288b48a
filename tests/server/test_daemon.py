"""The daemon as any gRPC client sees it, and the life of its worker."""

import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import embank
from embank.v1 import embank_pb2 as pb
from support import models
from support.programs import WAYS, fail, is_running, suspend, wait_until
from support.reference import TEXTS


def stock_get(address, **fields):
    """Get on a channel with default limits, decoded as the proto's comments say."""
    with grpc.insecure_channel(address) as channel:
        get = channel.unary_stream(
            "/embank.v1.BankService/Get", pb.GetRequest.SerializeToString, pb.GetResponse.FromString
        )
        replies = [{"values": b"", "entries": pb.Entries()} for _ in fields["views"]]
        for message in get(pb.GetRequest(**fields)):
            assert message.ByteSize() < 1 << 20
            replies[message.view]["values"] += message.values
            replies[message.view]["entries"].MergeFrom(message.entries)
    return replies


def test_large_replies_reach_a_stock_client(serve, tmp_path):
    folder = models.write_encoder(
        tmp_path, hidden_size=768, num_hidden_layers=1, max_position_embeddings=2048
    )
    daemon = serve(folder)
    for texts in (["a " * 510, "b " * 510, "c " * 510], ["d " * 2046]):
        view = pb.View(level=pb.LEVEL_TOKEN, max_tokens=2048)
        (reply,) = stock_get(
            daemon.tcp_address, views=[view], inputs=[pb.Input(text=text) for text in texts]
        )
        assert reply["entries"].lengths == [len(text) // 2 + 2 for text in texts]
        assert reply["entries"].format == pb.RowFormat(
            level=pb.LEVEL_TOKEN, dtype=pb.DTYPE_FLOAT32, width=768
        )
        for way in WAYS:
            assert (
                daemon.client(way).view(level="token", max_tokens=2048).get(texts).values.tobytes()
                == reply["values"]
            )


def test_several_views_and_a_status_for_each_input(daemon, bank):
    inputs = [
        pb.Input(words=pb.Words(words=["Rain", "hit"])),
        pb.Input(text="a text"),
        pb.Input(text="x" * (2 << 20)),
    ]
    sentences, words = stock_get(
        daemon.address, views=[pb.View(), pb.View(level=pb.LEVEL_WORD)], inputs=inputs
    )
    assert (sentences["entries"].lengths, words["entries"].lengths) == ([1, 1, 0], [2, 0, 0])
    assert "limit is 1048576" in sentences["entries"].errors[0].error.message
    assert [error.position for error in words["entries"].errors] == [1, 2]
    assert sentences["values"] == bank.view().get([["Rain", "hit"], "a text"]).values.tobytes()
    assert words["values"] == bank.view(level="word").get([["Rain", "hit"]]).values.tobytes()


def test_very_many_errors_reach_a_stock_client(daemon):
    (reply,) = stock_get(
        daemon.address, views=[pb.View(level=pb.LEVEL_WORD)], inputs=[pb.Input(text="a")] * 60_000
    )
    assert [error.position for error in reply["entries"].errors] == list(range(60_000))


def test_an_option_of_a_later_version_is_refused(daemon):
    view = pb.View.FromString(b"\xc0\x06\x01")
    with pytest.raises(grpc.RpcError, match=r"does not know \(field 104"):
        stock_get(daemon.address, views=[view])


def test_health_reflection_and_who_may_administer(daemon):
    def services(address):
        with grpc.insecure_channel(address) as channel:
            for service in ("", "embank.v1.BankService"):
                reply = health_pb2_grpc.HealthStub(channel).Check(
                    health_pb2.HealthCheckRequest(service=service)
                )
                assert reply.status == health_pb2.HealthCheckResponse.SERVING
            return {
                name
                for name in ProtoReflectionDescriptorDatabase(channel).get_services()
                if "embank" in name
            }

    assert services(daemon.tcp_address) == services(daemon.address) == {"embank.v1.BankService"}
    assert services(f"unix:{daemon.store}/embank.sock") == {
        "embank.v1.BankService",
        "embank.v1.AdminService",
    }
    for path in (daemon.store, daemon.address[5:], daemon.address[5:] + ".local"):
        assert stat.S_IMODE(os.stat(path).st_mode) & 0o077 == 0


def test_by_default_it_listens_on_no_port_and_links_no_libtorch(tiny, tmp_path):
    with embank.launch(tiny, tmp_path / "store") as bank:
        bank.view().get(TEXTS)
        process = psutil.Process(bank.status().pid)
        assert not [
            each for each in process.net_connections("inet") if each.status == psutil.CONN_LISTEN
        ]
        assert not [each for each in process.memory_maps() if "torch" in each.path]


def test_eight_clients_cause_one_computation_each(serve, tiny):
    daemon = serve(tiny)
    texts = [f"text number {index}" for index in range(500)]
    views = [daemon.client(WAYS[index % 3]).view(level="token") for index in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = set(pool.map(lambda view: view.get(texts * 2).values.tobytes(), views))
    status = daemon.status()
    assert (len(results), status.computed, status.worker_starts) == (1, len(texts), 1)
    assert status.misses > 2 * len(texts)


def test_the_worker_runs_only_while_there_are_misses(serve, tiny):
    bank = serve(tiny, flags=["--idle-timeout=1"]).client()
    view = bank.view()
    assert bank.status().worker_pid is None
    view.get(["one"])
    worker = bank.status().worker_pid
    assert is_running(worker)
    wait_until(lambda: view.get(["one"]).hits and not bank.status().worker_pid)
    assert not is_running(worker)
    assert view.get(["two"]).hits == 0
    assert bank.status().worker_starts == 2


@pytest.fixture
def stalled(serve, tiny):
    """A daemon that has "stored" in its store, and whose worker is suspended."""
    daemon = serve(tiny)
    daemon.client().view().get(["stored"])
    worker = daemon.status().worker_pid
    suspend(worker)
    return daemon, worker


def test_hits_do_not_wait_and_a_killed_worker_is_replaced(stalled, way):
    daemon, worker = stalled
    view = daemon.client(way).view()
    with ThreadPoolExecutor(1) as pool:
        miss = pool.submit(view.get, TEXTS)
        wait_until(lambda: daemon.status().misses > 1)
        assert view.get(["stored"]).hits == 1
        assert not miss.done()
        os.kill(worker, signal.SIGKILL)
        assert len(miss.result()) == len(TEXTS)
    assert daemon.status().worker_starts == 2


def test_one_of_two_waiters_gives_up(stalled, way):
    daemon, worker = stalled
    impatient, patient = daemon.client(way, timeout=1).view(), daemon.client(way).view()
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(impatient.get, ["wanted"])
        wait_until(lambda: daemon.status().misses == 2)
        second = pool.submit(patient.get, ["wanted"])
        assert isinstance(first.exception(), embank.Timeout)
        os.kill(worker, signal.SIGCONT)
        assert second.result().values.any()
    assert impatient.get(["wanted"]).hits == 1
    assert daemon.status().computed == 2


def test_no_worker_outlives_its_daemon(serve, tiny):
    daemon = serve(tiny)
    daemon.client().view().get(["one"])
    worker = daemon.status().worker_pid
    daemon.stop(signal.SIGKILL)
    wait_until(lambda: not is_running(worker))


def test_sigterm_lets_a_call_finish(stalled, way):
    daemon, worker = stalled
    view = daemon.client(way, reconnect_timeout=0).view()
    with ThreadPoolExecutor(1) as pool:
        miss = pool.submit(view.get, TEXTS)
        wait_until(lambda: daemon.status().misses > 1)
        daemon.process.terminate()
        wait_until(lambda: "stopping" in daemon.log)
        os.kill(worker, signal.SIGCONT)
        assert len(miss.result()) == len(TEXTS)
    assert daemon.process.wait(30) == 0
    daemon.start()
    assert daemon.client().view().get(TEXTS).hits == len(TEXTS)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        # TSan replaces vfork by fork, through which the child can't pass its error.
        pytest.param(
            "--worker-program=/nowhere/worker",
            "cannot start /nowhere/worker",
            marks=pytest.mark.unsanitized,
        ),
        ("--worker-program=false", "exited with status 1 while starting"),
        ("--device=cuda:99", "cannot use the device cuda:99"),
    ],
)
@pytest.mark.crashes(r"worker \d+ exited with status 1")
def test_a_worker_that_cannot_start_fails_the_miss(tiny, tmp_path, flag, message):
    assert message in fail("get", "Rain", "--model", tiny, "--store", tmp_path / "store", flag)


def test_a_busy_address_or_store_is_refused(daemon, bank, tiny, tmp_path):
    def refusal(store, address):
        return fail("serve", "--model", tiny, "--store", store, "--listen", address)

    assert "already in use" in refusal(tmp_path / "store", daemon.address)
    assert "already in use" in refusal(tmp_path / "store", daemon.tcp_address)
    assert f"in use by process {daemon.process.pid} on host {socket.gethostname()}" in refusal(
        daemon.store, "127.0.0.1:0"
    )
    assert "Use unix:PATH or HOST:PORT" in refusal(tmp_path / "store", "/tmp/embank.sock")
    (tmp_path / "f").write_text("precious")
    assert "not a socket" in fail("serve", "--store=store", "--listen=unix:f", cwd=tmp_path)
    assert np.isfinite(bank.view().get(["still here"]).values).all()
