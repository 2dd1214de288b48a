"""A head that labels each residue of a protein, on the frozen states of ESM-2.

python residue_head.py [--data FOLDER]

The folder has train.fasta and dev.fasta. After its id, each header has a letter for each residue,
which is its label. The default sequences are synthetic, and a rule has made their labels.
"""

import argparse
import subprocess
from pathlib import Path

import torch
from torch import nn

import embank


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data" / "proteins")
    parser.add_argument("--model", default="facebook/esm2_t6_8M_UR50D")
    parser.add_argument("--store", default="bank")
    parser.add_argument("--epochs", type=int, default=5)
    flags = parser.parse_args()

    # At word level, each residue is a word. A second run finds every vector stored.
    options = [f"--model={flags.model}", f"--store={flags.store}", "--level=word"]
    for part in ("train", "dev"):
        dataset = [f"--dataset=proteins/{part}", "--keep=id,labels=description"]
        fasta = flags.data / f"{part}.fasta"
        subprocess.run(["embank", "encode", fasta, *options, *dataset], check=True)

    bank = embank.launch([flags.model], flags.store)
    view = bank.view(flags.model, level="word")
    train, dev = bank.dataset("proteins/train"), bank.dataset("proteins/dev")
    classes = sorted(set("".join(train.columns["labels"])))

    def to_tensors(batch: embank.Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The residues of all its proteins, one after another, and their labels."""
        labels = batch.columns["labels"]
        for name, own, length in zip(batch.columns["id"], labels, batch.lengths, strict=True):
            if len(own) != length:
                raise SystemExit(f"{name} has {length} residues and {len(own)} labels.")
        numbers = [classes.index(label) for label in "".join(labels)]
        return torch.tensor(batch.values), torch.tensor(numbers)

    torch.manual_seed(0)
    head = nn.Linear(view.width, len(classes))
    optimizer = torch.optim.Adam(head.parameters(), lr=0.01)
    batches = view.batches(train, 4, shuffle=True)
    for epoch in range(flags.epochs):
        losses = []
        for x, y in map(to_tensors, batches):
            loss = nn.functional.cross_entropy(head(x), y)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            losses.append(loss.item())
        print(f"Epoch {epoch}: loss {sum(losses) / len(losses):.3f}")

    with torch.no_grad():
        right = [head(x).argmax(1) == y for x, y in map(to_tensors, view.batches(dev, 16))]
    print(f"Dev accuracy: {torch.cat(right).float().mean():.3f}")


if __name__ == "__main__":
    main()
