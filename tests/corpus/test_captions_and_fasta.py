"""Folders of captions and FASTA files give the very inputs that a trainer reads from them."""

import gzip
import os
import random
import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import embank
from support.programs import count_entries, fail, run, succeed


def write(name, contents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)


@pytest.fixture
def served(daemon, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["--model", tiny, "--store", daemon.store]


@pytest.fixture
def read(served, bank):
    """Returns the inputs and the kept columns of a corpus, and the warnings about it."""

    def define(*arguments, **options):
        finished = run("encode", *arguments, *served, "--dataset=x", "--allow-unknown", **options)
        assert finished.returncode == 0, finished.stderr
        with embank.launch([], served[-1]) as owner:
            dataset = owner.dataset("x")
            columns = {name: list(dataset.columns[name]) for name in dataset.columns}
            return list(dataset), columns, finished.stderr

    return define


CAPTIONS = {"10": "a fox", "2": "", "a/deep/1": "a fox\nin snow", "a-b": "東京", "b.1": "a fox"}


@pytest.fixture
def captions(served):
    for name, caption in CAPTIONS.items():
        write(f"caps/{name}.txt", caption + "\n")
        write(f"caps/{name}.png", b"\x89PNG")
    for name in ("._10.txt", ".ipynb_checkpoints/10-checkpoint.txt", "Thumbs.db", "10_te.npz"):
        write(f"caps/{name}", b"\0\5")
    return ["10", "2", "a-b", "a/deep/1", "b.1"]


def test_each_caption_file_is_a_record(read, captions):
    paths = [f"caps/{name}.txt" for name in captions]
    texts = [CAPTIONS[name] for name in captions]
    assert read("caps", "--keep=id,path") == (texts, {"id": captions, "path": paths}, "")
    stems = ["10", "2", "a-b", "1", "b.1"]
    assert read(*paths, "--format=caption", "--keep=id") == (texts, {"id": stems}, "")
    assert read("caps/", "--template=ohwx, {text}")[0] == [f"ohwx, {text}" for text in texts]
    assert read("-", "--format=caption", input="a\nb\n")[0] == ["a\nb"]


def test_the_vectors_of_captions_are_written_sharded_and_imported(served, bank, tiny, captions):
    expected = bank.view().get([CAPTIONS[name] for name in captions]).values
    assert " 5 hits, 0 misses" in succeed("encode", "caps", *served, "--out=x.npy")
    np.testing.assert_array_equal(np.load("x.npy"), expected)
    shards = [succeed("encode", "caps", *served, f"--shard={part}/2") for part in (0, 1)]
    assert sum(int(summary.split()[0]) for summary in shards) == 5
    succeed("import", "x.npy", "--inputs=caps", f"--model={tiny}", "--store=new")
    assert count_entries("new") == 4


def test_a_bad_caption_is_named_and_keeps_its_place(served, read):
    write("caps/a.txt", "one")
    write("caps/b.txt", "café".encode("windows-1252"))
    Path("caps/c.txt").symlink_to("gone")
    os.mkfifo("caps/d.txt")
    write("caps/e.txt", "two")
    assert re.match("embank: caps/b.txt: .*--encoding", fail("encode", "caps", *served))
    skipped = run("encode", "caps", *served, "--on-error=skip", "--out=x.npy").stderr
    assert "caps/c.txt: it is a broken link" in skipped
    assert np.load("x.npy").any(axis=1).tolist() == [True, False, False, False, True]
    assert read("caps", "--on-error=skip", "--encoding=windows-1252")[0] == ["one", "café", "two"]


def test_two_captions_of_one_image_need_a_choice(served, read):
    for name in ("a.caption", "b.TXT"):
        write(f"caps/{name}", name)
    assert read("caps")[0] == read("caps/a.caption", "caps/b.TXT")[0] == ["a.caption", "b.TXT"]
    write("caps/a.txt", "tags")
    assert "has both a.caption and a.txt" in fail("encode", "caps", *served)
    assert read("caps", "--caption-extension=txt")[0] == ["tags", "b.TXT"]
    assert "without caption files (.cap)" in fail(
        "encode", "caps", *served, "--caption-extension=.cap"
    )


def test_links_to_folders_are_followed_but_not_in_circles(read):
    write("elsewhere/a.txt", "one")
    write("caps/b.txt", "two")
    Path("caps/10_linked").symlink_to("../elsewhere")
    Path("elsewhere/back").symlink_to("../caps")
    assert read("caps", "--keep=id")[1] == {"id": ["10_linked/a", "b"]}


def test_what_a_folder_may_have_been_meant_to_give_is_told(read):
    for name in ("a.txt", "a.jpg", "b.JPG", "train.csv"):
        write(f"caps/{name}", "one\ntwo")
    warnings = read("caps")[2]
    assert "gives no row. It is so for 2 files, such as caps/b.JPG" in warnings
    assert "most have several lines, as caps/a.txt has" in warnings


def test_captions_beside_their_images_are_not_cut_into_lines(served):
    for name in "abc":
        write(f"{name}.txt", "a fox\nin snow")
        write(f"{name}.webp", "")
    error = fail("encode", "a.txt", "b.txt", "c.txt", *served)
    assert "a.txt:2 is a second line, while the text files lie beside images" in error
    assert "--format caption" in error


def test_a_caption_is_what_python_reads(read):
    generator = random.Random(0)
    spaces = [letter for letter in map(chr, range(0x3001)) if letter.isspace()]
    pieces = [*spaces, *["\r", "\n", "\r\n", "fox", "東京"] * 3, "\u200b", "\x1a", "à", "…", ">"]
    encodings = {}
    for number in range(500):
        folder = generator.choice(["", "a/", "a b/", "a/B/", "é/"])
        path = f"caps/{folder}{generator.choice(['', 'a', 'A', 'a.', '東'])}{number}.txt"
        encodings[path] = generator.choice(["utf-8", "utf-8-sig", "utf-16"])
        text = "".join(generator.choices(pieces, k=generator.randint(0, 6)))
        write(path, text.encode(encodings[path]))
    paths = sorted(encodings)
    texts = [Path(path).read_text(encodings[path]).strip() for path in paths]
    assert read("caps", "--keep=path")[:2] == (texts, {"path": paths})


FASTA = ";note\n>sp|P1 first one\nMKTU\nayz*\n\n>7\n>P3\tthird\nGS-H\n"
SEQUENCES = ["MKTUAYZ", "", "GS-H"]


def test_each_header_of_fasta_starts_a_record(read):
    write("a.fasta", FASTA)
    texts, columns, warnings = read("a.fasta", "--keep=id,description,header")
    assert texts == SEQUENCES
    assert columns == {
        "id": ["sp|P1", "7", "P3"],
        "description": ["first one", "", "third"],
        "header": ["sp|P1 first one", "7", "P3\tthird"],
    }
    assert "an empty input. There is 1, at a.fasta:6" in warnings


@pytest.mark.parametrize(
    ("flags", "first"),
    [
        (["--residues=spaced"], "M K T U A Y Z"),
        (["--residues=prottrans"], "M K T X A Y X"),
        (["--residues=spaced", "--template=<AA2fold> {sequence}"], "<AA2fold> M K T U A Y Z"),
        (["--column=description"], "first one"),
    ],
)
def test_the_text_of_a_sequence_is_as_its_model_wants(read, flags, first):
    write("a.faa", FASTA)
    assert read("a.faa", *flags)[0][0] == first


def test_word_level_gives_a_row_for_each_residue(served, bank):
    write("a.fa", FASTA)
    write("a.csv", "id,sequence\n1,mktu ayz*\n2,\n3,GS-H\n")
    expected = bank.view(level="word").get([list(each) for each in SEQUENCES]).values
    for corpus in (["a.fa"], ["a.csv", "--column=sequence", "--residues=joined"]):
        assert " 3 hits" in succeed("encode", *corpus, *served, "--level=word", "--out=x.npy")
        assert np.load("x.lengths.npy").tolist() == [7, 0, 4]
        np.testing.assert_array_equal(np.load("x.npy"), expected)


def test_fasta_is_known_by_its_contents(read):
    write("one.txt", ">a\nMK\n")
    write("all.txt.gz", gzip.compress(FASTA.encode()))
    write("persian.fa", "باران\n> آفتاب\n")
    texts, _, warnings = read("one.txt", "one.txt", "all.txt.gz", "-", "persian.fa", input=FASTA)
    assert texts == ["MK", "MK", *SEQUENCES * 2, "باران", "> آفتاب"]
    assert "standard input is read as FASTA" in warnings
    assert read("one.txt", "--format=text")[0] == [">a", "MK"]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.fasta", "MKT\n>b\nGS\n", "1: this comes before the first header"),
        ("a.fa", "\nMy proteins:\n>b\nGS\n", "2: this comes before the first header"),
        ("a.txt", f"My proteins:\n>b\n{'GS' * 30}\n", "1: this comes before the first header"),
        ("a.fna", ">a\nACGT>b\nAC\n", '2: there is a ">" within a sequence'),
        ("a.fas", ">a\nMK\n>b\rGS\n", "3: there is a CR within this line"),
        ("a.a3m", ">a\nMKt\n", "1: this looks like an alignment"),
        ("b.fasta", "<!DOCTYPE html>\n", "1: this looks like XML or HTML"),
    ],
)
def test_fasta_whose_records_cannot_be_counted_stops_the_run(served, name, contents, message):
    write(name, contents)
    assert f"{name}:{message}" in fail("encode", name, *served, "--on-error=skip")


