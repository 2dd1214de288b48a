"""Tests of embank.flair and embank.ace, for `unittest` in flair's Python.

$EMBANK_SERVER serves the folder $MODEL. $OTHER_SERVER serves a copy of it as "encoder", and
$CHANGED_SERVER other weights under that name. $VARIANTS_SERVER serves $CAUSAL_MODEL, whose
tokenizer adds no opening token; $DENSE_MODEL and $CUT_MODEL, whose pipelines change their pooled
vector; and $ROBERTA_MODEL.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import unittest
import weakref
from pathlib import Path
from unittest import mock

import flair.embeddings
import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import (
    StackedEmbeddings,
    TransformerDocumentEmbeddings,
    TransformerWordEmbeddings,
)
from flair.models import SequenceTagger, TextClassifier

import embank
import embank.ace
from embank.flair import DocumentEmbeddings, WordEmbeddings

MODEL = os.environ["MODEL"]
WORDS = [["Rain", "hit", "unbelievably", "hard"], ["Again"], ["It", "can't", "last"]]
# The first is past the pipeline's own limit, and the second past the model's.
LONG = [["one", "two"] * 10, ["one", "two", "three"] * 30]

bank = embank.Client(os.environ["EMBANK_SERVER"])
raises = unittest.TestCase().assertRaisesRegex


def document(word_lists=WORDS):
    sentences = [Sentence(words) for words in word_lists]
    Sentence.set_context_for_sentences(sentences)
    return sentences


def word_rows(embeddings, word_lists=WORDS):
    sentences = document(word_lists)
    embeddings.embed(sentences)
    return torch.stack([token.embedding for sentence in sentences for token in sentence])


def document_rows(embeddings, word_lists=WORDS):
    return torch.stack([each.embedding for each in embeddings.embed(document(word_lists))])


def assert_close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def labels():
    dictionary = Dictionary(add_unk=False)
    for label in ("wet", "dry"):
        dictionary.add_item(label)
    return dictionary


class Flair(unittest.TestCase):
    def tearDown(self):
        embank.use(None)

    def test_words_equal_flairs(self):
        for options in (
            {},
            {"layers": "all"},
            {"layers": "-1,-3", "layer_mean": False, "subtoken_pooling": "first_last"},
            {"subtoken_pooling": "mean", "use_context": 2},
            {"subtoken_pooling": "last", "use_context": True},
        ):
            ours = WordEmbeddings(MODEL, **options)
            theirs = TransformerWordEmbeddings(
                MODEL, fine_tune=False, use_context_separator=False, **options
            )
            assert ours.embedding_length == theirs.embedding_length
            assert_close(word_rows(ours, WORDS + LONG), word_rows(theirs, WORDS + LONG))

    def test_documents_equal_flairs(self):
        for options in ({}, {"layers": "-1,-2", "cls_pooling": "mean"}, {"cls_pooling": "max"}):
            ours = DocumentEmbeddings(MODEL, **options)
            theirs = TransformerDocumentEmbeddings(MODEL, fine_tune=False, **options)
            assert ours.embedding_length == theirs.embedding_length
            assert_close(document_rows(ours, WORDS + LONG), document_rows(theirs, WORDS + LONG))

    def test_without_an_opening_token_a_document_is_its_last_token(self):
        embank.use(embank.Client(os.environ["VARIANTS_SERVER"]))
        model = os.environ["CAUSAL_MODEL"]
        theirs = TransformerDocumentEmbeddings(model, fine_tune=False)
        assert_close(document_rows(DocumentEmbeddings(model)), document_rows(theirs))

    def test_a_document_is_not_changed_by_dense_modules_or_a_saved_cut(self):
        variants = embank.Client(os.environ["VARIANTS_SERVER"])
        embank.use(variants)
        for model in (os.environ["DENSE_MODEL"], os.environ["CUT_MODEL"]):
            theirs = document_rows(TransformerDocumentEmbeddings(model, fine_tune=False))
            assert_close(document_rows(DocumentEmbeddings(model)), theirs)
            assert_close(document_rows(DocumentEmbeddings(model, dimensions=12)), theirs[:, :12])
            with raises(embank.ViewError, "dimensions is 33"):
                DocumentEmbeddings(model, dimensions=theirs.shape[1] + 1)

    def test_options_that_would_shift_rows_are_refused(self):
        for make in (WordEmbeddings, embank.ace.EmbankWordEmbeddings):
            with raises(ValueError, "special_tokens"):
                make(MODEL, special_tokens=True)
        with raises(ValueError, "sentence level"):
            DocumentEmbeddings(MODEL, level="token")

    def test_a_stack_has_no_state_and_follows_its_models_dtype(self):
        options = [{"layers": "-2", "dtype": "float16"}, {}]
        expected = torch.cat([word_rows(WordEmbeddings(MODEL, **each)) for each in options], 1)
        parts = [WordEmbeddings(MODEL, **each) for each in options]
        assert parts[0].name != parts[1].name
        stack = StackedEmbeddings(parts)
        assert (list(stack.parameters()), stack.state_dict()) == ([], {})
        assert torch.equal(word_rows(stack), expected)
        assert word_rows(stack.double()).dtype == torch.float64

    def test_a_checkpoint_holds_the_fingerprint_and_no_address(self):
        other = embank.Client(os.environ["OTHER_SERVER"])
        embank.use(other)
        stack = StackedEmbeddings([WordEmbeddings("encoder", layers=n) for n in ("-1", "0")])
        tagger = SequenceTagger(stack, labels(), "tag", hidden_size=4)
        classifier = TextClassifier(DocumentEmbeddings("encoder"), "tag", label_dictionary=labels())
        for model, rows in ((tagger, word_rows), (classifier, document_rows)):
            with tempfile.NamedTemporaryFile() as file:
                model.save(file.name)
                saved = Path(file.name).read_bytes()
                moved, refused = (type(model).load(file.name) for _ in range(2))
            assert other.view().model.encode() in saved
            assert other.address.removeprefix("unix:").encode() not in saved

            embank.use(bank)
            assert_close(rows(moved.embeddings), rows(model.embeddings))
            embank.use(embank.Client(os.environ["CHANGED_SERVER"]))
            with raises(embank.Error, "has the fingerprint"):
                refused.predict(document())

    def test_a_script_that_never_names_embank_can_load_a_tagger(self):
        tagger = SequenceTagger(WordEmbeddings(MODEL), labels(), "tag", hidden_size=4).eval()
        sentence = Sentence("Snow fell")
        tagger.predict(sentence)
        script = """
