"""Started by the daemon, as embank/worker/v1/worker.proto describes."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m embank.worker", description=__doc__)
    parser.add_argument("--listen", required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    # Libraries read these when they are first imported.
    if arguments.threads:
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(arguments.threads)
    if arguments.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

    import grpc

    from embank.worker._service import make_handler

    server = grpc.server(
        ThreadPoolExecutor(1),
        [make_handler(arguments.device)],
        options=[("grpc.max_receive_message_length", -1)],
    )
    server.add_insecure_port(arguments.listen)
    server.start()

    # The model's own code must neither print into the daemon's pipe nor read from it.
    lifeline = os.dup(0)
    os.write(1, b"listening\n")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while os.read(lifeline, 64):
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
