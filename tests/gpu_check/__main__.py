"""Checks the whole of embank on this host's GPU, and times it. It needs no network."""

import argparse
import os
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            os.chmod(archive.extract(member, folder), member.external_attr >> 16 | 0o600)


def install(folder):
    """Without pip, and outside the host's environment, whose own grpcio and protobuf come first."""
    for wheel in HERE.glob("wheels/embank-*.whl"):
        unpack(wheel, folder / "embank")
    own = f"cp3{sys.version_info.minor}"
    for wheel in [*HERE.glob("wheels/protobuf-*"), *HERE.glob(f"wheels/grpcio-*-{own}-*")]:
        unpack(wheel, folder / "others")
    sys.path[:] = [str(HERE), str(folder / "embank"), *sys.path[1:], str(folder / "others")]


def run_checks(device, scratch):
    """Returns the names of those that failed."""
    import torch
    import transformers

    from gpu_check import exactness, memory, prefixes, speed, streaming, trainer

    if device != "cpu" and not torch.cuda.is_available():
        sys.exit("This torch sees no GPU. Pass --device cpu for a rehearsal.")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    card = "The CPU" if device == "cpu" else torch.cuda.get_device_name(device)
    print(f"{card}, torch {torch.__version__}, transformers {transformers.__version__}")

    failed = []
    for check in (
        memory.check_idle,
        exactness.check_architectures,
        prefixes.check_prefixes,
        streaming.check_streaming,
        trainer.check_training,
        memory.check_recovery,
        speed.check_speed,
    ):
        print(f"\n## {check.__doc__}\n", flush=True)
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            check(device, folder)
        except Exception:
            traceback.print_exc(file=sys.stdout)
            for log in folder.glob("*/daemon.log"):
                print(log.read_text()[-2000:])
            failed.append(check.__doc__)
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda:0", help="cuda:N, or cpu for a rehearsal")
    device = parser.parse_args().device
    if not (HERE / "wheels").exists():
        parser.error("run it from the folder that ./dev pack-gpu-check writes.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    start = time.monotonic()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        install(Path(scratch))
        failed = run_checks(device, scratch)
    verdict = f"FAILED: {'; '.join(failed)}" if failed else "Passed"
    print(f"\n{verdict} ({time.monotonic() - start:.0f} s)")
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
