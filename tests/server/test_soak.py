"""A short soak, and that a soak can fail."""

import copy
import signal
import sys

import numpy as np
import pytest

from support.programs import ROOT

sys.path.append(str(ROOT))
from bench.soak import reference as soak_reference
from bench.soak import runner as soak
from bench.soak import usage as soak_usage


@pytest.fixture(scope="module")
def reference(tiny):
    return soak_reference.compute(str(tiny), 200, seed=0)


@pytest.fixture
def run(tiny, reference, tmp_path):
    def call(reference=reference, **changes):
        brief = {"model": str(tiny), "duration": 2, "clients": 3, "kills": 0}
        soak.soak(soak.Settings(**{**brief, **changes}), reference, tmp_path)

    return call


def test_clients_ride_out_kills(run, capsys):
    run(duration=8, clients=12, kills=4)
    assert "Kills: 2 of the daemon, 2 of the worker." in capsys.readouterr().out


def test_without_kills_it_reports_usage(run, capsys):
    run(pace=10)
    printed = capsys.readouterr().out
    assert all(
        f"| {process}, {measure} |" in printed
        for process in ("daemon", "worker")
        for measure in ("MiB", "threads", "other descriptors")
    )


@pytest.mark.parametrize("level", soak_reference.VIEWS)
def test_one_value_that_is_a_fiftieth_off_is_noticed(bank, reference, level):
    view = bank.view(level=level, **soak_reference.VIEWS[level])
    numbers = [7, 3, 12_345]
    for padded in (False, True):
        batch = view.get([reference.input(level, number) for number in numbers], padded=padded)
        reference.check(level, numbers, batch, padded)
        for factor in (0.02, np.nan):
            changed = copy.deepcopy(reference)
            row = changed.rows[level][3][-1]
            row[5] += factor * np.abs(row).max()
            with pytest.raises(soak_reference.WrongReply, match="a wrong vector"):
                changed.check(level, numbers, batch, padded)


def test_a_wrong_vector_fails_it(run, reference):
    changed = copy.deepcopy(reference)
    changed.rows["sentence"][:2] = reference.rows["sentence"][1::-1]
    with pytest.raises(soak.Failure, match="a wrong vector at sentence level"):
        run(changed)


@pytest.mark.crashes(r"worker \d+ exited with status 1")
def test_a_failed_epoch_fails_it(run):
    with pytest.raises(soak.Failure, match=r"(?s)an epoch of client .* failed: .*InputError"):
        run(flags=["--worker-program=/bin/false"])


def test_a_hang_fails_it(run, monkeypatch):
    learn_port = soak.Daemon.learn_port

    def freeze(daemon):
        learn_port(daemon)
        daemon.process.send_signal(signal.SIGSTOP)

    monkeypatch.setattr(soak.Daemon, "learn_port", freeze)
    with pytest.raises(soak.Failure, match="hangs: no reply in 2 s"):
        run(hang=2)


def test_growth_is_told_from_a_cache_that_fills():
    assert soak_usage.levels_off("MiB", [min(4 * step, 200) + step % 7 for step in range(200)])
    assert not soak_usage.levels_off("MiB", [200 + step / 4 for step in range(200)])
