"""Which torch and which device the worker takes, and what it says when it can't."""

import json
import os
import sys
from pathlib import Path

import pytest

from support.programs import BUILD, ROOT, fail, run, succeed

FAKE_DRIVER = {"LD_LIBRARY_PATH": BUILD / "tests/fake-cuda"}


@pytest.fixture(autouse=True)
def gpus_are_not_hidden(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def with_torch(version):
    """The variables for a Python that finds a torch with no libraries."""
    Path("torch").mkdir(exist_ok=True)
    Path("torch/__init__.py").write_text("raise SystemExit('it must not be imported')")
    Path("torch/version.py").write_text(f"__version__ = {version!r}")
    return {"EMBANK_PYTHON": sys.executable, "PYTHONPATH": Path.cwd()}


@pytest.mark.parametrize("version", ["2.1.2", "2.99.0+cu130", "2.14.0a0+git1234", "2.14.0.dev1"])
def test_a_torch_of_another_binary_interface_is_never_loaded(target, version):
    message = fail("get", "Rain", *target, "--device=cpu", env=with_torch(version))
    assert f"has torch {version}, and this embank computes with torch 2.1" in message
    assert "export EMBANK_PYTHON=" in message


def test_a_torch_without_its_libraries_is_named(target):
    message = fail("get", "Rain", *target, "--device=cpu", env=with_torch("2.14.7+cpu"))
    assert f"cannot load {Path.cwd()}/torch" in message


def test_a_folder_named_torch_beside_the_trainer_is_not_taken_for_it(target):
    with_torch("2.1.2")
    succeed("get", "Rain", *target, "--device=cpu")


@pytest.mark.parametrize(
    ("python", "message"),
    [(os.environ["EMBANK_OLDEST_PYTHON"], "has no torch"), ("/no/python", "Set EMBANK_PYTHON")],
    ids=["no torch", "no python"],
)
def test_only_misses_need_torch(target, python, message):
    target += ["--device=cpu"]
    succeed("get", "Rain", *target)
    hit, miss = run("get", "Rain", "Snow", *target, env={"EMBANK_PYTHON": python}).stdout.split(
        "}\n", 1
    )
    assert '"hit":true' in hit
    assert message in json.loads(miss)["error"]


def test_parquet_without_pyarrow_fails_before_anything_is_encoded(target):
    Path("a.txt").write_text("Rain")
    Path("a.parquet").write_bytes(b"PAR1")
    env = {"EMBANK_PYTHON": os.environ["EMBANK_OLDEST_PYTHON"]}
    for arguments in (["a.parquet"], ["a.txt", "--out=b.parquet"]):
        assert "Parquet needs pyarrow" in fail("encode", *arguments, *target, env=env)
    assert "0 hits" in succeed("encode", "a.txt", *target, "--device=cpu")


def test_auto_never_passes_over_a_card(target):
    env = {**FAKE_DRIVER, "EMBANK_PYTHON": sys.executable}
    message = fail("get", "Rain", *target, env=env)
    assert "cannot use this machine's NVIDIA card" in message
    assert "built without CUDA. The Fake GPU needs" in message
    assert "CUDA 12 or earlier. To compute on the CPU, pass --device cpu" in message
    succeed("get", "Rain", *target, "--device=cpu", env=env)
    succeed("get", "Snow", *target, env={**env, "CUDA_VISIBLE_DEVICES": ""})


def test_a_model_in_python_is_given_the_card(serve, monkeypatch):
    monkeypatch.chdir(ROOT / "tests/support")
    daemon = serve(f"m=python:{sys.executable}:factories:lengths", env=FAKE_DRIVER, device="auto")
    daemon.client().view().get(["Rain"])
    assert "on cuda, in Python" in daemon.log
