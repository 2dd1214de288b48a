from __future__ import annotations

import os
from typing import Any, Iterable, Mapping, NamedTuple, Sequence

from embank._connection._launcher import Launcher, find_program
from embank._connection._link import AnyDialer, Link
from embank._datasets import _definition
from embank._datasets._dataset import Dataset
from embank._fetching import _requests
from embank._inputs import Input
from embank._transports._credentials import Credentials
from embank._transports._credentials import Path as Path
from embank._view import View
from embank.v1 import embank_pb2, local_pb2

_TIMEOUT = 1800.0
_RECONNECT_TIMEOUT = 60.0


class Status(NamedTuple):
    """What a daemon serves. The counters count entries since it started."""

    version: str
    pid: int
    models: tuple[str, ...]
    worker_pid: int | None
    worker_starts: int
    hits: int
    misses: int
    computed: int
    damaged: int
    model_loads: int
    worker_error: str | None
    store_error: str | None


class Client:
    """A connection to a daemon. It is thread-safe and picklable, and keeps working after a fork.

    Args:
        address: "unix:PATH" or "HOST:PORT". Of a list, it uses the first that answers, and another
            when that one goes away.
        token_file: Holds the daemon's token. By default $EMBANK_TOKEN_FILE, or else the token in
            $EMBANK_TOKEN. Like the next three, it is for TCP: a Unix socket needs none.
        tls_ca: The authority of the daemon's certificate, in PEM; by default $EMBANK_TLS_CA. TLS is
            used only if there is one.
        tls_cert: This client's certificate, for mutual TLS; by default $EMBANK_TLS_CERT.
        tls_key: That certificate's key; by default $EMBANK_TLS_KEY.
        connect_timeout: Seconds to wait now for a daemon that is starting.
        reconnect_timeout: Seconds that a later call waits for one that is restarting.
        timeout: Seconds that a call may take, which may include downloading and loading a model,
            or waiting for a busy daemon. None is no limit.
        shared_memory: On the daemon's host, take values through shared memory rather than gRPC.
    """

    def __init__(
        self,
        address: str | Sequence[str],
        *,
        token_file: Path | None = None,
        tls_ca: Path | None = None,
        tls_cert: Path | None = None,
        tls_key: Path | None = None,
        connect_timeout: float = 10.0,
        reconnect_timeout: float = _RECONNECT_TIMEOUT,
        timeout: float | None = _TIMEOUT,
        shared_memory: bool = True,
    ) -> None:
        given = address if isinstance(address, (list, tuple)) and address else [address]
        addresses = [_read_address(each) for each in given]
        credentials = Credentials()
        if not all(each.startswith("unix:") for each in addresses):
            credentials = Credentials.find(
                token_file=token_file, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key
            )
            credentials.check()  # Now, and not only when an earlier address fails.
        dialer = AnyDialer(addresses, credentials)
        self._link = Link(dialer, shared_memory, _or_forever(timeout), reconnect_timeout)
        self._status(connect_timeout)

    def view(
        self,
        model: Path = "",
        *,
        level: str | None = None,
        layers: Sequence[int] | int | str | None = None,
        combine: str | None = None,
        pool: str | None = None,
        normalize: bool | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        task: str | None = None,
        dimensions: int | None = None,
        max_tokens: int | None = None,
        overflow: str | None = None,
        stride: int | None = None,
        context: int | str | None = None,
        special_tokens: bool | None = None,
        padding: str | None = None,
        final_norm: bool | None = None,
        dtype: Any = None,
        precision: str | None = None,
    ) -> View:
        """What to take from a model. With no options, it is what sentence-transformers gives.

        The view is pinned to the contents that the model has now. See docs/reference.md.

        Args:
            model: A name that the daemon serves, or "name@fingerprint". It may be left out if the
                daemon serves only one, or `launch` was given only one.
            level: "sentence", "token" or "word".
            layers: A list, numbered as `hidden_states`, or "all". By default, the last.
            combine: "concat" or "mean".
            pool: For sentences "mean", "cls", "max", "last", "pooler", "mean_sqrt_length" or
                "weighted_mean"; for words "first", "last", "first_last", "mean" or "max".
            normalize: Whether to scale rows to length 1.
            prompt: Text to put before each input.
            prompt_name: One of the model's own prompts.
            task: "query" or "document", for the model's own prompt and length limit for those.
            dimensions: How many values of each row to keep.
            max_tokens: The length limit, with the special tokens.
            overflow: "truncate", "window" or "error", for input past that limit.
            stride: The tokens that windows overlap by. By default, half of `max_tokens`.
            context: How many words on each side of an InContext the model sees, or "fill".
            special_tokens: At word level, whether the opening and closing token get a row each.
            padding: At token level, "unmasked" or "masked" pads to `max_tokens` and keeps those
                rows too, with `word_ids` of -2. Under "unmasked", the model attends to the padding.
            final_norm: Whether `layers` go through the model's last norm. By default, only
                the last layer does.
            dtype: "float32", "float16", "bfloat16" or "int8", as stored.
            precision: The encoder's arithmetic: "auto", "float32", "bfloat16" or "int8".
        """
        model = self._link.dialer.model_name(os.fspath(model))
        arguments = {name: value for name, value in locals().items() if name != "self"}
        options = _requests.make_view(**arguments)
        request = local_pb2.LocalRequest(resolve_view=embank_pb2.ResolveViewRequest(view=options))
        return View(self._link, options, self._link.call(request).last.resolve_view)

    def dataset(
        self,
        name: str,
        inputs: Iterable[Input] | None = None,
        columns: Mapping[str, Iterable[Any]] | None = None,
    ) -> Dataset:
        """Opens a data set of the store or, with `inputs`, defines it. It computes no vectors.

        Defining it again with the same contents writes nothing. Other contents replace it in one
        step. The store keeps the texts. Only its owner can define a data set or read them back.

        Args:
            name: Such as "reviews/train".
            inputs: As for `View.get`, or a column of `datasets`, pandas or Arrow.
            columns: By name, a value for each input: a text, number or bool, a list of those, or
                None. Every client of the daemon can read them.
        """
        if not isinstance(name, str):
            raise TypeError(
                f'a data set\'s name is a str such as "reviews/train", not {name!r:.60}.'
            )
        name = name.encode(errors="backslashreplace").decode()
        if inputs is not None:
            return _definition.define(self._link, name, inputs, {} if columns is None else columns)
        if columns is not None:
            raise TypeError("columns go with inputs, to define a data set.")
        return Dataset._open(self._link, name)

    def datasets(self) -> list[str]:
        """The names of the store's data sets."""
        request = local_pb2.LocalRequest(list_datasets=embank_pb2.ListDatasetsRequest())
        return list(self._link.call(request).last.list_datasets.names)

    def status(self) -> Status:
        status = self._status(None)
        fields = {name: getattr(status, name) for name in Status._fields}
        return Status(**fields)._replace(
            models=tuple(status.models),
            worker_pid=status.worker_pid or None,
            worker_error=status.worker_error or None,
            store_error=status.store_error or None,
        )

    def _status(self, patience: float | None) -> embank_pb2.GetStatusResponse:
        request = local_pb2.LocalRequest(get_status=embank_pb2.GetStatusRequest())
        return self._link.call(request, patience=patience).last.get_status

    @property
    def address(self) -> str:
        return self._link.dialer.address

    @property
    def transport(self) -> str:
        """How values reach this process: "shared memory", "grpc" or "grpc through a relay"."""
        self._status(None)
        return self._link.transport(self._link.deadline()).name

    def close(self) -> None:
        """Disconnects this client and its views. Batches stay valid."""
        self._link.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"embank.Client({self.address!r})"


