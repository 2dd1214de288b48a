"""A file from the Hub is published whole and right, or not at all."""

import concurrent.futures
import hashlib
import os
import shutil
import threading
import time

import pytest

from support.hub import WEIGHTS, Hub
from support.programs import fail, wait_until

PIECE = 1_000_000


@pytest.fixture
def hub(tiny, tmp_path):
    with Hub(tiny, tmp_path) as server:
        yield server


def partial_files(hub):
    return sorted(hub.repository.glob("blobs/*.incomplete"))


def ranges(hub):
    return [headers["Range"] for _, path, headers in hub.requests if "/storage/" in path]


def make_old(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def assert_published(hub):
    assert (hub.snapshot / WEIGHTS).read_bytes() == hub.files[WEIGHTS]
    assert partial_files(hub) == []


def interrupt(hub, after):
    """Runs a download of the weights that gets `after` more bytes, and then no more."""
    lengths = [after]
    hub.senders[WEIGHTS] = lambda body: [body[: lengths.pop()]] if lengths else []
    assert f"cannot download {WEIGHTS}" in hub.get(fail)
    hub.senders.clear()
    hub.requests.clear()


def test_a_download_that_is_cut_short_resumes(hub):
    hub.senders[WEIGHTS] = lambda body: [body[:PIECE]]
    hub.get()
    assert f"bytes={PIECE}-" in ranges(hub)
    assert_published(hub)


def test_the_next_process_resumes_and_abandoned_files_do_not_pile_up(hub):
    for count in (1, 2, 3):
        interrupt(hub, after=1000)
        [left] = partial_files(hub)
        assert left.stat().st_size == count * 1000
        make_old(left, 100)
    hub.get()
    assert ranges(hub) == ["bytes=3000-"]
    assert_published(hub)


def test_only_embanks_old_partial_files_of_other_blobs_are_removed(hub):
    (hub.repository / "blobs").mkdir(parents=True)
    ages = {"1.embank-0.incomplete": 8, "2.embank-0.incomplete": 6, "3.0a1b2c3d.incomplete": 8}
    for name, days in ages.items():
        (hub.repository / "blobs" / name).write_bytes(b"start")
        make_old(hub.repository / "blobs" / name, days * 86400)
    hub.get()
    assert [path.name for path in partial_files(hub)] == list(ages)[1:]


@pytest.mark.parametrize(("start", "asked"), [(0, []), (1, [None])], ids=["right", "wrong"])
def test_the_partial_file_of_an_earlier_version_is_used_if_it_is_right(hub, start, asked):
    weights = hub.files[WEIGHTS]
    partial = hub.repository / f"blobs/{hashlib.sha256(weights).hexdigest()}.incomplete"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(weights[start : start + PIECE])
    hub.get()
    assert ranges(hub) == [f"bytes={PIECE}-", *asked]
    assert_published(hub)


@pytest.mark.parametrize("first_has_stalled", [False, True])
@pytest.mark.parametrize("first_to_finish", [0, 1])
@pytest.mark.parametrize("etag", [None, len], ids=["hash", "no hash"])
def test_two_downloads_that_both_get_the_lock(hub, etag, first_to_finish, first_has_stalled):
    hub.etag = etag
    gates = []

    def send(body):
        if len(gates) < 2:
            gates.append(gate := threading.Event())
            yield body[:PIECE]
            gate.wait(60)
            body = body[PIECE:]
        yield body

    hub.senders[WEIGHTS] = send
    with concurrent.futures.ThreadPoolExecutor() as pool:
        jobs = [pool.submit(hub.get, store="first")]
        wait_until(lambda: gates and [p.stat().st_size for p in partial_files(hub)] == [PIECE])
        if first_has_stalled:
            make_old(*partial_files(hub), 100)
        shutil.rmtree(hub.cache / ".locks")  # The second process now locks another file.
        jobs.append(pool.submit(hub.get, store="second"))
        wait_until(lambda: len(gates) == 2)
        outputs = []
        for index in (first_to_finish, 1 - first_to_finish):
            gates[index].set()
            concurrent.futures.wait([jobs[index]])
            outputs.append(jobs[index])
    assert_published(hub)
    assert outputs[0].result() == outputs[1].result()


@pytest.mark.parametrize("name", [WEIGHTS, "tokenizer_config.json"])
def test_a_damaged_download_is_not_kept(hub, name):
    hub.senders[name] = lambda body: [body[:-1], b" " if body[-1:] != b" " else b"\n"]
    assert f"{name}: what arrived does not match its hash" in hub.get(fail)
    assert partial_files(hub) == []
    hub.senders.clear()
    hub.get()
    assert (hub.snapshot / name).read_bytes() == hub.files[name]


@pytest.mark.parametrize(
    "etag",
    [
        lambda _: "ae" * 24,
        lambda _: "../../5f3a-1E1==",
        lambda body: hashlib.sha1(body).hexdigest(),
    ],
    ids=["hex", "text", "like git's"],
)
def test_a_mirror_with_etags_of_its_own(hub, tiny, etag):
    hub.etag = lambda _: ""
    assert "did not give its ETag" in hub.get(fail)
    hub.etag = etag
    hub.get()
    assert '"hit":true' in hub.get(model=tiny)
    assert {path.resolve().parent.name for path in hub.snapshot.iterdir()} == {"blobs"}
