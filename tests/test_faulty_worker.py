"""The daemon behind a worker that dies or sends nonsense."""

import shlex
import sys

import pytest

import embank
from support.programs import ROOT


@pytest.fixture
def view(serve, tiny, bank, tmp_path):
    command = [
        sys.executable,
        ROOT / "tests/support/faulty_worker.py",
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
