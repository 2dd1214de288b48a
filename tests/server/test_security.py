"""Tokens, TLS, and what an ordinary client can and can't have a daemon do."""

import contextlib
import http.server
import json
import multiprocessing
import os
import pickle
import re
import shutil
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import grpc
import numpy as np
import openai
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from torch.utils.data import DataLoader

import embank
import embank.sentence_transformers
import embank.torch
from embank.v1 import admin_pb2
from support import reference
from support.certificates import Authority
from support.programs import ROOT, fail, run, succeed, wait_until
from support.reference import assert_close

TOKEN = "the-right-t0ken"
WRONG = "the-right-t0ke"
TEXTS = ["Rain hit Oslo", "Again"]
PORTS = ["--http=127.0.0.1:0", "--metrics=127.0.0.1:0"]
GUARDS = ("token", "tls", "mutual")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("credentials")
    (folder / "token").write_text(f"\ufeff {TOKEN}\r\n", "utf-8")  # As Notepad saves it.
    (folder / "wrong").write_text(WRONG)
    (folder / "empty").write_text(" \n")
    (folder / "spaced").write_text(f"Bearer {TOKEN}")
    ours, theirs = Authority(folder, "ours"), Authority(folder, "theirs")
    return SimpleNamespace(
        **{name: str(folder / name) for name in ("token", "wrong", "empty", "spaced")},
        ca=ours.cert,
        server=ours.issue("server"),
        client=ours.issue("client"),
        misnamed=ours.issue("misnamed", "DNS:elsewhere.invalid"),
        other_ca=theirs.cert,
        stranger=theirs.issue("stranger"),
    )


@pytest.fixture(scope="module")
def expected(tiny):
    return reference.sentence_vectors(tiny, TEXTS)


def server_flags(files, guard):
    """A token alone, a token inside TLS, or mutual TLS alone."""
    return {
        "token": [f"--token-file={files.token}"],
        "tls": [f"--token-file={files.token}", *files.server.flags],
        "mutual": [*files.server.flags, f"--tls-client-ca={files.ca}"],
    }[guard]


def right(files, guard):
    return {
        "token": {"token_file": files.token},
        "tls": {"token_file": files.token, "tls_ca": files.ca},
        "mutual": {"tls_ca": files.ca, **files.client.options},
    }[guard]


def mistakes(files, guard):
    """Each with what the Python client says of it."""
    changes = []
    if guard != "mutual":
        changes += [
            ({"token_file": None}, "wants a token"),
            ({"token_file": files.wrong}, "refused"),
        ]
    if guard == "token":
        changes += [({"tls_ca": files.ca}, "must use TLS")]
    else:
        changes += [
            ({"tls_ca": None, "tls_cert": None, "tls_key": None}, "pass tls_ca="),
            ({"tls_ca": files.other_ca}, "theirs.pem has signed"),
        ]
    if guard == "mutual":
        changes += [
            ({"tls_cert": None, "tls_key": None}, "pass tls_cert="),
            (files.stranger.options, "must have signed .*stranger.pem"),
        ]
    merged = [({**right(files, guard), **change}, message) for change, message in changes]
    return [({k: v for k, v in options.items() if v}, message) for options, message in merged]


def is_about_the_token(message):
    return message in ("wants a token", "refused")


def as_flags(options):
    return [f"--{name.replace('_', '-')}={path}" for name, path in options.items()]


def as_variables(options):
    return {f"EMBANK_{name.upper()}": path for name, path in options.items()}


def read_token(options):
    return Path(options["token_file"]).read_text("utf-8-sig").strip()


def start(serve, model, files, guard):
    daemon = serve(f"small={model}", flags=[*server_flags(files, guard), *PORTS])
    wait_until(lambda: "answering at" in daemon.log)
    daemon.guard, daemon.right = guard, right(files, guard)
    daemon.api_url = daemon.log.split("answering at ")[1].split()[0]
    daemon.metrics_url = re.search(r"metrics at (\S+)/metrics", daemon.log)[1]
    return daemon


@pytest.fixture(scope="module")
def daemons(serve_module, tiny, files):
    return SimpleNamespace(**{guard: start(serve_module, tiny, files, guard) for guard in GUARDS})


