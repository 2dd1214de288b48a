"""Corpora, daemons, timing and tables, for all the benchmarks."""

import contextlib
import dataclasses
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil
from numpy.typing import NDArray

import embank

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "build" / "bench"
CORPORA = Path(os.environ.get("EMBANK_CORPORA", ROOT / "corpora"))
BERT = "google-bert/bert-base-cased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
THREADS = len(os.sched_getaffinity(0))
# By their flags in /proc/cpuinfo.
INSTRUCTION_SETS = {
    "AVX2": {"avx2"},
    "AVX-512": {"avx512f"},
    "VNNI": {"avx512_vnni", "avx_vnni"},
    "BF16": {"avx512_bf16"},
    "AMX": {"amx_bf16"},
}

Array = NDArray[Any]


@dataclasses.dataclass
class Context:
    corpora: Path
    scratch: Path
    charts: Path | None = None
    every: int = 1
    turns: int | None = None  # Instead of a benchmark's own number.
    only: str = ""

    def corpus(self, name: str) -> Path:
        if not (self.corpora / name).exists():
            raise SystemExit(
                f"{self.corpora} has no {name}. See docs/benchmarks.md, and pass --corpora."
            )
        return self.corpora / name

    def texts(self, name: str) -> list[str]:
        return re.findall(r"^# text = (.*)$", self.corpus(name).read_text("utf-8"), re.MULTILINE)

    def distinct_texts(self) -> list[str]:
        """Of the English dev file. A store computes a repeated text once, so peers do too."""
        return list(dict.fromkeys(self.texts("en_ewt-ud-dev.conllu")))

    def passages(self, tokenizer: Any, length: int = 256) -> list[str]:
        """The same texts' words, in order, as passages of exactly `length` WordPiece tokens."""
        words = " ".join(self.distinct_texts()).split()
        passages, passage, room = [], [], length - 2
        for word, ids in zip(
            words, tokenizer(words, add_special_tokens=False).input_ids, strict=True
        ):
            if len(ids) <= room:
                passage.append(word)
                room -= len(ids)
            if room == 0:
                passages.append(" ".join(passage))
                passage, room = [], length - 2
        return passages

    def sentences(self, name: str) -> list[list[str]]:
        word = r"^\d+\t([^\t]+)" if name.endswith(".conllu") else r"^([^\t\n]+)\t"
        blocks = re.split(r"\n\t?\n", self.corpus(name).read_text("utf-8"))
        return [words for block in blocks if (words := re.findall(word, block, re.MULTILINE))]

    def tags(self, name: str) -> list[str]:
        """Each word's part of speech."""
        text = self.corpus(name).read_text("utf-8")
        return re.findall(r"^\d+\t[^\t]+\t[^\t]+\t(\w+)", text, re.MULTILINE)

    def english_sentences(self) -> list[list[str]]:
        """Each distinct one once, because a store keeps it once."""
        names = (
            "en_ewt-ud-dev.conllu",
            "en_ewt-ud-test.conllu",
            "wnut17train.conll",
            "emerging.dev.conll",
        )
        distinct = dict.fromkeys(tuple(words) for name in names for words in self.sentences(name))
        return [list(words) for words in distinct]


def instruction_sets() -> list[str]:
    """Those of this CPU that decide how fast a matrix product is."""
    present = set(Path("/proc/cpuinfo").read_text().split())
    return [name for name, flags in INSTRUCTION_SETS.items() if flags & present]


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = psutil.virtual_memory().total / 2**30
    sets = ", ".join(instruction_sets()) or "no AVX2"
    return f"{name[1] if name else 'CPU'} ({sets}), {THREADS} cores, {memory:.0f} GiB"


def _status_bytes(pid: int, *fields: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 for field in fields)


def peak_memory(pid: int) -> int:
    """With the page cache's pages that it has mapped."""
    return _status_bytes(pid, "VmHWM")


def own_memory(pid: int) -> int:
    """What it has now, with its page tables. The page cache and clients' batches don't count."""
    return _status_bytes(pid, "RssAnon", "VmPTE")


@dataclasses.dataclass
class Daemon:
    bank: embank.Client
    tcp_address: str
    process: subprocess.Popen[str]

    def peak_memory(self) -> int:
        return peak_memory(self.process.pid)


@contextlib.contextmanager
def serve(store: Path, model: str, *flags: str, synthetic: bool = False) -> Iterator[Daemon]:
    command = [
        "embank",
        "serve",
        f"--store={store}",
        f"--model={model}",
        "--listen=127.0.0.1:0",
        *flags,
    ]
    if synthetic:
        command.append(f"--worker-program={PROGRAMS / 'synthetic-worker'}")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            for line in process.stderr:
                if "listening on" in line:
                    address = line.split()[-1]
                    break
                if "serving" not in line:
                    print(line, end="")
            else:
                raise SystemExit("the daemon did not start")
            with embank.Client(f"unix:{store}/embank.sock") as bank:
                yield Daemon(bank, address, process)
        finally:
            process.terminate()
            process.communicate()


def word_view(bank: embank.Client) -> embank.View:
    """3,072 float16 a word."""
    return bank.view(BERT, level="word", layers=[-1, -2, -3, -4], dtype="float16")


def drain(batches: Iterable[Any]) -> None:
    for _ in batches:
        pass


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Median seconds. They take turns, after a round to warm up, so all meet the same noise."""
    times: dict[str, list[float]] = {}
    for _ in range(1 + rounds):
        for name, work in contenders.items():
            times.setdefault(name, []).append(seconds(work))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n", flush=True)


def print_rates(title: str, payload: int, times: Mapping[str, float]) -> None:
    """The first is the peer."""
    peer = next(iter(times.values()))
    print_table(
        (title, "GB/s", "Ratio"),
        [(name, f"{payload / t / 1e9:.2f}", f"{peer / t:.2f}") for name, t in times.items()],
    )
