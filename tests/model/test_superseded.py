"""What the first release stored for a model that it misread is never served again."""

import json
import shutil
from pathlib import Path

import pytest

import embank
from released import misread
from support import reference
from support.models import edit_json
from support.programs import fail, succeed
from support.reference import assert_close

TEXTS = [misread.TEXT]


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    misread.write_models()
    return shutil.copytree(misread.HERE / "store", tmp_path / "store")


def list_models():
    listed = json.loads(succeed("ls", "--json", "--store=store"))["models"]
    return {name: model for model in listed for name in model["names"]}


def find_superseded():
    listed = json.loads(succeed("ls", "--json", "--store=store"))["models"]
    return {
        name
        for model in listed
        for name in model["names"] + model["earlier_names"]
        if any(view["superseded"] for view in model["views"])
    }


def get(name):
    return ["get", misread.TEXT, f"--model={name}={misread.SOURCES[name]}", "--store=store"]


@pytest.mark.parametrize("flag", ["--store", "--base"])
def test_a_daemon_checks_each_model_that_it_remembers(store, serve, flag):
    pins = {name: f"{name}@{model['fingerprint']}" for name, model in list_models().items()}
    flags = [f"{flag}={store}", *["--store=other"] * (flag == "--base")]
    bank = serve(flags=flags, has_store=False).client()
    for name, hits in [(pins["right"], 1), (pins["added"], 0), ("listed", 0)]:
        batch = bank.view(name).get(TEXTS)
        assert batch.hits == hits, name
        assert_close(batch.values, reference.sentence_vectors(name.partition("@")[0], TEXTS))
    for name in (pins["listed"], pins["refused"], "refused"):
        with pytest.raises(embank.Error, match=r"misread|serves no model"):
            bank.view(name)


def test_only_the_views_of_misread_models_are_superseded(store):
    assert find_superseded() == set()
    for name in ("right", "added", "listed"):
        succeed(*get(name))
    assert '"is_causal"' in fail(*get("refused"))
    assert find_superseded() == {"added", "listed", "refused"}

    succeed("rm", "--superseded", "--store=store")
    assert find_superseded() == set()
    entries = {name: [v["entries"] for v in each["views"]] for name, each in list_models().items()}
    assert [entries[name] for name in ("right", "added", "listed", "function")] == [[1]] * 4


def test_the_verdict_outlasts_the_files(store):
    vectors = json.loads(succeed(*get("added")))["values"]
    fail(*get("refused"))
    for name in ("right", "added", "refused"):
        shutil.rmtree(name)
    assert json.loads(succeed(*get("added")))["values"] == vectors
    assert "misread" in fail(*get("refused"))
    succeed(*get("right"))


def test_a_folder_of_just_the_files_that_were_read_has_its_entries_back(store, serve):
    succeed(*get("listed"))
    shutil.copytree("listed", "plain", ignore=shutil.ignore_patterns("added_tokens.json"))
    bank = serve("plain", flags=[f"--store={store}"], has_store=False).client()
    batch = bank.view().get(TEXTS)
    assert batch.hits == 1
    assert_close(batch.values, reference.sentence_vectors("plain", TEXTS))


def test_naming_a_factory_supersedes_its_doubtful_entries(store):
    old = {name: f"{name}@{model['fingerprint']}" for name, model in list_models().items()}
    with embank.launch(["function", "unknowable"], store) as bank:
        assert bank.view(old["function"]).get(TEXTS).hits == 1
        with embank.launch(f"function={misread.SOURCES['function']}", store) as again:
            assert again.view().get(TEXTS).hits == 0
        with pytest.raises(embank.Error, match="fingerprint can't cover"):
            embank.launch(f"unknowable={misread.SOURCES['unknowable']}", store)
        for name in ("function", "unknowable"):
            with pytest.raises(embank.Error, match=r"misread|serves no model"):
                bank.view(old[name])
    assert find_superseded() == {"function", "unknowable"}


def test_a_folder_that_now_holds_a_refused_model_keeps_its_earlier_entries(store):
    edit_json(Path("right/config.json"), model_type="xlnet")
    assert "not built in" in fail(*get("right"))
    assert find_superseded() == set()


def test_an_adapter_that_cannot_be_read_still_supersedes(store, serve):
    pin = f"right@{list_models()['right']['fingerprint']}"
    edit_json(Path("right/adapter_config.json"), target_modules=["query"])
    with pytest.raises(embank.Error, match=r"misread|serves no model"):
        serve(flags=[f"--store={store}"], has_store=False).client().view(pin)
