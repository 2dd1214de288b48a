"""What only a later version would send is refused, and never passed over."""

import os
import socket
import struct
import subprocess
import sys

import grpc
import pytest

from embank.v1 import admin_pb2, local_pb2
from embank.v1 import embank_pb2 as pb
from embank.worker.v1 import worker_pb2
from support.programs import ROOT, count_entries, list_views

FIELD_104 = b"\xc0\x06\x01"
FORMS = [
    {"text": "Rain"},
    {"words": {"words": ["Rain"]}},
    {"pair": {"first": "Rain"}},
    {"token_ids": {"ids": [5]}},
    {},
]


def parts(message):
    """It, and every message within it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from parts(each)


def tag_of(field):
    high, low = divmod(field.number << 3, 128)
    return bytes([low | 128, high] if high else [low])


def later_versions(message):
    """Copies of it that each have one more field somewhere, or one more value of an enum."""
    for index, part in enumerate(parts(message)):
        for field in [None, *(each for each in part.DESCRIPTOR.fields if each.enum_type)]:
            copy = type(message).FromString(message.SerializeToString())
            addition = FIELD_104 if field is None else tag_of(field) + bytes([99])
            list(parts(copy))[index].MergeFromString(addition)
            yield copy


def call_grpc(address, method, request):
    with grpc.insecure_channel(address) as channel:
        return list(channel.unary_stream(f"/embank.v1.{method}")(request.SerializeToString()))


def call_local(address, request):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address.removeprefix("unix:") + ".local")
        connection.sendall(struct.pack("<I", request.ByteSize()) + request.SerializeToString())
        with connection.makefile("rb") as replies:
            (size,) = struct.unpack("<I", replies.read(4))
            return local_pb2.LocalResponse.FromString(replies.read(size))


def test_the_daemon_refuses_it_on_every_way_in(serve, tiny):
    daemon = serve(tiny)
    own_socket = f"unix:{daemon.store}/embank.sock"
    get = pb.GetRequest(views=[{}], inputs=FORMS)
    resolve = pb.ResolveViewRequest(view={})
    add = admin_pb2.AddModelRequest(model=str(tiny), working_directory="/")
    for address, method, request in [
        (daemon.tcp_address, "BankService/Get", get),
        (daemon.tcp_address, "BankService/ResolveView", resolve),
        (own_socket, "AdminService/AddModel", add),
    ]:
        for later in later_versions(request):
            with pytest.raises(grpc.RpcError, match=r"INVALID_ARGUMENT(?s:.*)does not know"):
                call_grpc(address, method, later)
    for call in [{"get": get, "slot": {}}, {"resolve_view": resolve}, {"add_model": add}]:
        for later in later_versions(local_pb2.LocalRequest(**call)):
            assert "does not know" in call_local(own_socket, later).error.message, later
    assert daemon.status().misses == 0

    # An input with no field at all is the empty text.
    assert call_grpc(daemon.tcp_address, "BankService/Get", get)
    assert daemon.client().view().get([""]).hits == 1
    remove = admin_pb2.RemoveRequest(views=[list_views(daemon.store)[0]["id"]])
    with pytest.raises(grpc.RpcError, match=r"field 104 of embank\.v1\.RemoveRequest"):
        call_grpc(own_socket, "AdminService/Remove", next(later_versions(remove)))
    assert count_entries(daemon.store) == len(FORMS)


@pytest.mark.parametrize("kind", ["native", "python", "oldest python"])
def test_a_worker_refuses_it(kind, tiny, tmp_path):
    python = os.environ["EMBANK_OLDEST_PYTHON"] if kind == "oldest python" else sys.executable
    program = ["embank-worker"] if kind == "native" else [python, "-m", "embank.worker"]
    model = {"directory": str(tiny)} if kind == "native" else {"factory": "factories:lengths"}
    load = worker_pb2.EncodeRequest(load={"protocol_version": 2, **model})
    view = worker_pb2.ResolvedView(
        format={"level": "LEVEL_SENTENCE", "dtype": "DTYPE_FLOAT32", "width": 2},
        layers=[0],
        combine="COMBINE_CONCAT",
        pools=["POOL_MEAN"],
        normalize="NORMALIZE_NO",
        max_tokens=16,
        overflow="OVERFLOW_TRUNCATE",
        precision="PRECISION_AUTO",
    )
    work = worker_pb2.EncodeRequest(jobs=[{"id": 1, "input": FORMS[1], "views": [0]}], views=[view])
    address = f"unix:{tmp_path}/s"
    with (
        subprocess.Popen(
            [*program, "--listen", address, "--device=cpu"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=ROOT / "tests/support",
        ) as worker,
        grpc.insecure_channel(address) as channel,
    ):
        worker.stdout.readline()
        encode = channel.stream_stream(
            "/embank.worker.v1.WorkerService/Encode",
            worker_pb2.EncodeRequest.SerializeToString,
            worker_pb2.EncodeResponse.FromString,
        )
        assert list(encode(iter([load, work])))[-1].results[0].entries[0].rows == 1
        for requests in [
            *([later] for later in later_versions(load)),
            *([load, later] for later in later_versions(work)),
        ]:
            with pytest.raises(grpc.RpcError, match=r"INVALID_ARGUMENT(?s:.*)does not know"):
                list(encode(iter(requests)))