def _read_address(address: object) -> str:
    if (
        not isinstance(address, str)
        or ":" not in address
        or address.startswith(("http:", "https:"))
    ):
        raise ValueError(f'{address!r} is not an address. Use "unix:PATH" or "HOST:PORT".')
    if address.startswith("unix:") and not address.startswith("unix:/"):
        return "unix:" + os.path.abspath(address[5:])  # The process may change folder.
    return address


def _or_forever(timeout: float | None) -> float:
    return float("inf") if timeout is None else timeout


def launch(
    models: Sequence[Path] | Path,
    store: Path,
    *,
    device: str | None = None,
    threads: int | None = None,
    cache_size: int | str | None = None,
    idle_timeout: float | None = None,
    max_loaded: int | None = None,
    memory: int | str | None = None,
    gpu_memory: int | str | None = None,
    max_store_size: int | str | None = None,
    base: Path | None = None,
    timeout: float | None = _TIMEOUT,
    program: Path | None = None,
) -> Client:
    """Starts a daemon on `store`, or joins the one that has it, and returns a client.

    Any number of processes may call it at once. A daemon started here outlives its starter, is
    started again by its clients if it dies, and exits a few seconds after the last one has left. It
    logs to daemon.log in the store.

    Args:
        models: As for `embank serve --model`. A running daemon adds them. For this client, each
            name keeps its model, whatever other jobs give that name to.
        store: The store's folder, made if it is missing.
        device: This and the arguments down to `base` are flags of `embank serve`, and a running
            daemon keeps its own. Naming a GPU is an error if there is none, or if that daemon
            computes on the CPU.
        threads: Each worker's CPU threads.
        cache_size: Bytes, or a size such as "4GB".
        idle_timeout: Seconds without a miss, after which the worker stops.
        max_loaded: How many models may be loaded on a device at once.
        memory: The most memory that a worker may use on its device, written like `cache_size`.
            A larger model runs layer by layer.
        gpu_memory: The same, but only for a GPU.
        max_store_size: The most disk that the entries may take, written likewise.
        base: A backup to read for what the store lacks.
        timeout: As for Client.
        program: The `embank` command. By default, the one that pip installed with this package, or
            else the one on PATH.
    """
    settings = {
        "device": device,
        "threads": threads,
        "cache-size": cache_size,
        "idle-timeout": idle_timeout,
        "max-loaded": max_loaded,
        "memory": memory,
        "gpu-memory": gpu_memory,
        "max-store-size": max_store_size,
        "base": None if base is None else os.fspath(base),
    }
    launcher = Launcher(
        find_program(program),
        os.path.abspath(store),
        [
            os.fspath(model)
            for model in ([models] if isinstance(models, (str, os.PathLike)) else models)
        ],
        "" if device is None else str(device),
        [f"--{flag}={value}" for flag, value in settings.items() if value is not None],
    )
    client = Client.__new__(Client)
    client._link = Link(launcher, True, _or_forever(timeout), _RECONNECT_TIMEOUT)
    client.status()
    return client
