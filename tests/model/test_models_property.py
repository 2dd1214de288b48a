"""One or two things in a model's folder are changed. embank must equal the library, or refuse.

EMBANK_TEST_MODEL_EDITS sets the number of cases. Each is seeded by its number. A case is void if
the library itself fails on it, and then does not count.

EMBANK_TEST_MODEL_SEEDS=7,31 runs only those seeds, and keeps their folders.

EMBANK_TEST_MODEL_ARCHITECTURES=t5,esm draws only those, so a seed then stands for another case.

EMBANK_RELEASED_BIN names a folder with the programs of an earlier release. The entries which that
release gets wrong must be out of this one's reach.
"""

import functools
import itertools
import logging
import os
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from support.model_edits.answers import differences
from support.model_edits.bases import Base, build
from support.model_edits.cases import Case
from support.model_edits.library import ask_library
from support.model_edits.report import Report
from support.model_edits.served import Server

CASES = int(os.environ.get("EMBANK_TEST_MODEL_EDITS", "40"))
SEEDS = [int(seed) for seed in os.environ.get("EMBANK_TEST_MODEL_SEEDS", "").split(",") if seed]
RELEASED_BIN = os.environ.get("EMBANK_RELEASED_BIN")

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def libraries_are_quiet_and_offline(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.fixture
def report(capsys):
    """It is printed after a long run even if that is interrupted."""
    report = Report()
    yield report
    if report.failures or SEEDS or "EMBANK_TEST_MODEL_EDITS" in os.environ:
        with capsys.disabled():
            print(f"\n{report}")


def judge(case, reply, expected, unedited, report):
    if reply.crash:
        report.add_failure(case, "crash", reply.crash)
    if not expected:
        report.counts["void"] += 1
    elif reply.crash:
        report.counts["crashed"] += 1
    elif wrong := differences(reply.answers, expected):
        report.counts["wrong"] += 1
        report.add_failure(case, "wrong", next(iter(wrong.values())))
    elif cause := reply.cause_of_refusal(expected):
        is_same = expected.keys() == unedited.keys() and not differences(expected, unedited, 1e-6)
        report.add_refusal(case, cause, is_needless=is_same)
        if case.is_harmless:
            report.add_failure(case, "blocked", cause)
    else:
        report.counts["equal"] += 1


def find_stale(reply, earlier, expected):
    """A wrong answer of `earlier` that would be a hit for `reply` if they shared a store."""
    wrong = differences(earlier.answers, expected)
    stale = [each for each in wrong if reply.view_ids.get(each) == earlier.view_ids[each]]
    return wrong[stale[0]] if stale else None


def judge_release(case, reply, earlier, expected, report):
    if differences(earlier.answers, expected):
        report.earlier["was wrong"] += 1
        if stale := find_stale(reply, earlier, expected):
            report.add_failure(case, "same view id as in the earlier release", stale)
    elif earlier.answers:
        report.earlier["was right"] += 1
        if not reply.refusal and earlier.view_ids.items() - reply.view_ids.items():
            report.add_needless_new_id(case)
    else:
        report.earlier["refused"] += 1


def test_an_edited_folder_gives_the_librarys_vectors_or_is_refused(serve, tmp_path, report):
    first = build(Base("bert"), tmp_path)
    server = Server(serve, first)
    released = RELEASED_BIN and Server(serve, first, Path(RELEASED_BIN, "embank"))

    @functools.cache
    def ask_unedited(base):
        folder = build(base, tmp_path)
        expected, reply = ask_library(base, folder), server.ask(base, folder)
        assert expected, f"the library fails on {base}"
        if fault := reply.cause_of_refusal(expected) or differences(reply.answers, expected):
            report.failures["an unedited folder"].append(f"{base}: {fault}")
        return expected, reply

    for seed in SEEDS or itertools.takewhile(lambda _: report.cases < CASES, itertools.count()):
        case = Case(seed, tmp_path)
        unedited, unedited_reply = ask_unedited(case.base)
        expected = ask_library(case.base, case.folder)
        reply = server.ask(case.base, case.folder)
        judge(case, reply, expected, unedited, report)
        if stale := find_stale(reply, unedited_reply, expected):
            report.add_failure(case, "same view id as the unedited folder", stale)
        if released and expected:
            judge_release(case, reply, released.ask(case.base, case.folder), expected, report)
        if SEEDS:
            report.kept.append(f"{case}\n  is kept in {case.folder}")
        else:
            shutil.rmtree(case.folder)

    if report.failures:
        pytest.fail("the report above lists the failures, with their seeds", pytrace=False)
