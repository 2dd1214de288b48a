"""A BiLSTM-CRF under fastNLP's Trainer, which works on any slice of a batch.

python fastnlp_tagger.py [--train wnut17train.conll --dev emerging.dev.conll --epochs 5]
"""

import argparse
import functools
from pathlib import Path

import fastNLP
import torch
from fastNLP.io import ConllLoader
from fastNLP.modules.torch import LSTM, ConditionalRandomField
from torch import nn

import embank
from embank.fastnlp import Embedding

DATA = Path(__file__).parent / "data" / "ner"


class Tagger(nn.Module):
    def __init__(self, embed: Embedding, tags: int) -> None:
        super().__init__()
        self.embed = embed
        self.lstm = LSTM(embed.embedding_dim, 64, bidirectional=True)
        self.linear = nn.Linear(128, tags)
        self.crf = ConditionalRandomField(tags)

    def forward(self, words: torch.Tensor, target: torch.Tensor) -> dict[str, torch.Tensor]:
        # A mask made from lengths would be too narrow on a device without the longest sentence.
        x, mask = self.embed(words), self.embed.mask(words)
        scores = self.linear(self.lstm(x, mask.sum(1))[0])
        if self.training:
            return {"loss": self.crf(scores, target, mask).mean()}
        return {"pred": self.crf.viterbi_decode(scores, mask)[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", default=str(DATA / "train.conll"))
    parser.add_argument("--dev", default=str(DATA / "dev.conll"))
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--store", default="bank")
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()

    loader = ConllLoader(["words", "target"], drophash=False)
    data = loader.load({"train": arguments.train, "dev": arguments.dev})
    train, dev = data.get_dataset("train"), data.get_dataset("dev")
    data.apply_field(len, "words", "seq_len", progress_bar=None)
    words, tags = fastNLP.Vocabulary(), fastNLP.Vocabulary(padding=None, unknown=None)
    for vocabulary, field in ((words, "words"), (tags, "target")):
        vocabulary.from_dataset(train, dev, field_name=field)
        vocabulary.index_dataset(train, dev, field_name=field)

    bank = embank.launch([arguments.model], arguments.store)
    embed = Embedding(words, bank.view(arguments.model, level="word"), dropout=0.3)

    torch.manual_seed(0)
    model = Tagger(embed, len(tags))
    # torch 2 refuses the prefetch_factor that fastNLP passes by default.
    batches = functools.partial(fastNLP.prepare_torch_dataloader, prefetch_factor=None)
    trainer = fastNLP.Trainer(
        model,
        batches(train, batch_size=8, shuffle=True),
        torch.optim.Adam(model.parameters(), lr=0.003),
        device=list(range(torch.cuda.device_count())) or "cpu",
        n_epochs=arguments.epochs,
        evaluate_dataloaders=batches(dev, batch_size=32),
        metrics={"span": fastNLP.SpanFPreRecMetric(tags)},
        progress_bar=None,
    )
    trainer.run()
    print(f"Dev F1: {trainer.evaluator.run()['f#span']:.3f}")


if __name__ == "__main__":
    main()
