"""A card that is idle, and a card that is full. A rehearsal has the worker's RAM in its place."""

import contextlib
import re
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
        status = Path(f"/proc/{pid}/status").read_text() if pid else "VmData: 0"
        return int(re.search(r"VmData:\s*(\d+)", status)[1]) << 10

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


def check_recovery(device, folder):
    """Recovery from a full device"""
    memory, model = memory_of(device), write_model("MiniLM-L6", folder)
    passages = draw_texts(8 if device == "cpu" else 512, range(300, 400), 0)
    with embank.launch(model, folder / "store", device=device) as bank:
        view = bank.view(level="token")
        view.get(["Rain"])
        with memory.filled(bank):
            assert view.get(["Rain"]).hits == 1
            try:
                view.get(passages)
                print("While it was full, the misses were computed.")
            except embank.Error as error:
                print(f"While it was full, the misses failed: {str(error)[:200]}")
        found = view.get(passages)[0]
        expected = bank.view(level="token", precision="float32").get(passages[:1])[0]
    cosine = least_cosine(found, expected)
    print(f"Afterwards all were served, with a cosine to float32 of {cosine:.5f} or more.")
    assert cosine > 0.999
