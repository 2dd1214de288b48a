"""Jobs that share a store, and give one name to different models."""

import json
import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import embank
from embank._adapters._portable_view import PortableView
from embank.sentence_transformers import SentenceTransformer
from model import test_hub
from support import models, reference
from support.hub import COMMITS, NAME
from support.programs import ROOT, is_running, succeed, wait_until
from support.reference import assert_close

TEXTS = [f"Rain {number}" for number in range(12)]
hub = test_hub.hub


class Model:
    def __init__(self, folder):
        self.folder = folder
        self.vectors = reference.sentence_vectors(folder, TEXTS)

    def gives(self, view):
        """Checks what the store has of this model, and one miss."""
        count = view.stored(TEXTS).sum() + 1
        batch = view.get(TEXTS[:count])
        assert batch.hits == count - 1
        assert_close(batch.values, self.vectors[:count])


@pytest.fixture(scope="module")
def a(tiny):
    return Model(tiny)


@pytest.fixture(scope="module")
def b(tmp_path_factory):
    return Model(models.write_encoder(tmp_path_factory.mktemp("b"), seed=1))


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Launches on the store "store", in a new working folder."""
    monkeypatch.chdir(tmp_path)
    banks = []

    def call(*named):
        banks.append(embank.launch(named, tmp_path / "store"))
        return banks[-1]

    yield call
    for bank in banks:
        bank.close()


def kill_daemon(store="store"):
    pid = json.loads(succeed("status", "--json", "--store", store))["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid))


def name_in_store(name="enc", store="store"):
    """The fingerprint that it stands for."""
    listed = json.loads(succeed("ls", "--json", "--store", store))["models"]
    (model,) = [each for each in listed if name in each["names"]]
    return model["fingerprint"]


def fingerprint(view):
    return view.model.rpartition("@")[2]


def in_python(table):
    return f"enc=python:{sys.executable}:factories:letters:{table}"


@pytest.mark.parametrize("named", ["enc=FOLDER", "enc", None])
def test_a_job_keeps_its_model_whoever_takes_the_name_or_restarts_the_daemon(launch, a, b, named):
    first = launch(f"enc={a.folder}")
    if named != "enc=FOLDER":
        first.close()
        kill_daemon()
        first = launch(*filter(None, [named]))
    old, pickled = first.view("enc"), pickle.dumps(first)
    second = launch(f"enc={b.folder}")
    plain = embank.Client(second.address)
    for restarter in (None, first, second):
        if restarter:
            kill_daemon()
            restarter.status()
        for view in (old, first.view(), pickle.loads(pickled).view("enc")):
            a.gives(view)
        b.gives(second.view("enc"))
        assert fingerprint(plain.view("enc")) == fingerprint(second.view()) == name_in_store()
        assert len(plain.status().models) == 1
    listed = json.loads(succeed("ls", "--json", "--store=store"))["models"]
    names = sorted((model["names"], model["earlier_names"]) for model in listed)
    assert names == [([], ["enc"]), (["enc"], [])]


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_forked_child_starts_the_daemon_again_with_its_parents_model(launch, a, b):
    first, second = launch(f"enc={a.folder}"), launch(f"enc={b.folder}")
    taken = fingerprint(second.view())
    kill_daemon()
    child = multiprocessing.get_context("fork").Process(target=lambda: a.gives(first.view("enc")))
    child.start()
    child.join()
    assert (child.exitcode, name_in_store()) == (0, taken)


def test_a_job_follows_its_own_folder_and_no_other_jobs(launch, a, b, tiny_copy):
    twin = shutil.copytree(tiny_copy, "twin")
    first, second = launch(f"enc={tiny_copy}"), launch(f"enc={twin}")
    old = second.view()
    shutil.copy(b.folder / "model.safetensors", tiny_copy)
    a.gives(old)  # Though the first folder that had these contents has changed.
    new = first.view("enc")
    b.gives(new)
    assert fingerprint(second.view()) == fingerprint(old) == name_in_store()

    kill_daemon()
    b.gives(new)
    shutil.rmtree(tiny_copy)
    assert fingerprint(first.view("enc")) == fingerprint(new)


def test_a_job_keeps_the_commit_of_its_hub_model(launch, a, b, hub, monkeypatch):
    for name, value in hub.env.items():
        monkeypatch.setenv(name, str(value))
    first = launch(f"enc={NAME}")
    monkeypatch.setitem(COMMITS, "main", "c" * 40)
    hub.files["model.safetensors"] = (b.folder / "model.safetensors").read_bytes()
    kill_daemon()
    second = launch(f"enc={NAME}")
    kill_daemon()
    hub.requests.clear()
    a.gives(first.view("enc"))
    b.gives(second.view("enc"))
    assert not hub.requests


def test_a_job_keeps_its_factory_and_no_other_code_is_run(launch, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{ROOT / 'tests/support'}")
    for number in (1, 2):
        np.save(f"{number}.npy", np.full((256, 1), number))
    first = launch(in_python("1.npy"))
    old = first.view(level="word")
    second = launch(in_python("2.npy"))
    theirs = second.view(level="word").model
    assert old.get([["a"]]).values.tolist() == [[1, 0]]

    with embank.Client(first.address) as plain:
        kill_daemon()
        assert first.view("enc", level="word").get([["ab"]]).values.tolist() == [[2, 0]]
        # Only the store remembers the second job's factory now.
        for view in (plain.view(theirs, level="word"), launch("enc").view(level="word")):
            assert view.model == theirs
            with pytest.raises(embank.InputError, match="never run"):
                view.get([["a"]])
        second.status()
        assert plain.view("enc", level="word").get([["a"]]).values.tolist() == [[2, 0]]


def test_a_job_without_an_idle_connection_notices_a_restart(launch, a, b):
    first, second = launch(f"enc={a.folder}"), launch(f"enc={b.folder}")
    first._link.transport(float("inf"))._idle.clear()  # As cancelled calls leave it.
    kill_daemon()
    second.status()
    a.gives(first.view("enc"))


def test_adapters_that_launch_for_themselves_keep_their_model(launch, a, b, monkeypatch):
    monkeypatch.setenv("EMBANK_STORE", "store")
    monkeypatch.delenv("EMBANK_SERVER", raising=False)
    launch(f"enc={a.folder}")
    encoder, checkpoint = SentenceTransformer("enc"), pickle.dumps(PortableView("enc"))
    taken = fingerprint(launch(f"enc={b.folder}").view())
    a.gives(PortableView("enc").resolve())
    assert_close(encoder.encode(TEXTS[:2]), a.vectors[:2])

    kill_daemon()
    a.gives(pickle.loads(checkpoint).resolve())
    assert name_in_store() == taken


def test_only_the_owner_computes_with_a_model_that_lost_its_name_before_a_restart(serve, a, b):
    daemon = serve(f"enc={a.folder}")
    on_port = daemon.client("tcp").view("enc")
    own_socket = f"unix:{daemon.store}/embank.sock"
    owners = [embank.Client(own_socket, shared_memory=way).view("enc") for way in (True, False)]
    embank.launch(f"enc={b.folder}", daemon.store).close()
    a.gives(on_port)

    for owner in owners:
        daemon.stop()
        daemon._arguments[1] = f"--model=enc={b.folder}"
        daemon.start()
        assert on_port.get(TEXTS[:1]).hits == 1
        with pytest.raises(embank.InputError, match="only what is stored"):
            on_port.get(["Snow"])
        a.gives(owner)


@pytest.mark.parametrize("kind", ["folder", "factory"])
def test_a_running_encode_keeps_its_model(launch, a, b, kind, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{ROOT / 'tests/support'}")
    np.save("table.npy", np.ones((256, 1)))
    model = f"enc={a.folder}" if kind == "folder" else in_python("table.npy")
    other = launch(f"other={b.folder}")
    command = ["embank", "encode", "-", "--store=store", "--model", model, "--out=x.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as encode:
        wait_until(lambda: len(other.status().models) == 2)
        taken = fingerprint(launch(f"enc={b.folder}").view())
        kill_daemon()
        other.status()
        encode.communicate("\n".join(TEXTS))
    assert (encode.returncode, name_in_store()) == (0, taken)
    expected = a.vectors if kind == "folder" else [[(len(t) - 1) / 2, 0.5] for t in TEXTS]
    assert_close(np.load("x.npy"), np.array(expected))


def test_a_job_goes_on_when_its_store_has_lost_its_model(launch, a):
    bank = launch(f"enc={a.folder}")
    kill_daemon()
    succeed("rm", "--store=store", "--model=enc")
    a.gives(bank.view("enc"))


@pytest.mark.parametrize("look", ["view", "launch"])
def test_looking_a_name_up_never_takes_it_back(serve, a, b, look):
    daemon = serve(f"enc={a.folder}")
    plain, is_over = daemon.client(), threading.Event()

    def keep_looking():
        while not is_over.is_set():
            plain.view("enc") if look == "view" else embank.launch("enc", daemon.store).close()

    with ThreadPoolExecutor() as pool:
        lookers = [pool.submit(keep_looking) for _ in range(3)]
        try:
            for model in [b, a] * 5:
                with embank.launch(f"enc={model.folder}", daemon.store) as bank:
                    newest = fingerprint(bank.view())
                assert name_in_store(store=daemon.store) == newest
                assert plain.status().models == (f"enc@{newest}",)
        finally:
            is_over.set()
    assert [looker.exception() for looker in lookers] == [None] * 3
