"""flair's SequenceTagger over three frozen encoders, under mixed precision.

python flair_tagger.py [--train wnut17train.conll --dev emerging.dev.conll --epochs 5]
"""

import argparse
from pathlib import Path

import flair
import torch
from flair.data import Corpus, Sentence
from flair.datasets import ColumnDataset
from flair.embeddings import StackedEmbeddings
from flair.models import SequenceTagger
from flair.trainers import ModelTrainer

import embank
from embank.flair import WordEmbeddings

DATA = Path(__file__).parent / "data" / "ner"
MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", type=Path, default=DATA / "train.conll")
    parser.add_argument("--dev", type=Path, default=DATA / "dev.conll")
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--store", default="bank")
    parser.add_argument("--out", type=Path, default="tagger")
    parser.add_argument("--epochs", type=int, default=15)
    arguments = parser.parse_args()

    flair.set_seed(0)
    columns = {0: "text", 1: "ner"}
    train, dev = (ColumnDataset(path, columns) for path in (arguments.train, arguments.dev))
    corpus = Corpus(train, dev, sample_missing_splits=False)

    embank.use(embank.launch(arguments.models, arguments.store))
    embeddings = StackedEmbeddings([WordEmbeddings(m, layers="all") for m in arguments.models])

    tagger = SequenceTagger(
        embeddings,
        corpus.make_label_dictionary("ner"),
        "ner",
        tag_format="BIO",
        hidden_size=128,
        use_crf=False,
        reproject_embeddings=False,
    )
    ModelTrainer(tagger, corpus).train(
        arguments.out,
        optimizer=torch.optim.Adam,
        learning_rate=0.003,
        mini_batch_size=min(32, len(train) // 8),
        max_epochs=arguments.epochs,
        attach_default_scheduler=False,
        use_amp=True,
        embeddings_storage_mode="none",  # By default, flair would keep a copy of every vector.
    )

    tagger = SequenceTagger.load(arguments.out / "best-model.pt")
    print(f"Dev F1: {tagger.evaluate(dev, 'ner').main_score:.3f}")
    unseen = Sentence("Floods hit Prague on Sunday .")
    tagger.predict(unseen)
    print("Unseen:", [(span.text, span.tag) for span in unseen.get_spans("ner")])


if __name__ == "__main__":
    main()