import sys, flair.data, flair.nn
sentence = flair.data.Sentence("Snow fell")
flair.nn.Classifier.load(sys.argv[1]).predict(sentence)
print(sentence.labels)"""
        with tempfile.TemporaryDirectory() as folder:
            tagger.save(f"{folder}/tagger.pt")
            printed = subprocess.check_output(
                [sys.executable, "-c", script, f"{folder}/tagger.pt"],
                env={**os.environ, "EMBANK_SERVER": "", "EMBANK_STORE": f"{folder}/store"},
                text=True,
            )
        assert len(sentence.labels) == 2
        assert str(sentence.labels) in printed

    def test_mistakes_are_named(self):
        with raises(ValueError, "frozen features only"):
            WordEmbeddings(MODEL, fine_tune=True)
        with raises(embank.ViewError, "layers is 'last'"):
            WordEmbeddings(MODEL, layers="last")
        with raises(embank.InputError, "input 1"):
            word_rows(WordEmbeddings(MODEL, allow_long_sentences=False), LONG)
        with raises(TypeError, "what Client or launch returns"):
            embank.use(bank.address)
        with mock.patch.dict(os.environ, EMBANK_SERVER=""), raises(embank.Error, "EMBANK_STORE"):
            WordEmbeddings(MODEL)


class AceBatch(list):
    """What ACE's loader gives. ACE itself is on no package index."""

    def __init__(self, sentences):
        super().__init__(sentences)
        self.features = {"trained": torch.ones(1)}


def ace_features(sentences=None, **options):
    embeddings = flair.embeddings.EmbankWordEmbeddings(MODEL, **options)
    return embeddings.embed(AceBatch(sentences or document())).features[embeddings.name]


def padded(inputs=WORDS, **options):
    return bank.view(level="word", **options).get(inputs).to_torch()[0]


