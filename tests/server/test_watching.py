"""Metrics, probes, `embank status`, and settings from the environment."""

import json
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.programs import fail, fetch, list_views, succeed, suspend, wait_until

TEXTS = ["Rain hit Oslo", "a secret sentence"]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def watched(serve, tiny):
    daemon = serve(tiny, flags=["--metrics=127.0.0.1:0"])
    daemon.url = re.search(r"metrics at (\S+)/metrics", daemon.log)[1]
    return daemon


def metrics(daemon):
    lines = re.findall(r"^embank_(\S+) (\S+)$", fetch(f"{daemon.url}/metrics")[1], re.MULTILINE)
    return {name: float(value) for name, value in lines}


def test_metrics_count_what_happened(watched):
    view = watched.client().view(level="token")
    tokens = len(view.get(TEXTS).values)
    view.get([*TEXTS, TEXTS[0]])
    (stored,) = list_views(watched.store)
    expected = {
        "hits_total": 3,
        "misses_total": 2,
        "computed_total": 2,
        "tokens_total": tokens,
        'get_seconds_count{kind="hits"}': 1,
        'get_seconds_count{kind="misses"}': 1,
        "queued_inputs": 0,
        "workers": 1,
        "worker_error": 0,
        "store_bytes": stored["bytes"],
        "store_full": 0,
    }
    found = metrics(watched)
    assert {name: found[name] for name in expected} == expected
    assert "secret" not in fetch(f"{watched.url}/metrics")[1] + watched.log
    assert fetch(f"{watched.url}/v1/models")[0] == 404


def test_a_stopping_daemon_is_alive_and_not_ready(watched):
    view = watched.client().view()
    view.get(["Starts the worker."])
    assert fetch(f"{watched.url}/readyz")[0] == 200
    worker = watched.status().worker_pid
    suspend(worker)
    with ThreadPoolExecutor() as pool:
        try:
            waiting = pool.submit(view.get, TEXTS)
            wait_until(lambda: metrics(watched)["queued_inputs"] == 2)
            watched.process.terminate()
            wait_until(lambda: fetch(f"{watched.url}/readyz")[0] == 503)
            assert fetch(f"{watched.url}/livez")[0] == 200
        finally:
            os.kill(worker, signal.SIGCONT)
        assert len(waiting.result().values) == 2
    assert watched.process.wait() == 0


@pytest.mark.extended
def test_prometheus_reads_the_metrics(watched, tmp_path):
    watched.client().view().get(TEXTS)
    programs = os.environ["EMBANK_PROMETHEUS_BIN"]
    job = {"job_name": "embank", "static_configs": [{"targets": [watched.url.split("/")[2]]}]}
    config = tmp_path / "prometheus.yml"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    address = free_address()
    command = [
        f"{programs}/prometheus",
        f"--config.file={config}",
        f"--web.listen-address={address}",
    ]

    def ask(query):
        code, body = fetch(f"http://{address}/api/v1/query?query={query}")
        return code == 200 and [each["value"][1] for each in json.loads(body)["data"]["result"]]

    with subprocess.Popen(command, cwd=tmp_path) as prometheus:
        try:
            assert wait_until(lambda: ask("embank_misses_total")) == ["2"]
            (median,) = ask("histogram_quantile(0.5,sum(embank_get_seconds_bucket)by(le))")
            assert 0 < float(median) < 120
        finally:
            prometheus.terminate()


def test_status(watched, tiny):
    watched.client().view().get(TEXTS)
    status = json.loads(succeed("status", "--json", f"--server={watched.tcp_address}"))
    assert (status["pid"], status["misses"], status["workers"]) == (watched.process.pid, 2, 1)
    text = succeed("status", f"--store={watched.store}")
    assert f'model    "{tiny}@' in text
    assert "0 hits, 2 misses, 2 computed" in text
    watched.stop()
    assert "no daemon serves the store" in fail("status", f"--store={watched.store}")


def test_a_variable_goes_after_a_flag_and_before_the_config_file(tiny, tmp_path):
    (tmp_path / "a.toml").write_text('store = "from-file"')
    env = {"EMBANK_MODEL": tiny, "EMBANK_CONFIG": "a.toml", "EMBANK_DIMENSIONS": 2}
    assert '"shape":[1,32]' in succeed("get", "a", env=env, cwd=tmp_path)
    env["EMBANK_STORE"] = "from-variable"
    succeed("get", "a", env=env, cwd=tmp_path)
    succeed("get", "a", "--store=from-flag", env=env | {"EMBANK_SERVER": "unix:x"}, cwd=tmp_path)
    assert len(list(tmp_path.glob("from-*"))) == 3
    assert "EMBANK_DEVICE: --device" in fail(
        "get", "a", env=env | {"EMBANK_DEVICE": "gpu"}, cwd=tmp_path
    )
    assert "--superseded is required" in fail("rm", env=env, cwd=tmp_path)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("s", "serve status"),
        ("encode a.txt --dr", "--dry-run"),
        ("get --level w", "word"),
        ("rm --s", "--store --superseded"),
        ("encode a", ""),
    ],
)
def test_completion(typed, offered):
    script = f"""eval "$(embank completion)"
    COMP_WORDS=(embank {typed}) COMP_CWORD={len(typed.split())}
    _embank; echo "${{COMPREPLY[*]}}" """
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered
