"""Each file of deploy/ that starts a daemon, by its own command line, probes and variables.

Its folders are moved under a temporary root, its ports to free ones, and the model is a small one.
"""

import contextlib
import json
import os
import re
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

import embank
from support.programs import ROOT, fetch, wait_until

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKEN = "0123456789abcdef" * 4
DOCKERFILE = (ROOT / "Dockerfile").read_text()
ENTRYPOINT = json.loads(re.search(r"(?m)^ENTRYPOINT (.*)", DOCKERFILE)[1])


class Host:
    def __init__(self, root, model):
        self.root = root
        self._model = model
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            self.ports = {7117: a.getsockname()[1], 9117: b.getsockname()[1]}

    def move(self, text):
        text = re.sub(r"/(var|run|etc)/", rf"{self.root}\g<0>", text)
        text = re.sub(r"(?<=:)[79]117\b", lambda port: str(self.ports[int(port[0])]), text)
        return text.replace(MODEL, str(self._model)).replace("/opt/embank/bin/", "")

    def mount(self, *folders):
        for folder in folders:
            Path(f"{self.root}{folder}").mkdir(parents=True)

    def passes(self, probe, env=None):
        env = os.environ | (env or {})
        return not subprocess.run([*map(self.move, probe)], env=env, capture_output=True).returncode

    def answers(self, port, path):
        return fetch(f"http://127.0.0.1:{self.ports[port]}{path}")[0] == 200

    @contextlib.contextmanager
    def running(self, command, env=None):
        """Yields a function that waits for a probe. SIGTERM must end the daemon with 0."""
        env = os.environ | {name: self.move(value) for name, value in (env or {}).items()}
        daemon = subprocess.Popen([*map(self.move, command)], env=env)
        try:
            yield lambda probe: wait_until(lambda: daemon.poll() is not None or probe())
        finally:
            daemon.terminate()
            code = daemon.wait(30)
        assert code == 0


@pytest.fixture
def host(tiny):
    # pytest's own folders can be too deep for a socket.
    with tempfile.TemporaryDirectory() as root:
        yield Host(root, tiny)


def read(name):
    return list(yaml.safe_load_all((ROOT / "deploy" / name).read_text()))


def assert_serves(address):
    with embank.Client(address) as bank:
        assert bank.view(level="word").get([["Rain", "hit", "Oslo"]]).lengths.tolist() == [3]


def assert_serves_only_with_the_token(port, monkeypatch):
    with pytest.raises(embank.Error, match="token"):
        assert_serves(f"127.0.0.1:{port}")
    monkeypatch.setenv("EMBANK_TOKEN", TOKEN)
    assert_serves(f"127.0.0.1:{port}")


def test_compose(host, monkeypatch):
    service = read("compose/compose.yaml")[0]["services"]["embank"]
    host.mount(*(volume.split(":")[1] for volume in service["volumes"]))
    command = [re.sub(r"\$\{\w+:-(.*)}", r"\1", word) for word in service["command"]]
    env = {
        name: re.sub(r"\$\{EMBANK_TOKEN:\?.*}", TOKEN, value)
        for name, value in service["environment"].items()
    }
    probe = service["healthcheck"]["test"][1:]
    assert not host.passes(probe, env)
    with host.running(ENTRYPOINT + command, env) as wait_for:
        wait_for(lambda: host.passes(probe, env))
        (published,) = service["ports"]
        assert_serves_only_with_the_token(host.ports[int(published.split(":")[-1])], monkeypatch)


def test_the_systemd_unit(host):
    unit = (ROOT / "deploy/systemd/embank@.service").read_text().replace("%i", "ada")
    settings = dict(re.findall(r"(?m)^(\w+)=(.*)", unit))
    state = f"/var/lib/{settings['StateDirectory']}"
    host.mount(state, f"/var/cache/{settings['CacheDirectory']}", "/etc/embank")
    config = (ROOT / "deploy/systemd/embank.toml").read_text()
    Path(host.move("/etc/embank/ada.toml")).write_text(host.move(config))
    env = dict(word.split("=") for word in shlex.split(settings["Environment"]))
    command = shlex.split(settings["ExecStart"])
    with host.running(command, env):
        assert_serves(host.move(f"unix:{state}/store/embank.sock"))

    Path(host.move("/etc/embank/ada.toml")).write_text("modle = 1")
    refused = subprocess.run([*map(host.move, command)], timeout=60)
    assert refused.returncode == int(settings["RestartPreventExitStatus"])


def test_the_kubernetes_sidecar(host):
    pod = read("kubernetes/sidecar.yaml")[0]["spec"]["template"]["spec"]
    (sidecar,), (trainer,) = pod["initContainers"], pod["containers"]
    host.mount(*(mount["mountPath"] for mount in sidecar["volumeMounts"]))
    (address,) = (each["value"] for each in trainer["env"] if each["name"] == "EMBANK_SERVER")
    (shared,) = (mount for mount in trainer["volumeMounts"] if mount in sidecar["volumeMounts"])
    assert address.startswith(f"unix:{shared['mountPath']}/")
    with host.running(ENTRYPOINT + sidecar["args"]) as wait_for:
        wait_for(lambda: host.passes(sidecar["startupProbe"]["exec"]["command"]))
        assert_serves(host.move(address))


def test_the_kubernetes_service(host, monkeypatch):
    service, daemons = read("kubernetes/service.yaml")
    template = daemons["spec"]["template"]
    assert service["spec"]["selector"] == template["metadata"]["labels"]
    (container,) = template["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    host.mount(*mounts.values())
    token = Path(host.move(mounts["token"]), "token")
    token.write_text(TOKEN)
    token.chmod(template["spec"]["volumes"][0]["secret"]["defaultMode"])
    with host.running(ENTRYPOINT + container["args"]) as wait_for:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            get = container[probe]["httpGet"]
            wait_for(lambda get=get: host.answers(ports[get["port"]], get["path"]))
        target = service["spec"]["ports"][0]["targetPort"]
        assert_serves_only_with_the_token(host.ports[ports[target]], monkeypatch)


def test_the_image_is_built_from_every_folder_that_cmake_reads():
    kept = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    top = (ROOT / "CMakeLists.txt").read_text()
    folders = re.findall(r"(?m)^add_subdirectory\((\S+)\)", top)
    assert "cli" in folders
    assert set(folders) <= set(kept)
    assert all((ROOT / path).exists() for path in kept)
