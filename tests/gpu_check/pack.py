"""Writes build/gpu-check: all that the check needs besides its host's Python."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import transformers

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SHAPES = {
    "MiniLM-L6": "sentence-transformers/all-MiniLM-L6-v2",
    "BERT-base": "google-bert/bert-base-cased",
}
# grpcio has a wheel for each, and the bundle is to stay small.
PYTHONS = ("3.11", "3.12", "3.13")


def download(package, folder, *flags):
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={folder}"]
    wanted = ["--only-binary=:all:", *flags, f"{package}=={version(package)}"]
    subprocess.run([*command, *wanted], check=True)


def pack(wheel, folder):
    shutil.rmtree(folder, ignore_errors=True)
    unneeded = shutil.ignore_patterns("__pycache__", "__main__.py", "pack.py")
    shutil.copytree(HERE, folder / "gpu_check", ignore=unneeded)
    shutil.copy(HERE / "__main__.py", folder)

    download("protobuf", folder / "wheels", "--platform=any")
    for python in PYTHONS:
        platforms = ["--platform=manylinux2014_x86_64", "--platform=manylinux_2_28_x86_64"]
        download("grpcio", folder / "wheels", f"--python-version={python}", *platforms)
    shutil.copy(wheel, folder / "wheels")

    for name, model in SHAPES.items():
        for kind in (transformers.AutoConfig, transformers.AutoTokenizer):
            kind.from_pretrained(model).save_pretrained(folder / "data" / name)
    shutil.copytree(ROOT / "examples/demo/corpus", folder / "data/corpus")


if __name__ == "__main__":
    pack(sys.argv[1], ROOT / "build/gpu-check")
    print("Copy build/gpu-check to the host, and run there: python3 gpu-check")
