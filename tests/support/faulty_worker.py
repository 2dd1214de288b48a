"""A worker written from worker.proto alone, which misbehaves on cue.

usage: faulty_worker.py '{"FOLDER": "FINGERPRINT", ...}' --listen ADDRESS ...
"""

import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from embank.worker.v1 import worker_pb2 as pb

fingerprints, _, address = sys.argv[1:4]


def answer(job, views):
    text = job.input.text
    if text.endswith(" s"):
        time.sleep(float(text.split()[-2]))
    if text.startswith("poison"):
        os._exit(9)
    if text == "hang":
        threading.Event().wait()
    values = np.full(
        views[job.views[0]].format.width, np.nan if text == "nan" else len(text), "<f4"
    )
    entry = pb.Entry(rows=1, computed_in="DTYPE_FLOAT32", values=values.tobytes())
    if text == "short":
        entry.values = entry.values[4:]
    return pb.Result(id=job.id, entries=[entry])


def encode(requests, context):
    fingerprint = json.loads(fingerprints)[next(requests).load.directory]
    loaded = pb.Loaded(
        protocol_version=2, fingerprint=fingerprint, revision=1, credit_bytes=1 << 20
    )
    yield pb.EncodeResponse(loaded=loaded)
    for request in requests:
        if any(job.input.text == "lightning" for job in request.jobs):
            yield pb.EncodeResponse(device_error="it has fallen off the bus")
            threading.Event().wait()
        yield pb.EncodeResponse(results=[answer(job, request.views) for job in request.jobs])


handler = grpc.stream_stream_rpc_method_handler(
    encode, pb.EncodeRequest.FromString, pb.EncodeResponse.SerializeToString
)
server = grpc.server(
    ThreadPoolExecutor(2),
    [grpc.method_handlers_generic_handler("embank.worker.v1.WorkerService", {"Encode": handler})],
)
server.add_insecure_port(address)
server.start()
os.write(1, b"listening")
time.sleep(0.05)
os.write(1, b"\n")
sys.stdin.read()
os._exit(0)