@pytest.fixture(params=GUARDS)
def guarded(request, daemons):
    return getattr(daemons, request.param)


def curl(url, options, *flags):
    """The HTTP code, which is 0 if no reply came, and the body."""
    command = ["curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}", *flags]
    for name, flag in [("tls_ca", "--cacert"), ("tls_cert", "--cert"), ("tls_key", "--key")]:
        command += [flag, options[name]] if name in options else []
    if "token_file" in options:
        command += ["-H", f"Authorization: Bearer {read_token(options)}"]
    scheme = "https" if "tls_ca" in options else "http"
    command.append(re.sub("^https?", scheme, url))
    output = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    body, code = output.rsplit("\n", 1)
    return int(code), body


def open_channel(address, options):
    if "tls_ca" not in options:
        return grpc.insecure_channel(address)
    names = ("tls_ca", "tls_key", "tls_cert")
    pems = [Path(options[name]).read_bytes() for name in names if name in options]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems))


def test_the_python_client(guarded, files, expected):
    with guarded.client("tcp", **guarded.right) as bank:
        assert bank.transport == "grpc"
        assert_close(bank.view().get(TEXTS).values, expected)
    for options, message in mistakes(files, guarded.guard):
        # A refused token must not wait for this.
        patience = 1e6 if is_about_the_token(message) else 0.1
        error = embank.Unauthenticated if is_about_the_token(message) else embank.Unavailable
        with pytest.raises(error, match=message):
            embank.Client(guarded.tcp_address, connect_timeout=patience, timeout=60, **options)


def test_a_certificate_for_another_host_is_refused(serve, tiny, files):
    daemon = serve(tiny, flags=files.misnamed.flags)
    with pytest.raises(embank.Unavailable, match="for the host in this address"):
        daemon.client("tcp", tls_ca=files.ca, connect_timeout=0.1)
    assert fail("status", f"--server={daemon.tcp_address}", f"--tls-ca={files.ca}")


def test_unix_sockets_need_nothing_and_ignore_what_is_set(guarded, files, expected, monkeypatch):
    monkeypatch.setenv("EMBANK_TLS_CA", files.other_ca)
    monkeypatch.setenv("EMBANK_TOKEN", WRONG)
    for way in ("shared memory", "unix grpc"):
        assert_close(guarded.client(way).view().get(TEXTS).values, expected)
    assert "small" in succeed("status", f"--server={guarded.address}")


def test_a_launched_daemon_is_not_put_off_by_a_clients_variables(
    tiny, files, tmp_path, monkeypatch
):
    for name, path in as_variables({**right(files, "mutual"), **right(files, "tls")}).items():
        monkeypatch.setenv(name, path)
    with embank.launch(tiny, tmp_path / "s") as bank:
        assert bank.view().width == 32
        daemon = psutil.Process(bank.status().pid)
    daemon.terminate()


def test_variables_and_their_order(daemons, files, expected, monkeypatch):
    address = daemons.tls.tcp_address
    monkeypatch.setenv("EMBANK_TLS_CA", files.ca)
    for token, file, argument in [
        (f"{TOKEN}\n", "", {}),
        (WRONG, files.token, {}),
        (WRONG, files.wrong, {"token_file": files.token}),
    ]:
        monkeypatch.setenv("EMBANK_TOKEN", token)
        monkeypatch.setenv("EMBANK_TOKEN_FILE", file)
        assert embank.Client(address, **argument).status().pid == daemons.tls.process.pid
        assert "small" in succeed("status", f"--server={address}", *as_flags(argument))


def test_an_adapter_takes_the_variables(guarded, expected, monkeypatch):
    monkeypatch.setattr("embank._adapters._default_bank._in_use", None)
    for name, value in {
        "EMBANK_SERVER": guarded.tcp_address,
        **as_variables(guarded.right),
    }.items():
        monkeypatch.setenv(name, value)
    assert_close(embank.sentence_transformers.SentenceTransformer("small").encode(TEXTS), expected)


