"""Builds the forward pass against this Python's torch, checks it, and times it."""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"
HERE = Path(__file__).resolve().parent
sys.path[0] = str(HERE.parent)

import torch  # noqa: E402
import transformers  # noqa: E402

from gpu_check import architectures, stand_ins, timing  # noqa: E402
from gpu_check.forward import Forward  # noqa: E402

DATA = HERE.parents[1] / "data"


def build(folder):
    wheel = Path(torch.__file__).parent
    # Only the host's side is compiled, so the optimizer would buy little for its time.
    settings = [f"-DCMAKE_PREFIX_PATH={wheel}", "-DCMAKE_CXX_FLAGS=-O1"]
    subprocess.run(["cmake", "-S", HERE, "-B", folder, "--log-level=ERROR", *settings], check=True)
    jobs = str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", folder, "--parallel", jobs], check=True)
    return Path(folder) / "libforward_bridge.so"


def check_architectures(library, device):
    """Prints a table, and returns whether all pass."""
    has_flash = device == "cpu" or torch.cuda.get_device_capability(device) >= (8, 0)
    ways = [way for way in architectures.WAYS if has_flash or way[1] != "flash"]
    print(f"\n| Difference from transformers | {' | '.join(map(', '.join, ways))} |")
    print("| --- " * (1 + len(ways)) + "|")
    passed = True
    for name, spec in json.loads((DATA / "specs.json").read_text()).items():
        case, cells = architectures.Case(name), []
        for precision, attention in ways:
            try:
                found = case.difference(
                    Forward(library, spec, case.model, device, precision, attention)
                )
            except RuntimeError as error:
                print(f"{name}, {precision}, {attention}: {error}", file=sys.stderr)
                found = float("nan")
            is_close = found <= architectures.TOLERANCES[precision]
            cells.append(f"{found:.0e}{'' if is_close else ' FAILED'}")
            passed &= is_close
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu for a rehearsal")
    device = parser.parse_args().device
    if device != "cpu" and not torch.cuda.is_available():
        parser.error("this torch sees no GPU. Pass --device cpu for a rehearsal.")
    if not DATA.exists():
        parser.error("run it from the folder that ./dev pack-gpu-check writes.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    card = "the CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    print(f"{card}, torch {torch.__version__}, transformers {transformers.__version__}", flush=True)

    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        library = build(folder)
        with stand_ins.installed() if device == "cpu" else contextlib.nullcontext():
            torch.backends.cuda.enable_cudnn_sdp(False)  # As in the worker.
            passed = check_architectures(library, device)
            torch.backends.cuda.enable_cudnn_sdp(True)
        for shape in sorted(DATA.glob("*/spec.json")):
            passed &= timing.time_shape(library, shape.parent, device)
    print(f"\n{'Passed' if passed else 'FAILED'} in {time.monotonic() - start:.0f} s")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
