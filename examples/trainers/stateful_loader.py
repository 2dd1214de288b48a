"""A classifier fed by torchdata's StatefulDataLoader. Run it again, and it resumes.

torchrun --standalone --nproc-per-node 2 stateful_loader.py
"""

import torch
from common import count_classes, define, parse_flags
from torch import distributed, nn
from torchdata.stateful_dataloader import StatefulDataLoader

import embank
from embank.torch import IterableBatches


def collate(batch: embank.Batch) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.as_tensor(batch.values), torch.as_tensor(batch.columns["label"])


def main() -> None:
    flags = parse_flags(__doc__)
    gpus = torch.cuda.device_count()
    distributed.init_process_group("nccl" if gpus else "gloo")
    device = torch.device(f"cuda:{distributed.get_node_local_rank()}" if gpus else "cpu")
    bank = embank.launch([flags.model], flags.store)
    view, train = bank.view(flags.model), define(bank, flags.data / "train.json")
    batches = view.batches(train, 4, shuffle=True, rank="auto")
    loader = StatefulDataLoader(IterableBatches(batches), batch_size=None, collate_fn=collate)

    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(
        nn.Linear(view.width, count_classes(train)).to(device)
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    flags.out.mkdir(exist_ok=True)
    path, first_epoch, step = flags.out / "last.pt", 0, 0
    if path.exists():
        saved = torch.load(path, device, weights_only=True)
        first_epoch, step = saved["epoch"], saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    for epoch in range(first_epoch, flags.epochs):
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x.to(device)), y.to(device))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            step += 1
            if distributed.get_rank() == 0 and step % flags.save_every == 0:
                # Rank 0's state does for all ranks, and for any number of them.
                saved = {name: part.state_dict() for name, part in parts.items()}
                torch.save({**saved, "epoch": epoch, "step": step}, flags.out / "partial.pt")
                (flags.out / "partial.pt").replace(path)
                print(f"Epoch {epoch}, step {step}: loss {loss.item():.3f}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
