"""The wheel of the whole product, in new environments that have nothing of the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import embank
from gpu_check import exactness, pack
from support.programs import BUILD, ROOT

pytestmark = pytest.mark.wheel

RELEASES = re.findall(r"(?m)^\d.*", (ROOT / "environments/torch.txt").read_text())
GLIBC = {"ld-linux-x86-64", "libc", "libdl", "libm", "libpthread", "libresolv", "librt"}
# PyPI's last for CUDA 12, and its latest for CUDA 13.
WITH_ALL_OF_CUDA = (RELEASES[0], RELEASES[-1])


@pytest.fixture(scope="module")
def wheel():
    return Path(os.environ["EMBANK_WHEEL"])


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.bin = folder / "venv/bin"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)

    def run(self, program, *arguments, **variables):
        """With the environment not activated."""
        env = {**os.environ, "PATH": os.defpath, "PYTHONPATH": "", **variables}
        command = [self.bin / program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True)

    def succeed(self, *command, **variables):
        finished = self.run(*command, **variables)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return finished.stdout

    def install(self, *arguments):
        self.succeed("pip", "install", "--no-compile", *arguments)

    def install_torch_for_the_cpu(self, release):
        """Without the gigabytes of CUDA that only its GPU library needs."""
        self.install("--no-deps", f"torch=={release}")
        runtime = ("nvidia-cuda-runtime", "nvidia-cuda-cupti")
        suffix = "==13.*" if int(release.split(".")[1]) >= 11 else "-cu12"
        self.install("--no-deps", *(name + suffix for name in runtime))


@pytest.fixture
def environment(tmp_path):
    yield Environment(tmp_path)
    shutil.rmtree(tmp_path / "venv")  # It takes gigabytes.


def test_it_is_small_and_needs_nothing_but_glibc_2_28(wheel, tmp_path):
    """auditwheel would take the wheel's own libstdc++ for the system's, because of its name."""
    assert wheel.stat().st_size < 45e6
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    files = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    toolchain = (BUILD / ".toolchain").read_text().split()[0]
    assert [path for path, data in files.items() if toolchain.encode() in data] == []

    programs = [path for path, data in files.items() if data.startswith(b"\x7fELF")]
    (readelf,) = Path(toolchain).glob("bin/*-readelf")
    shown = subprocess.check_output([readelf, "--dynamic", "--version-info", *programs], text=True)
    needed = set(re.findall(r"Shared library: \[(.*)]", shown)) - {path.name for path in programs}
    assert {name.partition(".")[0] for name in needed} <= GLIBC
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", shown))) <= 28
    places = set(re.findall(r"Library r(?:un)?path: \[(.*)]", shown))
    assert places == {"$ORIGIN", "$ORIGIN/../lib/embank"}


def test_one_install_runs_the_readme_and_parquet(wheel, environment, tmp_path):
    environment.install(wheel)
    script = re.search(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text())[1]
    assert f"# {environment.succeed('python', '-c', script)}" in script

    pq.write_table(pa.table({"text": ["Rain hit Oslo", "Again"]}), tmp_path / "a.parquet")
    model = re.search(r'"(\S+/\S+)"', script)[1]
    flags = [f"--model={model}", "--store=other", "--out=b.parquet"]
    environment.succeed("embank", "encode", "a.parquet", *flags)
    with embank.launch(model, tmp_path / "of the checkout") as bank:
        expected = bank.view().get(["Rain hit Oslo", "Again"]).values
    found = pq.read_table(tmp_path / "b.parquet")["values"].to_pylist()
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("release", [*RELEASES, "2.12.0", "2.14.0"])
def test_each_torch_computes_every_architecture(wheel, environment, release, monkeypatch):
    environment.install_torch_for_the_cpu(release)
    environment.install("--no-deps", wheel)
    monkeypatch.setenv("PATH", str(environment.bin), prepend=":")
    exactness.check_architectures("cpu", environment.folder)
    assert f"torch {release}" in (environment.folder / "store/daemon.log").read_text()


def test_nvidias_libraries_may_lie_elsewhere_on_the_path(wheel, environment, tiny, tmp_path):
    environment.install_torch_for_the_cpu(RELEASES[-1])
    environment.install("--no-deps", wheel)
    (nvidia,) = tmp_path.glob("venv/lib/python*.*/site-packages/nvidia")
    shutil.move(nvidia, tmp_path / "user-site/nvidia")
    variables = {"PYTHONPATH": str(tmp_path / "user-site"), "PYTHONSAFEPATH": "1"}
    environment.succeed("embank", "get", "Rain", f"--model={tiny}", "--store=s", **variables)


@pytest.mark.parametrize("release", WITH_ALL_OF_CUDA)
def test_the_users_torch_stays_and_its_cuda_is_tried(wheel, environment, release, tiny):
    environment.install(f"torch=={release}")
    environment.install(wheel)
    assert f"torch=={release}\n" in environment.succeed("pip", "freeze")
    # This driver shows cards, and can do nothing else.
    driver = {"LD_LIBRARY_PATH": str(BUILD / "tests/fake-cuda"), "CUDA_VISIBLE_DEVICES": "0"}
    refused = environment.run("embank", "get", "a", f"--model={tiny}", "--store=s", **driver)
    assert re.search(r"cannot use this machine's NVIDIA card: .*driver.*Fake GPU", refused.stderr)
    assert "cannot load" not in refused.stderr


def test_another_torch_is_refused_with_a_remedy_that_works(wheel, environment, tiny, tmp_path):
    environment.install_torch_for_the_cpu("2.9.1")
    environment.install("--no-deps", wheel)
    get = ["embank", "get", "Rain", f"--model={tiny}", "--store=store"]
    refusal = json.loads(environment.run(*get).stdout)["error"]
    assert "has torch 2.9.1+cu128, and this embank computes with torch 2.10 to 2.16" in refusal

    remedy = refusal.rpartition(": ")[2].replace("~", str(tmp_path))
    command = f"{remedy} && {environment.bin}/{' '.join(get)}"
    assert '"hit":false' in subprocess.check_output(
        ["bash", "-c", command], cwd=tmp_path, text=True
    )
    shutil.rmtree(tmp_path / "embank-torch")
    assert '"hit":true' in environment.succeed(*get)


def test_the_gpu_check_passes_its_rehearsal(wheel, tmp_path):
    pack.pack(wheel, tmp_path / "gpu-check")
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 64 << 20
    env = {**os.environ, "PATH": os.defpath, "PYTHONPATH": "", "HF_HOME": str(tmp_path / "empty")}
    subprocess.run([sys.executable, "gpu-check", "--device=cpu"], cwd=tmp_path, env=env, check=True)
