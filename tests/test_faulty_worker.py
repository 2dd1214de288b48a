"""The daemon behind a worker that dies or sends nonsense."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import embank
from support.programs import ROOT


@pytest.fixture
def view(serve, tiny, bank, tmp_path):
    protoc = Path(os.environ["EMBANK_OLDEST_PYTHON"]).with_name("protoc")
    subprocess.run(
        [protoc, f"--python_out={tmp_path}", "embank/worker/v1/worker.proto"],
        cwd=ROOT / "proto",
        check=True,
    )
    command = [
        sys.executable,
        ROOT / "tests/support/faulty_worker.py",
        tmp_path,
        bank.view().model[-64:],
    ]
    program = tmp_path / "worker"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    program.chmod(0o755)
    return serve(tiny, flags=[f"--worker-program={program}"]).client().view()


@pytest.mark.parametrize(
    ("bad", "message"),
    [("poison", "exited with status 9"), ("nan", "NaN"), ("short", "wrong size")],
)
def test_an_input_that_breaks_the_worker_fails_alone(view, bad, message):
    with pytest.raises(embank.InputError, match=message) as raised:
        view.get(["a", bad, "abc"])
    assert list(raised.value.failures) == [1]
    batch = view.get(["a", "abc"])
    assert (batch.hits, batch.values[:, 0].tolist()) == (2, [1, 3])
