"""The way to a daemon on another host. Only this module imports grpcio."""

from __future__ import annotations

import os
import threading
from concurrent import futures
from typing import Any, Callable
from urllib.parse import quote

from embank import _errors, _forks
from embank._transport import Call, Layout, Reply, Transport, seconds_until
from embank.v1 import local_pb2

# A forked child never uses grpcio here, and grpcio's own fork handlers can stall or crash it.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

_METHODS = {
    "resolve_view": "/embank.v1.BankService/ResolveView",
    "get_status": "/embank.v1.BankService/GetStatus",
    "add_model": "/embank.v1.AdminService/AddModel",
}

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # Otherwise a new channel would inherit the back-off of an earlier one.
    ("grpc.use_local_subchannel_pool", 1),
    # The calling thread reads the stream itself.
    ("SingleThreadedUnaryStream", 1),
)


def _target(address: str) -> str:
    return "unix:" + quote(address[5:]) if address.startswith("unix:") else address


def _translate(error: grpc.RpcError) -> _errors.Error:
    return _errors.from_status(error.code().value[0], error.details() or "")


class GrpcTransport(Transport):
    name = "grpc"

    def __init__(self, address: str) -> None:
        self._channel = grpc.insecure_channel(_target(address), _OPTIONS)
        _forks.untouchables.add(self)
        self._get: Any = self._channel.unary_stream("/embank.v1.BankService/Get")

    def exchange(
        self,
        request: local_pb2.LocalRequest,
        deadline: float,
        on_part: Callable[[bytes], None],
        on_stream: Callable[[Any], None] = lambda stream: None,
    ) -> local_pb2.LocalResponse:
        """Passes on each serialized GetResponse, and returns the rest of the reply."""
        response = local_pb2.LocalResponse(last=True)
        kind = request.WhichOneof("call") or "get_status"
        message = getattr(request, kind).SerializeToString()
        try:
            if kind != "get":
                method: Any = self._channel.unary_unary(_METHODS[kind])
                getattr(response, kind).MergeFromString(
                    method(message, timeout=seconds_until(deadline))
                )
                return response
            stream = self._get(message, timeout=seconds_until(deadline))
            try:
                on_stream(stream)
                for part in stream:
                    on_part(part)
            finally:
                stream.cancel()
        except grpc.RpcError as error:
            raise _translate(error) from None
        return response

    def call(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Reply:
        reply = Reply()
        reply.last = self.exchange(request, deadline, reply.add_part)
        return reply

    def start(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> Call:
        return _BackgroundCall(self, request)

    def close(self) -> None:
        """The channel closes when the last call on it has let go."""


class _BackgroundCall(Call):
    """grpcio receives a stream only while a thread reads it."""

    def __init__(self, transport: GrpcTransport, request: local_pb2.LocalRequest) -> None:
        self._reply: futures.Future[Reply] = futures.Future()
        self._stream: futures.Future[Any] = futures.Future()
        threading.Thread(target=self._run, args=(transport, request), daemon=True).start()

    def _run(self, transport: GrpcTransport, request: local_pb2.LocalRequest) -> None:
        reply = Reply()
        try:
            # The deadline starts when the caller begins to wait.
            reply.last = transport.exchange(
                request, float("inf"), reply.add_part, self._stream.set_result
            )
            self._reply.set_result(reply)
        except Exception as error:
            self._reply.set_exception(error)

    def result(self, deadline: float) -> Reply:
        try:
            return self._reply.result(seconds_until(deadline))
        except futures.TimeoutError:
            raise _errors.timeout() from None
        finally:
            self.cancel()

    def cancel(self) -> None:
        if not self._reply.done():
            self._stream.add_done_callback(lambda stream: stream.result().cancel())
