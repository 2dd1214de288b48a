"""A store twenty times its cache: filling it, and reading it with and without the page cache."""

import itertools
import os
import resource
import statistics
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench import common, peers

STORE_BYTES = 10 * 10**9
WIDTH = 3072
CACHE = "--cache-size=512MB"
CACHE_BYTES = 512 << 20
ROUNDS = 3


def make_sentences(context: common.Context) -> list[list[str]]:
    """The English corpora over and over, with a serial number in each sentence's first word."""
    sentences: list[list[str]] = []
    payload = 0
    for words in itertools.cycle(context.english_sentences()):
        sentences.append([f"{words[0]}{len(sentences)}", *words[1:]])
        payload += len(words) * WIDTH * 2
        if payload >= STORE_BYTES:
            break
    return sentences


def write_plainly(path: Path, size: int) -> None:
    block = np.random.default_rng(0).bytes(4 << 20)
    with path.open("wb", buffering=0) as file:
        for done in range(0, size, len(block)):
            file.write(block[: size - done])
        os.fsync(file.fileno())


def empty_page_cache(paths: Iterable[Path]) -> None:
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fill_page_cache(paths: Iterable[Path]) -> None:
    block = bytearray(4 << 20)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            while file.readinto(block):
                pass


def files_of(store: Path) -> list[Path]:
    return [path for path in store.rglob("*") if path.is_file()]


def fill(store: Path, flat: Path, sentences: list[list[str]], payload: int) -> None:
    plain = common.seconds(lambda: write_plainly(flat, payload))
    empty_page_cache([flat])
    blocks_before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
    with common.serve(store, common.BERT, CACHE, synthetic=True) as daemon:
        start = time.perf_counter()
        common.word_view(daemon.bank).warm(sentences, progress=False)
        memory = daemon.peak_memory()
    os.sync()
    filling = time.perf_counter() - start
    written = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks_before) * 512
    on_disk = sum(path.stat().st_blocks * 512 for path in files_of(store))
    common.print_rates(
        "Writing, until synced", payload, {"a plain sequential write": plain, "embank": filling}
    )
    print(f"\nBytes written per byte stored: {written / payload:.3f}")
    print(f"Bytes on disk per byte stored: {on_disk / payload:.3f}")
    print(f"The daemon's peak memory: its budget {(memory - CACHE_BYTES) / 1e6:+.0f} MB")


def run(context: common.Context) -> None:
    sentences = make_sentences(context)
    lengths = [len(words) for words in sentences]
    payload = sum(lengths) * WIDTH * 2
    print(f"{len(sentences)} sentences, {payload / 1e9:.1f} GB")
    store, flat = context.scratch / "store", context.scratch / "memmap"
    fill(store, flat, sentences, payload)

    memory = 0
    for state, prepare in (("warm", fill_page_cache), ("emptied", empty_page_cache)):
        times: dict[str, list[float]] = {"np.memmap": [], "embank, view.batches": []}
        for _ in range(ROUNDS):
            empty_page_cache([flat])  # Both may not fit in memory at once.
            with common.serve(store, common.BERT, CACHE) as daemon:
                prepare(files_of(store))
                groups = []
                start = time.perf_counter()
                for batch in common.word_view(daemon.bank).batches(
                    sentences, 32, shuffle=True, padded=True
                ):
                    batch.padded()
                    groups.append(batch.indices.tolist())
                times["embank, view.batches"].append(time.perf_counter() - start)
                memory = max(memory, daemon.peak_memory())
                if daemon.bank.status().misses:
                    raise SystemExit("the store lost entries")
            empty_page_cache(files_of(store))
            prepare([flat])
            start = time.perf_counter()
            common.drain(map(peers.Memmap(flat, lengths, WIDTH).padded, groups))
            times["np.memmap"].append(time.perf_counter() - start)
        medians = {name: statistics.median(each) for name, each in times.items()}
        common.print_rates(f"One padded epoch, page cache {state}", payload, medians)
    print(f"\nThe daemon's peak memory: its budget {(memory - CACHE_BYTES) / 1e6:+.0f} MB")
