"""The OpenAI-compatible endpoint, through the official package and through curl."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
from sentence_transformers.sentence_transformer import modules

from support import models
from support.programs import fail
from support.reference import TEXTS, assert_close


@pytest.fixture(scope="module")
def daemon(serve_module, tiny, tmp_path_factory):
    pooling = [modules.Pooling(models.WIDTH), modules.Normalize()]
    unit = models.write_pipeline(tmp_path_factory.mktemp("unit"), tiny, *pooling)
    return serve_module(f"plain={tiny}", f"unit={unit}", flags=["--http=127.0.0.1:0"])


@pytest.fixture
def url(daemon):
    return daemon.log.split("answering at ")[1].split()[0]


@pytest.fixture
def api(url):
    http = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0, http_client=http) as client:
        yield client


def vectors(reply):
    assert [item.index for item in reply.data] == list(range(len(reply.data)))
    return np.float32([item.embedding for item in reply.data])


def curl(url, body, *flags):
    command = ["curl", "-sS", "--noproxy", "*", "-w", "\n%{http_code}", "--data-binary", "@-"]
    output = subprocess.check_output([*command, *flags, url], input=body.encode())
    reply, code = output.rsplit(b"\n", 1)
    return int(code), json.loads(reply)


@pytest.mark.parametrize("encoding", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_it_gives_the_bytes_that_python_gets_from_the_same_cache(api, bank, encoding):
    texts = [f"{text} {encoding}" for text in [*TEXTS, "long " * 100]]
    raw = api.embeddings.with_raw_response.create(model="plain", input=texts, user="a", **encoding)
    batch = bank.view("plain").get(texts)
    assert vectors(raw.parse()).tobytes() == batch.values.tobytes()
    assert (raw.headers["Embank-Hits"], batch.hits) == ("0", len(texts))
    assert int(raw.headers["Embank-Truncated"]) == batch.truncated.sum() > 0
    assert raw.parse().model == bank.view("plain").model


def test_a_shortened_unit_vector_has_length_one(api):
    for model, is_scaled in [("unit", True), ("plain", False)]:
        start = vectors(api.embeddings.create(model=model, input="Rain"))[:, :8]
        short = vectors(api.embeddings.create(model=model, input="Rain", dimensions=8))
        assert_close(short, start / np.linalg.norm(start) if is_scaled else start)


def test_many_callers_share_one_computation(api, daemon):
    before = daemon.status().computed
    with ThreadPoolExecutor(24) as pool:
        replies = pool.map(lambda _: api.embeddings.create(model="plain", input="once"), range(48))
    assert len({vectors(reply).tobytes() for reply in replies}) == 1
    assert daemon.status().computed == before + 1


def test_it_lists_its_models(api):
    assert [model.id for model in api.models.list()] == ["plain", "unit"]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"model": "text-embedding-3-small"}, openai.NotFoundError, "it serves: plain, unit"),
        ({"input": []}, openai.BadRequestError, "1 to 2048 texts"),
        ({"input": ["a"] * 2049}, openai.BadRequestError, "1 to 2048 texts"),
        ({"input": [[9906, 1917]]}, openai.BadRequestError, "tiktoken"),
        ({"input": ["a", None]}, openai.BadRequestError, "list of texts"),
        ({"input": ["a", "b" * 2**21]}, openai.BadRequestError, "input 1: .* limit"),
        ({"dimensions": 33}, openai.BadRequestError, "dimensions"),
        ({"dimensions": -1}, openai.BadRequestError, "positive"),
        ({"encoding_format": "hex"}, openai.BadRequestError, "base64"),
    ],
)
def test_errors_have_the_shape_that_the_package_reads(api, change, error, message):
    with pytest.raises(error, match=message) as raised:
        api.embeddings.create(**{"model": "plain", "input": "Rain", **change})
    assert (raised.value.type, [raised.value.param]) == ("invalid_request_error", list(change))


def test_curl(url, bank):
    texts = [f"東京 {number}" for number in range(1000)]
    code, reply = curl(f"{url}/embeddings", json.dumps({"model": "unit", "input": texts}))
    values = np.float32([item["embedding"] for item in reply["data"]])
    assert (code, values.tobytes()) == (200, bank.view("unit").get(texts).values.tobytes())


@pytest.mark.parametrize(
    ("path", "body", "flags", "code", "message"),
    [
        ("embeddings", '{"input": ', [], 400, "not valid JSON"),
        ("embeddings", "[" * 9999 + "]" * 9999, [], 400, "nested"),
        ("embeddings", '{"model": "unit"}', [], 400, "input is required"),
        ("embeddings", '{"inputs": "a"}', [], 400, 'no field "inputs"'),
        ("embeddings", " " * 2**25, [], 413, "limit of 16.0 MiB"),
        ("embeddings", " " * 2**25, ["-H", "Transfer-Encoding: chunked"], 413, "limit of 16.0 MiB"),
        ("completions", "{}", [], 404, "only POST /v1/embeddings"),
    ],
    ids=["broken", "deep", "empty", "mistyped", "large", "chunked", "elsewhere"],
)
def test_a_bad_request_gets_an_error_in_json(url, path, body, flags, code, message):
    found, reply = curl(f"{url}/{path}", body, *flags)
    assert found == code
    assert message in reply["error"]["message"]


def test_a_port_in_use_is_refused(url, target):
    assert "already in use" in fail("serve", *target, f"--http={url.split('/')[2]}")
    assert "takes HOST:PORT" in fail("serve", *target, "--http=8080")
