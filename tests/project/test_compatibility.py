"""The promises of docs/compatibility.md, against what tests/released records."""

import json
import os
import select
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest

from released import surface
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


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("rpc ResolveView(", "rpc Resolve(", '"ResolveView"'),
        ("string first = 1;", "string first = 99;", '"first"'),
        ("string first = 1;", "string former = 1;", '"former"'),
        ("string first = 1;", "int32 first = 1;", '"int32"'),
    ],
)
def test_a_break_in_a_proto_is_caught(old, new, named, tmp_path):
    protos = shutil.copytree(ROOT / "proto", tmp_path / "proto")
    file = protos / "embank/v1/embank.proto"
    file.write_text(file.read_text().replace(old, new))
    finished = find_breaks(protos)
    assert finished.returncode != 0
    assert named in finished.stdout


def test_every_released_flag_is_still_there():
    now = surface.flags()
    for command, flags in json.loads((RELEASED / "flags.json").read_text()).items():
        assert set(flags) <= set(now[command]), command


def takes_every_call(new, old):
    """Both are from `surface.parameters`."""

    def parse(text):
        parts = text.split(", ")
        names = [part.rstrip("=") for part in parts]
        star = next((n for n, part in enumerate(parts) if part.startswith("*")), len(parts))
        required = {part for part in parts if part.isidentifier()}
        return names[:star], set(names) - {"*"}, required

    new_positions, new_names, new_required = parse(new)
    old_positions, old_names, old_required = parse(old)
    same_order = new_positions[: len(old_positions)] == old_positions
    return same_order and old_names <= new_names and new_required <= old_required


def test_every_released_python_call_still_works():
    now = surface.python()
    for name, old in json.loads((RELEASED / "python.json").read_text()).items():
        assert name in now
        assert now[name] == old or takes_every_call(now[name], old), name


def test_a_break_in_a_signature_is_caught():
    old = "a, b=, *, c="
    for new in ("a, b=, d=, *, c=", "a=, b=, c=", "a, b=, *, d=, c="):
        assert takes_every_call(new, old), new
    for new in ("a, b, *, c=", "a, d=, b=, *, c=", "a, *, b=, c=", "a, b=", "a, b=, *, c=, d"):
        assert not takes_every_call(new, old), new
