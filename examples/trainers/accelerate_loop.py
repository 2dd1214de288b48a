"""A classifier under Accelerate. Run it again after a crash, and it goes on from its checkpoint.

torchrun --standalone --nproc-per-node 2 accelerate_loop.py
"""

import torch
from accelerate import Accelerator
from common import count_classes, define, parse_flags
from torch import nn

import embank


def main() -> None:
    flags = parse_flags(__doc__)
    accelerator = Accelerator(cpu=not torch.cuda.is_available())
    bank = embank.launch([flags.model], flags.store)
    view, train = bank.view(flags.model), define(bank, flags.data / "train.json")
    batches = view.batches(train, 4, shuffle=True, rank="auto")

    torch.manual_seed(0)
    head = nn.Linear(view.width, count_classes(train))
    # The batches need no preparing: they are this rank's share already.
    model, optimizer = accelerator.prepare(head, torch.optim.Adam(head.parameters(), lr=0.01))
    accelerator.register_for_checkpointing(batches)
    step = max((int(each.name[5:]) for each in flags.out.glob("step-*")), default=0)
    if step:
        accelerator.load_state(flags.out / f"step-{step}")

    for epoch in range(batches.epoch, flags.epochs):
        for batch in batches:
            x = torch.as_tensor(batch.values, device=accelerator.device)
            y = torch.as_tensor(batch.columns["label"], device=x.device)
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            accelerator.backward(loss)
            optimizer.step()
            step += 1
            accelerator.print(f"Epoch {epoch}, step {step}: loss {loss.item():.3f}")
            if step % flags.save_every == 0:
                accelerator.save_state(flags.out / "partial")
                accelerator.wait_for_everyone()
                if accelerator.is_main_process:  # So that a crash leaves no half checkpoint.
                    (flags.out / "partial").rename(flags.out / f"step-{step}")
    accelerator.end_training()


if __name__ == "__main__":
    main()
