"""A trainer on the same device as the worker."""

import torch

import embank
from gpu_check.shapes import draw_texts, write_model

EPOCHS = 40
TEXTS_PER_TOPIC = 128


def check_training(device, folder):
    """A head that trains beside the worker"""
    texts = [
        text
        for topic in ("weather", "sport")
        for text in draw_texts(TEXTS_PER_TOPIC, range(20, 40), 0, topic)
    ]
    labels = (torch.arange(len(texts)) // TEXTS_PER_TOPIC).to(device)
    with embank.launch(write_model("MiniLM-L6", folder), folder / "store", device=device) as bank:
        view = bank.view(level="token", dtype="float16")
        head = torch.nn.Linear(view.width, 2).to(device)
        optimizer = torch.optim.Adam(head.parameters(), 0.01)
        batches = view.batches(texts, batch_size=32, shuffle=True, padded=True)
        for epoch in range(EPOCHS):
            right = 0
            for batch in batches:
                states, mask = batch.to_torch(device)
                scores = head(states.float().sum(1) / mask.sum(1, keepdim=True))
                wanted = labels[batch.indices.tolist()]
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(scores, wanted).backward()
                optimizer.step()
                right += int((scores.argmax(1) == wanted).sum())
            if epoch in (0, EPOCHS - 1):
                print(f"Epoch {epoch + 1}: {right} of {len(texts)} right")
        assert bank.status().computed == len(texts), "a text was not computed just once"
    assert right > 0.9 * len(texts)
