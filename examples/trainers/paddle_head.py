"""A PaddlePaddle classifier on ERNIE's states. It needs neither torch nor PaddleNLP.

python paddle_head.py --model nghuyong/ernie-3.0-base-zh
"""

import argparse
import json
from pathlib import Path

import numpy as np
import paddle
from paddle import nn

import embank


def read(path: Path) -> tuple[list[str], list[str]]:
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
    return [row["sentence"] for row in rows], [row["label"] for row in rows]


class Head(nn.Layer):  # type: ignore[misc]
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, classes)

    def forward(self, batch: embank.Batch) -> paddle.Tensor:
        """The mean of each text's states, from the packed rows."""
        device = paddle.get_device()
        states = paddle.from_dlpack(batch).to(device)
        texts = paddle.arange(len(batch)).repeat_interleave(paddle.to_tensor(batch.lengths))
        return self.linear(paddle.geometric.segment_mean(states, texts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="ERNIE in the format of transformers")
    parser.add_argument("--data", type=Path, default=Path(__file__).parent / "data" / "topics")
    parser.add_argument("--store", default="bank")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    bank = embank.launch([arguments.model], arguments.store)
    view = bank.view(arguments.model, level="token", overflow="truncate")

    texts, labels = read(arguments.data / "train.json")
    classes, targets = np.unique(labels, return_inverse=True)
    paddle.seed(0)
    head = Head(view.width, len(classes))
    optimizer = paddle.optimizer.Adam(0.01, parameters=head.parameters())
    batches = view.batches(texts, batch_size=8, shuffle=True)
    for _ in range(arguments.epochs):
        for batch in batches:
            loss = nn.functional.cross_entropy(
                head(batch), paddle.to_tensor(targets[batch.indices])
            )
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()

    texts, labels = read(arguments.data / "dev.json")
    guesses = np.concatenate([head(batch).argmax(1).numpy() for batch in view.batches(texts)])
    print(f"Dev accuracy: {np.mean(classes[guesses] == labels):.3f}")


if __name__ == "__main__":
    main()
