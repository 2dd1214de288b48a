"""The daemon reads records where they lie, whatever happens to the store between two epochs."""

import functools
import os
import signal
from pathlib import Path

import grpc
import numpy as np
import pytest

from embank.v1 import embank_pb2 as pb
from support.programs import list_views, succeed, wait_until
from support.stores import LARGE, SYNTHETIC, input_key, largest, sentences

INPUTS = sentences("direct", 300, words=3)
LARGE_VIEW = pb.View(level=pb.LEVEL_WORD, all_layers=True)


class Trainer:
    def __init__(self, daemon, way="shared memory"):
        self.daemon = daemon
        self.view = daemon.client(way).view(**LARGE)
        self.expected = self.view.get(INPUTS).values.copy().reshape(len(INPUTS), -1)
        self.batches = self.view.batches(INPUTS, 4, shuffle=True)
        list_views(daemon.store)  # Which flushes.
        assert self.count_misses() == self.count_misses() == 0

    def count_misses(self, midway=None):
        misses = 0
        for step, batch in enumerate(self.batches):
            assert batch.values.tobytes() == self.expected[batch.indices].tobytes()
            misses += len(batch) - batch.hits
            if midway and step == 1:
                midway()
        return misses


@pytest.fixture
def daemon(serve, tiny):
    return serve(tiny, flags=[SYNTHETIC])


def get(daemon, view, **fields):
    """The whole reply as one message."""
    request = pb.GetRequest(views=[view], **fields).SerializeToString()
    with grpc.insecure_channel(daemon.tcp_address) as channel:
        parts = list(channel.unary_stream("/embank.v1.BankService/Get")(request))
    reply = pb.GetResponse.FromString(b"".join(parts))
    reply.values = b"".join(pb.GetResponse.FromString(part).values for part in parts)
    return reply


def mapped_blobs(daemon):
    lines = Path(f"/proc/{daemon.process.pid}/maps").read_text().splitlines()
    return [line for line in lines if ".blob" in line]


def test_keys_outlast_compactions_restarts_and_repairs(daemon, way):
    trainer = Trainer(daemon, way)
    for number in range(5):
        trainer.view.warm(sentences(f"more {number}", 20), progress=False)
        assert trainer.count_misses(lambda: list_views(daemon.store)) == 0
    wait_until(lambda: len(list(daemon.store.glob("db/*.sst"))) < 6)
    assert trainer.count_misses(lambda: daemon.restart(signal.SIGKILL)) == 0
    daemon.stop()
    (daemon.store / "db/CURRENT").unlink()
    succeed("repair", f"--store={daemon.store}")
    daemon.start()
    assert trainer.count_misses() == 0


def test_a_removed_view_frees_its_files_and_is_computed_again(daemon):
    trainer = Trainer(daemon)
    assert mapped_blobs(daemon)
    succeed("rm", f"--view={trainer.view.id}", f"--store={daemon.store}")
    assert not mapped_blobs(daemon)
    assert not trainer.view.stored(INPUTS).any()
    assert (trainer.count_misses(), trainer.count_misses()) == (len(INPUTS), 0)


def overwrite(path, where, data):
    with path.open("r+b") as file:
        file.seek(int(path.stat().st_size * where))
        file.write(data)


