import shutil
import tempfile
from pathlib import Path

import pytest
import transformers

from support import models
from support.programs import WAYS, Daemon

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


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


def daemon_starter():
    started = []
    # pytest's own folders can be too deep for a socket.
    with tempfile.TemporaryDirectory() as root:

        def start(*models, **options):
            started.append(Daemon(Path(tempfile.mkdtemp(dir=root)), *models, **options))
            return started[-1]

        yield start
        codes = [daemon.stop() for daemon in started if daemon.process.poll() is None]
    assert not any(codes)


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