class Ace(unittest.TestCase):
    def tearDown(self):
        embank.use(None)

    def test_eos_is_the_tokenizers_own_token(self):
        sentences = document([["Rain", "<EOS>", "Oslo"], ["Again"]])
        expected = [["Rain", "[SEP]", "Oslo"], ["Again"]]
        assert torch.equal(ace_features(sentences, layers=-1), padded(expected))
        for position, sentence in enumerate(sentences):
            sentence.doc, sentence.doc_pos = sentences, position
        assert torch.equal(
            ace_features(sentences, layers=-1, v2_doc=True),
            padded(embank.in_documents([expected]), context="fill"),
        )

        variants, model = embank.Client(os.environ["VARIANTS_SERVER"]), os.environ["ROBERTA_MODEL"]
        embank.use(variants)
        rows = word_rows(embank.ace.EmbankWordEmbeddings(model, layers=-1), [["Rain", "<EOS>"]])
        expected = variants.view(model, level="word").get([["Rain", "</s>"]])
        assert torch.equal(rows, torch.from_numpy(expected.values))

    def test_a_model_that_was_trained_on_eos_as_a_word_keeps_it(self):
        embeddings = embank.ace.EmbankWordEmbeddings(MODEL, layers=-1)
        del embeddings._end_token  # As in a checkpoint of version 0.1.0.
        words = [["Rain", "<EOS>"]]
        assert torch.equal(word_rows(embeddings, words), padded(words)[0])

    def test_names_are_aces(self):
        make = flair.embeddings.EmbankWordEmbeddings
        assert make(MODEL).name == MODEL
        assert make(MODEL, embedding_name="/old/bert", v2_doc=True).name == "/old/bert_v2doc"
        with raises(ValueError, "another embedding_name"):
            make(MODEL, embedding_name="elmo-original")

    def test_columns_are_in_aces_order(self):
        assert torch.equal(ace_features(), padded(layers=[-1, -2, -3, -4]))
        assert torch.equal(ace_features(layers=-1), padded())
        assert torch.equal(
            ace_features(layers="all", use_scalar_mix=True), padded(layers="all", combine="mean")
        )
        assert_close(
            ace_features(layers="-1,-2", pooling_operation="first_last"),
            torch.cat([padded(layers=n, pool=p) for n in (-1, -2) for p in ("first", "last")], -1),
        )
        assert torch.equal(
            ace_features(document(LONG), layers=-1, stride=8), padded(LONG, max_tokens=16, stride=8)
        )

    def test_v2_doc_fills_the_window_from_the_document(self):
        sentences = document(LONG + WORDS + LONG)
        with raises(ValueError, "train_with_doc"):
            ace_features(sentences, v2_doc=True)
        for position, sentence in enumerate(sentences):
            sentence.doc, sentence.doc_pos = sentences, position
        inputs = embank.in_documents([LONG + WORDS + LONG])
        assert torch.equal(
            ace_features(sentences, layers="-1,-2", pooling_operation="first_last", v2_doc=True),
            padded(inputs, layers=[-1, -2], pool="first_last", context="fill"),
        )

    def test_embedding_fills_the_store_and_keeps_no_vectors(self):
        embeddings = embank.ace.EmbankWordEmbeddings(MODEL, layers="1")
        batch = embeddings.embed(AceBatch(document()))
        assert bank.view(level="word", layers=1).get(WORDS).hits == len(WORDS)
        assert sorted(batch.features.keys()) == [MODEL, "trained"]
        assert batch.features["trained"].tolist() == [1]
        assert weakref.ref(batch.features[MODEL])() is None
        assert not any(len(token.embedding) for sentence in batch for token in sentence)

        embeddings.assign_batch_features(batch, assign_zero=True)
        assert torch.equal(batch.features[MODEL], torch.zeros(3, 4, embeddings.embedding_length))
        assert weakref.ref(batch.features[MODEL])() is None

    def test_it_is_pickled_without_an_address_and_embeds_plain_lists(self):
        saved = pickle.dumps(embank.ace.EmbankWordEmbeddings(MODEL, layers=-1))
        assert bank.address.removeprefix("unix:").encode() not in saved
        assert torch.equal(word_rows(pickle.loads(saved)), word_rows(WordEmbeddings(MODEL)))
