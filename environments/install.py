"""Installs the environment that a file of this folder describes.

usage: install.py FILE PREFIX CACHE_DIR
"""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler
import yaml


async def install_conda_packages(specs: list[str], prefix: Path, cache: Path) -> None:
    client = rattler.Client.default_client()
    records = await rattler.solve(
        ["conda-forge"],
        [rattler.MatchSpec(spec, strict=False) for spec in specs],
        gateway=rattler.Gateway(cache / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache / "packages",
        execute_link_scripts=True,
        show_progress=False,
        client=client,
    )


def main() -> None:
    file, prefix, cache = map(Path, sys.argv[1:])
    wanted = yaml.safe_load(file.read_text())["dependencies"]
    specs = [each for each in wanted if isinstance(each, str)]
    asyncio.run(install_conda_packages(specs, prefix, cache))
    for section in (each for each in wanted if isinstance(each, dict)):
        command: list[str] = [f"{prefix}/bin/python", "-I", "-m", "pip", "install", *section["pip"]]
        subprocess.run(command, check=True)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down.


if __name__ == "__main__":
    main()
