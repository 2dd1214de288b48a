"""Batches over TCP on loopback, beside bare gRPC replies of the same sizes."""

import subprocess
from typing import Any

import grpc

import embank
from bench import common, workload


def run(context: common.Context) -> None:
    with (
        workload.prepare(context) as work,
        subprocess.Popen([common.PROGRAMS / "bare-grpc-server"], stdout=subprocess.PIPE) as bare,
    ):
        try:
            assert bare.stdout
            address = f"127.0.0.1:{int(bare.stdout.readline())}"
            channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])
            reply: Any = channel.unary_unary("/bare/Reply")
            sizes = [b"%d" % work.memmap.packed(group).nbytes for group in work.groups]
            if sum(len(reply(size)) for size in sizes) != work.payload:
                raise SystemExit("the bare server sent other sizes")

            work.view = view = common.word_view(
                embank.Client(work.daemon.tcp_address, shared_memory=False)
            )
            times = common.race(
                {
                    "a bare gRPC reply": lambda: common.drain(map(reply, sizes)),
                    "embank, view.get": lambda: common.drain(
                        view.get([work.sentences[index] for index in group]).values
                        for group in work.groups
                    ),
                    "embank, view.batches": lambda: common.drain(
                        batch.values for batch in work.epoch(padded=False)
                    ),
                }
            )
        finally:
            bare.terminate()
    common.print_rates("Packed, over TCP", work.payload, times)
