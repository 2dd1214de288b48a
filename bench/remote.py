"""Batches over TCP on loopback, beside bare gRPC replies of the same sizes."""

import subprocess
from collections.abc import Sequence
from typing import Any

import grpc

import embank
from bench import common
from bench.reading import peers, workload


def race(
    view: embank.View, inputs: Sequence[Any], groups: Sequence[peers.Group], sizes: Sequence[int]
) -> None:
    """`sizes` has the bytes of each of `groups`."""
    with subprocess.Popen([common.PROGRAMS / "bare-grpc-server"], stdout=subprocess.PIPE) as bare:
        try:
            assert bare.stdout
            address = f"127.0.0.1:{int(bare.stdout.readline())}"
            channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])
            reply: Any = channel.unary_unary("/bare/Reply")
            requests = [b"%d" % size for size in sizes]
            if sum(len(reply(request)) for request in requests) != sum(sizes):
                raise SystemExit("the bare server sent other sizes")

            batches = view.batches(inputs, len(groups[0]), shuffle=True)
            times = common.race(
                {
                    "a bare gRPC reply": lambda: common.drain(map(reply, requests)),
                    "embank, view.get": lambda: common.drain(
                        view.get([inputs[index] for index in group]).values for group in groups
                    ),
                    "embank, view.batches": lambda: common.drain(batch.values for batch in batches),
                }
            )
        finally:
            bare.terminate()
    common.print_rates("Packed, over TCP", sum(sizes), times)


def run(context: common.Context) -> None:
    with (
        workload.prepare(context) as work,
        embank.Client(work.daemon.tcp_address, shared_memory=False) as bank,
    ):
        sizes = [work.memmap.packed(group).nbytes for group in work.groups]
        race(common.word_view(bank), work.sentences, work.groups, sizes)
