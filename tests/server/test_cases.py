"""Faults that similar software has had, where no other file's subject takes them in."""

import json
import pickle
import random
import string
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import embank
from support import models, reference
from support.programs import succeed, wait_until
from support.reference import TEXTS, assert_close

MIB = 1 << 20


@pytest.mark.parametrize("architecture", ["distilbert", "roberta"])
def test_case_and_spaces_in_the_c_locale(tmp_path, architecture):
    """The first folds case and strips accents, and the second sees every space."""
    folder = models.write_encoder(tmp_path / "model", architecture)
    texts = ["RIVER Bank", "lamp", " lamp", "lamp\n", "Čačak İzmir 한국어"]
    flags = [f"--model={folder}", f"--store={tmp_path}/store", "--level=token"]
    lines = succeed("get", *texts, *flags, env={"LC_ALL": "C"}).splitlines()
    encoder = reference.Encoder(folder)
    for text, line in zip(texts, map(json.loads, lines), strict=True):
        assert line["ids"] == encoder.tokenize(text).input_ids
        assert_close(np.float32(line["values"]), encoder.tokens(text))


def make_layer_0_constant(folder, value):
    constants = {
        "embeddings.LayerNorm.weight": torch.zeros(models.WIDTH),
        "embeddings.LayerNorm.bias": torch.full([models.WIDTH], value),
    }
    models.rewrite_weights(folder, lambda tensors: {**tensors, **constants})


def test_a_zero_vector_is_normalized_to_zeros(serve, tiny_copy):
    make_layer_0_constant(tiny_copy, 0.0)
    bank = serve(tiny_copy).client()
    for level in ("sentence", "token", "word"):
        for dtype in ("float32", "float16", "int8"):
            view = bank.view(level=level, layers=0, normalize=True, dtype=dtype)
            assert np.unique(view.get([["Rain", ""]]).values).tolist() == [0]


def test_sums_past_float16_are_pooled_in_float32(serve, tiny_copy):
    make_layer_0_constant(tiny_copy, 60_000.0)
    bank = serve(tiny_copy).client()
    for normalize, expected in [(False, 60_000), (True, models.WIDTH**-0.5)]:
        view = bank.view(layers=0, pool="mean", dtype="float16", normalize=normalize)
        assert np.unique(view.get([TEXTS[-1]]).values).tolist() == [np.float16(expected)]


def test_an_input_that_overflows_its_dtype_fails_alone(serve, tiny_copy):
    """Only a token that lies along the first axis is scaled past float16's range."""
    rain = reference.Encoder(tiny_copy).tokenize("Rain").input_ids[1]

    def change(tensors):
        tensors["embeddings.word_embeddings.weight"][rain, 0] = 1000
        tensors["embeddings.LayerNorm.weight"][0] = 13_000
        return tensors

    models.rewrite_weights(tiny_copy, change)
    view = serve(tiny_copy).client().view(level="token", layers=0, dtype="float16")
    with pytest.raises(embank.InputError, match="float16's range") as raised:
        view.get(["Sun", "Rain", "Snow"])
    assert list(raised.value.failures) == [1]
    assert view.stored(["Sun", "Rain", "Snow"]).tolist() == [True, False, True]


def test_a_sequence_longer_than_a_batch_runs_alone(serve, tmp_path):
    folder = models.write_encoder(tmp_path, max_position_embeddings=2048)
    texts = ["Rain", " ".join([TEXTS[-1]] * 90), "Snow"]
    batch = serve(folder).client().view(level="token", max_tokens=2048).get(texts)
    assert batch.lengths[1] > 1024  # A CPU's batch has 512 tokens.
    encoder = reference.Encoder(folder)
    assert_close(batch.values, np.concatenate([encoder.tokens(text) for text in texts]))


@pytest.mark.parametrize("shift", [-2, -1, 0, 1])
def test_a_quoted_line_break_at_the_edge_of_a_buffer(daemon, bank, tiny, tmp_path, shift):
    """It lies at each power of two from 4 KiB to 1 MiB, and so wherever a buffer may end."""
    contents, texts = "filler,text\n", []
    for power in range(12, 21):
        texts.append(f"a{power}\nb")
        head = f',"a{power}'
        contents += "x" * ((1 << power) + shift - len(contents) - len(head)) + f'{head}\nb"\n'
    Path(tmp_path / "a.csv").write_text(contents)
    expected = bank.view().get(texts).values
    flags = [f"--model={tiny}", f"--server={daemon.address}", f"--out={tmp_path}/x.npy"]
    assert "9 hits, 0 misses" in succeed("encode", tmp_path / "a.csv", *flags)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), expected)


def usage(pid):
    """Memory without mapped files, threads, and descriptors without the store's files."""
    process = psutil.Process(pid)
    memory = process.memory_info()
    files = sum(each.path.endswith((".sst", ".blob")) for each in process.open_files())
    return np.array([memory.rss - memory.shared, process.num_threads(), process.num_fds() - files])


# grpcio is slow to make a channel.
@pytest.mark.unsanitized
@pytest.mark.parametrize(("way", "times"), [("shared memory", 5000), ("tcp", 300)])
def test_short_connections_leave_nothing_behind(serve, tiny, way, times):
    daemon = serve(tiny)
    view = pickle.dumps(daemon.client(way).view())
    pickle.loads(view).get(["Rain"])

    def connect(times):
        for _ in range(times):
            assert pickle.loads(view).get(["Rain"]).hits == 1

    connect(times // 5)
    allowed = usage(daemon.process.pid) + np.array([2 * MIB, 4, 4])
    connect(times - times // 5)
    wait_until(lambda: all(usage(daemon.process.pid) <= allowed), 30)


@pytest.mark.unsanitized
def test_strings_of_every_length_leave_nothing_behind(serve, tmp_path):
    """Byte-level BPE caches words, and each new shape of batch may take new buffers."""
    folder = models.write_encoder(tmp_path, "roberta", max_position_embeddings=514)
    daemon = serve(folder, flags=["--cache-size=16MB", "--threads=1"])
    view = daemon.client().view(level="token", layers="all", overflow="truncate")
    generator = random.Random(0)
    letters = string.ascii_letters + "東é" + " " * 10
    samples, stored = [], 0
    for _ in range(200):
        lengths = [1 + int(generator.expovariate(1 / 24)) for _ in range(100)]
        texts = ["".join(generator.choices(letters, k=length)) for length in lengths]
        stored += view.get(texts).values.nbytes
        samples.append([usage(daemon.process.pid), usage(daemon.status().worker_pid)])
    assert (stored > 150 * MIB, daemon.status().worker_starts) == (True, 1)
    # The first quarter fills the caches.
    _, second, _, last = (np.median(quarter, 0) for quarter in np.split(np.array(samples), 4))
    assert (last - second <= [[8 * MIB, 2, 2], [4 * MIB, 2, 0]]).all(), (second, last)
