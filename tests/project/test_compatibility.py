"""The promises of docs/compatibility.md, against what tests/released records."""

import inspect
import json
import os
import pkgutil
import re
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from released.make_store import columns, to_input
from support.programs import ROOT, count_entries, succeed

RELEASED = ROOT / "tests/released"


@pytest.mark.parametrize("flag", ["--store", "--base"])
@pytest.mark.parametrize("folder", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_a_released_store_gives_every_entry_with_no_model(folder, flag, serve, tmp_path):
    store = shutil.copytree(folder / "store", tmp_path / "store")
    views = list(map(json.loads, (folder / "views.jsonl").read_text().splitlines()))
    served = {}
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "no models"),
            "HF_HUB_ETAG_TIMEOUT": "1",
        }
        daemon = serve(flags=[f"{flag}={store}"], has_store=False, device=None, env=env)
        with daemon.client() as bank:
            for number, view in enumerate(views):
                inputs = list(map(to_input, view["inputs"]))
                batch = bank.view(view["model"], **view["options"]).get(inputs)
                assert batch.hits == len(inputs), view["options"]
                served |= {f"{number}.{name}": each for name, each in columns(batch).items()}
            assert bank.status().worker_starts == 0
        assert daemon.stop() == 0
        assert not select.select([hub], [], [], 0)[0]

    for name, expected in np.load(folder / "expected.npz").items():
        assert (served[name].dtype, served[name].shape) == (expected.dtype, expected.shape), name
        assert served[name].tobytes() == expected.tobytes(), name
    succeed("verify", f"--store={store}")
    assert count_entries(store) == sum(len(view["inputs"]) for view in views)


def test_the_format_that_is_written_has_a_store_here(target):
    succeed("get", "Rain", *target)
    assert (RELEASED / f"format-{Path('store/FORMAT').read_text().split()[-1]}").is_dir()


def find_breaks(protos):
    command = [os.environ["EMBANK_BUF"], "breaking", protos, "--against", RELEASED / "protos.binpb"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_the_protos_break_nothing_released():
    finished = find_breaks(ROOT / "proto")
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_a_break_in_a_proto_is_caught(tmp_path):
    protos = shutil.copytree(ROOT / "proto", tmp_path / "proto")
    for name in ("embank", "admin"):
        file = protos / f"embank/v1/{name}.proto"
        file.write_text(file.read_text().replace("rpc ", "rpc Other"))
    breaks = find_breaks(protos).stdout
    assert '"ResolveView"' in breaks
    assert '"AddModel"' in breaks


def test_every_documented_flag_is_still_there():
    for command, flags in json.loads((RELEASED / "flags.json").read_text()).items():
        printed = subprocess.check_output([*command.split(), "--help"], text=True)
        assert set(flags) <= set(re.findall(r"(?m)^ {2,10}(?:-\w, +)?(--[\w-]+)", printed)), command


def test_every_documented_python_call_still_works():
    """In a line, "=" marks an argument that may be left out, and "*" the start of the keywords."""
    for line in (RELEASED / "python.txt").read_text().splitlines():
        name, _, arguments = line.partition("(")
        thing = pkgutil.resolve_name(name)
        if arguments:
            signature = inspect.signature(thing)
            positional = re.findall(r"\w+", arguments.partition("*")[0])
            assert list(signature.parameters)[: len(positional)] == positional, line
            signature.bind(*positional)
            for given in (r"\w+", r"(\w+)[,)]"):  # All of them, and only the required ones.
                signature.bind(**dict.fromkeys(re.findall(given, arguments)))


USE_PICKLE = """
import pickle, sys
old = pickle.load(sys.stdin.buffer)
import embank, numpy as np
embank.use(old["launched"])
expected = old["batch"].parts[0].values
for view in (old["launched"].view(level="word"), old["connected"], old["portable"].resolve()):
    assert np.allclose(view.get(old["inputs"]).values, expected, atol=1e-5)
assert np.allclose(old["stack"].get(old["inputs"]).values, old["batch"].values, atol=1e-5)
assert np.allclose(next(iter(old["batches"])).values, expected, atol=1e-5)
assert old["stand-in"].encode(["rain"]).shape == (1, 4)
"""


@pytest.mark.parametrize("kind", ["python", "oldest python"])
def test_what_a_release_has_pickled_still_works(kind, serve, tmp_path):
    python = os.environ["EMBANK_OLDEST_PYTHON"] if kind == "oldest python" else sys.executable
    model = shutil.copytree(RELEASED / "misread/model", tmp_path / "model")
    (tmp_path / "s").symlink_to(serve(f"enc={model}").address.removeprefix("unix:"))
    with (RELEASED / "0.1.0.pickle").open("rb") as file:
        subprocess.run([python, "-c", USE_PICKLE], stdin=file, cwd=tmp_path, check=True, timeout=60)
