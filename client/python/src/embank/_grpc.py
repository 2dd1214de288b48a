"""The way to a daemon on another host. Only this module imports grpcio."""

from __future__ import annotations

import os
from typing import Any, Callable
from urllib.parse import quote

from embank import _errors, _forks
from embank._credentials import Credentials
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


class GrpcTransport(Transport):
    name = "grpc"

    def __init__(self, address: str, credentials: Credentials) -> None:
        self._address = address
        self._credentials = None if address.startswith("unix:") else credentials
        token = credentials.read_token() if self._credentials else None
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        if self._credentials and credentials.tls_ca:
            tls = grpc.ssl_channel_credentials(*credentials.read_pems())
            self._channel = grpc.secure_channel(address, tls, _OPTIONS)
        else:
            self._channel = grpc.insecure_channel(_target(address), _OPTIONS)
        _forks.untouchables.add(self)
        self._get: Any = self._channel.unary_stream("/embank.v1.BankService/Get")

    def start(self, request: local_pb2.LocalRequest, layout: Layout, deadline: float) -> GrpcCall:
        kind = request.WhichOneof("call") or "get_status"
        message = getattr(request, kind).SerializeToString()
        method: Any = (
            self._get if kind == "get" else self._channel.unary_unary(_METHODS[kind]).future
        )
        rpc = method(message, timeout=seconds_until(deadline), metadata=self._metadata)
        return GrpcCall(kind, rpc, self._translate)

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
        return _errors.from_status(code.value[0], details)

    def close(self) -> None:
        """The channel closes when the last call on it has let go."""


class GrpcCall(Call):
    """Its deadline is the one that it started with."""

    def __init__(
        self, kind: str, rpc: Any, translate: Callable[[grpc.RpcError], _errors.Error]
    ) -> None:
        self._kind = kind
        self._rpc = rpc
        self._translate = translate
        _forks.untouchables.add(self)

    def read(self, on_part: Callable[[bytes], None]) -> local_pb2.LocalResponse:
        """Passes on each serialized GetResponse, and returns the rest of the reply."""
        response = local_pb2.LocalResponse(last=True)
        try:
            if self._kind == "get":
                for part in self._rpc:
                    on_part(part)
            else:
                getattr(response, self._kind).MergeFromString(self._rpc.result())
        except grpc.RpcError as error:
            raise self._translate(error) from None
        finally:
            self.cancel()
        return response

    def result(self, deadline: float) -> Reply:
        reply = Reply()
        reply.last = self.read(reply.add_serialized)
        return reply

    def cancel(self) -> None:
        self._rpc.cancel()
