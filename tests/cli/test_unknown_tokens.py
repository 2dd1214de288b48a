"""`embank encode` refuses a corpus that the model's tokenizer does not know."""

import re
from pathlib import Path

import pytest

from support.programs import count_entries, fail, list_views, succeed

AMHARIC = [f"ሰላም ለዓለም እንዴት ናችሁ {number}" for number in range(1000)]
ENGLISH = [f"Rain hit Oslo {number} times" for number in range(1000)]
ESM = "facebook/esm2_t6_8M_UR50D"


def write(lines):
    Path("a.txt").write_text("\n".join(lines), "utf-8")


@pytest.mark.parametrize("level", ["sentence", "word"])
def test_unknown_text_is_refused_before_anything_is_stored(target, level):
    write(AMHARIC)
    flags = [*target, f"--level={level}", "--out=x.npy"]
    error = fail("encode", "a.txt", *flags, "--on-error=skip")
    assert re.match(r"embank: a.txt:1: .* unknown token for 8\d% of the characters", error)
    assert f'as in "{AMHARIC[0]}"' in error
    assert (list_views("store"), Path("x.npy").exists()) == ([], False)

    assert "1000 misses" in succeed("encode", "a.txt", *flags, "--allow-unknown")


def test_some_unknown_text_passes_and_leaves_no_other_view(target):
    mixed = [f"{first} {second}" for first, second in zip(ENGLISH, AMHARIC, strict=True)]
    assert "0 hits, 1000 misses" in succeed("encode", "-", *target, input="\n".join(mixed))
    assert [view["entries"] for view in list_views("store")] == [1000]


def test_the_check_starts_where_the_stored_inputs_end(target):
    write(ENGLISH[:256])
    succeed("encode", "a.txt", *target)
    write(ENGLISH[:256] + AMHARIC)
    assert "a.txt:257: the tokenizer" in fail("encode", "a.txt", *target)
    assert count_entries("store") == 256


def test_a_run_that_computes_nothing_starts_no_worker(target, tiny, serve):
    daemon = serve(tiny)
    flags = [f"--model={tiny}", f"--store={daemon.store}"]
    write(AMHARIC)
    assert "1000 to compute" in succeed("encode", "a.txt", *flags, "--dry-run")
    assert daemon.status().model_loads == 0
    succeed("encode", "a.txt", *flags, "--allow-unknown")
    daemon.restart()
    assert "1000 hits" in succeed("encode", "a.txt", *flags)
    assert daemon.status().model_loads == 0


def test_a_sequence_that_is_one_unknown_word_gets_spaces_as_its_remedy(target):
    Path("a.fasta").write_text(">a\n" + "MKTAYIAKQR\n" * 20)
    assert "pass --residues prottrans" in fail("encode", "a.fasta", *target)
    assert "1 misses" in succeed("encode", "a.fasta", *target, "--residues=prottrans")


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (ESM, "Rain hit Oslo, and the trams stood still."),
        ("google-t5/t5-small", "今天北京下了一场大雨, 路上的行人很少。"),
    ],
    ids=["prose under ESM-2", "Chinese under T5"],
)
def test_a_model_for_other_text_is_refused(target, model, text):
    write([text] * 3)
    assert "Pick a model that was made for such text" in fail(
        "encode", "a.txt", f"--model={model}", "--store=store"
    )
