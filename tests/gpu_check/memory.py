"""A card that is idle, and a card that is full. A rehearsal has the worker's RAM in its place."""

import contextlib
import resource
import time
from pathlib import Path

import torch

import embank
from gpu_check.shapes import draw_texts, least_cosine, write_model

MIB = 1 << 20


class Card:
    def __init__(self, device):
        self._device = device
        self._free_at_first = self._free()

    def _free(self):
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(self._device)[0]

    def used_by(self, _bank):
        """By any other process, so the card must have no other users."""
        return self._free_at_first - self._free()

    @contextlib.contextmanager
    def filled(self, _bank):
        blocks, size = [], self._free()
        while size >= 2 * MIB:
            try:
                blocks.append(torch.empty(size, dtype=torch.uint8, device=self._device))
            except torch.OutOfMemoryError:
                size //= 2
        try:
            yield
        finally:
            blocks.clear()
            torch.cuda.empty_cache()


class WorkersRam:
    def used_by(self, bank):
        pid = bank.status().worker_pid
        try:
            return int(Path(f"/proc/{pid}/statm").read_text().split()[5]) * resource.getpagesize()
        except OSError:
            return 0

    @contextlib.contextmanager
    def filled(self, bank):
        pid, unlimited = bank.status().worker_pid, resource.RLIM_INFINITY
        resource.prlimit(pid, resource.RLIMIT_DATA, (self.used_by(bank), unlimited))
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(pid, resource.RLIMIT_DATA, (unlimited, unlimited))


def memory_of(device):
    return WorkersRam() if device == "cpu" else Card(device)


def check_idle(device, folder):
    """The memory of an idle daemon"""
    memory, model = memory_of(device), write_model("MiniLM-L6", folder)
    texts = draw_texts(64, range(5, 35), 0)
    with embank.launch(model, folder / "store", device=device, idle_timeout=3) as bank:
        bank.view().get(texts)
        busy = memory.used_by(bank)
        deadline = time.monotonic() + 30
        while memory.used_by(bank) > 8 * MIB and time.monotonic() < deadline:
            time.sleep(0.5)
        assert bank.view().get(texts).hits == len(texts)
        idle = memory.used_by(bank)
    print(f"{busy // MIB} MiB after misses, and {idle // MIB} MiB once idle and serving hits")
    assert busy > 40 * MIB, "the weights were not on the device"
    assert idle <= 8 * MIB


def find_error(view, texts):
    try:
        view.get(texts)
    except embank.Error as error:
        return str(error)
    return None


def check_recovery(device, folder):
    """Recovery from a full device"""
    memory, model = memory_of(device), write_model("BERT-base", folder)
    passages = draw_texts(2 if device == "cpu" else 256, range(200, 250), 0)
    with embank.launch(model, folder / "store", device=device) as bank:
        loaded, unloaded = bank.view(), bank.view(precision="int8")
        loaded.get(["Rain"])
        with memory.filled(bank):
            assert loaded.get(["Rain"]).hits == 1
            # Small enough parts of a batch may fit what the worker holds, but more weights can't.
            errors = [find_error(unloaded, passages[:2]), find_error(loaded, passages)]
        print(f"While it was full, loading weights gave: {errors[0]!s:.200}")
        print(f"A large batch gave: {errors[1] or 'its vectors':.200}")
        if device == "cpu":  # Without RAM, a worker may also die, and be replaced.
            assert errors[0] or bank.status().worker_starts > 1
        else:
            assert "out of memory" in errors[0]
        cosine = least_cosine(loaded.get(passages).values[:2], unloaded.get(passages[:2]).values)
    print(f"Afterwards both were served, and agree with a cosine of {cosine:.4f}.")
    assert cosine > 0.99
