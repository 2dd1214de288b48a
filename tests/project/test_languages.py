"""Clients that know only the proto get the bytes that the Python client gets."""

import base64
import json
import os
import shutil
import subprocess

import numpy as np
import pytest

from support.programs import ROOT

pytestmark = pytest.mark.extended

TEXTS = ["Rain hit Oslo", "", "然而 😀 Čačak"]
# At token level, the reply is past the 4 MiB that a client takes in one message.
MANY = [*TEXTS, *(f"{number} " + "rain " * 1000 for number in range(36))]
TOO_LONG = "a " * 40_000


def run(*command, cwd=None):
    path = f"{os.environ['EMBANK_LANGUAGES_BIN']}:{os.environ['PATH']}"
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, "PATH": path, "CGO_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=900,
    )


def succeed(*command, cwd=None):
    finished = run(*command, cwd=cwd)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


@pytest.fixture(scope="module", params=["go", "node"])
def client(request, tmp_path_factory):
    """The command of an example, built where there is nothing of embank but the proto."""
    root = tmp_path_factory.mktemp(request.param)
    example = f"examples/languages/{request.param}"
    for part in ("proto/embank/v1", example):
        shutil.copytree(ROOT / part, root / part)
    if request.param == "node":
        succeed("npm", "install", "--no-audit", "--no-fund", cwd=root / example)
        return ["node", root / example / "get.mjs"]
    for command in (["generate"], ["vet"], ["build", "-o", "get"]):
        succeed("go", *command, cwd=root / example)
    assert not succeed("gofmt", "-l", root / example / "main.go")
    return [root / example / "get"]


@pytest.mark.parametrize(("level", "texts"), [("sentence", TEXTS), ("token", MANY)])
def test_an_example_gets_the_same_bytes(client, daemon, bank, tiny, level, texts):
    printed = succeed(*client, daemon.tcp_address, tiny, level, *texts)
    matrices = [np.array(json.loads(line), np.float32) for line in printed.splitlines()]
    expected = bank.view(level=level).get(texts)
    assert [len(matrix) for matrix in matrices] == expected.lengths.tolist()
    assert np.concatenate(matrices).tobytes() == expected.values.tobytes()


def test_an_example_reports_a_bad_view_and_a_bad_input(client, daemon, tiny):
    for arguments, cause in (
        ([daemon.address, "absent", "sentence", "Rain"], '"absent"'),
        ([daemon.address, tiny, "token", "Rain", TOO_LONG], "input 1: "),
    ):
        finished = run(*client, *arguments)
        assert (finished.returncode, finished.stdout) == (1, "")
        assert cause in finished.stderr


def grpcurl(daemon, view, inputs):
    """Decodes a reply by the comments of GetResponse alone."""
    request = json.dumps({"views": [view], "inputs": inputs})
    call = ["-plaintext", "-d", request, daemon.tcp_address, "embank.v1.BankService/Get"]
    parts = json.loads("[" + succeed("grpcurl", *call).replace("}\n{", "},{") + "]")
    lengths = [int(n) for part in parts for n in part.get("entries", {}).get("lengths", [])]

    def column(name, dtype):
        joined = b"".join(base64.b64decode(part.get(name, "")) for part in parts)
        return np.frombuffer(joined, dtype).reshape(sum(lengths), -1)

    return lengths, column


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int8"])
def test_grpcurl_gets_the_same_bytes(daemon, bank, dtype):
    view = {"level": "LEVEL_TOKEN", "dtype": f"DTYPE_{dtype.upper()}"}
    pair = {"pair": {"first": "Rain", "second": "It is wet"}}
    lengths, column = grpcurl(daemon, view, [pair, *({"text": text} for text in MANY[:22])])
    values = {
        "float32": lambda: column("values", "<f4"),
        "float16": lambda: column("values", "<f2"),
        "bfloat16": lambda: (column("values", "<u2").astype("<u4") << 16).view("<f4"),
        "int8": lambda: column("values", "i1") * column("scales", "<f4"),
    }[dtype]()

    expected = bank.view(level="token", dtype=dtype).get([("Rain", "It is wet"), *MANY[:22]])
    assert lengths == expected.lengths.tolist()
    assert values.tobytes() == expected.values.tobytes()
    assert np.array_equal(column("offsets", "<i4"), expected.offsets)
    assert np.array_equal(column("token_ids", "<i4")[:, 0], expected.ids)
    assert np.array_equal(column("word_ids", "<i4")[:, 0], expected.word_ids)
    assert np.array_equal(column("type_ids", "u1")[:, 0], expected.type_ids)
