"""Fails on an include that the folder of its file may not use."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# What each folder may include, besides its own files and base/. A file takes the longest row that
# it lies in. "embank/" is the code that is generated from the protos.
MAY_USE = {
    "base/": [],
    "proto/": ["embank/"],
    "net/": ["embank/", "proto/"],
    "storage/": [],
    "model/": [],
    "encoder/": ["model/"],
    "encoder/forward/": ["model/spec/transformer_spec.h"],
    "encoder/gpu/": ["encoder/forward/"],
    "encoder/cpu/": ["encoder/forward/", "model/spec/transformer_spec.h"],
    "worker/": ["embank/", "encoder/", "model/", "net/", "proto/"],
    "server/": ["embank/", "model/", "net/", "proto/", "storage/"],
    "corpus/": [],
    "client/cpp/": ["embank/", "net/", "proto/"],
    "cli/": ["client/cpp/", "corpus/", "embank/", "net/", "proto/", "server/daemon.h"],
}
# What single files may include besides.
EXCEPTIONS = {
    # A repair works on a store that no daemon can open, so there is none to ask.
    "cli/repair.cc": ["storage/repair/repair.h"],
}


def find_forbidden(name: str, text: str) -> list[str]:
    """The includes that the file `name` may not have."""
    row = max((folder for folder in MAY_USE if name.startswith(folder)), key=len)
    allowed = ("base/", row, *MAY_USE[row], *EXCEPTIONS.get(name, []))
    includes = re.findall(r'^#include "(.+)"', text, re.MULTILINE)
    ours = [each for each in includes if each.startswith(("embank/", "tests/", *MAY_USE))]
    return [each for each in ours if not each.startswith(allowed)]


def main() -> int:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cc", "*.h"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    faults = [
        f"{name} may not include {include}"
        for name in names
        if name.startswith(tuple(MAY_USE))
        for include in find_forbidden(name, (ROOT / name).read_text())
    ]
    for fault in faults:
        print(f"{fault}: see the table in .ci/includes.py", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
