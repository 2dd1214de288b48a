"""Row N of what `embank encode` writes is record N of the files, or the command stops."""

import gzip
import io
import pickle
import random
import re
import tarfile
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
    assert f" at a.txt:{line + 1}" in assert_reads(texts, "a.txt").stderr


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


def test_rows_that_are_no_inputs_are_counted_in_the_summary(assert_reads, served):
    write("a.csv", "Title\nid,text\n1,one\n,\nid,text\n2,two\n,\n")
    write("a.jsonl", '"three"\n\n"four"\n\n')
    finished = assert_reads(FIVE[:4], "a.csv", "a.jsonl")
    assert ", 4 passed over" in finished.stdout
    assert "repeat the header are no inputs. There is 1, at a.csv:5" in finished.stderr
    assert " at a.csv:4" in finished.stderr
    assert " at a.jsonl:2" in finished.stderr
    assert ", 3 passed over" in run("encode", "a.csv", *served, "--dry-run").stdout


def test_a_blank_line_in_a_table_of_one_column_keeps_its_place(served):
    write("a.csv", "text\none\n\ntwo\n")
    assert "a.csv:3: the line is blank" in fail("encode", "a.csv", *served)
    run("encode", "a.csv", *served, "--on-error=skip")
    assert np.load("x.npy").any(axis=1).tolist() == [True, False, True]


def test_quotes_never_join_the_rows_of_a_tsv_file_unasked(assert_reads, refusal):
    write("a.tsv", 'id\ttext\n1\t"Rain\n2\tis 5"\n')
    assert "a.tsv:2: these 2 lines are one row if" in refusal("a.tsv")
    assert_reads(['"Rain', 'is 5"'], "a.tsv", "--no-quotes")
    assert_reads(["Rain\n2\tis 5"], "a.tsv", "--quotes")
    write("a.tsv", 'id\ttext\n1\t"Rain\nis 5"\n')
    assert not assert_reads(["Rain\nis 5"], "a.tsv").stderr


@pytest.mark.parametrize("labels", [("1", "0"), ("good", "good")])
def test_a_first_row_of_data_is_not_lost_as_a_header(assert_reads, refusal, labels):
    rows = "{},one\n{},two\n".format(*labels)
    write("a.csv", rows)
    assert "a.csv:1: this row looks like data" in refusal("a.csv", "--column=2")
    assert_reads(FIVE[:2], "a.csv", "--column=2", "--no-header")
    write("a.csv", "label,body\n" + rows)
    finished = assert_reads(FIVE[:2], "a.csv", "--column=2")
    assert "a.csv:1: this row is taken as the header" in finished.stderr


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (conllu("Rain") + conllu("Sun"), "a.conllu:2: word 1 comes again"),
        (conllu("Rain") + "2\tbroken\n" + conllu("Sun"), "a.conllu:3: word 1 comes again"),
        (conllu("Rain") + "\n" + conllu("hit", start=2), "a.conllu:3: a sentence starts with"),
    ],
    ids=["joined", "joined and broken", "cut"],
)
def test_sentences_that_are_joined_or_cut_are_not_skipped(refusal, contents, message):
    write("a.conllu", contents)
    assert message in refusal("a.conllu")


def test_a_sentence_without_words_keeps_its_place(served):
    write("a.conllu", "# newdoc\n\n# text = Lost\n\n" + conllu("Sun"))
    assert "a.conllu:3: the sentence has comments, but no words" in fail(
        "encode", "a.conllu", *served
    )
    run("encode", "a.conllu", *served, "--on-error=skip")
    assert np.load("x.npy").any(axis=1).tolist() == [False, True]


def test_a_json_table_by_columns_is_not_one_input(assert_reads, refusal):
    table = '{"text": ["Rain hit", "Sun"], "label": [0, 1]}'
    write("a.json", table)
    assert "a.json:1: the file is one object with a list of texts" in refusal("a.json")
    write("a.json", f"[{table}]")
    assert_reads([["Rain hit", "Sun"]], "a.json")


def tar():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        member = tarfile.TarInfo("a.txt")
        member.size = 8
        archive.addfile(member, io.BytesIO(b"one\ntwo\n"))
    return file.getvalue()