DAMAGE = {
    "cut to half": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "overwritten": lambda path: overwrite(path, 0.5, b"\x55" * 5000),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_under_a_mapping_is_a_counted_miss(daemon, way, damage):
    trainer = Trainer(daemon, way)
    DAMAGE[damage](largest(daemon.store, "db/*.blob"))
    misses = trainer.count_misses()
    least, most = {"cut to half": (150, 151), "emptied": (300, 300), "overwritten": (2, 4)}[damage]
    assert least <= misses <= most
    assert daemon.status().damaged == misses
    list_views(daemon.store)
    assert trainer.count_misses() == trainer.count_misses() == 0
    keys = b"".join(map(input_key, INPUTS))
    assert (
        len(get(daemon, LARGE_VIEW, keys=[keys], only_hits=True).values) == trainer.expected.nbytes
    )


@pytest.mark.unsanitized
def test_a_new_entry_that_is_named_many_times_is_not_copied_as_often(daemon):
    words = ["word"] * 3000
    daemon.client().view(**LARGE).get([words])
    with pytest.raises(grpc.RpcError, match="ABORTED"):
        get(daemon, LARGE_VIEW, keys=[input_key(words) * 2000], only_hits=True)
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert int(status.split("VmHWM:")[1].split()[0]) < 300_000


def test_what_verify_has_dropped_is_no_longer_stored(daemon):
    trainer = Trainer(daemon)
    DAMAGE["overwritten"](largest(daemon.store, "db/*.blob"))
    succeed("verify", "--drop", f"--store={daemon.store}")
    lacking = len(INPUTS) - trainer.view.stored(INPUTS).sum()
    assert trainer.count_misses() == lacking > 0


def test_a_write_buffer_that_is_read_often_is_flushed(daemon):
    batches = daemon.client().view(**LARGE).batches(INPUTS, 4)
    assert not mapped_blobs(daemon)
    wait_until(lambda: list(batches) and mapped_blobs(daemon))


def test_look_ups_touch_no_record_unless_it_may_be_truncated(daemon, tiny, tmp_path):
    short = [f"text {number}" for number in range(50)]
    (tmp_path / "a.txt").write_text("\n".join(short))
    encode = ["encode", tmp_path / "a.txt", f"--model={tiny}", f"--store={daemon.store}"]
    encode.append("--layers=all")
    succeed(*encode)
    view = daemon.client().view(layers="all")
    list_views(daemon.store)
    blob = largest(daemon.store, "db/*.blob")
    overwrite(blob, 0, bytes(blob.stat().st_size))
    assert view.stored(short).all()
    assert view.warm(short, progress=False).hits == 50
    assert "50 hits" in succeed(*encode)
    succeed(*encode, "--dry-run")
    assert daemon.status().damaged == 0
    assert view.get(short).hits == 0


def test_look_ups_still_count_what_was_truncated(serve, tiny):
    daemon = serve(tiny)
    view = daemon.client().view(layers="all", max_tokens=40)
    inputs = [each * count for each in ("!", "한", "\ufdfa") for count in range(1, 45)]
    inputs += [list(text) for text in inputs]
    truncated = view.get(inputs).truncated.sum()
    list_views(daemon.store)
    assert view.warm(inputs, progress=False) == (len(inputs), len(inputs), truncated)
    assert truncated > 0


def test_any_grpc_client_can_read_by_key(daemon):
    expected = daemon.client().view(level="word").get(INPUTS[:3]).values
    inputs = [pb.Input(words={"words": words}) for words in INPUTS[:3]]
    first, second, third = map(input_key, INPUTS[:3])
    ask = functools.partial(get, daemon, pb.View(level=pb.LEVEL_WORD))
    assert ask(inputs=inputs, with_keys=True).entries.keys == first + second + third
    reply = ask(keys=[first + bytes(16) + third], inputs=inputs[1:2], only_hits=True)
    assert np.frombuffer(reply.values, np.float32).tolist() == expected.ravel().tolist()

    before = daemon.status()
    for fields, code in [
        ({"keys": [first + b"k" * 16], "only_hits": True}, "ABORTED"),
        ({"texts": ["unseen"], "only_hits": True}, "ABORTED"),
        ({"keys": [first], "only_hits": True, "max_bytes": 100}, "ABORTED"),
        ({"keys": [first]}, "INVALID_ARGUMENT"),
        ({"keys": [first[:15]], "only_hits": True}, "INVALID_ARGUMENT"),
        ({"keys": [first, first], "only_hits": True}, "INVALID_ARGUMENT"),
        ({"keys": [first * 65537], "only_hits": True}, "INVALID_ARGUMENT"),
        ({"keys": [bytes(16)], "only_hits": True}, "INVALID_ARGUMENT"),
        ({"keys": [first], "inputs": inputs, "only_hits": True}, "INVALID_ARGUMENT"),
        ({"only_hits": True, "omit_columns": True}, "INVALID_ARGUMENT"),
        ({"texts": ["a"], "inputs": inputs}, "INVALID_ARGUMENT"),
    ]:
        with pytest.raises(grpc.RpcError) as refusal:
            ask(**fields)
        assert refusal.value.code().name == code
    after = daemon.status()
    assert (after.hits, after.misses) == (before.hits, before.misses)
