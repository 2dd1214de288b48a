"""WorkerService of worker.proto."""

from __future__ import annotations

import contextlib
import functools
import queue
import sys
import threading
import traceback
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import grpc
import numpy as np

from embank.worker import _entries, _libraries
from embank.worker._model import Model, Plan, Refused, RefusedModel
from embank.worker._versions import find_unknown
from embank.worker.v1 import worker_pb2 as pb

_PROTOCOL_VERSION = 2
_CREDIT_BYTES = 256 << 10
_MESSAGE_BYTES = 1 << 20
_BATCH_TOKENS = 4096
_BYTES_PER_TOKEN = 6
_INVALID_ARGUMENT = 3
_INTERNAL = 13


class _Task(NamedTuple):
    """One entry to make, in `result`."""

    job: pb.Job
    view: pb.ResolvedView
    plan: Plan
    result: pb.Entry


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000].encode(errors="replace").decode()


@contextlib.contextmanager
def _failing_alone(result: pb.Entry) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        result.error.code, result.error.message = _INVALID_ARGUMENT, str(refusal)
    except BaseException as error:  # Such as sys.exit, or a panic in Rust. grpcio would hang.
        result.error.code, result.error.message = _INTERNAL, f"the model raised {_describe(error)}"


def _run_together(model: Model, tasks: Sequence[_Task]) -> None:
    wanted = [window for task in tasks if task.view.layers for window in task.plan.windows]
    distinct = list(dict.fromkeys(window.items for window in wanted))
    layers = {layer for task in tasks for layer in task.view.layers}
    states = dict(zip(distinct, model.run(distinct, layers))) if distinct else {}
    for job, view, plan, result in tasks:
        kept = [
            np.concatenate([states[items][layer][list(rows)] for items, rows in plan.windows])
            for layer in (view.layers if plan.windows else ())
        ]
        result.CopyFrom(_entries.make_entry(plan, kept, view, len(job.input.words.words)))


def _run(model: Model, tasks: Sequence[_Task]) -> None:
    """A batch that fails is split, so that one bad input fails no other."""
    if len(tasks) == 1:
        with _failing_alone(tasks[0].result):
            _run_together(model, tasks)
        return
    with contextlib.suppress(BaseException):
        _run_together(model, tasks)
        return
    _run(model, tasks[: len(tasks) // 2])
    _run(model, tasks[len(tasks) // 2 :])


def _count_tokens(tasks: Sequence[_Task]) -> int:
    return max((sum(len(w.items) for w in task.plan.windows) for task in tasks), default=0)


def _answer(model: Model, requests: Sequence[pb.EncodeRequest]) -> Iterator[pb.EncodeResponse]:
    planned = []
    for job, views in ((job, request.views) for request in requests for job in request.jobs):
        results = [pb.Entry() for _ in job.views]
        tasks = []
        for view, result in zip((views[number] for number in job.views), results):
            with _failing_alone(result):
                plan = model.plan(job.input, view)
                _entries.check_size(plan, view)
                tasks.append(_Task(job, view, plan, result))
        size = _count_tokens(tasks)
        # A model of whole words or sentences pads by characters or tokens of its own.
        size = max(size, job.input.ByteSize() // _BYTES_PER_TOKEN)
        planned.append((size, job.id, tasks, results))

    planned.sort(key=lambda each: each[0], reverse=True)
    while planned:
        batch = [planned.pop()]
        while planned and (len(batch) + 1) * planned[-1][0] <= _BATCH_TOKENS:
            batch.append(planned.pop())
        _run(model, [task for _, _, tasks, _ in batch for task in tasks])
        response, size = pb.EncodeResponse(), 0
        for _, number, tasks, results in batch:
            if size >= _MESSAGE_BYTES:
                yield response
                response, size = pb.EncodeResponse(), 0
            response.results.add(id=number, entries=results)
            response.tokens += _count_tokens(tasks)
            size += sum(result.ByteSize() for result in results)
        yield response


def _gather(requests: Iterator[pb.EncodeRequest]) -> Iterator[list[pb.EncodeRequest]]:
    """Each time, all that have arrived."""
    arrived: queue.SimpleQueue[pb.EncodeRequest | None] = queue.SimpleQueue()

    def read() -> None:
        with contextlib.suppress(grpc.RpcError):
            for request in requests:
                arrived.put(request)
        arrived.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        ready = [arrived.get(), *(arrived.get() for _ in range(arrived.qsize()))]
        yield [request for request in ready if request is not None]
        if ready[-1] is None:
            return


def _refuse_unknown(requests: Sequence[pb.EncodeRequest], context: Any) -> None:
    """Passing over it would store other vectors than the view's."""
    for unknown in filter(None, map(find_unknown, requests)):
        context.abort(
            grpc.StatusCode.INVALID_ARGUMENT,
            f"the daemon has sent {unknown} that the worker does not know. Upgrade the embank "
            f"package of {sys.executable}.",
        )


def _encode(
    device: str, requests: Iterator[pb.EncodeRequest], context: Any
) -> Iterator[pb.EncodeResponse]:
    handshake = next(requests)
    load = handshake.load
    if load.protocol_version != _PROTOCOL_VERSION:
        context.abort(
            grpc.StatusCode.FAILED_PRECONDITION,
            f"this worker speaks protocol {_PROTOCOL_VERSION}, not {load.protocol_version}.",
        )
    _refuse_unknown([handshake], context)
    try:
        model, identity = _libraries.load(load.factory, device)
    except RefusedModel as refusal:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, str(refusal))
    except BaseException as error:
        traceback.print_exc()
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"loading it raised {_describe(error)}")
    yield pb.EncodeResponse(
        loaded=pb.Loaded(
            protocol_version=_PROTOCOL_VERSION,
            fingerprint=identity.fingerprint,
            has_new_fingerprint=identity.is_new,
            revision=1,
            device=f"{device}, in Python",
            credit_bytes=_CREDIT_BYTES,
            description=model.description,
        )
    )
    for arrived in _gather(requests):
        _refuse_unknown(arrived, context)
        yield from _answer(model, arrived)


def make_handler(device: str) -> grpc.GenericRpcHandler:
    encode: Callable[..., Any] = functools.partial(_encode, device)
    method = grpc.stream_stream_rpc_method_handler(
        encode, pb.EncodeRequest.FromString, pb.EncodeResponse.SerializeToString
    )
    return grpc.method_handlers_generic_handler(
        "embank.worker.v1.WorkerService", {"Encode": method}
    )