def test_a_bad_sequence_is_named_and_keeps_its_place(served, read):
    long = "ACGT" * 300_000
    write("a.fasta", f">a\nMK\nT1 y\nMK\n>b\n{long}\n>c café\nGS\n".encode("windows-1252"))
    assert re.search('a.fasta:3: .* goes on with "1 y"', fail("encode", "a.fasta", *served))
    skipped = run("encode", "a.fasta", *served, "--on-error=skip", "--out=x.npy").stderr
    assert "a.fasta:6: it has more than 1048576 residues" in skipped
    assert np.load("x.npy").any(axis=1).tolist() == [False, False, True]
    assert "a.fasta:7: " in read("a.fasta", "--on-error=skip", "--keep=description")[2]
    assert "(it has: sequence, id, description, header)" in fail(
        "encode", "a.fasta", *served, "--column=seq"
    )


def test_the_sequences_do_not_depend_on_how_they_were_saved(read):
    generator = random.Random(0)
    names, sequences, ids = [], [], []
    for number in range(60):
        lines = []
        for _ in range(generator.randint(1, 5)):
            ids.append(str(len(ids)))
            length = generator.choice([0, 1, 7, 150])
            sequences.append("".join(generator.choices("ACDEFGHIKLMNPQRSTVWYXU", k=length)))
            saved = generator.choice([str, str.lower, " ".join])(sequences[-1])
            saved += generator.choice(["", "*"])
            lines.append(
                generator.choice([">{}", "> {} a > b", ">{}\xa0a", ">{}\t東京 "]).format(ids[-1])
            )
            for line in textwrap.wrap(saved, generator.choice([3, 60, 1000])):
                lines += [line, *generator.choice([[], [], [""], [" \t"], ["; a > note"]])]
        end = generator.choice(["\n", "\r\n", "\r\r\n", "\r"])
        text = end.join(lines) + end * generator.randint(0, 2)
        contents = text.encode(generator.choice(["utf-8", "utf-8-sig", "utf-16"]))
        names.append(f"{number}.{generator.choice(['fasta', 'FAA', 'fna.gz'])}")
        write(names[-1], gzip.compress(contents) if names[-1].endswith("gz") else contents)
    assert read(*names, "--keep=id")[:2] == (sequences, {"id": ids})
