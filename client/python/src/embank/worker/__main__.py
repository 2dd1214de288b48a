"""Started by the daemon, as embank/worker/v1/worker.proto describes."""

from __future__ import annotations

import argparse
import importlib.util
import os
import sys
from concurrent.futures import ThreadPoolExecutor


def restart_with_settings(threads: int | None) -> None:
    """Starts the process again if it needs other values of what Python and NumPy have read."""
    settings = {}
    if threads and os.environ.get("OMP_NUM_THREADS") != str(threads):
        settings["OMP_NUM_THREADS"] = settings["MKL_NUM_THREADS"] = str(threads)
    # Otherwise a vocabulary that is made from a set would differ from one process to the next.
    if not os.environ.get("PYTHONHASHSEED", "").isdigit():
        settings["PYTHONHASHSEED"] = "0"
    if settings:
        os.environ.update(settings)
        os.execv(sys.executable, [sys.executable, "-m", "embank.worker", *sys.argv[1:]])


def forbid_tf32() -> None:
    """Entries are stored as computed in float32, and TF32 has 13 bits fewer."""
    for name in (
        "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
        "ONEDNN_DEFAULT_FPMATH_MODE",
        "DNNL_DEFAULT_FPMATH_MODE",
    ):
        os.environ.pop(name, None)
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # For cuDNN too, where torch allows it by default.


def limit_devices(device: str) -> str:
    """Binds the model's own code too. Returns the name that the device then has."""
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    kind, _, index = device.partition(":")
    if kind == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    elif index:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        chosen = [index] if visible is None else visible.split(",")[int(index) :][:1]
        os.environ["CUDA_VISIBLE_DEVICES"] = "".join(chosen)
    return kind


def limit_gpu_memory(size: int) -> None:
    """Binds whatever the model allocates through torch."""
    if importlib.util.find_spec("torch") is None:
        return
    import torch

    if torch.cuda.is_available():
        total = torch.cuda.get_device_properties(0).total_memory
        torch.cuda.set_per_process_memory_fraction(min(size / total, 1.0))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m embank.worker", description=__doc__)
    parser.add_argument("--listen", required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", type=int)
    parser.add_argument("--gpu-memory", type=int)
    arguments = parser.parse_args()
    restart_with_settings(arguments.threads)
    forbid_tf32()
    device = limit_devices(arguments.device)
    if arguments.memory or arguments.gpu_memory:
        limit_gpu_memory(min(filter(None, [arguments.memory, arguments.gpu_memory])))

    import grpc

    from embank.worker._service import make_handler

    server = grpc.server(
        ThreadPoolExecutor(1),
        [make_handler(device)],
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
