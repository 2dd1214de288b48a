"""Starts the programs that the wheel carries, with the torch and pyarrow of this Python.

It lies outside the package embank, whose imports would slow the start of every command.
"""

import os
import signal
import sys


def start(name: str, arguments: "list[str]") -> None:
    os.environ["EMBANK_PYTHON"] = os.environ.get("EMBANK_PYTHON") or sys.executable
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", name)
    os.execv(program, [program, *arguments])


def embank() -> None:
    start("embank", sys.argv[1:])


def worker() -> None:
    start("embank-worker", sys.argv[1:])


if __name__ == "__main__":  # As embank.launch runs it.
    embank()
