"""Real checkpoints against the Python libraries. `./dev bench accuracy` covers whole corpora."""

import numpy as np
import pytest

from support import models, reference
from support.reference import TEXTS, WORD_LISTS, assert_close

LAYERS = [-1, -2, 0]
ESM = "facebook/esm2_t6_8M_UR50D"
PROTEINS = ["MKTAYIAKQR", "MK<mask>AYIXBZ", "M K T", "mkJJt", "ACDEFGHIKLMNPQRSTVWY" * 40]
# Of the default view, as the first release gives them. Stores depend on these.
VIEW_IDS = {
    "FacebookAI/roberta-base": "bc92c4c56497ca4c94dee0a22064bf15",
    "FacebookAI/xlm-roberta-base": "51e485c3da7bbff5388321fd8597b5f3",
    "answerdotai/ModernBERT-base": "79e6f2530417f41c1ad829ba19f35eb6",
    "distilbert/distilbert-base-uncased": "7e473f382d96d886f40482380eb2f2ca",
    "google-bert/bert-base-cased": "391a45e15da019ce1fb379298e6341e4",
    "google-bert/bert-base-chinese": "a368bdf943a296c9f2160df9a2c8537d",
    "intfloat/e5-small-v2": "d1a3ffd30779aa2196be98ffc5181b71",
    "sentence-transformers/all-MiniLM-L12-v2": "6e59be090b0baec33f4824db9889bf4a",
    "sentence-transformers/all-MiniLM-L6-v2": "232a1511c65db14ebd18c852b84a629e",
    "sentence-transformers/all-mpnet-base-v2": "85a215dd00d44e15fcb3100aa022f533",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": (
        "56d32f7b267d94453b4325068e0e26f8"
    ),
}
PIPELINES = [name for name in VIEW_IDS if name.startswith(("sentence-transformers/", "intfloat/"))]


@pytest.mark.parametrize("name", models.by_size(PIPELINES))
def test_sentences_match_sentence_transformers(serve, name):
    texts = [*TEXTS, "It rained and rained. " * 200]
    batch = serve(name, env={"LC_ALL": "C"}).client().view(name).get(texts)
    assert_close(batch.values, reference.sentence_vectors(name, texts))
    assert batch.truncated.tolist() == [False] * len(TEXTS) + [True]


@pytest.mark.parametrize("name", models.by_size(models.REAL.values()))
def test_tokens_and_words_match_transformers(serve, name):
    bank = serve(name, env={"LC_ALL": "C"}).client()
    encoder = reference.Encoder(name)
    tokens = bank.view(name, level="token", layers=LAYERS).get(TEXTS)
    for text, rows in zip(TEXTS, tokens, strict=True):
        assert_close(rows, encoder.tokens(text, LAYERS), 1e-3)
    words = bank.view(name, level="word", layers=LAYERS).get(WORD_LISTS)
    for word_list, rows in zip(WORD_LISTS, words, strict=True):
        assert_close(rows, encoder.words(word_list, layers=LAYERS), 1e-3)


@pytest.mark.parametrize(
    "name",
    [
        ESM,
        "google-t5/t5-small",
        *models.by_size(["google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"]),
    ],
)
def test_every_layer_of_the_larger_families(serve, name):
    texts = PROTEINS if name == ESM else [text for text in TEXTS if text]
    encoder = reference.Encoder(name)
    batch = serve(name).client().view(level="token", layers="all").get(texts)
    for text, rows in zip(texts, batch, strict=True):
        expected = encoder.tokens(text, range(encoder.model.config.num_hidden_layers + 1))
        for layer in np.split(np.arange(rows.shape[1]), encoder.model.config.num_hidden_layers + 1):
            assert_close(rows[:, layer], expected[:, layer], 1e-4 * abs(expected[:, layer]).max())


@pytest.mark.parametrize("name", models.by_size(VIEW_IDS))
def test_a_real_model_keeps_its_view_ids(serve, name):
    assert serve(name).client().view().id == VIEW_IDS[name]


def test_minilm_is_golden(serve):
    """Stores depend on these. Other vectors need a new revision of the architecture."""
    view = serve(models.MINILM).client().view()
    assert view.model.endswith("@36d48e5ab2e86206a03610bb6c1eea9249ad076f67c3d5ec5276b94901c8fadc")
    golden = [0.045960847, 0.07410172, 0.12637255, 0.05709624]
    assert view.get(["Rain hit Oslo"]).values[0, :4].tolist() == pytest.approx(golden, abs=1e-6)
