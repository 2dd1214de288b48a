"""Naming a model on the Hub, reaching the Hub, and what it refuses."""

import email.utils
import shutil
import ssl
import subprocess
import time

import huggingface_hub
import pytest

from support.hub import NAME, Hub
from support.programs import fail, run, wait_until


@pytest.fixture
def hub(tiny, tmp_path):
    with Hub(tiny, tmp_path) as server:
        yield server


@pytest.fixture
def get(hub):
    return hub.get


def test_only_needed_files_are_downloaded_once_into_the_shared_cache(hub, get, tiny):
    first = get(run)
    assert 'downloading "model.safetensors"' in first.stderr
    assert '"hit":true' in get(model=tiny)
    get(store="another")
    assert sorted(hub.downloads()) == [
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    ]
    cached = huggingface_hub.hf_hub_download(
        NAME, "model.safetensors", cache_dir=hub.cache, local_files_only=True
    )
    with open(cached, "rb") as file:
        assert file.read() == hub.files["model.safetensors"]


def test_offline_and_unreachable_use_the_cache(hub, get):
    assert "HF_HUB_OFFLINE is set" in get(fail, HF_HUB_OFFLINE=1)
    assert not hub.requests
    expected = get()
    hub.requests.clear()
    assert get(store="offline", HF_HUB_OFFLINE=1) == expected
    assert not hub.requests
    hub.close()
    assert get(store="unreachable") == expected
    assert "can't be asked" in get(fail, model="tests/other")


def test_a_warm_store_downloads_nothing_until_a_miss(hub, get):
    get()
    shutil.rmtree(hub.cache)
    hub.requests.clear()
    assert '"hit":true' in get()
    assert not hub.requests
    assert '"hit":false' in get(text="Snow")


def test_revisions(hub, get):
    get(model=f"{NAME}@refs/pr/1")
    assert (hub.cache / "models--tests--tiny/refs/refs/pr/1").read_text() == "b" * 40
    assert '"hit":true' in get(model=f"{NAME}@{'a' * 40}")
    assert "no such model or revision" in get(fail, model=f"{NAME}@v9")
    assert "has no such model (HTTP 404)" in get(fail, model="tests/other")


def test_an_alias_does_not_fall_back_to_another_revision(get):
    get(model=f"mine={NAME}")
    assert "no such model or revision" in get(fail, model=f"mine={NAME}@v9")
    assert '"hit":true' in get(model="mine")


def test_a_partly_cached_model_is_completed(hub, get):
    get()
    assert get(run, store="offline", HF_HUB_OFFLINE=1).stderr == ""
    next(hub.cache.glob("*/snapshots/*/tokenizer_config.json")).unlink()
    assert '"hit":true' in get(HF_HUB_OFFLINE=1)
    assert '"hit":false' in get(text="Snow")


def test_the_token_goes_to_the_hub_alone(hub, get):
    hub.token = "secret"
    assert "needs HF_TOKEN" in get(fail)
    get(HF_TOKEN="secret")
    assert [
        headers["Authorization"] for _, path, headers in hub.requests if "/storage/" in path
    ] == [None]


def test_an_unsupported_model_is_refused_before_its_weights(hub, get):
    hub.files["config.json"] = b'{"model_type": "xlnet"}'
    assert 'architecture "xlnet"' in get(fail)
    assert hub.downloads() == ["config.json"]


@pytest.mark.parametrize("variable", ["http_proxy", "HTTP_PROXY"])
def test_proxies(hub, get, variable):
    get(**{variable: hub.url})
    assert all(path.startswith("http://") for _, path, _ in hub.requests)


def test_ssl_cert_file(hub, get, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        names,
    ]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hub.socket = context.wrap_socket(hub.socket, server_side=True)
    hub.url = hub.env["HF_ENDPOINT"] = hub.url.replace("http", "https")
    assert "certificate" in get(fail)
    get(SSL_CERT_FILE=certificate)


GATED = {"X-Error-Code": "GatedRepo", "X-Error-Message": "Access to the model is restricted."}
EXPIRED = {"X-Error-Message": 'User Access Token "laptop" is expired'}


