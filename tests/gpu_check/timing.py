"""Texts to sentence vectors in real shapes, with random weights, beside sentence-transformers."""

import contextlib
import functools
import json
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch
import transformers
from sentence_transformers import SentenceTransformer

from gpu_check.forward import Forward

# As in the worker.
BATCH_TOKENS = 16384
STREAMS = 2
CHUNK_TEXTS = 1024


class Pipeline:
    """Tokenizes on one thread, while each of the others runs batches on a stream of its own."""

    def __init__(self, forward, tokenizer, device):
        self._forward, self._tokenizer = forward, tokenizer.backend_tokenizer
        self._own = threading.local()
        self._threads = ThreadPoolExecutor(STREAMS, initializer=self._start, initargs=[device])

    def _start(self, device):
        self._own.stream = contextlib.nullcontext()
        if device != "cpu":
            self._own.stream = torch.cuda.stream(torch.cuda.Stream(device))

    def _batches(self, texts):
        batch, tokens = [], 0
        for first in range(0, len(texts), CHUNK_TEXTS):
            for encoding in self._tokenizer.encode_batch_fast(texts[first : first + CHUNK_TEXTS]):
                if tokens + len(encoding) > BATCH_TOKENS:
                    yield batch
                    batch, tokens = [], 0
                batch.append(encoding.ids)
                tokens += len(encoding)
        yield batch

    def _run(self, batch):
        with self._own.stream:
            return torch.from_numpy(self._forward.means(batch))

    def __call__(self, texts):
        return torch.cat(list(self._threads.map(self._run, self._batches(texts))))


def _race(contenders, texts):
    """Median seconds, and the vectors. The first round warms up."""
    times, vectors = {name: [] for name in contenders}, {}
    for _ in range(3):
        for name, encode in contenders.items():
            start = time.perf_counter()
            vectors[name] = torch.as_tensor(encode(texts)).float()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[1:]) for name, each in times.items()}, vectors


def time_shape(library, folder, device):
    """Prints a table, and returns whether all contenders agree."""
    is_gpu = device != "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(folder))
    with tempfile.TemporaryDirectory() as saved:
        model.save_pretrained(saved)
        tokenizer.save_pretrained(saved)
        peer = SentenceTransformer(saved, device=device)
        peer.to(torch.float16 if is_gpu else torch.float32)
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.no_truncation()

    contenders = {
        f"sentence-transformers, batches of {size}": functools.partial(peer.encode, batch_size=size)
        for size in ((32, 128, 512) if is_gpu else (32,))
    }
    spec = json.loads((folder / "spec.json").read_text())
    precisions = ["float16" if is_gpu else "float32"]
    if is_gpu and torch.cuda.get_device_capability(device) >= (8, 0):
        precisions.append("bfloat16")
    for precision in precisions:
        forward = Forward(library, spec, model, device, precision)
        contenders[f"embank, {precision}"] = Pipeline(forward, tokenizer, device)
    if is_gpu:
        torch.cuda.synchronize(device)

    agree = True
    for kind, corpus in json.loads((folder / "texts.json").read_text()).items():
        texts = corpus * 10 if is_gpu else corpus[::60]
        times, vectors = _race(contenders, texts)
        best = min((name for name in times if not name.startswith("embank")), key=times.get)
        print(f"\n| {folder.name}, {len(texts)} {kind} | Seconds | Ratio | Mean cosine |")
        print("| --- | --- | --- | --- |")
        for name, seconds in times.items():
            cosine = float(torch.cosine_similarity(vectors[name], vectors[best]).mean())
            print(f"| {name} | {seconds:.3f} | {times[best] / seconds:.2f} | {cosine:.5f} |")
            agree &= cosine >= 0.999
    return agree
