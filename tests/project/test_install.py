"""What `cmake --install` and the client's own wheel give, used away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest

import embank
from support.programs import BUILD, ROOT, succeed

pytestmark = pytest.mark.unsanitized


def call(*command, path=(), **options):
    """Runs it with neither the checkout's programs nor its Python package at hand."""
    env = {**os.environ, "PATH": ":".join([*map(str, path), os.defpath]), "PYTHONPATH": ""}
    finished = subprocess.run(
        command, capture_output=True, text=True, timeout=600, env=env, **options
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture(scope="module")
def toolchain():
    return Path((BUILD / ".toolchain").read_text().split()[0])


@pytest.fixture(scope="module")
def prefix(toolchain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call(toolchain / "bin/cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_installed_programs_find_the_worker_and_their_scripts(prefix, target):
    Path("a.txt").write_text("Rain hit Oslo\n")
    call("embank", "encode", "a.txt", *target, "--out=a.parquet", path=[prefix / "bin"])
    (row,) = pyarrow.parquet.read_table("a.parquet").to_pylist()
    got = json.loads(succeed("get", "Rain hit Oslo", *target))
    assert got["hit"]
    assert np.float32(got["values"][0]).tolist() in row.values()


def test_the_programs_compute_under_glibc_2_28(prefix, toolchain, target):
    """The compiler's own copy of it stands in for an old host's."""
    (glibc,) = toolchain.glob("*/sysroot/lib64")
    copy = Path(shutil.copytree(prefix, "copy", symlinks=True)).resolve()
    for program in copy.glob("bin/*"):
        # These come before the system's, also for the libraries that the program loads.
        changes = ["--force-rpath", "--set-rpath", f"{glibc}:{toolchain}/lib"]
        call(toolchain / "bin/patchelf", *changes, program)
        call(toolchain / "bin/patchelf", "--set-interpreter", glibc / "ld-2.28.so", program)
    assert '"hit":false' in succeed("get", "Rain", *target, program=copy / "bin/embank")


def test_nothing_installed_points_into_the_checkout(prefix, toolchain):
    programs = [*prefix.glob("bin/*"), *prefix.glob("lib/embank/*.so")]
    assert len(programs) >= 4
    (readelf,) = toolchain.glob("bin/*-readelf")
    assert str(BUILD) not in call(readelf, "--dynamic", *programs)
    assert str(ROOT) not in "".join(map(Path.read_text, prefix.glob("lib/cmake/embank/*")))


def test_the_protos_and_the_completion_are_installed(prefix):
    proto = "proto/embank/v1/embank.proto"
    assert (prefix / "share/embank" / proto).read_text() == (ROOT / proto).read_text()
    completion = prefix / "share/bash-completion/completions/embank"
    assert completion.read_text() == succeed("completion")


@pytest.mark.extended
def test_a_cpp_project_finds_the_client(prefix, toolchain, daemon, bank, tiny, tmp_path):
    source = shutil.copytree(ROOT / "examples/languages/cpp", tmp_path / "project")
    tools = {"path": [toolchain / "bin"], "cwd": source}
    prefixes = f"-DCMAKE_PREFIX_PATH={prefix};{toolchain}"
    call("cmake", "-Bbuild", "-GNinja", "-DCMAKE_CXX_COMPILER=g++", prefixes, **tools)
    call("cmake", "--build", "build", **tools)

    texts = ["Rain hit Oslo", "然而 😀 Čačak"]
    printed = call(source / "build/get", daemon.address, tiny, "token", *texts)
    rows = np.float32([row for line in printed.splitlines() for row in json.loads(line)])
    assert rows.tobytes() == bank.view(level="token").get(texts).values.tobytes()


@pytest.mark.extended
def test_the_clients_wheel_has_the_whole_package_and_runs_the_main_job(prefix, tiny, tmp_path):
    litter = shutil.ignore_patterns("__pycache__", "*.egg-info", "build")
    source = shutil.copytree(ROOT / "client/python", tmp_path / "source", ignore=litter)
    files = {str(path.relative_to(source / "src")) for path in source.glob("src/**/*.*")}
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=tmp_path)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("embank-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert files <= set(archive.namelist())

    call(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = {"path": [tmp_path / "venv/bin", prefix / "bin"], "cwd": tmp_path}
    call("pip", "install", wheel, **tools)
    script = (
        "import embank, sys\n"
        "with embank.launch(sys.argv[1], 'bank') as bank:\n"
        "    print(bank.view(level='word').get([['Rain', 'hit', 'Oslo'], ['Again']]).lengths)"
    )
    assert call("python", "-c", script, tiny, **tools) == "[3 1]\n"


def test_every_part_has_one_version():
    assert embank.__version__ in succeed("--version").split()


def test_the_whole_wheel_asks_for_what_the_client_does_and_for_no_version_of_torch():
    whole, client = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client/python")
    )
    assert whole["dependencies"] == [*client["dependencies"], "pyarrow>=12", "torch"]
    assert whole["optional-dependencies"] == client["optional-dependencies"]