def test_a_list_of_addresses_shares_the_credentials(daemons, files):
    """The first has no TLS, and the second wants a certificate."""
    addresses = [getattr(daemons, guard).tcp_address for guard in ("token", "mutual", "tls")]
    assert embank.Client(addresses, **daemons.tls.right).status().pid == daemons.tls.process.pid


def test_forked_workers(guarded, expected):
    view = guarded.client("tcp", **guarded.right).view()
    loader = DataLoader(
        embank.torch.Dataset(TEXTS),
        collate_fn=embank.torch.Collate(view),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    assert_close(np.concatenate([x[0] for x, _ in loader]), expected)


def test_a_relay_passes_on_a_refusal_and_shows_no_token(daemons, monkeypatch):
    def in_child(pipe):
        bank = daemons.token.client("tcp")
        (relay,) = psutil.Process().children()
        pipe.send((bank.transport, relay.cmdline()))
        os.environ["EMBANK_TOKEN"] = WRONG
        try:
            daemons.token.client("tcp")
        except embank.Error as error:
            pipe.send(error)

    monkeypatch.setenv("EMBANK_TOKEN", TOKEN)
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=in_child, args=[theirs])
    child.start()
    theirs.close()
    (transport, command), error = ours.recv(), ours.recv()
    child.join()
    assert (transport, type(error)) == ("grpc through a relay", embank.Unauthenticated)
    assert WRONG not in str([command, error])  # It is the start of the right one.


def test_a_forked_client_leaves_openssl_to_its_relay(daemons, tmp_path, monkeypatch):
    def in_child(pipe):
        monkeypatch.setitem(sys.modules, "ssl", None)  # So that importing it fails.
        try:
            daemons.token.client("tcp", tls_ca=tmp_path / "ca.pem")
        except Exception as error:
            pipe.send(error)

    (tmp_path / "ca.pem").write_text("no certificate")
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=in_child, args=[theirs])
    child.start()
    theirs.close()
    assert "ca.pem holds no certificate" in str(ours.recv())
    child.join()


LOAD = (
    "import pickle, sys; print(pickle.load(sys.stdin.buffer).get(['Again']).values.tobytes().hex())"
)


def test_a_pickle_has_paths_and_no_secrets(guarded, files, monkeypatch):
    monkeypatch.chdir(Path(files.token).parent)
    monkeypatch.setenv("EMBANK_TOKEN", TOKEN)
    bank = guarded.client("tcp", **{name: Path(path).name for name, path in guarded.right.items()})
    view = bank.view()
    shown = pickle.dumps([bank, view]) + repr([bank, view, bank.status()]).encode()
    key = Path(files.client.key).read_bytes().splitlines()[1]
    assert (TOKEN.encode() in shown, key in shown) == (False, False)
    monkeypatch.delenv("EMBANK_TOKEN")
    printed = subprocess.check_output(
        [sys.executable, "-c", LOAD], input=pickle.dumps(view), cwd="/"
    )
    assert printed.decode().strip() == view.get(["Again"]).values.tobytes().hex()


def test_the_oldest_python(guarded, tiny, tmp_path):
    command = [os.environ["EMBANK_OLDEST_PYTHON"], ROOT / "tests/support/scripts/oldest_python.py"]
    printed = subprocess.check_output(
        [*command, guarded.tcp_address, tiny, tmp_path / "store"],
        env={**os.environ, **as_variables(guarded.right)},
        text=True,
        timeout=120,
    )
    batch = guarded.client().view(level="word").get([["Rain", "hit", "Oslo"], ["Again"]])
    assert printed.split()[1:] == [batch.values.tobytes().hex()] * 3


def test_a_renewed_token_is_picked_up(serve, tiny, files, tmp_path):
    theirs, ours = (Path(shutil.copy(files.wrong, tmp_path / name)) for name in "ab")
    daemon = serve(tiny, flags=[f"--token-file={theirs}"])
    bank = daemon.client("tcp", token_file=ours)
    theirs.write_text(TOKEN)
    daemon.restart()
    with pytest.raises(embank.Unauthenticated, match=f"refused the token in {ours}"):
        bank.status()
    ours.write_text(TOKEN)
    assert bank.status().pid == daemon.process.pid


