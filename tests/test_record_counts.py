"""Row N of what `embank encode` writes is record N of the files, or the command stops."""

from pathlib import Path

import numpy as np
import pytest

from support.programs import fail, run

FIVE = ["one", "two", "three", "four", "five"]
SENTENCES = [["Rain", "hit"], ["Sun"]]
CONLL = "Rain O\nhit O\n\nSun O\n"


def conllu(*words, start=1):
    return "".join(f"{i}\t{word}" + "\t_" * 8 + "\n" for i, word in enumerate(words, start))


def write(name, contents):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)


@pytest.fixture
def served(daemon, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["--model", tiny, "--server", daemon.address, "--out=x.npy"]


@pytest.fixture
def assert_reads(served, bank):
    """The files give the very keys that a trainer asks for, and their rows in order."""

    def check(inputs, *arguments, **options):
        expected = bank.view().get(inputs).values
        finished = run("encode", *arguments, *served, **options)
        assert f" {len(inputs)} hits, 0 misses" in finished.stdout, finished.stderr
        np.testing.assert_array_equal(np.load("x.npy"), expected)
        return finished

    return check


@pytest.fixture
def refusal(served):
    """The error for files whose records can't be counted, which no skipping gets past."""

    def check(*arguments, **options):
        error = fail("encode", *arguments, *served, "--on-error=skip", **options)
        assert not Path("x.npy").exists()
        return error

    return check


@pytest.mark.parametrize("line", [0, 1, 4])
def test_a_lone_cr_ends_no_line(assert_reads, line):
    texts = [*FIVE[:line], "in\rside", *FIVE[line + 1 :]]
    write("a.txt", "\n".join(texts) + "\n")
    assert f"the first at a.txt:{line + 1}" in assert_reads(texts, "a.txt").stderr


@pytest.mark.parametrize("end", ["\r\n", "\r\r\n", "\r"])
def test_every_format_has_the_same_line_ends(assert_reads, end):
    files = {
        "a.txt": "\n".join(FIVE) + "\n",
        "a.csv": "sep=;\nid;text\n1;one\n2;two\n",
        "a.tsv": 'text\none\n"two"\n',
        "a.jsonl": '"one"\n{"text": "two"}\n',
        "a.json": '[\n"one",\n"two"\n]\n',
        "a.conll": CONLL,
        "a.conllu": conllu("Rain", "hit") + "\n" + conllu("Sun"),
    }
    for name, text in files.items():
        write(name, text.replace("\n", end))
    assert not assert_reads([*FIVE, *FIVE[:2] * 4, *SENTENCES, "Rain hit", "Sun"], *files).stderr


@pytest.mark.parametrize(
    ("name", "contents", "flags", "inputs"),
    [
        ("a.csv", 'id,text\r\n1,"a\r\nb"\r\n2,"c\rd"\r\n', [], ["a\r\nb", "c\rd"]),
        ("mac.csv", 'id,text\r1,"a\nb"\r2,c\r', [], ["a\nb", "c"]),
        ("a.tsv", "id\ttext\n1\ta\rb\n", ["--no-quotes"], ["a\rb"]),
        ("a.jsonl", '{"id": 1,\r"text": "a"}\n{"text": "b"}\n', [], ["a", "b"]),
        ("a.conll", "a\rb\tO\nc\tO\n", [], [["a\rb", "c"]]),
        ("a.conllu", "# text = a\rb\n" + conllu("a", "b"), [], ["a\rb"]),
        ("a.txt", "a\rb\n", ["--format=text"], ["a\rb"]),
    ],
)
def test_a_line_break_within_a_record_is_kept(assert_reads, name, contents, flags, inputs):
    write(name, contents)
    assert_reads(inputs, name, *flags)


@pytest.mark.parametrize(
    ("where", "contents"),
    [
        ("a.txt:1", "one\rtwo\rthree\n"),
        ("a.csv:3", "text\none\ntwo\rthree\n"),
        ("a.csv:2", "text\rone\ntwo\n"),
        ("a.conll:2", "Rain\tO\nhit\tO\r\rSun\tO\n"),
        ("a.conllu:1", "# newdoc\r" + conllu("Rain")),
    ],
)
def test_a_cr_that_may_end_a_record_stops_the_run(refusal, where, contents):
    name = where.split(":")[0]
    write(name, contents)
    error = refusal(name)
    assert error.startswith(f"embank: {where}: ")
    assert "CR" in error


@pytest.mark.parametrize("tail", ["\n", "\r\n \t\r\n\r\n", "\n\ufeff", "\n" * 200_000], ids=len)
def test_blank_lines_at_the_end_add_no_rows(assert_reads, tail):
    files = {
        "a.txt": "one\n\n \ntwo\n",
        "a.csv": "id,text\n1,three\n",
        "a.tsv": "text\nfour\n",
        "a.jsonl": '"five"\n',
        "a.conll": CONLL,
        "a.conllu": conllu("Sun"),
    }
    for name, text in files.items():
        write(name, text + tail)
    finished = assert_reads(["one", "", " ", *FIVE[1:], *SENTENCES, "Sun"], *files)
    assert "They start at a.txt:5" in finished.stderr
