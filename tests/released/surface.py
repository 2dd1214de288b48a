"""The public surface as it is now. To record it at a release, once the tests pass:

buf build proto --exclude-source-info -o tests/released/protos.binpb
./dev run python tests/released/surface.py
"""

import importlib
import inspect
import json
import re
import subprocess
from pathlib import Path

# The other adapters can be imported only beside their frameworks.
MODULES = ("embank", "embank.sentence_transformers", "embank.torch", "embank.worker")
# Pickling's hooks, and the constructors of what only embank makes.
PRIVATE = re.compile(
    r".*\.__(new|repr|reduce|getnewargs|getstate|setstate|replace)__"
    r"|embank\.(Batch|Batches|Stack|StackedBatch|View|\w*Error)\.__init__"
)


def help_of(command):
    return subprocess.check_output([*command.split(), "--help"], text=True)


def flags():
    """Each command's flags."""
    names = re.findall(r"(?m)^  (\w+)", help_of("embank").split("SUBCOMMANDS:")[1])
    return {
        command: re.findall(r"(?m)^ {2,10}(?:-\w, +)?(--[\w-]+)", help_of(command))
        for command in ("embank", *(f"embank {name}" for name in names), "embank-worker")
    }


def parameters(function):
    """Such as "texts, size=, *, seed=": "=" marks a default, and "*" the start of the keywords."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else 0)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare))[1:-1].replace("=0", "=")


def members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("embank")]
    for name in sorted({name for base in ours for name in vars(base)}):
        member = getattr(cls, name, None)
        if not name.startswith("_") or (name.endswith("__") and inspect.isfunction(member)):
            yield name, member


def python():
    """Each public name, with its parameters if it is a function, and otherwise None."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            path, thing = f"{module.__name__}.{name}", getattr(module, name)
            found[path] = thing
            if inspect.isclass(thing):
                found |= {f"{path}.{name}": member for name, member in members(thing)}
    return {
        path: parameters(thing) if inspect.isfunction(thing) else None
        for path, thing in found.items()
        if not PRIVATE.fullmatch(path)
    }


if __name__ == "__main__":
    for name, surface in (("flags", flags()), ("python", python())):
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in surface.items())
        Path(__file__).with_name(f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
