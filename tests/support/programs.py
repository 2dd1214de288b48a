"""The built programs, run as a user runs them."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import embank
from support.crashes import EXIT_SECONDS
from support.journal import sitecustomize as journal

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EMBANK_BUILD_DIR", ROOT / "build"))


def flair_python():
    return os.environ["EMBANK_FLAIR_PYTHON"]


def describe_model(config):
    """The TransformerSpec of a transformers configuration."""
    text = config.to_json_string(use_diff=False)
    return json.loads(
        subprocess.check_output(BUILD / "tests/describe-model", input=text, text=True)
    )


def one_by_default(first, *others):
    """Parameters that repeat a slow check. `./dev test --all` runs the others."""
    return [first, *(pytest.param(each, marks=pytest.mark.extended) for each in others)]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def suspend(pid):
    """Returns when every thread has stopped. Until then, one may still answer a request."""

    def has_stopped(thread):
        try:
            return psutil.Process(thread.id).status() == psutil.STATUS_STOPPED
        except psutil.NoSuchProcess:
            return True

    process = psutil.Process(pid)
    process.suspend()
    wait_until(lambda: all(map(has_stopped, process.threads())))


def fetch(url):
    """The code and the body; no code if nothing listens."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def run(*arguments, env=None, program="embank", **options):
    command = [program, *map(str, arguments)]
    environment = {name: str(value) for name, value in {**os.environ, **(env or {})}.items()}
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=environment, **options
    )


def succeed(*arguments, **options):
    finished = run(*arguments, **options)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def fail(*arguments, **options):
    """Returns the error message."""
    finished = run(*arguments, **options)
    assert finished.returncode > 0, finished.stdout
    return finished.stderr


def list_views(store):
    """What `embank ls` says of each view."""
    listed = json.loads(succeed("ls", "--json", f"--store={store}"))
    return [view for model in listed["models"] for view in model["views"]]


def list_datasets(store):
    return json.loads(succeed("ls", "--json", f"--store={store}"))["datasets"]


def count_entries(store):
    return sum(view["entries"] for view in list_views(store))


class Daemon:
    """`embank serve` on a Unix socket and on a loopback port."""

    def __init__(
        self, folder, *models, flags=(), env=None, has_store=True, device="cpu", program="embank"
    ):
        self.store = folder / "store"
        self.address = f"unix:{folder}/s"
        self.tcp_address = "127.0.0.1:0"
        self._program = program
        self._log = folder / "log"
        self._arguments = [
            *([f"--store={self.store}"] if has_store else []),
            *(f"--model={model}" for model in models),
            *([] if not device or any("--device" in f for f in flags) else [f"--device={device}"]),
            *flags,
        ]
        self._env = {**os.environ, **(env or {})}
        self.start()

    def start(self):
        listen = [f"--listen={self.tcp_address}", f"--listen={self.address}"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [self._program, "serve", *self._arguments, *listen], stderr=log, env=self._env
            )
        wait_until(lambda: self.log.count("listening on") == 3 or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        journal.record("serving", self.process.pid)
        self.tcp_address = self.log.split("listening on ")[1].split()[0]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
            raise AssertionError(f"the daemon hung at exit:\n{self.log}") from None

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        self.start()

    @property
    def log(self):
        return self._log.read_text()

    def client(self, way="shared memory", **options):
        """`way` is one of WAYS."""
        address = self.tcp_address if way == "tcp" else self.address
        return embank.Client(address, shared_memory=way == "shared memory", **options)

    def status(self):
        with self.client() as bank:
            return bank.status()

    def count_queued(self):
        return json.loads(succeed("status", "--json", "--store", self.store))["queued"]

    def is_serving(self, service):
        """As gRPC's health service has it."""
        with grpc.insecure_channel(self.tcp_address) as channel:
            request = health_pb2.HealthCheckRequest(service=service)
            reply = health_pb2_grpc.HealthStub(channel).Check(request)
        return reply.status == reply.SERVING

    def fetch(self, path):
        """The code and the body of a path on its --metrics port."""
        return fetch(re.search(r"metrics at (\S+)/metrics", self.log)[1] + path)


WAYS = ("shared memory", "unix grpc", "tcp")
