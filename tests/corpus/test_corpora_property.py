"""On random files, `embank encode` reads the records that Python reads."""

import csv
import io
import json
import random
from pathlib import Path

import numpy as np
import pytest

from support.programs import succeed

FILES = 60
# Whatever some program takes for the end of a line, a field or a file.
PIECES = [
    *["rain", "NA", "東京", "😀", " ", "\t", ",", ";", "|", '"', "\\", "#"],
    *["\n", "\r", "\r\n", "\v", "\f", "\x1a", "\x1c", "\x85", "\u2028", "\ufeff"],
]


def draw_texts(generator):
    count = generator.randint(1, 8)
    return ["".join(generator.choices(PIECES, k=generator.randint(0, 5))) for _ in range(count)]


def draw_end(generator):
    return generator.choice(["\n", "\r\n", "\r\r\n"])


def draw_lines(generator, lines):
    text = "".join(line + draw_end(generator) for line in lines)
    tail = generator.choice([None, "", "\n", " \r\n\n"])
    return text.rstrip("\r\n") if tail is None else text + tail


def plain_text(generator):
    text = draw_lines(generator, ["first", "second", *draw_texts(generator)])
    lines = [line.rstrip("\r").removeprefix("\ufeff") for line in text.split("\n")]
    while not lines[-1].strip(" \t\r\v\f"):
        lines.pop()
    return text, lines


def table(generator, delimiter):
    names = generator.sample(["id", "text", "label"], 3)
    quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    end = generator.choice(["\n", "\r\n", "\r\r\n", "\r"])
    text = ""
    rows = [
        {"id": i, "text": f"a{each}", "label": "x"} for i, each in enumerate(draw_texts(generator))
    ]
    for row in [names, *([row[name] for name in names] for row in rows)]:
        # Under its own line end, the writer quotes both CR and LF.
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
        text += line.getvalue().removesuffix("\r\n") + end
    text += end * generator.randint(0, 2)
    read = csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter)
    return text, [row["text"] for row in read]


def json_lines(generator):
    ascii_only = generator.random() < 0.5
    lines = [json.dumps({"text": each}, ensure_ascii=ascii_only) for each in draw_texts(generator)]
    text = draw_lines(generator, lines)
    return text, [json.loads(line)["text"] for line in text.split("\n") if line.strip()]


def json_array(generator):
    records = [{"text": each} for each in draw_texts(generator)]
    text = json.dumps(records, ensure_ascii=False, indent=generator.choice([None, 1]))
    text = text.replace("\n", generator.choice(["\n", "\r\n", "\r"]))
    return text, [record["text"] for record in json.loads(text)]


DRAW = {
    "txt": plain_text,
    "csv": lambda generator: table(generator, generator.choice(",;")),
    "tsv": lambda generator: table(generator, "\t"),
    "jsonl": json_lines,
    "json": json_array,
}


@pytest.mark.parametrize("extension", DRAW)
def test_the_records_are_those_that_python_reads(daemon, bank, tiny, tmp_path, extension):
    generator = random.Random(0)
    paths, texts = [], []
    for number in range(FILES):
        contents, records = DRAW[extension](generator)
        paths.append(Path(tmp_path, f"{number}.{extension}"))
        paths[-1].write_bytes(contents.encode(generator.choice(["utf-8", "utf-8-sig", "utf-16"])))
        texts += records
    expected = bank.view().get(texts).values
    flags = [f"--model={tiny}", f"--server={daemon.address}", f"--out={tmp_path}/x.npy"]
    # Hits show that each text is the same to the byte, even where the tokenizer drops a letter.
    assert f" {len(texts)} hits, 0 misses" in succeed("encode", *paths, *flags, "--quotes")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), expected)