def test_the_commands(guarded, files, expected, tmp_path):
    target = [f"--server={guarded.tcp_address}", "--model=small"]
    lines = succeed("get", *TEXTS, *target, *as_flags(guarded.right)).splitlines()
    assert_close(
        np.float32([json.loads(line)["values"] for line in lines]).reshape(2, -1), expected
    )
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    assert "2 hits" in succeed(
        "encode", tmp_path / "a.txt", *target, env=as_variables(guarded.right)
    )
    assert "small" in succeed("status", target[0], *as_flags(guarded.right))
    for options, message in mistakes(files, guarded.guard):
        said = fail("status", target[0], *as_flags(options))
        assert re.search("token" if is_about_the_token(message) else "(?i)tls", said)
        assert WRONG not in said
        if is_about_the_token(message):
            assert "token" in fail("get", "Rain", *target, *as_flags(options))


def test_the_openai_package(guarded, files, expected):
    def embed(key):
        context = ssl.create_default_context(cafile=files.ca)
        context.load_cert_chain(*files.client)
        client = openai.DefaultHttpxClient(trust_env=False, verify=context)
        with openai.OpenAI(base_url=guarded.api_url, api_key=key, http_client=client) as api:
            reply = api.embeddings.create(model="small", input=TEXTS)
        return np.float32([item.embedding for item in reply.data])

    assert_close(embed(TOKEN), expected)
    if guarded.guard != "mutual":
        with pytest.raises(openai.AuthenticationError, match="token"):
            embed(WRONG)


def test_http_and_metrics(guarded, files):
    scheme = "http://" if guarded.guard == "token" else "https://"
    calls = [
        ("embedding", f"{guarded.api_url}/embeddings", "-d", '{"model": "small", "input": "a"}'),
        ("small", f"{guarded.api_url}/models"),
        ("embank_hits_total", f"{guarded.metrics_url}/metrics"),
    ]

    def check(call):
        content, url, *flags = call
        code, body = curl(url, guarded.right, *flags)
        assert (url.startswith(scheme), code, content in body) == (True, 200, True)
        for options, message in mistakes(files, guarded.guard):
            code, body = curl(url, options, *flags)
            assert code in ([401] if is_about_the_token(message) else [0, 401, 403]), (url, message)
            assert content not in body

    with ThreadPoolExecutor() as pool:  # TLS to a plain port takes seconds to fail.
        list(pool.map(check, calls))


def test_probes_need_no_token_or_certificate(guarded, files):
    trust = {} if guarded.guard == "token" else {"tls_ca": files.ca}
    for path in ("livez", "readyz", "healthz"):
        assert curl(f"{guarded.metrics_url}/{path}", trust)[0] == 200
    with open_channel(guarded.tcp_address, guarded.right) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING


def test_every_call_needs_the_token(daemons):
    with grpc.insecure_channel(daemons.token.tcp_address) as channel:
        reflect = channel.unary_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        with pytest.raises(grpc.RpcError) as raised:
            list(reflect(b""))
        assert raised.value.code() == grpc.StatusCode.UNIMPLEMENTED
        for method in ("Get", "ResolveView", "GetStatus"):
            call = channel.unary_stream(f"/embank.v1.BankService/{method}")
            for value in (None, "", "Bearer ", f"Bearer {WRONG}", f"Bearer {TOKEN}n"):
                with pytest.raises(grpc.RpcError) as raised:
                    list(call(b"", metadata=None if value is None else [("authorization", value)]))
                assert raised.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_admin_is_not_on_tcp_even_with_the_credentials(guarded):
    def ask(channel, method):
        call = channel.unary_unary(f"/embank.v1.{method}")
        return call.future(b"", metadata=[("authorization", f"Bearer {TOKEN}")]).code()

    with grpc.insecure_channel(f"unix:{guarded.store}/embank.sock") as channel:
        assert ask(channel, "AdminService/List") == grpc.StatusCode.OK
    with open_channel(guarded.tcp_address, guarded.right) as channel:
        assert ask(channel, "BankService/GetStatus") == grpc.StatusCode.OK
        methods = admin_pb2.DESCRIPTOR.services_by_name["AdminService"].methods
        codes = {ask(channel, f"AdminService/{method.name}") for method in methods}
    assert codes == {grpc.StatusCode.UNIMPLEMENTED}


