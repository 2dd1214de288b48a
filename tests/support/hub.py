"""A Hugging Face Hub of the test's own, on loopback."""

import contextlib
import hashlib
import http.server
import json
import threading
import urllib.parse

from support.programs import succeed

NAME = "tests/tiny"
COMMITS = {"main": "a" * 40, "refs/pr/1": "b" * 40}
WEIGHTS = "model.safetensors"


def git_id(body):
    return hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()


def describe(name, body):
    """As the Hub lists a file."""
    if not name.endswith(".safetensors"):
        return {"size": len(body), "blobId": git_id(body)}
    lfs = {"sha256": hashlib.sha256(body).hexdigest(), "size": len(body), "pointerSize": 7}
    return {"size": len(body), "blobId": git_id(b"pointer"), "lfs": lfs}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def reply(self, code, body=b"", name=None, **headers):
        self.send_response(code)
        for header, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(header.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                for piece in self.server.senders.get(name, lambda body: [body])(body):
                    self.wfile.write(piece)

    def do_GET(self):
        hub = self.server
        path = urllib.parse.unquote(urllib.parse.urlparse(self.path).path)
        hub.requests.append((self.command, self.path, self.headers))
        if refusal := hub.refuse(self.command, path):
            self.reply(refusal[0], **refusal[1])
        elif path.startswith("/storage/"):
            self.send_stored(path.removeprefix("/storage/"))
        elif hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            self.reply(401)
        elif path.startswith(f"/api/models/{NAME}"):
            self.send_listing(path.removeprefix(f"/api/models/{NAME}"))
        elif path.startswith(f"/{NAME}/resolve/"):
            self.send_file(*path.removeprefix(f"/{NAME}/resolve/").split("/", 1))
        else:
            self.reply(404)

    do_HEAD = do_GET

    def send_listing(self, path):
        hub = self.server
        revision = path.removeprefix("/revision/") or "main"
        commit = COMMITS.get(revision, revision)
        files = {name: describe(name, body) for name, body in hub.files.items()}
        if path.removeprefix("/tree/") in (*COMMITS, *COMMITS.values()) and "/tree/" in path:
            for name, file in files.items():
                file.update(type="file", path=name, oid=file["blobId"])
                if "lfs" in file:
                    file["lfs"]["oid"] = file["lfs"]["sha256"]
            self.reply(200, json.dumps(list(files.values())).encode())
        elif commit in COMMITS.values():
            detailed = hub.lists_hashes and "blobs=true" in self.path
            siblings = [{"rfilename": name, **(files[name] if detailed else {})} for name in files]
            self.reply(200, json.dumps({"id": NAME, "sha": commit, "siblings": siblings}).encode())
        else:
            self.reply(404, **({"X_Error_Code": "EntryNotFound"} if "/tree/" in path else {}))

    def send_file(self, revision, name):
        hub = self.server
        commit = {"X_Repo_Commit": COMMITS.get(revision, revision)}
        body = hub.files.get(name)
        if body is None:
            self.reply(404, X_Error_Code="EntryNotFound", **commit)
        elif hub.etag is not None:
            self.reply(200, body, name, ETag=f'"{hub.etag(body)}"', **commit)
        elif name.endswith(".safetensors"):
            self.reply(
                302,
                Location=f"{hub.url.replace('127.0.0.1', 'localhost')}/storage/{name}",
                X_Linked_ETag=f'"{hashlib.sha256(body).hexdigest()}"',
                X_Linked_Size=len(body),
                **commit,
            )
        else:
            self.reply(200, body, name, ETag=f'W/"{git_id(body)}"', **commit)

    def send_stored(self, name):
        body = self.server.files[name]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        span = f"bytes {start}-{len(body) - 1}/{len(body)}"
        self.reply(206 if start else 200, body[start:], name, Content_Range=span)


class Hub(http.server.ThreadingHTTPServer):
    """Serves the files of `model` as NAME. The cache and the stores are in `scratch`."""

    def __init__(self, model, scratch):
        super().__init__(("127.0.0.1", 0), Handler)
        self.publish(model)
        self.requests = []
        self.token = None
        self.lists_hashes = True
        self.etag = None  # For a mirror: from a file's bytes to its ETag.
        self.senders = {}  # By file name: from the bytes to send, to the pieces that are sent.
        self.refuse = lambda method, path: None  # Or a status code and headers.
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scratch = scratch
        self.cache = scratch / "home/hub"
        self.repository = self.cache / "models--tests--tiny"
        self.snapshot = self.repository / "snapshots" / COMMITS["main"]
        proxies = ["http_proxy", "https_proxy", "no_proxy"]
        unset = ["HF_HUB_CACHE", "HF_TOKEN", "HF_HUB_OFFLINE", *proxies, *map(str.upper, proxies)]
        self.env = {
            **dict.fromkeys(unset, ""),
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(scratch / "home"),
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *arguments):
        self.close()

    def close(self):
        self.shutdown()
        self.server_close()

    def publish(self, model):
        paths = [path for path in model.rglob("*") if path.is_file()]
        self.files = {
            "pytorch_model.bin": b"unused",
            **{str(path.relative_to(model)): path.read_bytes() for path in paths},
        }

    def get(self, how=succeed, model=NAME, text="Rain", store="store", **env):
        """Runs `embank get`."""
        return how(
            "get", text, "--model", model, "--store", self.scratch / store, env={**self.env, **env}
        )

    def downloads(self):
        return [
            path.rpartition("/")[2]
            for method, path, _ in self.requests
            if method == "GET" and "/resolve/" in path
        ]
