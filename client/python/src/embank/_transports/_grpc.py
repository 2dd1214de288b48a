"""The way to a daemon on another host. Only this module imports grpcio."""

from __future__ import annotations

import abc
import contextlib
import functools
import os
import threading
from typing import Any, Callable
from urllib.parse import quote

from embank import _background, _errors, _forks
from embank._transports._credentials import Credentials
from embank._transports._local import open_beside
from embank._transports._transport import Call, Layout, Reply, Transport, seconds_until
from embank.v1 import embank_pb2, local_pb2

# A forked child never uses grpcio here, and grpcio's own fork handlers can stall or crash it.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

_METHODS = {
    "resolve_view": "/embank.v1.BankService/ResolveView",
    "get_status": "/embank.v1.BankService/GetStatus",
    "list_datasets": "/embank.v1.BankService/ListDatasets",
    "read_dataset": "/embank.v1.BankService/ReadDataset",
}

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # Otherwise a new channel would inherit the back-off of an earlier one.
    ("grpc.use_local_subchannel_pool", 1),
    # Notices a host that has gone away during a long call.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    # The calling thread reads the stream itself.
    ("SingleThreadedUnaryStream", 1),
    # A fixed window that holds a batch: probing settles on a smaller one, and stalls each reply.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
    ("grpc.http2.max_frame_size", 1 << 20),
)


def _target(address: str) -> str:
    return "unix:" + quote(address[5:]) if address.startswith("unix:") else address


def _is_busy(error: grpc.RpcError) -> bool:
    metadata: Any = error.trailing_metadata() or ()
    details = dict(metadata).get("grpc-status-details-bin", b"")
    return embank_pb2.Error.FromString(details).busy


def _tls_hint(details: str, credentials: Credentials) -> str:
    """For a connection that failed. Older versions of grpcio don't tell why it did."""
    if "Connection refused" in details or "resol" in details:
        return ""
    if not credentials.tls_ca:
        return ". If the daemon uses TLS, pass tls_ca= or set EMBANK_TLS_CA"
    hint = (
        f". The daemon must use TLS, with a certificate that {credentials.tls_ca} has signed "
        "for the host in this address"
    )
    if credentials.tls_cert:
        return f"{hint}, and its --tls-client-ca must have signed {credentials.tls_cert}"
    return f"{hint}. If it has --tls-client-ca, pass tls_cert= and tls_key="


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


class GrpcTransport(Transport):
    """Ctrl-C within grpcio can leave a channel locked by the main thread, so that has its own."""

    name = "grpc"

    def __init__(self, address: str, credentials: Credentials) -> None:
        self._address = address
        self._credentials = None if address.startswith("unix:") else credentials
        token = credentials.read_token() if self._credentials else None
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        if self._credentials and credentials.tls_ca:
            tls = grpc.ssl_channel_credentials(*credentials.read_pems())
            open_channel = functools.partial(grpc.secure_channel, address, tls)
        else:
            open_channel = functools.partial(grpc.insecure_channel, _target(address))
        # By whether it is the main thread's. Each connects when it is first used.
        self._channels = {is_main: open_channel(_OPTIONS) for is_main in (True, False)}
        _forks.untouchables.add(self)
        self._gets: dict[bool, Any] = {
            is_main: channel.unary_stream("/embank.v1.BankService/Get")
            for is_main, channel in self._channels.items()
        }

    def start(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> GrpcCall:
        kind = request.WhichOneof("call") or "get_status"
        message = getattr(request, kind).SerializeToString()
        is_main = _is_main_thread()
        options = {"timeout": seconds_until(deadline), "metadata": self._metadata}
        if kind == "get":
            rpc = self._gets[is_main](message, **options)
            return _GetCall(rpc, layout, is_main, self._translate)
        method: Any = self._channels[is_main].unary_unary(_METHODS[kind])
        return _UnaryCall(kind, lambda: method(message, **options), self._translate)

    def _translate(self, error: grpc.RpcError) -> _errors.Error:
        code, details = error.code(), error.details() or ""
        if self._credentials and code == grpc.StatusCode.UNAVAILABLE:
            details += _tls_hint(details, self._credentials)
        elif self._credentials and code == grpc.StatusCode.UNAUTHENTICATED:
            source = self._credentials.token_file or "$EMBANK_TOKEN"
            details = f"the daemon at {self._address} " + (
                f"refused the token in {source}."
                if self._metadata
                else "wants a token. Pass token_file=, or set EMBANK_TOKEN_FILE or EMBANK_TOKEN."
            )
        return _errors.from_status(code.value[0], details, _is_busy(error))

    def open_alone(self) -> Transport:
        return open_beside(self._address)

    def close(self) -> None:
        """The channels close when the last call on them has let go."""


class GrpcCall(Call):
    """Its deadline is the one that it started with."""

    _layout = Layout()

    def __init__(self, translate: Callable[[grpc.RpcError], _errors.Error]) -> None:
        self._translate = translate
        _forks.untouchables.add(self)

    @abc.abstractmethod
    def read(self, on_part: Callable[[bytes], None]) -> local_pb2.LocalResponse:
        """Passes on each serialized GetResponse, and returns the rest of the reply."""

    def result(self, deadline: float) -> Reply:
        reply = Reply(self._layout.batch_sizes)
        reply.last = self.read(reply.add_serialized)
        return reply


class _UnaryCall(GrpcCall):
    """It is made only when it is read, because a future of grpcio would need a thread."""

    def __init__(
        self,
        kind: str,
        make: Callable[[], bytes],
        translate: Callable[[grpc.RpcError], _errors.Error],
    ) -> None:
        super().__init__(translate)
        self._kind = kind
        self._make = make

    def read(self, on_part: Callable[[bytes], None]) -> local_pb2.LocalResponse:
        response = local_pb2.LocalResponse(last=True)
        try:
            getattr(response, self._kind).MergeFromString(self._make())
        except grpc.RpcError as error:
            raise self._translate(error) from None
        return response

    def cancel(self) -> None:
        """Once it is made, it runs to its end."""


class _GetCall(GrpcCall):
    def __init__(
        self,
        rpc: Any,
        layout: Layout,
        is_main: bool,
        translate: Callable[[grpc.RpcError], _errors.Error],
    ) -> None:
        self._rpc = rpc
        self._layout = layout
        self._is_main = is_main
        self._reading = threading.Lock()  # Taken for good by the thread that reads its events.
        self._has_ended = False
        super().__init__(translate)

    def read(self, on_part: Callable[[bytes], None]) -> local_pb2.LocalResponse:
        if not self._reading.acquire(blocking=False):
            raise _errors.Unavailable("the call was cancelled")
        try:
            for part in self._rpc:
                on_part(part)
        except grpc.RpcError as error:
            self._drain()
            raise self._translate(error) from None
        finally:
            self._rpc.cancel()
            self._has_ended = True
        return local_pb2.LocalResponse(last=True)

    def cancel(self) -> None:
        if self._has_ended:
            return
        if _is_main_thread() and not self._is_main:
            with contextlib.suppress(RuntimeError):  # No thread can be had.
                _background.start_thread(self.cancel)
                return
        self._rpc.cancel()
        if self._reading.acquire(blocking=False):
            self._drain()

    def _drain(self) -> None:
        """grpcio frees a call only when its last event is read, and has no public way to do so."""
        with contextlib.suppress(AttributeError):
            while self._rpc._state.due:
                self._rpc._consume_next_event()