FASTQ = "@one\nACGT\n+\nII#I\n"
OTHER_FORMATS = [
    ("reads.txt", FASTQ, "FASTQ"),
    ("reads.txt.gz", gzip.compress(FASTQ.encode("utf-16")), "FASTQ"),
    ("a.txt", '<?xml version="1.0"?>\n<a>one</a>\n', "XML or HTML"),
    ("wiki_00", '<doc id="1">\none\n</doc>\n', "XML or HTML"),
    ("bare.txt", "<texts>\n<a>one</a>\n</texts>\n", "XML or HTML"),
    ("download.conll", "<!DOCTYPE html>\n<html>\n", "XML or HTML"),
    ("a.XML", "<a>one</a>\n", "XML or HTML"),
    ("film.txt", "1\n00:00:01,000 --> 00:00:02,000\none\n", "subtitles"),
    ("paper", "%PDF-1.4\n1 0 obj\n", "a document"),
    ("notes.txt", "{\\rtf1\\ansi\none}\n", "a document"),
    ("a.xls", "one\ttwo\n", "a spreadsheet"),
    ("a.tar.gz", gzip.compress(tar()), "an archive"),
    ("texts", pickle.dumps(["one\ntwo\nthree"]), "a pickle"),
    ("clone.txt", "version https://git-lfs.github.com/spec/v1\nsize 9\n", "a Git LFS pointer"),
    ("tarred", tar(), "binary data"),
    ("noise.jsonl", random.Random(0).randbytes(5000), "binary data"),
    ("table.txt", "id\ttext\n1\tone\n", "tsv"),
    ("table.dat", '"label","sentence"\n1,one\n', "csv"),
    ("array.txt", '[\n  "one",\n  "two"\n]\n', "json"),
    ("records.txt", '[{"text": "one"}]', "json"),
    ("lines.txt", '{ "text": "one" }\n', "jsonl"),
]


@pytest.mark.parametrize(
    ("name", "contents", "kind"), OTHER_FORMATS, ids=[each[0] for each in OTHER_FORMATS]
)
def test_another_format_is_not_taken_for_plain_text(refusal, name, contents, kind):
    write(name, contents)
    assert re.match(f"embank: {name}:1: this looks like {kind}[,.]", refusal(name))


def test_naming_the_format_reads_any_text(assert_reads, refusal):
    assert "standard input:1: this looks like FASTQ" in refusal("-", input=FASTQ)
    assert_reads(FASTQ.splitlines(), "-", "--format=text", input=FASTQ)


def test_text_that_only_starts_like_another_format_is_read(assert_reads):
    files = [
        ["> quoted", "and an answer"],
        ["@user", "thanks", "so much"],
        ["<unk> said so", "<s> a </s>"],
        ["<s>", "<pad>", "</s>"],
        ["[music]", "{braces}"],
        ["Well, words, you know", "Yes, I do"],
        ["a\x01b\x01c", "d\x01e\x01f"],
    ]
    for number, lines in enumerate(files):
        write(f"{number}.txt", "\n".join(lines))
    assert_reads([line for lines in files for line in lines], *sorted(Path().glob("*.txt")))


def write_captions(captions):
    names = [f"{number:02}.txt" for number in range(len(captions))]
    for name, caption in zip(names, captions, strict=True):
        write(name, caption)
    return names


def test_an_empty_or_a_longer_caption_shifts_no_row(assert_reads, refusal):
    captions = [f"photo {number}\n" for number in range(12)]
    captions[3], captions[7] = "", "a fox\nin snow\n"
    names = write_captions(captions)
    assert "03.txt:1 has no text, and 07.txt:2 is a second line" in refusal(*names)
    assert "03.txt:1 has no text, while" in refusal(*names[:7])
    assert "07.txt:2 is a second line, while" in refusal(*names[4:])
    finished = assert_reads("".join(captions).splitlines(), *names, "--format=text")
    assert "03.txt holds no input" in finished.stderr
    assert_reads([caption.strip() for caption in captions], *names, "--format=caption")


def test_captions_of_one_line_give_a_row_each(assert_reads):
    captions = [f"photo {number}" for number in range(90)]
    ends = ["", "\r\n", "\n\n"] * 30
    names = write_captions([caption + end for caption, end in zip(captions, ends, strict=True)])
    warnings = assert_reads(captions, *names).stderr.splitlines()
    assert warnings[20:] == ["embank: warning: there are 10 more warnings."]


def test_a_comment_does_not_turn_an_array_into_lines(refusal):
    write("a.json", '// note\n[\n"one",\n"two"\n]\n')
    assert "a.json:1: this is not JSON, and starts no record" in refusal("a.json")
