"""Unpacks the C++ headers of each torch in FILE into FOLDER/2.14 and so on.

usage: torch_headers.py FILE FOLDER

It reads just that part of each wheel: about 10 MB of 500 or more.
"""

import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import fsspec

HEADERS = ("torch/include/ATen/", "torch/include/c10/", "torch/include/torch/headeronly/")


def find_wheel(version: str) -> str:
    """Its address, at the index that pip is set to use."""
    flags = ["--dry-run", "--no-deps", "--ignore-installed", "--quiet", "--use-feature=fast-deps"]
    command = [sys.executable, "-I", "-m", "pip", "install", *flags, "--report=-"]
    report = json.loads(subprocess.check_output([*command, f"torch=={version}"]))
    return str(report["install"][0]["download_info"]["url"])


def unpack_headers(url: str, folder: Path) -> None:
    options = {"block_size": 8 << 20, "client_kwargs": {"trust_env": True}}
    with (
        fsspec.open(url, **options) as file,
        zipfile.ZipFile(file) as wheel,
        tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
    ):
        wheel.extractall(scratch, [name for name in wheel.namelist() if name.startswith(HEADERS)])
        Path(scratch, "torch/include").rename(folder)


def main() -> None:
    file, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    for version in file.read_text().splitlines():
        if not version.startswith("#"):
            unpack_headers(find_wheel(version), folder / version.rpartition(".")[0])


if __name__ == "__main__":
    main()
