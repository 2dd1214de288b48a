"""Stores to damage, and a reading of their files that owes nothing to embank's code."""

import contextlib
import hashlib
import json
import shutil
import signal
import struct
import subprocess

import numpy as np
import xxhash

import embank
from support.programs import BUILD, list_views, succeed

# Its values follow from the input alone, and come faster than a disk takes them.
SYNTHETIC = f"--worker-program={BUILD / 'bench/synthetic-worker'}"
LARGE = {"level": "word", "layers": "all"}  # Its records lie in blob files.
SMALL = {"level": "sentence"}  # Its records lie in tables.
VIEWS = {"large": LARGE, "small": SMALL}


def sentences(name, count, words=20):
    return [[name, str(index), *["word"] * words] for index in range(count)]


def copy_store(source, destination):
    return shutil.copytree(source, destination, ignore=shutil.ignore_patterns("*.sock*"))


def largest(store, pattern):
    return max(store.glob(pattern), key=lambda path: path.stat().st_size)


def flip(path, where=0.5):
    data = bytearray(path.read_bytes())
    data[int(where * (len(data) - 1))] ^= 0x10
    path.write_bytes(data)


def cut(path, size):
    """A negative size counts from the end."""
    path.write_bytes(path.read_bytes()[:size])


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


def repair(store, *flags):
    return json.loads(succeed("repair", "--json", f"--store={store}", *flags))


@contextlib.contextmanager
def serving(store, *flags, program="embank", env=None):
    """A client of a daemon that is stopped afterwards. It starts faster than programs.Daemon."""
    command = [program, "serve", f"--store={store}", SYNTHETIC, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as daemon:
        try:
            log = ""
            while "listening on" not in (line := daemon.stderr.readline()):
                assert line, log
                log += line
            with embank.Client(line.split()[-1], reconnect_timeout=0) as bank:
                yield bank
        finally:
            daemon.terminate()
        assert daemon.wait(30) == 0, daemon.stderr.read()


def input_key(words):
    fields = [b"words", *(word.encode() for word in words)]
    return hashlib.sha256(b"".join(struct.pack("<I", len(f)) + f for f in fields)).digest()[:16]


def seal(view_id, key, record):
    """The record with the checksum that goes with its other bytes."""
    seed = xxhash.xxh3_64_intdigest(bytes.fromhex(view_id) + key)
    return struct.pack("<Q", xxhash.xxh3_64_intdigest(record[8:], seed)) + record[8:]


def make_record(view_id, key, level, values):
    sections = {0: values.tobytes()} | ({4: bytes(len(values))} if level == "word" else {})
    record = struct.pack(
        "<QHH4BIIQ", 0, 1, 0, 3 if level == "word" else 1, 1, 1, 0, *values.shape, 0
    )
    for tag, data in sections.items():
        record += struct.pack("<QQ", tag, len(data)) + data + bytes(-len(data) % 16)
    return seal(view_id, key, record)


def record_files(store):
    """The contents of each file that may hold records. A log's are without its blocks' headers."""
    for path in store.glob("db/*"):
        if path.suffix in (".blob", ".sst"):
            yield path.read_bytes()
        elif path.suffix == ".log":
            data = path.read_bytes()
            yield b"".join(data[at + 7 : at + 32768] for at in range(0, len(data), 32768))


def holds(data, key, record):
    at = -1
    while (at := data.find(record, at + 1)) >= 0:
        if key in data[max(at - 24, 0) : at]:
            return True
    return False


class Sample:
    """A store of two views, written by two daemons. `ending` is the signal that ends the second.

    An entry is named by its view's name in VIEWS, and its input's position in `inputs`.
    """

    def __init__(self, serve, model, ending):
        self.model = f"--model=enc={model}"
        self.inputs = sentences("stored", 90, words=5)
        self.older = {}  # For each file's name: what it held at some earlier moments.
        daemon = serve(f"enc={model}", flags=[SYNTHETIC])
        self.store = daemon.store
        with daemon.client() as bank:
            views = {name: bank.view("enc", **options) for name, options in VIEWS.items()}
            self._note_files()
            for end in (30, 60, 90):
                if end == 60:
                    daemon.restart()
                for view in views.values():
                    view.get(self.inputs[:end])
                    self._note_files()
                if end < 90:
                    list_views(self.store)  # Which flushes.
                    self._note_files()
            self.ids = {name: view.id for name, view in views.items()}
            self.values, self.records = {}, {}
            for name, view in views.items():
                batch = view.get(self.inputs)
                for at, words in enumerate(self.inputs):
                    self.values[name, at] = values = np.atleast_2d(batch[at]).copy()
                    key = input_key(words)
                    self.records[name, at] = (
                        key,
                        make_record(view.id, key, VIEWS[name]["level"], values),
                    )
        daemon.stop(ending)
        self.entries = set(self.records)
        assert self.find_intact(self.store) == self.entries

    def _note_files(self):
        for name, data in contents(self.store).items():
            if data is not None:
                self.older.setdefault(name, {})[data] = None

    def copy(self, destination):
        return copy_store(self.store, destination)

    def find_intact(self, store):
        """The entries whose key and record are whole in some file."""
        files = list(record_files(store))
        return {
            entry
            for entry, (key, record) in self.records.items()
            if any(holds(data, key, record) for data in files)
        }

    def find_hits(self, store, *flags):
        """The entries that a daemon serves without computing them. Each must be right."""
        hits, damaged = set(), 0
        with serving(store, *flags) as bank:
            for name, options in VIEWS.items():
                view = bank.view("enc", **options)
                positions = np.flatnonzero(view.stored(self.inputs)).tolist()
                stored = [self.inputs[at] for at in positions]
                expected = [self.values[name, at].tobytes() for at in positions]
                batches = view.batches(stored, 1)
                for at, values, batch in zip(positions, expected, batches, strict=True):
                    assert batch.values.tobytes() == values
                    hits.update([(name, at)] * batch.hits)
                    damaged += 1 - batch.hits  # A look-up takes a damaged record for a hit.
                assert [batch.values.tobytes() for batch in batches] == expected  # Now by key.
            assert bank.status().damaged >= bank.status().computed == damaged
        return hits


ENDINGS = {"closed": signal.SIGTERM, "killed": signal.SIGKILL}
