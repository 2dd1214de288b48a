"""Runs clang-tidy on each unit of C++, unless it has passed on the very same inputs before.

usage: tidy.py BUILD_DIR CACHE_DIR
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def project_includes(unit: Path, generated: Path) -> set[Path]:
    """`unit`, and every file of this project that it includes."""
    found, waiting = set(), [unit]
    while waiting:
        source = waiting.pop().resolve()
        if source in found or not source.is_file():
            continue
        found.add(source)
        for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            waiting += [ROOT / name, generated / name, source.parent / name]
    return found


def check(entry: dict[str, str], build: Path, cache: Path, tool: str) -> bool:
    source = Path(entry["file"])
    # The libraries' headers are pinned by the environment, whose name is in the command.
    digest = hashlib.sha256((tool + entry["command"].replace(str(ROOT), "")).encode())
    for path in sorted(
        project_includes(source, build / "generated")
        | {*ROOT.glob(".clang-tidy"), *source.parent.glob(".clang-tidy")}
    ):
        digest.update(path.read_bytes())
    passed = cache / digest.hexdigest()
    if passed.exists():
        return True
    toolchain = Path(entry["command"].split()[0]).parent.parent
    sysroot = next(toolchain.glob("*/sysroot"))
    compiler = next(toolchain.glob("lib/gcc/*/*/include/c++")).parent.parent
    flags = [
        f"--sysroot={sysroot}",
        f"--gcc-install-dir={compiler}",
        f"-isystem{toolchain}/include",
    ]
    command = [
        "clang-tidy",
        "--quiet",
        f"-p={build}",
        *(f"--extra-arg={flag}" for flag in flags),
        str(source),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    build, cache = map(Path, sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text())
    # Generated code is left out, and so are the copies of a unit for other versions of torch.
    torch = re.findall(r"EMBANK_TORCH:\w+=(.*)", (build / "CMakeCache.txt").read_text())[0]
    others = rf"\.pb\.cc|unity_services|_(?!{re.escape(torch)})2\.\d+\.dir"
    ours = [entry for entry in entries if not re.search(others, entry["file"])]
    tool = subprocess.check_output(["clang-tidy", "--version"], text=True).splitlines()[:2]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda entry: check(entry, build, cache, str(tool)), ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
