"""embank's main job: encode a corpus once, serve it, and train a head with no encoder in sight."""

import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

import embank

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
FILES = sorted((Path(__file__).parent / "corpus").glob("*.txt"))
EPOCHS = 20


def encode(store: Path) -> float:
    """Returns the seconds that it took, without any download."""
    command = ["embank", "encode", *map(str, FILES), "--model", MODEL, "--store", str(store)]
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    seconds = re.search(r"in ([\d.]+) s", finished.stdout)
    if finished.returncode or not seconds:
        sys.exit("The demo could not encode its corpus.")
    print("  ", finished.stdout, end="")
    return float(seconds[1])


def train(view: embank.View) -> None:
    examples = [
        (text, topic)
        for topic, file in enumerate(FILES)
        for text in file.read_text("utf-8").splitlines()
    ]
    held_out = examples[::4]
    texts, topics = zip(*(example for example in examples if example not in held_out), strict=True)
    labels = torch.tensor(topics)

    torch.manual_seed(0)
    head = torch.nn.Linear(view.width, len(FILES))
    optimizer = torch.optim.Adam(head.parameters(), lr=0.02)
    batches = view.batches(texts, batch_size=16, shuffle=True, seed=0)
    start = time.perf_counter()
    for _ in range(EPOCHS):
        for batch in batches:
            loss = torch.nn.functional.cross_entropy(
                head(torch.from_numpy(batch.values)), labels[batch.indices]
            )
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
    print(f"   {EPOCHS} epochs in {time.perf_counter() - start:.2f} s")

    texts, topics = zip(*held_out, strict=True)
    predicted = head(torch.from_numpy(view.get(texts).values)).argmax(1)
    right = int((predicted == torch.tensor(topics)).sum())
    print(f"   {right} of {len(held_out)} held-out sentences get the right topic")


def main() -> None:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    with tempfile.TemporaryDirectory(prefix="embank-demo-") as folder:
        store = Path(folder) / "store"
        print(f"1. Encoding a small corpus with {MODEL}")
        cold = encode(store)
        print("2. Encoding it again")
        warm = encode(store)

        print("3. Training a PyTorch head from the daemon")
        address = f"unix:{folder}/embank.sock"
        command = ["embank", "serve", "--model", MODEL, "--store", str(store), "--listen", address]
        with subprocess.Popen([*command, "--log-file", f"{folder}/log"]) as daemon:
            try:
                with embank.Client(address, connect_timeout=60) as bank:
                    train(bank.view(MODEL))
                    status = bank.status()
            finally:
                daemon.terminate()

    requested = status.hits + status.misses
    worker = f"process {status.worker_pid}" if status.worker_pid else "none is running"
    example = shlex.quote(
        str(FILES[0].relative_to(Path.cwd()) if FILES[0].is_relative_to(Path.cwd()) else FILES[0])
    )
    print(
        f"""
Cold: {cold:.3f} s. Warm: {warm:.3f} s.
Hit rate in training: {status.hits / requested:.0%} of {requested} inputs.
Worker: {worker}; training started {status.worker_starts}.

Try next:
  ./dev run embank encode {example} --model {MODEL} --store bank --out vectors.npy
  ./dev run embank get "Rain hit Oslo" --model {MODEL} --store bank --dimensions 4
  ./dev run python -c 'import embank; print(embank.launch([], "bank").view().get(["Hi"]).values)'
  ./dev run embank serve --store bank --listen unix:/tmp/embank.sock
""",
        end="",
    )


if __name__ == "__main__":
    main()
