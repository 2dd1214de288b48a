"""Real checkpoints against the Python libraries. `./dev bench accuracy` covers whole corpora."""

import pytest

from support import models, reference
from support.reference import TEXTS, WORD_LISTS, assert_close

LAYERS = [-1, -2, 0]


@pytest.mark.parametrize(
    "name",
    [
        models.MINILM,
        models.REAL["mpnet"],
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_sentences_match_sentence_transformers(serve, name):
    texts = [*TEXTS, "It rained and rained. " * 200]
    batch = serve(name, env={"LC_ALL": "C"}).client().view(name).get(texts)
    assert_close(batch.values, reference.sentence_vectors(name, texts))
    assert batch.truncated.tolist() == [False] * len(TEXTS) + [True]


@pytest.mark.parametrize("name", models.REAL.values())
def test_tokens_and_words_match_transformers(serve, name):
    bank = serve(name, env={"LC_ALL": "C"}).client()
    encoder = reference.Encoder(name)
    tokens = bank.view(name, level="token", layers=LAYERS).get(TEXTS)
    for text, rows in zip(TEXTS, tokens, strict=True):
        assert_close(rows, encoder.tokens(text, LAYERS), 1e-3)
    words = bank.view(name, level="word", layers=LAYERS).get(WORD_LISTS)
    for word_list, rows in zip(WORD_LISTS, words, strict=True):
        assert_close(rows, encoder.words(word_list, layers=LAYERS), 1e-3)


def test_minilm_is_golden(serve):
    """Stores depend on these. Other vectors need a new revision of the architecture."""
    view = serve(models.MINILM).client().view()
    assert view.model.endswith("@36d48e5ab2e86206a03610bb6c1eea9249ad076f67c3d5ec5276b94901c8fadc")
    assert view.id == "232a1511c65db14ebd18c852b84a629e"
    golden = [0.045960847, 0.07410172, 0.12637255, 0.05709624]
    assert view.get(["Rain hit Oslo"]).values[0, :4].tolist() == pytest.approx(golden, abs=1e-6)
