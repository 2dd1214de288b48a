import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import transformers

from support import models
from support.crashes import CrashWatch
from support.journal import sitecustomize as journal
from support.programs import ROOT, WAYS, Daemon

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def pytest_runtest_logreport(report):
    journal.record_output(report.capstderr)  # Of the programs that share the test's own.


@pytest.fixture(scope="session")
def crash_watch(tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        yield CrashWatch(tmp_path_factory.mktemp("journal") / "journal", monkeypatch)


@pytest.fixture(scope="module", autouse=True)
def module_has_no_crash(crash_watch):
    yield
    crash_watch.stop_launched()
    crash_watch.check()


@pytest.fixture(autouse=True)
def has_no_crash(crash_watch, request):
    """Fails a test in which a program crashes or hangs at exit, unless it is marked `crashes`."""
    earlier = crash_watch.running()
    yield
    crash_watch.stop_launched(spared=earlier)
    crash_watch.check([each for mark in request.node.iter_markers("crashes") for each in mark.args])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The folder of a small random BERT. Copy it before changing it."""
    return models.write_encoder(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def tiny_copy(tiny, tmp_path):
    return Path(shutil.copytree(tiny, tmp_path / "model"))


@pytest.fixture
def target(tiny, tmp_path, monkeypatch):
    """The flags for the tiny model and a new store, in a new working folder."""
    monkeypatch.chdir(tmp_path)
    return ["--model", tiny, "--store", "store"]


@pytest.fixture(scope="session")
def warm_python():
    """An interpreter for a library's model in the worker in Python, which starts at once."""
    script = ROOT / "tests/support/scripts/warm_python.py"
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        listener.bind(f"{folder}/socket")
        listener.listen()
        python = Path(folder, "python")
        python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{script}" {folder}/socket "$@"')
        python.chmod(0o755)
        with subprocess.Popen(
            [sys.executable, script, str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env={**os.environ, "PYTHONHASHSEED": "0"},
        ) as server:
            yield python
            server.kill()


def daemon_starter():
    # pytest's own folders can be too deep for a socket.
    with tempfile.TemporaryDirectory() as root, contextlib.ExitStack() as stops:

        def start(*models, **options):
            daemon = Daemon(Path(tempfile.mkdtemp(dir=root)), *models, **options)
            stops.callback(daemon.stop)
            return daemon

        yield start


@pytest.fixture
def serve():
    """Starts daemons on new stores. Each must exit cleanly after the test."""
    yield from daemon_starter()


@pytest.fixture(scope="module")
def serve_module():
    yield from daemon_starter()


@pytest.fixture(scope="module")
def daemon(serve_module, tiny):
    """A daemon of the tiny model, shared by a module's tests."""
    return serve_module(tiny)


@pytest.fixture
def bank(daemon):
    with daemon.client() as client:
        yield client


@pytest.fixture(params=WAYS)
def way(request):
    return request.param
