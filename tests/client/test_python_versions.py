"""The package as pip installs it, beside the lowest and the newest of its dependencies."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from support.programs import ROOT

pytestmark = pytest.mark.extended

SENTENCES = [["Rain", "hit", "Oslo"], ["Again"], []]
WIDEN = """
import sys, embank, embank.sentence_transformers
bank = embank.Client(sys.argv[1])
for dtype in ("float16", "bfloat16", "int8"):
    stack = embank.Stack([bank.view(level="token", dtype=dtype)] * 2)
    (batch,) = stack.batches(["Rain hit Oslo"], shuffle=True, bucket=True, padded=True)
    print(batch.padded()[0].tobytes().hex())
embank.use(bank)
model = embank.sentence_transformers.SentenceTransformer(sys.argv[2])
print(model.encode("Rain hit Oslo").tobytes().hex())
"""


@pytest.mark.parametrize(("which", "version"), [("FLOOR", "3.7"), ("NEWEST", "3.15")])
def test_it_installs_without_upgrading_anything(daemon, bank, tiny, tmp_path, which, version):
    def run(*command):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(command, env=variables, text=True, timeout=600)

    run(
        os.environ[f"EMBANK_{which}_PYTHON"], "-m", "venv", "--system-site-packages", tmp_path / "v"
    )
    python = tmp_path / "v/bin/python"
    source = shutil.copytree(ROOT / "client/python", tmp_path / "source")
    printed = run(python, "-m", "pip", "install", source)
    assert "Successfully installed embank-0.1.0" in printed.splitlines()
    (package,) = tmp_path.glob("v/lib/python*/site-packages/embank")
    assert (package / "py.typed").exists()
    assert (package / "v1/embank_pb2.pyi").exists()

    script = ROOT / "tests/support/scripts/oldest_python.py"
    expected = bank.view(level="word").get(SENTENCES).values.tobytes().hex()
    printed = run(python, script, daemon.tcp_address, tiny, tmp_path / "store")
    assert printed.split() == [version, *[expected] * 3]

    views = [bank.view(level="token", dtype=dtype) for dtype in ("float16", "bfloat16", "int8")]
    arrays = [np.tile(view.get(["Rain hit Oslo"]).values, 2) for view in views]
    arrays.append(bank.view().get(["Rain hit Oslo"]).values)
    printed = run(python, "-c", WIDEN, daemon.address, tiny)
    assert printed.split() == [array.tobytes().hex() for array in arrays]
