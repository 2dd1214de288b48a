"""The daemon behind a worker that dies or sends nonsense."""

import shlex
import sys

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import embank
from support.programs import ROOT


@pytest.fixture
def faulty(serve, tiny, bank, tmp_path):
    command = [
        sys.executable,
        ROOT / "tests/support/faulty_worker.py",
        bank.view().model[-64:],
    ]
    program = tmp_path / "worker"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    program.chmod(0o755)
    return serve(tiny, flags=[f"--worker-program={program}"])


@pytest.mark.parametrize(
    ("bad", "message"),
    [("poison", "exited with status 9"), ("nan", "NaN"), ("short", "wrong size")],
)
def test_an_input_that_breaks_the_worker_fails_alone(faulty, bad, message):
    view = faulty.client().view()
    with pytest.raises(embank.InputError, match=message) as raised:
        view.get(["a", bad, "abc"])
    assert list(raised.value.failures) == [1]
    batch = view.get(["a", "abc"])
    assert (batch.hits, batch.values[:, 0].tolist()) == (2, [1, 3])


def test_a_failed_device_fails_its_waiters_and_shows_in_health(faulty):
    def is_serving(service):
        with grpc.insecure_channel(faulty.tcp_address) as channel:
            request = health_pb2.HealthCheckRequest(service=service)
            reply = health_pb2_grpc.HealthStub(channel).Check(request)
        return reply.status == reply.SERVING

    workers = "embank.worker.v1.WorkerService"
    view = faulty.client().view()
    view.get(["a"])
    assert is_serving(workers)
    with pytest.raises(embank.InputError, match="device cpu has failed: it has fallen") as raised:
        view.get(["a", "lightning", "abc"])
    assert list(raised.value.failures) == [1, 2]
    assert "fallen off the bus" in faulty.status().worker_error
    assert (is_serving(workers), is_serving(""), view.get(["a"]).hits) == (False, True, 1)

    assert view.get(["abc"]).values[0, 0] == 3
    assert (faulty.status().worker_starts, faulty.status().worker_error) == (2, None)
    assert is_serving(workers)
