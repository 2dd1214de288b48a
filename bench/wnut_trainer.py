"""Run by flair's Python: one contender of `wnut`, which trains a tagger for each seed.

It waits for a line on standard input before each epoch, and answers with lines of JSON.
"""

import argparse
import json
import logging
import sys
import tempfile
import time
from typing import Any

import flair
import torch
from flair.data import Corpus, Sentence
from flair.datasets import ColumnDataset
from flair.embeddings import StackedEmbeddings, TransformerWordEmbeddings
from flair.models import SequenceTagger
from flair.trainers import ModelTrainer
from flair.trainers.plugins import TrainerPlugin

BATCH_SIZE = 32


class FrozenEmbeddings(TransformerWordEmbeddings):  # type: ignore[misc]
    def train(self, mode: bool = True) -> Any:
        """The trainer would turn the encoder's dropout on."""
        return super().train(False)


def report(**figures: float) -> None:
    print(json.dumps(figures), file=sys.__stdout__, flush=True)


def wait_for_turn() -> None:
    if not sys.stdin.readline():
        sys.exit()


def embed_by_length(embeddings: Any, sentences: list[Sentence]) -> None:
    """Spares flair's encoders the padding of shuffled batches. It skips what has vectors."""
    ordered = sorted(sentences, key=lambda sentence: len(sentence.text))
    for first in range(0, len(ordered), BATCH_SIZE):
        embeddings.embed(ordered[first : first + BATCH_SIZE])


class Turns(TrainerPlugin):  # type: ignore[misc]
    def __init__(self, to_embed: list[Sentence]) -> None:
        super().__init__()
        self._to_embed = to_embed

    @TrainerPlugin.hook  # type: ignore[untyped-decorator]
    def before_training_epoch(self, epoch: int) -> None:
        wait_for_turn()
        self._start = time.perf_counter()
        embed_by_length(self.model.embeddings, self._to_embed)
        self._to_embed.clear()

    @TrainerPlugin.hook  # type: ignore[untyped-decorator]
    def after_training_epoch(self, epoch: int) -> None:
        report(seconds=time.perf_counter() - self._start)


def make_embeddings(models: list[str], server: str | None) -> Any:
    if server is None:
        return StackedEmbeddings(
            [FrozenEmbeddings(m, layers="all", fine_tune=False) for m in models]
        )
    import embank.flair

    embank.use(embank.Client(server))
    return StackedEmbeddings([embank.flair.WordEmbeddings(m, layers="all") for m in models])


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--files", nargs=2, required=True)
    parser.add_argument("--models", nargs="+", required=True)
    parser.add_argument("--seeds", type=int, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--server", help="without one, flair's own embeddings")
    arguments = parser.parse_args()
    sys.stdout = sys.stderr
    logging.getLogger("flair").setLevel(logging.ERROR)

    train, dev = (ColumnDataset(path, {0: "text", 1: "ner"}) for path in arguments.files)
    corpus = Corpus(train, sample_missing_splits=False)
    labels = corpus.make_label_dictionary("ner")
    embeddings = make_embeddings(arguments.models, arguments.server)
    storage = "none" if arguments.server else "cpu"
    to_embed = [] if arguments.server else list(train.sentences)
    report(weights=sum(weight.nbytes for weight in embeddings.parameters()))

    for seed in range(arguments.seeds):
        flair.set_seed(seed)
        tagger = SequenceTagger(
            embeddings,
            labels,
            "ner",
            tag_format="BIO",
            hidden_size=128,
            use_crf=False,
            reproject_embeddings=False,
        )
        with tempfile.TemporaryDirectory() as folder:
            ModelTrainer(tagger, corpus).train(
                folder,
                optimizer=torch.optim.Adam,
                learning_rate=0.003,
                mini_batch_size=BATCH_SIZE,
                max_epochs=arguments.epochs,
                attach_default_scheduler=False,
                embeddings_storage_mode=storage,
                use_final_model_for_eval=True,
                save_final_model=False,
                plugins=[Turns(to_embed)],
            )
        wait_for_turn()
        if not arguments.server:
            embed_by_length(embeddings, dev.sentences)
        report(f1=tagger.eval().evaluate(dev, "ner", embedding_storage_mode=storage).main_score)
    wait_for_turn()


if __name__ == "__main__":
    main()
