"""Downloads, from a Hub of the test's own on loopback."""

import hashlib
import http.server
import json
import shutil
import ssl
import subprocess
import threading
import urllib.parse

import huggingface_hub
import pytest

from support.programs import fail, run, succeed

NAME = "tests/tiny"
COMMITS = {"main": "a" * 40, "refs/pr/1": "b" * 40}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, code, body=b"", **headers):
        self.send_response(code)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(self.server.tamper(body) if len(body) > 1 << 20 else body)

    def do_GET(self):
        hub = self.server
        path = urllib.parse.unquote(urllib.parse.urlparse(self.path).path)
        hub.requests.append((self.command, self.path, self.headers))
        revision = path.removeprefix(f"/api/models/{NAME}/revision/")
        commit = COMMITS.get(revision, revision)
        name = path.rpartition("/")[2]
        if path.startswith("/storage/"):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            size = len(hub.files[name])
            self.reply(
                206 if start else 200,
                hub.files[name][start:],
                Content_Range=f"bytes {start}-{size - 1}/{size}",
            )
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.reply(401)
        elif commit in COMMITS.values():
            self.reply(
                200,
                json.dumps(
                    {"sha": commit, "siblings": [{"rfilename": name} for name in hub.files]}
                ).encode(),
            )
        elif not path.startswith(f"/{NAME}/resolve/"):
            self.reply(404)
        elif hub.etag is not None:
            self.reply(200, hub.files[name], ETag=f'"{hub.etag}"')
        elif name.endswith(".safetensors"):
            body = hub.files[name]
            storage = f"{hub.url.replace('127.0.0.1', 'localhost')}/storage/{name}"
            self.reply(
                302,
                Location=storage,
                X_Linked_ETag=f'"{hashlib.sha256(body).hexdigest()}"',
                X_Linked_Size=len(body),
            )
        else:
            self.reply(
                200, hub.files[name], ETag=f'W/"{hashlib.sha1(hub.files[name]).hexdigest()}"'
            )

    do_HEAD = do_GET


@pytest.fixture
def hub(tiny, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {
            "pytorch_model.bin": b"unused",
            **{path.name: path.read_bytes() for path in tiny.iterdir()},
        }
        server.requests, server.token, server.tamper = [], None, lambda body: body
        server.etag = None
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.cache = tmp_path / "home/hub"
        unset = (
            "HF_HUB_CACHE",
            "HF_TOKEN",
            "HF_HUB_OFFLINE",
            "http_proxy",
            "https_proxy",
            "HTTP_PROXY",
            "HTTPS_PROXY",
            "no_proxy",
            "NO_PROXY",
        )
        server.env = {
            **dict.fromkeys(unset, ""),
            "HF_ENDPOINT": server.url,
            "HF_HOME": tmp_path / "home",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def get(hub, tmp_path):
    def call(how=succeed, model=NAME, text="Rain", store="store", **env):
        return how(
            "get", text, "--model", model, "--store", tmp_path / store, env={**hub.env, **env}
        )

    return call


def downloads(hub):
    return [
        path.rpartition("/")[2]
        for method, path, _ in hub.requests
        if method == "GET" and "/resolve/" in path
    ]


def test_only_needed_files_are_downloaded_once_into_the_shared_cache(hub, get, tiny):
    first = get(run)
    assert 'downloading "model.safetensors"' in first.stderr
    assert '"hit":true' in get(model=tiny)
    get(store="another")
    assert sorted(downloads(hub)) == [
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
    hub.shutdown()
    hub.server_close()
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
    shutil.rmtree(next(hub.cache.glob("*/.no_exist")))
    assert "taken for a plain encoder" in get(run, store="new", HF_HUB_OFFLINE=1).stderr


def test_the_token_goes_to_the_hub_alone(hub, get):
    hub.token = "secret"
    assert "needs HF_TOKEN" in get(fail)
    get(HF_TOKEN="secret")
    assert [
        headers["Authorization"] for _, path, headers in hub.requests if "/storage/" in path
    ] == [None]


def test_a_download_that_is_cut_short_resumes(hub, get, tiny):
    hub.tamper = lambda body: body[:1_000_000]
    get()
    assert "bytes=1000000-" in [headers["Range"] for _, _, headers in hub.requests]
    assert '"hit":true' in get(model=tiny)


def test_a_damaged_download_is_not_kept(hub, get):
    hub.tamper = lambda body: body[:-1] + bytes([body[-1] ^ 1])
    assert "does not match its hash" in get(fail)
    hub.tamper = lambda body: body
    get()


@pytest.mark.parametrize("etag", ["ae" * 24, "../../5f3a-1E1=="])
def test_a_mirror_whose_etags_are_no_hashes(hub, get, tiny, etag):
    hub.etag = ""
    assert "did not give its ETag" in get(fail)
    hub.etag = etag
    get()
    assert '"hit":true' in get(model=tiny)
    assert {path.resolve().parent.name for path in hub.cache.glob("*/snapshots/*/*")} == {"blobs"}


def test_an_unsupported_model_is_refused_before_its_weights(hub, get):
    hub.files["config.json"] = b'{"model_type": "t5"}'
    assert 'architecture "t5"' in get(fail)
    assert downloads(hub) == ["config.json"]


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
