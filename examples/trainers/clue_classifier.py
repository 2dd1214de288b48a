"""A Chinese classifier of sentences or of pairs, from CLUE's JSON Lines, on several devices.

torchrun --standalone --nproc-per-node 2 clue_classifier.py [--data data/pairs]
python clue_classifier.py    # DataParallel
"""

import argparse
import json
from pathlib import Path

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, DistributedSampler

import embank
from embank.torch import Collate, Dataset

Text = str | tuple[str, str]


def read(path: Path) -> tuple[list[Text], list[str]]:
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
    texts = [r["sentence"] if "sentence" in r else (r["sentence1"], r["sentence2"]) for r in rows]
    return texts, [row["label"] for row in rows]


class Head(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, classes)

    def forward(self, x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """Takes tensors, which DataParallel splits. It would give each device all of a list."""
        scores: torch.Tensor = self.linear(x.sum(1) / mask.sum(1, keepdim=True))
        return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data" / "topics")
    parser.add_argument("--model", default="google-bert/bert-base-chinese")
    parser.add_argument("--store", default="bank")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    # Every rank does this. One of them starts the daemon, and the others join it.
    bank = embank.launch([arguments.model], arguments.store)
    view = bank.view(arguments.model, level="token", overflow="truncate", dtype="float16")

    texts, labels = read(arguments.data / "train.json")
    classes = sorted(set(labels))
    train = Dataset(texts, map(classes.index, labels))
    texts, labels = read(arguments.data / "dev.json")

    gpus = torch.cuda.device_count()
    rank, ranks = 0, 1
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if gpus else "gloo")
        rank, ranks = distributed.get_rank(), distributed.get_world_size()
    device = torch.device(f"cuda:{distributed.get_node_local_rank(0)}" if gpus else "cpu")
    torch.manual_seed(0)
    head = Head(view.width, len(classes)).to(device)
    model = nn.parallel.DistributedDataParallel(head) if ranks > 1 else nn.DataParallel(head)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    # The loader's workers fetch the vectors, before any scatter.
    sampler: DistributedSampler[int] = DistributedSampler(train, ranks, rank)
    loader = DataLoader(
        train, 8, sampler=sampler, collate_fn=Collate(view), num_workers=2, persistent_workers=True
    )
    for epoch in range(arguments.epochs):
        sampler.set_epoch(epoch)
        for batch in loader:
            x, mask, targets = (tensor.to(device) for tensor in batch)
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(model(x, mask), targets))
            optimizer.step()

    right = torch.zeros((), device=device)
    with torch.no_grad():
        for share in view.batches(texts, padded=True, rank="auto", even=False):
            guesses = head(*share.to_torch(device)).argmax(1).tolist()
            right += sum(
                classes[g] == labels[i] for g, i in zip(guesses, share.indices, strict=True)
            )
    if ranks > 1:
        distributed.all_reduce(right)
    if distributed.is_initialized():
        distributed.destroy_process_group()
    if rank == 0:
        print(f"Dev accuracy: {right.item() / len(texts):.3f}, with {type(model).__name__}")


if __name__ == "__main__":
    main()
