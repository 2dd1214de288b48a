"""`embank encode`, `embank get` and the demo."""

import json
import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import reference
from support.programs import ROOT, fail, run, succeed, wait_until
from support.reference import assert_close

LINES = ["Rain hit Oslo", "", "Rain hit Oslo", "東京 NA", "long " * 100]
CONLLU = "# text = Rain hit.\n" + "".join(
    f"{i}\t{word}" + "\t_" * 8 + "\n" for i, word in enumerate(["Rain", "hit", "."], 1)
)


@pytest.fixture
def target(target, tmp_path):
    (tmp_path / "lines.txt").write_text("\n".join(LINES))
    (tmp_path / "one.conllu").write_text(CONLLU)
    return target


def test_encode_writes_rows_in_file_order(target, tiny):
    first = succeed("encode", "lines.txt", "one.conllu", *target, "--out", "x.npy")
    assert re.match(r"6 inputs in .* s: 0 hits, 6 misses, 1 truncated; 6 rows of 32 float32", first)
    assert_close(np.load("x.npy"), reference.sentence_vectors(tiny, [*LINES, "Rain hit."]))
    assert "5 hits, 0 misses" in succeed(
        "encode", "-", *target, "--out", "y.npy", input="\r\n".join(LINES)
    )
    assert np.load("y.npy").tobytes() == np.load("x.npy")[:5].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_encode_goes_through_the_daemon_and_a_trainer_hits(target, daemon, bank, tiny, dtype):
    flags = [
        "--level",
        "word",
        "--layers",
        "-1,-2",
        "--pool",
        "mean",
        "--dtype",
        dtype,
        "--out",
        "x.npy",
    ]
    succeed("encode", "one.conllu", "one.conllu", "--model", tiny, "--store", daemon.store, *flags)
    batch = bank.view(level="word", layers=[-1, -2], pool="mean", dtype=dtype).get(
        [["Rain", "hit", "."]] * 2
    )
    assert batch.hits == 2
    np.testing.assert_array_equal(np.load("x.npy"), batch.values, strict=True)
    np.testing.assert_array_equal(np.load("x.lengths.npy"), batch.lengths, strict=True)


def test_blank_lines_and_empty_files_get_a_warning(target):
    assert "There is 1, at lines.txt:2" in run("encode", "lines.txt", *target).stderr
    assert "hold no input" in run("encode", "-", *target, "--out=x.npy", input="").stderr
    assert np.load("x.npy").shape == (0, 32)


def test_a_failed_encode_names_the_line_and_keeps_the_old_output(target, tmp_path):
    (tmp_path / "x.npy").write_text("earlier")
    assert "lines.txt:5: it has 102 tokens" in fail(
        "encode", "lines.txt", *target, "--level=token", "--overflow=error", "--out=x.npy"
    )
    (tmp_path / "lines.txt").write_bytes(b"fine\ncaf\xe9\n")
    assert "lines.txt:2: not valid UTF-8" in fail("encode", "lines.txt", *target, "--out=x.npy")
    assert [path.read_text() for path in tmp_path.glob("x.*")] == ["earlier"]


def test_encodes_share_a_store_whichever_ends_first(target, tmp_path, tiny):
    texts = [f"text {index}" for index in range(900)]
    command = ["embank", "encode", "-", *map(str, target)]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as holder:
        wait_until((tmp_path / "store/owner.json").exists)
        with subprocess.Popen(
            [*command, "--out=x.npy"], stdin=subprocess.PIPE, text=True
        ) as joiner:
            print(*texts[:600], sep="\n", file=joiner.stdin, flush=True)
            wait_until(lambda: '"hit":true' in succeed("get", "text 0", *target, "--dimensions=32"))
            holder.stdin.close()
            assert holder.wait() == 0
            print(*texts[600:], sep="\n", file=joiner.stdin)
    assert joiner.returncode == 0
    assert_close(np.load("x.npy"), reference.sentence_vectors(tiny, texts))


def test_commands_that_start_together_all_succeed(target):
    with ThreadPoolExecutor(4) as pool:
        outputs = pool.map(
            lambda _: json.loads(succeed("get", "Rain", *target))["values"], range(4)
        )
    assert len(set(map(str, outputs))) == 1


