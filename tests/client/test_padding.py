"""Padding that does not fit in memory is an error that names its cause."""

import contextlib
import resource

import psutil
import pytest
import torch

import embank
import embank.torch
from embank._arrays import _memory

SHORT = ["a"] * 100
TEXTS = [*SHORT, "a " * 31_998, *["a"] * 155]
NAMED = r"input 100: it has 32000 rows: padding 256 inputs to 32000 rows takes [\d.]+ GB of memory"


@contextlib.contextmanager
def address_space_left(size):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def make_view(bank, **options):
    """At float32, TEXTS take 4.2 GB padded, and 17 MB packed."""
    view = bank.view(level="token", layers="all", overflow="window", **options)
    assert view.warm(TEXTS, progress=False).inputs == 256
    return view


@pytest.mark.parametrize(
    "pad",
    [
        lambda view: view.get(TEXTS, padded=True),
        lambda view: view.get(TEXTS).padded(),
        lambda view: view.get(TEXTS).to_torch(),
        lambda view: list(view.batches(TEXTS, 256, shuffle=True, padded=True, prefetch=0)),
        lambda view: embank.Stack([view, view]).get(TEXTS, padded=True),
        lambda view: embank.torch.Collate(view)(TEXTS),
        lambda view: embank.torch.Embedding(view)(TEXTS),
    ],
    ids=["get", "padded", "to_torch", "batches", "stack", "Collate", "Embedding"],
)
def test_one_long_input_among_short_ones_is_named(bank, pad):
    view = make_view(bank)
    with address_space_left(2 << 30), pytest.raises(embank.InputError, match=NAMED) as raised:
        pad(view)
    assert list(raised.value.failures) == [100]


def test_a_pad_to_that_is_too_large_is_named(daemon, way):
    view = daemon.client(way).view(level="token")
    with pytest.raises(embank.Error, match=r"100 inputs to 4000000000 rows takes .* Lower pad_to"):
        view.get(SHORT, pad_to=4_000_000_000)
    assert view.get([], pad_to=4_000_000_000).padded()[1].shape == (0, 4_000_000_000)


def test_only_what_is_written_must_be_free(bank, monkeypatch):
    """Zeros take no memory until a conversion writes them, and then the kernel would kill."""
    monkeypatch.setattr(_memory, "measure", lambda: _memory.Room(total=16e9, free=1e9))
    view, narrow = make_view(bank), make_view(bank, dtype="int8")
    batch = view.get(TEXTS, padded=True)
    x, mask = batch.to_torch()
    assert torch.equal(x[100], torch.from_numpy(view.get(TEXTS[100:101]).values))
    assert (x.shape, mask.shape) == ((256, 32_000, 128), (256, 32_000))
    for convert in (
        lambda: batch.to_torch(dtype=torch.float16),
        narrow.get(TEXTS).padded,
        narrow.get(TEXTS).to_torch,
        make_view(bank, dtype="bfloat16").get(TEXTS).padded,
        embank.Stack([view, view]).get(TEXTS).padded,
        embank.Stack([view, view]).get(TEXTS).to_torch,
    ):
        with pytest.raises(embank.InputError, match=f"{NAMED}, and this process has 1.0 GB left"):
            convert()


@pytest.mark.parametrize(
    ("membership", "files", "room"),
    [
        ("0::/job/step", {"job/step/memory.max": "max"}, (8192, 4096)),
        (
            "0::/job/step",
            {
                "job/memory.max": "3000",
                "job/memory.current": "2500",
                "job/memory.stat": "anon 1000\nactive_file 1000\ninactive_file 500",
            },
            (3000, 2000),
        ),
        (
            "4:memory:/hidden/by/the/container\n1:cpu:/",
            {
                "memory/memory.limit_in_bytes": "7000",
                "memory/memory.usage_in_bytes": "1000",
                "memory/memory.stat": "total_active_file 0\ntotal_inactive_file 0",
            },
            (7000, 4096),
        ),
    ],
    ids=["no limit", "version 2", "version 1"],
)
def test_the_tightest_limit_counts(tmp_path, membership, files, room):
    meminfo = "MemTotal: 8 kB\nMemAvailable: 4 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB"
    for name, text in {"meminfo": meminfo, "self/cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert _memory.measure(proc=tmp_path, cgroups=tmp_path) == room