@contextlib.contextmanager
def running(log, *command):
    """Gives its port."""
    with log.open("w") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            pattern = r"listening on [\d.]+:(\d+)"
            wait_until(lambda: re.search(pattern, log.read_text()) or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            yield re.search(pattern, log.read_text())[1]
        finally:
            process.terminate()


def lone_worker(model):
    return ["embank-worker", f"--model={model}", "--device=cpu", "--threads=1"]


def test_remote_workers(serve, tiny, files, expected, tmp_path):
    def connect(port, options):
        flags = [f"--worker=127.0.0.1:{port}", *as_flags(options)]
        return serve(tiny, flags=flags, device=None).client().view()

    # All at once, since a daemon waits a while for a worker that it can't reach.
    with contextlib.ExitStack() as workers, ThreadPoolExecutor(16) as pool:
        refused = []
        for guard in GUARDS:
            command = [*lone_worker(tiny), "--listen=127.0.0.1:0", *server_flags(files, guard)]
            port = workers.enter_context(running(tmp_path / guard, *command))
            assert_close(connect(port, right(files, guard)).get(TEXTS).values, expected)
            for options, message in mistakes(files, guard):
                cause = f"{port}.*token" if is_about_the_token(message) else port
                refused.append((pool.submit(connect(port, options).get, TEXTS), cause))
        for call, cause in refused:
            with pytest.raises(embank.InputError, match=cause) as raised:
                call.result()
            assert WRONG not in str(raised.value)
    assert not any(re.search(f"{WRONG}|Oslo", (tmp_path / each).read_text()) for each in GUARDS)


@pytest.mark.parametrize("port", ["--listen", "--http", "--metrics"])
def test_an_open_port_beyond_loopback_is_refused(target, files, port):
    assert "--insecure" in fail("serve", *target, f"{port}=0.0.0.0:0")
    # TLS alone lets anyone in.
    assert "--insecure" in fail("serve", *target, f"{port}=0.0.0.0:0", *files.server.flags)


@pytest.mark.parametrize("guard", ["insecure", "token", "mutual"])
def test_it_listens_beyond_loopback_when_guarded_or_told(target, files, guard):
    is_open = guard == "insecure"
    flags = ["--insecure"] if is_open else server_flags(files, guard)
    with running(Path("log"), "embank", "serve", *target, "--listen=0.0.0.0:0", *flags) as port:
        options = {} if is_open else right(files, guard)
        assert embank.Client(f"127.0.0.1:{port}", shared_memory=False, **options).view().width == 32


def test_a_worker_needs_insecure_too(serve, tiny, expected, tmp_path):
    command = [*lone_worker(tiny), "--listen=0.0.0.0:0"]
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (refusal.returncode > 0, "--insecure" in refusal.stderr) == (True, True)
    with running(tmp_path / "log", *command, "--insecure") as port:
        daemon = serve(tiny, flags=[f"--worker=127.0.0.1:{port}"], device=None)
        assert_close(daemon.client().view().get(TEXTS).values, expected)


def test_a_bad_file_is_named(daemons, target, files):
    tls = {"tls_ca": files.ca, **files.client.options}
    for options, culprit in [
        ({"token_file": files.empty}, files.empty),
        ({"token_file": files.spaced}, files.spaced),
        ({"token_file": "absent"}, "absent"),
        ({**tls, "tls_ca": files.token}, files.token),
        ({**tls, "tls_cert": files.token}, files.token),
        ({**tls, "tls_key": files.token}, files.token),
        ({**tls, "tls_key": files.stranger.key}, files.stranger.key),
    ]:
        with pytest.raises(embank.Error) as raised:
            daemons.mutual.client("tcp", **options)
        flags = [flag.replace("--tls-ca", "--tls-client-ca") for flag in as_flags(options)]
        for said in (
            str(raised.value),
            fail("serve", *target, "--listen=127.0.0.1:0", *flags),
            fail("status", f"--server={daemons.mutual.tcp_address}", *as_flags(options)),
        ):
            assert (culprit in said, TOKEN in said) == (True, False), said


def test_half_a_tls_setting_is_not_taken_for_none(daemons, files):
    with pytest.raises(ValueError, match="need tls_ca"):
        daemons.token.client("tcp", token_file=files.token, **files.client.options)
    with pytest.raises(ValueError, match="go together"):
        daemons.mutual.client("tcp", tls_ca=files.ca, tls_cert=files.client.cert)


@pytest.fixture
def hub(tmp_path):
    """It has no models, and records what it is asked for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.env = {
            **dict.fromkeys(["HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN"], ""),
            **dict.fromkeys(["no_proxy", "NO_PROXY"], "*"),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "home"),
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_client_gets_only_the_operators_models(serve, tiny, tiny_copy, hub, tmp_path, way):
    marker = tmp_path / "ran"
    python = tmp_path / "python"
    python.write_text(f"#!/bin/sh\ntouch {marker}\n")
    python.chmod(0o755)
    daemon = serve(f"small={tiny}", flags=["--http=127.0.0.1:0"], env=hub.env)
    url = daemon.log.split("answering at ")[1].split()[0]
    bank = daemon.client(way)
    fingerprint = bank.view().model.rpartition("@")[2]
    names = [str(tiny_copy), "someone/model", f"python:{python}:module:function"]
    for name in [*names, f"small={tiny_copy}", "someone/model@main", f"../{tiny.name}"]:
        with pytest.raises(embank.ViewError, match="serves no model"):
            bank.view(name)
        assert (
            curl(f"{url}/embeddings", {}, "-d", json.dumps({"model": name, "input": "a"}))[0] == 404
        )
    for name in names:
        assert "serves no model" in fail(
            "get", "a", f"--model={name}", f"--server={daemon.address}"
        )
    assert bank.status().models == (f"small@{fingerprint}",)
    assert (hub.requests, marker.exists(), bank.status().worker_starts) == ([], False, 0)

    # The store's owner may do all three, which shows that they would have been noticed.
    codes = [
        run("get", "a", f"--model={name}", f"--store={daemon.store}", env=hub.env).returncode
        for name in names
    ]
    assert (codes[0], bool(hub.requests), marker.exists()) == (0, True, True)


def test_text_and_tokens_stay_out_of_what_others_read(serve, tiny, files):
    secret = "Confidential"
    daemon = start(serve, tiny, files, "tls")
    bank = daemon.client("tcp", **daemon.right)
    bank.view().get([secret])
    errors = []
    for options, given in [
        ({"overflow": "error"}, f"{secret} " * 100),
        ({}, secret * 200_000),
        ({"level": "word"}, secret),
        ({"level": "token"}, (secret * 30, f"{secret} " * 100)),
    ]:
        with pytest.raises(embank.InputError) as raised:
            bank.view(**options).get([given])
        errors.append(str(raised.value))
    wrong = {**daemon.right, "token_file": files.wrong}
    with open_channel(daemon.tcp_address, wrong) as channel:
        call = channel.unary_unary("/embank.v1.BankService/GetStatus")
        errors.append(call.future(b"", metadata=[("authorization", f"Bearer {WRONG}")]).details())
    for options, body in [
        (wrong, json.dumps({"model": "small", "input": secret})),
        (daemon.right, json.dumps({"model": "small", "input": [secret, None]})),
        (daemon.right, f'{{"model": "small", "input": "{secret}'),
    ]:
        code, reply = curl(f"{daemon.api_url}/embeddings?key={TOKEN}", options, "-d", body)
        assert code in (400, 401)
        errors.append(reply)
    os.kill(bank.status().worker_pid, 9)
    bank.view().get([f"{secret} again"])

    code, metrics = curl(f"{daemon.metrics_url}/metrics", daemon.right)
    status = succeed("status", "--json", f"--server={daemon.address}")
    assert (code, daemon.stop()) == (200, 0)
    texts = [*errors, metrics, status, daemon.log]
    assert [text for text in texts if re.search(f"{secret}|{WRONG}", text)] == []
