"""No name or text that a user gives can break a line of output, or steer the terminal."""

import json
import os
import unicodedata
from pathlib import Path

import pytest

from support.programs import run

# ESC, line breaks, C1's CSI, DEL, an override of direction, and letters that are to stay.
VALID = "é\x1b[2J\n\r\x9b\x7f\u202e東"
SHOWN = r"é\u001b[2J\n\r\u009b\u007f\u202e東"
NAME = VALID + os.fsdecode(b"\xff\x9b")


def printed(*arguments, **options):
    """The lines of both outputs, which `run` has decoded as strict UTF-8."""
    finished = run(*arguments, **options)
    lines = (finished.stdout + finished.stderr).split("\n")[:-1]
    assert not [c for c in "".join(lines) if unicodedata.category(c) in ("Cc", "Cf")]
    return lines


def test_the_files_of_a_run(target):
    Path(f"{NAME}.jsonl").write_text('"Rain"\nnull\n')
    Path(f"{NAME}.txt").write_text("Rain\n\nSnow\n")
    files = [f"{NAME}.jsonl", f"{NAME}.txt"]
    lines = printed("encode", *files, *target, "--on-error=skip", f"--out={NAME}.npy")
    assert [SHOWN + r"\xff\x9b" in line for line in lines] == [False, True, True, True]
    (error,) = printed("encode", *files, *target)
    assert error.startswith(rf"embank: {SHOWN}\xff\x9b.jsonl:2: ")


def test_the_labels_of_views(target):
    Path("a.txt").write_text("Rain\n")
    views = ["--view=a\x9b level=word", "--view=b level=token"]
    lines = printed("encode", "a.txt", *target, *views, "--dry-run")
    assert lines[0].startswith(r"a\u009b: 1 input")


@pytest.mark.parametrize(
    "arguments",
    [
        ["encode", NAME, "--model=m", "--store=store"],
        ["get", "a", f"--model=./{VALID}", "--store=store"],
        ["get", "a", f"--model={NAME}", "--store=store"],
        ["get", "a", f"--config={NAME}"],
        ["get", f"-{VALID}"],
        ["ls", f"--store={NAME}"],
        ["status", f"--server=unix:{NAME}"],
    ],
    ids=range(7),
)
def test_errors(arguments, target):
    (line,) = printed(*arguments)
    assert "[2J" in line


@pytest.mark.parametrize(
    ("program", "arguments"),
    [("embank", [NAME]), ("embank", ["ls", NAME]), ("embank-worker", ["--listen=unix:s", NAME])],
    ids=range(3),
)
def test_arguments_that_cannot_be_parsed(program, arguments):
    error, advice = printed(*arguments, program=program)
    assert SHOWN in error
    assert "--help" in advice


def test_logs_status_and_json(serve, tiny):
    daemon = serve(f"{VALID}={tiny}")
    assert f"serving {SHOWN}@" in daemon.log
    target = ["--server", daemon.address]
    assert len(printed("status", *target)) == 5
    assert json.loads("".join(printed("status", "--json", *target)))["models"][0].startswith(VALID)
    (line,) = printed("get", VALID, "--model", VALID, *target)
    assert json.loads(line)["input"] == VALID
