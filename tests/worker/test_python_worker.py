"""Models that the worker in Python runs."""

import json
import os
import random
import signal
import subprocess
import sys
import urllib.request

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers.sentence_transformer import modules

import embank
from embank.worker._fingerprint import fingerprint
from support import altered_models, models, reference
from support.programs import ROOT, fail, flair_python, succeed, wait_until
from support.reference import TEXTS, WORD_LISTS, assert_close

SUPPORT = ROOT / "tests/support"
ENV = {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{SUPPORT}"}


def in_python(factory, name="m", python=sys.executable):
    return f"{name}=python:{python}:{factory}"


@pytest.fixture
def library(warm_python):
    """Names a model that one of the worker's own factories loads."""
    return lambda factory, name="m": in_python(f"embank.worker:{factory}", name, warm_python)


@pytest.fixture
def table(tmp_path):
    np.save(tmp_path / "table.npy", np.random.default_rng(0).normal(size=(256, 4)))
    return tmp_path / "table.npy"


@pytest.fixture
def letters(table):
    """It runs in the oldest Python that embank supports."""
    return in_python(f"factories:letters:{table}", python=os.environ["EMBANK_OLDEST_PYTHON"])


def random_options(generator):
    level = generator.choice(["sentence", "token", "word"])
    options = {
        "level": level,
        "layers": generator.choice([[-1], [0, 2], "all"]),
        "combine": generator.choice(["concat", "mean"]),
        "max_tokens": generator.choice([None, 9, 16]),
        "dimensions": generator.choice([None, 7]),
        "normalize": generator.random() < 0.3,
        "dtype": generator.choice(["float32", "float32", "float16", "bfloat16", "int8"]),
    }
    if level == "sentence":
        pools = ["mean", "cls", "max", "last", "mean_sqrt_length", "weighted_mean"]
        return {
            **options,
            "pool": generator.choice(pools),
            "prompt": generator.choice(["", "Säy: "]),
        }
    options["context"] = generator.choice([0, 2, "fill"])
    if level == "token" and generator.random() < 0.5:
        return {**options, "overflow": "truncate"}
    pool = generator.choice(list(reference.WORD_POOLS))
    return {
        **options,
        "pool": pool,
        "stride": generator.choice([None, 0, 3]),
        "special_tokens": generator.random() < 0.5,
    }


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_every_view_is_as_the_native_workers(library, serve, tmp_path, architecture):
    folder = models.write_encoder(tmp_path, architecture)
    bank = serve(
        f"native={folder}", library(f"transformers:{folder}"), flags=["--threads=2"]
    ).client()
    generator = random.Random(0)
    for _ in range(60):
        options = random_options(generator)
        inputs = [*WORD_LISTS, [], *embank.in_documents([[*WORD_LISTS, TEXTS[-1].split()]])]
        if options["level"] != "word":
            inputs += TEXTS
        if options["level"] != "word" and not options.get("prompt"):
            inputs += [[5, 6, 7], *bank.view("native").tokenize(TEXTS[-1:])]
        if options["level"] == "sentence" or "overflow" in options:
            inputs += [(TEXTS[0], TEXTS[-1]), (TEXTS[-1], "")]
        views = [bank.view(name, **options) for name in ("native", "m")]
        native, python = embank.Stack(views).get(inputs).parts
        for name in (
            "lengths",
            "truncated",
            "ids",
            "type_ids",
            "offsets",
            "word_ids",
            "empty_words",
        ):
            assert np.array_equal(getattr(native, name), getattr(python, name)), (name, options)
        step = {"float32": 0, "float16": 1e-3}.get(options["dtype"], 1 / 126)
        assert_close(python.values, native.values, 1e-4 + step * np.abs(native.values).max())
    assert views[0].id != views[1].id
    assert [t.ids.tolist() for t in views[1].tokenize(WORD_LISTS)] == [
        t.ids.tolist() for t in views[0].tokenize(WORD_LISTS)
    ]


@pytest.mark.extended
def test_t5(serve):
    """In a Python of its own, as a user's model is."""
    name = "google-t5/t5-small"
    view = serve(in_python(f"embank.worker:transformers:{name}")).client().view(level="token")
    model = transformers.T5EncoderModel.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for text, rows in zip(TEXTS, view.get(TEXTS), strict=True):
        with torch.no_grad():
            assert_close(rows, model(**tokenizer(text, return_tensors="pt"))[0][0].numpy())


def test_a_folder_without_a_tokenizer_is_refused(library, tmp_path):
    config = transformers.T5Config(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    transformers.T5EncoderModel(config).save_pretrained(tmp_path / "t5")
    model = library(f"transformers:{tmp_path / 't5'}")
    assert "has no vocabulary" in fail(
        "get", "red fox", "--model", model, "--store", tmp_path / "s"
    )


def test_clips_last_layer_is_its_output_and_its_first_token_is_no_summary(library, serve, tmp_path):
    tokenizer = models.load_tokenizer("roberta")
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.CLIPTextConfig(vocab_size=len(tokenizer), num_hidden_layers=2, **sizes)
    model = transformers.CLIPTextModel(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    bank = serve(library(f"transformers:{tmp_path}")).client()
    with torch.no_grad():
        output = model(
            tokenizer(TEXTS[0], return_tensors="pt").input_ids, output_hidden_states=True
        )
    expected = torch.cat([output.hidden_states[1], output.last_hidden_state], 2)[0].numpy()
    assert_close(bank.view(level="token", layers=[1, -1]).get(TEXTS[:1]).values, expected)
    with pytest.raises(embank.ViewError, match=r'causal.*Use "last"'):
        bank.view(pool="cls")
    with pytest.raises(embank.ViewError, match="Leave pool out"):
        bank.view(pool="pooler")


@pytest.mark.extended
def test_two_factories_that_activate_two_loras_share_no_entry(serve, tiny):
    arguments = {name: f"lora {name}:{tiny}" for name in "ab"}
    named = [in_python(f"altered_models:encoder:{arguments[name]}", name) for name in "ab"]
    bank = serve(*named, env=ENV).client()
    for name, argument in arguments.items():
        model, tokenizer = altered_models.encoder(argument)
        with torch.no_grad():
            expected = model.eval()(**tokenizer("Rain", return_tensors="pt"))[0][0].numpy()
        batch = bank.view(name, level="token").get(["Rain"])
        assert batch.hits == 0
        assert_close(batch.values, expected)


def test_xlnet_whose_special_tokens_come_last(library, serve, tmp_path):
    pieces = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", *"▁abcdefghilnorstRO"]
    tokenizer = transformers.XLNetTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    config = transformers.XLNetConfig(
        vocab_size=len(tokenizer), d_model=16, n_layer=2, n_head=2, d_inner=8
    )
    transformers.XLNetModel(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    view = serve(library(f"transformers:{tmp_path}")).client().view(level="word", layers=[0, 2])
    encoder = reference.Encoder(tmp_path)
    for words, rows in zip(WORD_LISTS, view.get(WORD_LISTS), strict=True):
        assert_close(rows, encoder.words(words, layers=[0, 2]))


def test_sentence_transformers(library, serve, tiny, tmp_path):
    pipeline = (modules.Pooling(models.WIDTH), modules.Normalize())
    settings = {"prompts": {"query": "Find: "}, "truncate_dim": 12}
    folder = models.write_pipeline(tmp_path, tiny, *pipeline, **settings)
    model = library(f"sentence_transformers:{folder}")
    daemon = serve(model, flags=["--http=127.0.0.1:0"])
    bank = daemon.client()
    texts = [*TEXTS, "rain " * 100]
    batch = bank.view(prompt_name="query").get(texts)
    assert_close(batch.values, reference.sentence_vectors(folder, texts, prompt_name="query"))
    assert batch.truncated.tolist() == [False] * len(TEXTS) + [True]

    raw = reference.sentence_vectors(tiny, TEXTS)
    assert_close(bank.view(normalize=False).get(TEXTS).values, raw[:, :12])
    request = urllib.request.Request(
        daemon.log.split("answering at ")[1].split()[0] + "/embeddings",
        json.dumps({"model": "m", "input": TEXTS[0], "dimensions": 4}).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        shortened = np.array(json.load(reply)["data"][0]["embedding"])
    assert_close(shortened, raw[0, :4] / np.linalg.norm(raw[0, :4]))


def test_a_variable_cannot_turn_on_tf32(serve):
    forced = {**ENV, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "NVIDIA_TF32_OVERRIDE": "1"}
    view = serve(in_python("factories:tf32_variables"), env=forced).client().view()
    assert view.get(["Rain"]).values.tolist() == [[0, 0]]


def test_a_mixed_stack_under_a_limit(serve, tiny, letters, tmp_path):
    sentences = [["Rain", "hit", "Oslo"], ["Again"], ["rain", "fell", "unbelievably", "hard"]]
    subprocess.run(
        [flair_python(), SUPPORT / "flair_factories.py", tmp_path, json.dumps(sentences)],
        check=True,
    )
    in_flair = in_python(f"flair_factories:stack:{tmp_path}", "flair", flair_python())
    bank = serve(f"bert={tiny}", in_flair, letters, flags=["--max-loaded=2"], env=ENV).client()
    stack = embank.Stack(bank.view(name, level="word") for name in ("bert", "flair", "m"))
    batch = stack.get(sentences)
    assert batch.values.shape == (8, models.WIDTH + 14 + 5)
    assert_close(batch.parts[0][0], reference.Encoder(tiny).words(sentences[0]))
    assert_close(batch.parts[1].values, np.load(tmp_path / "expected.npy"), 1e-5)
    assert stack.get([["Rain", "", "Oslo"], []]).empty_words.tolist() == [False, True, False]


def test_a_function_of_words(serve, letters, table):
    daemon = serve(letters, flags=["--idle-timeout=0.2"], env=ENV)
    bank = daemon.client()
    rain = np.load(table)[list(b"Rain")].sum(0)
    batch = bank.view(level="word", context=2).get([embank.InContext(["Rain"], ["a", "b", "c"])])
    assert_close(batch.values, np.array([[*rain, 2]]))
    assert_close(bank.view().get(["Rain Rain"]).values, np.array([[*rain, 0.5]]))
    with pytest.raises(embank.ViewError, match="whole words, so token level does not apply"):
        bank.view(level="token")
    with pytest.raises(embank.ViewError, match='"int8" needs a built-in architecture'):
        bank.view(precision="int8")
    wait_until(lambda: daemon.status().worker_pid is None)


def test_a_function_of_sentences(serve):
    bank = serve(in_python("factories:lengths"), env=ENV).client()
    assert bank.view().get(["Rain", ["a", "b", "c"], ("a", "b")]).values[:, 0].tolist() == [4, 3, 2]
    with pytest.raises(embank.ViewError, match="whole sentences"):
        bank.view(level="word")


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("raise", "KeyError: 'no such word'"),
        ("exit", "SystemExit"),
        ("skip", "shape"),
        ("die", "exited with status 3"),
    ],
)
@pytest.mark.crashes(r"worker \d+ exited with status 3")
def test_an_input_that_breaks_a_function_fails_alone(serve, letters, word, message):
    view = serve(letters, env=ENV).client().view(level="word")
    with pytest.raises(embank.InputError, match=message) as raised:
        view.get([["Rain"], [word], ["Oslo"]])
    assert list(raised.value.failures) == [1]
    assert view.get([["Rain"], ["Oslo"]]).hits == 2


def test_the_fingerprint_follows_the_weights(serve, letters, table):
    daemon = serve(letters, flags=["--idle-timeout=0"], env=ENV)
    before = daemon.client().view(level="word")
    before.get([["Rain"]])
    daemon.restart()
    assert daemon.client().view(level="word").get([["Rain"]]).hits == 1

    np.save(table, np.load(table) + 1e-6)
    with pytest.raises(embank.InputError, match="other weights"):
        before.get([["Oslo"]])
    command = ["get", "Rain", "--model", letters, "--store", daemon.store, "--level=word"]
    wait_until(lambda: not json.loads(succeed(*command))["hit"])
    assert daemon.client().view(level="word").model != before.model
    assert before.get([["Rain"]]).hits == 1


def test_a_transformers_fingerprint_follows_its_weights_and_not_its_folder(
    library, serve, tiny, tiny_copy, tmp_path
):
    changed = models.write_encoder(tmp_path / "changed", seed=1)
    named = [
        library(f"transformers:{f}", f"m{n}") for n, f in enumerate([tiny, tiny_copy, changed])
    ]
    first, copy, other = (name[-64:] for name in serve(*named).status().models)
    assert first == copy != other


def test_a_fingerprint_misses_no_change():
    def of_module(**attributes):
        torch.manual_seed(0)
        module = torch.nn.Sequential(torch.nn.Linear(2, 2))
        for name, value in attributes.items():
            setattr(module[0], name, value)
        return fingerprint(module)

    values = [
        1,
        2,
        np.ones(2),
        np.zeros(2),
        torch.ones(3),
        torch.relu,
        torch.tanh,
        *signal.Sigmasks,
    ]
    changes = [
        {},
        {"_table": np.ones(2)},
        {"_table": np.zeros(2)},
        *({"setting": v} for v in values),
    ]
    assert len({of_module(**change) for change in changes}) == len(changes)
    assert of_module() == of_module(name="elsewhere", lifecycle_events=["now"])


def test_a_stalled_factory_does_not_keep_a_daemon_from_stopping(serve, tiny):
    daemon = serve(tiny, env=ENV)
    command = [
        "embank",
        "get",
        "Rain",
        "--model",
        in_python("factories:stalled"),
        "--store",
        daemon.store,
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as adding:
        wait_until(lambda: daemon.status().worker_pid)
        assert daemon.stop() == 0
        adding.kill()


def test_a_store_serves_hits_and_never_runs_the_code_that_it_remembers(letters, tmp_path):
    flags = ["--store", tmp_path / "store", "--level=word"]
    succeed("get", "Rain", "--model", letters, *flags, env=ENV)
    assert json.loads(succeed("get", "Rain", "--model=m", *flags))["hit"]
    assert "start with --model" in fail("get", "Oslo", "--model=m", *flags, env=ENV)


def test_launch_finds_a_module_in_its_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(SUPPORT)
    with embank.launch(in_python("factories:lengths"), tmp_path / "store") as bank:
        assert bank.view("m").get(["Rain"]).values.tolist() == [[4, 1]]
        assert bank.status().worker_starts == 2  # To learn the fingerprint, and to compute.


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (in_python("factories"), "python:INTERPRETER:MODULE:FUNCTION"),
        (in_python("absent:make"), "No module named 'absent'"),
        (in_python("factories:nothing"), "it returned the type int"),
        (in_python("factories:misnamed"), "give a pathlib.Path"),
        (in_python("factories:lengths", python="/no/python"), "/no/python"),
        (in_python("factories:lengths", python="false"), "have the embank package"),
    ],
    ids=["form", "module", "result", "path", "interpreter", "package"],
)
@pytest.mark.crashes(r"worker \d+ exited with status 1")
def test_a_bad_factory_is_explained(tmp_path, model, message):
    assert message in fail("serve", "--model", model, "--store", tmp_path / "store", env=ENV)
