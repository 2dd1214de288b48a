"""Finds this Python's torch for device.cc. It does not import torch, which takes seconds.

It sends torch's folder, its version, the module for that version, and NVIDIA's libraries.
"""

import glob
import importlib.util
import os
import re
import runpy
import sys

import messages

HERE = os.path.dirname(__file__)
NVIDIA = re.compile(r"lib(cu|nccl|nvJitLink|nvrtc|nvshmem_host)[A-Za-z]*\.so\.\d+")


def explain(problem: str) -> str:
    names = (re.fullmatch(r"torch-2\.(\d+)\.so", name) for name in os.listdir(HERE))
    minors = sorted(int(name[1]) for name in names if name)
    versions = " to ".join(f"2.{minor}" for minor in sorted({minors[0], minors[-1]}))
    return (
        f"{sys.executable} {problem}, and this embank computes with torch {versions}. To use the "
        "torch of another environment, run this with Python 3.10 or later, and then start the "
        "daemon again: python3 -m venv ~/embank-torch && ~/embank-torch/bin/pip install "
        f"'torch>=2.{minors[0]},<2.{minors[-1] + 1}' pyarrow && "
        "export EMBANK_PYTHON=~/embank-torch/bin/python"
    )


def main() -> None:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(explain("has no torch"))
    folder = os.path.dirname(spec.origin)
    version = runpy.run_path(os.path.join(folder, "version.py"))["__version__"]
    # A nightly or a vendor's snapshot, such as 2.10.0a0, has the binary interface of no release.
    release = re.fullmatch(r"(\d+\.\d+)\.\d+(\.post\d+)?(\+.*)?", version)
    module = os.path.join(HERE, f"torch-{release[1] if release else version}.so")
    if not os.path.exists(module):
        sys.exit(explain(f"has torch {version}"))
    patterns = (os.path.join(glob.escape(each), "nvidia/*/lib/*") for each in sys.path)
    found = (path for pattern in patterns for path in sorted(glob.glob(pattern)))
    libraries = "\n".join(path for path in found if NVIDIA.fullmatch(os.path.basename(path)))
    for answer in (folder, version, module, libraries):
        messages.send(os.fsencode(answer))
