"""A model that does not fit its worker's memory."""

import re
import time
from pathlib import Path

import torch
import transformers

import embank
from gpu_check.architectures import make_config
from gpu_check.exactness import save_with_numbers
from gpu_check.memory import MIB, Card
from gpu_check.shapes import least_cosine

LIMIT = 768 * MIB
# What the limit does not cover.
CUDA_CONTEXT = 1024 * MIB
LENGTH = 64


def write_model(folder):
    """1.1 GiB in bfloat16, in 48 layers."""
    sizes = {"hidden_size": 1024, "d_ff": 2560, "d_kv": 64, "num_attention_heads": 16}
    config = make_config("mt5", vocab_size=1000, num_hidden_layers=48, **sizes)
    torch.manual_seed(0)
    model = transformers.AutoModelForTextEncoding.from_config(config, dtype=torch.bfloat16)
    return save_with_numbers(model, folder, pad_token="<pad>")


def peak_resident(bank):
    status = Path(f"/proc/{bank.status().worker_pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


def check_streaming(device, folder):
    """A model that runs one layer at a time"""
    model = write_model(folder / "model")
    used_by = peak_resident if device == "cpu" else Card(device).used_by
    count = 4 if device == "cpu" else 2048
    texts = [" ".join(str(2 + (n + i * i) % 997) for i in range(5 + n % 50)) for n in range(count)]
    results = []
    for name, limit in [("streamed", LIMIT), ("whole", None)]:
        with embank.launch(model, folder / name, device=device, memory=limit) as bank:
            view = bank.view(level="token", max_tokens=LENGTH, padding="masked", dtype="bfloat16")
            view.get(["7"])
            start = time.monotonic()
            view.warm(texts, progress=False)
            rate, used = count * LENGTH / (time.monotonic() - start), used_by(bank)
            print(f"{name}: {rate:,.0f} tokens a second, and {used // MIB} MiB")
            results.append(view.get(texts[:64]).values)
            streams = "one layer at a time" in (folder / name / "daemon.log").read_text()
            assert streams == (limit is not None)
            assert not streams or used < LIMIT + CUDA_CONTEXT * (device != "cpu")
    assert least_cosine(*results) > 0.999