def test_a_terminal_gets_a_progress_bar(target):
    ours, theirs = pty.openpty()
    subprocess.run(["embank", "encode", "lines.txt", *target], stderr=theirs, check=True)
    os.close(theirs)
    assert re.search(rb"encoding \[=+>? *\] 99%, 5 inputs", os.read(ours, 1 << 16))
    os.close(ours)


def test_get_prints_json_lines(daemon, bank, tiny):
    texts = ['"quoted"\nline', "[a,b]", "serve", "-5 degrees", "--level"]
    output = succeed(
        "get",
        "--level=token",
        "--model",
        tiny,
        "--server",
        daemon.tcp_address,
        *texts[:3],
        "--",
        *texts[3:],
    )
    for text, line in zip(texts, map(json.loads, output.splitlines()), strict=True):
        batch = bank.view(level="token").get([text])
        assert (line["input"], line["hit"], line["shape"]) == (
            text,
            False,
            list(batch.values.shape),
        )
        assert (line["ids"], line["offsets"]) == (batch.ids.tolist(), batch.offsets.tolist())
        assert np.array_equal(np.float32(line["values"]), batch.values)


def test_get_fails_a_bad_text_alone(target):
    finished = run("get", os.fsdecode(b"caf\xe9"), "fine", *target)
    bad, good = map(json.loads, finished.stdout.splitlines())
    assert (finished.returncode, "not valid UTF-8" in bad["error"], good["shape"]) == (
        1,
        True,
        [1, 32],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["encode", "missing.txt"], "cannot open missing.txt: No such file"),
        (["encode", ".", "--format=csv"], "is a folder"),
        (["encode", "lines.txt", "--out=lines.txt"], "must end in .npy"),
        (["encode", "lines.txt", "--out=nowhere/x.npy"], "cannot write nowhere/x.npy"),
        (["get", "a", "--layers=9"], "layer 9 does not exist"),
    ],
)
def test_mistakes_are_explained(target, arguments, message):
    assert message in fail(*arguments, *target)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "--layers=last"], "a list such as -1,-2"),
        (["a", "--layers", "-1", "-2"], 'no flag "-2"'),
        (["a", "--level=words"], "sentence,token,word"),
        (["a", "--levle=word"], 'no flag "--levle=word"'),
        (["a", "-level", "word"], 'no flag "-level"'),
        (["a", "--device=gpu"], "Use auto, cpu, cuda or cuda:N"),
        *(
            (["a", f"--cache-size={size}"], "is not a size such as")
            for size in ("GB", "1XB", "1iB", "-1GB", "0.5", "nan", "inf", "9EB")
        ),
        ([], "at least one text"),
    ],
)
def test_mistakes_in_flags_exit_with_2(target, arguments, message):
    finished = run("get", *arguments, *target)
    assert finished.returncode == 2
    assert message in finished.stderr


@pytest.mark.parametrize("size", ["1.5KB", "1.5 kiB", "1.5k", "1536", "1536B", "1.536e3"])
def test_a_size_may_have_a_fraction(target, size):
    texts = "".join(f"{number}\n" for number in range(5000))
    assert "1.5 KiB" in fail("encode", "-", *target, f"--max-store-size={size}", input=texts)


def test_what_is_not_there_is_named(tmp_path):
    assert "there is no folder" in fail(
        "get", "a", "--model=./nothing", "--store=store", cwd=tmp_path
    )
    assert "remembers no model" in fail("serve", "--store=store", cwd=tmp_path)
    assert "--store or --server is required" in fail("get", "a", "--model=m")
    assert "is not an address" in fail("status", "--server=http://127.0.0.1:1")
    assert "no embank daemon answers at unix:none" in fail(
        "get", "a", "--model=m", "--server=unix:none", cwd=tmp_path
    )


@pytest.mark.parametrize("name", ["deep/" * 30 + "store", "a b%20?#東"])
def test_any_path_can_be_a_store(tiny, tmp_path, name):
    assert '"hit":false' in succeed("get", "Rain", "--model", tiny, "--store", tmp_path / name)


def test_the_demo():
    output = subprocess.check_output([sys.executable, ROOT / "examples/demo/demo.py"], text=True)
    right, total = map(int, re.search(r"(\d+) of (\d+) held-out", output).groups())
    assert right > 0.8 * total
    assert "Hit rate in training: 100%" in output
    assert "Worker: none is running; training started 0." in output