@pytest.mark.parametrize(
    ("where", "code", "headers", "token", "said"),
    [
        ("/api/", 401, EXPIRED, "hf_secret", ["rejects the token in HF_TOKEN", "laptop"]),
        ("/resolve/", 401, {}, "hf_secret", ["expired or invalid", "/settings/tokens"]),
        ("/resolve/", 401, GATED, "", ["is gated", f"/{NAME}, then set HF_TOKEN"]),
        ("/resolve/", 401, GATED, "hf_secret", ["is gated", "expired or invalid"]),
        ("/resolve/", 403, GATED, "hf_secret", ["is gated", "has no access", "Ask for access"]),
        ("/api/", 403, {"X-Error-Message": "It is disabled."}, "", ["forbids", "It is disabled."]),
        ("/api/", 401, {"X-Error-Code": "RepoNotFound"}, "", ["no such model", "needs HF_TOKEN"]),
        ("/api/", 404, {"X-Error-Code": "RepoNotFound"}, "hf_secret", ["may read the model"]),
        ("/api/", 404, {"X-Error-Code": "RevisionNotFound"}, "", ["no such revision"]),
        ("/resolve/", 404, {"X-Error-Code": "EntryNotFound"}, "", ["no such file"]),
        ("/storage/", 403, {}, "hf_secret", ["redirects refused"]),
        ("/api/", 500, {"X-Error-Message": "We are on it."}, "", ["can't be asked", "on it."]),
    ],
)
def test_a_refusal_names_its_cause(hub, get, where, code, headers, token, said):
    hub.refuse = lambda method, path: where in path and (code, headers)
    message = get(fail, HF_TOKEN=token)
    assert [words for words in said if words not in message] == [], message
    assert "hf_secret" not in message
    if hub.cache.exists():
        assert huggingface_hub.scan_cache_dir(hub.cache).warnings == []


def test_a_saved_token_that_has_expired_is_named_and_the_cache_still_serves(hub, get, tmp_path):
    expected = get()
    hub.token = "new"
    (tmp_path / "home/token").write_text("old\n")
    finished = get(run, store="another")
    assert finished.stdout == expected
    assert f"rejects the token in {tmp_path}/home/token" in finished.stderr


def refuse_once(hub, method, where, code, headers):
    refusals = [(code, headers)]
    hub.refuse = lambda how, path: how == method and where in path and refusals and refusals.pop()


@pytest.mark.parametrize(
    ("method", "where", "code", "headers", "pause"),
    [
        ("GET", "/api/", 429, {"Retry-After": "2"}, "2s"),
        ("HEAD", "/resolve/", 429, {"RateLimit": '"api";r=7;t=200, "resolvers";r=0;t=2'}, "2s"),
        ("GET", "/storage/", 503, {"Retry-After": "1"}, "1s"),
        ("GET", "/resolve/", 429, {"RateLimit": '"resolvers";r=7;t=200'}, "1s"),
        ("GET", "/api/", 429, {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, "1s"),
    ],
)
def test_a_rate_limit_is_waited_out(hub, get, method, where, code, headers, pause):
    refuse_once(hub, method, where, code, headers)
    finished = get(run)
    assert finished.returncode == 0, finished.stderr
    assert f"(HTTP {code}). Waiting {pause} to download {NAME}" in finished.stderr


@pytest.mark.parametrize("form", ["seconds", "date", "quota"])
def test_a_wait_beyond_the_limit_is_refused_at_once(hub, get, form):
    headers = {
        "seconds": {"Retry-After": "3600"},
        "date": {"Retry-After": email.utils.formatdate(time.time() + 3600, usegmt=True)},
        "quota": {"RateLimit": '"api";r=0;t=3600'},
    }
    hub.refuse = lambda method, path: (429, headers[form])
    message = get(fail)
    assert "waits at most 10m in all. Try again later, or set HF_TOKEN" in message
    assert len(hub.requests) == 1


def test_the_limit_is_on_all_waits_together(hub, get):
    pauses = ["600", "1"]
    hub.refuse = lambda method, path: (429, {"Retry-After": pauses.pop()})
    assert "asks for a wait of 10m, but" in get(fail)


def test_a_rate_limit_that_names_no_time_is_given_up_on(hub, get):
    hub.refuse = lambda method, path: "/resolve/" in path and (429, {})
    assert "too many requests (HTTP 429). Try again later" in get(fail)
    assert len(hub.requests) == 1 + 4


def test_a_cached_model_does_not_wait(hub, get):
    expected = get()
    hub.refuse = lambda method, path: (429, {"Retry-After": "500"})
    finished = get(run, store="another")
    assert finished.stdout == expected
    assert "using the cached" in finished.stderr


def test_a_daemon_that_waits_can_be_stopped(hub, serve):
    daemon = serve(NAME, env=hub.env)
    shutil.rmtree(hub.cache)
    hub.refuse = lambda method, path: (429, {"Retry-After": "500"})
    command = ["embank", "get", "Rain", f"--model={NAME}", f"--server={daemon.address}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as miss:
        try:
            wait_until(lambda: "Waiting 8m20s" in daemon.log)
            assert daemon.stop() == 0
        finally:
            miss.terminate()
