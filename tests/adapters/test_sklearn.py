"""`embank.sklearn`, with the real scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

import embank
from embank.sklearn import Vectorizer
from support import models

TEXTS = [f"{word} {index}" for index in range(12) for word in ("rain", "the quick fox")]
LABELS = [0, 1] * 12


@pytest.fixture(autouse=True)
def in_use(bank):
    embank.use(bank)
    yield
    embank.use(None)


@pytest.fixture
def workers():
    yield 2
    get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def test_a_search_on_two_workers_computes_each_entry_once(serve, tiny, workers, monkeypatch):
    daemon = serve(f"enc={tiny}")
    embank.use(daemon.client())
    # A ColumnTransformer clones the Vectorizer again, within the worker.
    columns = make_column_transformer((Vectorizer("enc"), "text"))
    grid = {
        "columntransformer__vectorizer__pool": ["mean", "max"],
        "logisticregression__fit_intercept": [True, False],
    }
    pipeline, table = make_pipeline(columns, LogisticRegression()), pd.DataFrame({"text": TEXTS})
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=workers, error_score="raise")
    assert search.fit(table, LABELS).predict(table).tolist() == LABELS
    assert daemon.status().computed == 2 * len(TEXTS)

    # The same workers follow a later choice, and what they send back does not bind this process.
    other = serve(f"enc={tiny}")
    embank.use(None)
    monkeypatch.setenv("EMBANK_SERVER", other.address)
    results = cross_validate(pipeline, table, LABELS, n_jobs=workers, return_estimator=True)
    assert other.status().computed == len(TEXTS)
    monkeypatch.setenv("EMBANK_SERVER", daemon.address)
    results["estimator"][0].predict(pd.DataFrame({"text": ["unseen"]}))
    assert daemon.status().computed == 2 * len(TEXTS) + 1


def test_it_gives_the_views_vectors_for_any_kind_of_column(bank, tiny, monkeypatch):
    monkeypatch.setenv("RANK", "1")  # All of them, in a job of several processes too.
    monkeypatch.setenv("WORLD_SIZE", "2")
    options = {"layers": [-1, -2], "pool": "cls", "dtype": "float16"}
    expected = bank.view(**options).get(TEXTS).values
    vectorizer = clone(Vectorizer(tiny).set_params(**options))
    series = pd.Series(TEXTS, index=range(24, 0, -1))
    columns = [TEXTS, iter(TEXTS), np.array(TEXTS), series, series.to_frame(), np.c_[TEXTS]]
    for column in columns:
        vectors = vectorizer.fit_transform(column)
        assert vectors.dtype == np.float32
        assert np.array_equal(vectors, expected)
    assert vectorizer.transform([]).shape == (0, expected.shape[1])

    table = vectorizer.set_output(transform="pandas").transform(series)
    assert table.index.equals(series.index)
    assert list(table.columns) == [f"embank{index}" for index in range(expected.shape[1])]


def test_a_pickle_has_no_address_and_keeps_its_weights(daemon, serve, tiny, tmp_path):
    fitted = Vectorizer(tiny).fit(TEXTS)
    saved = pickle.dumps(fitted)
    assert daemon.address.encode() not in saved

    other = serve(f"renamed={tiny}")
    embank.use(other.client())
    assert np.allclose(pickle.loads(saved).transform(TEXTS), fitted.transform(TEXTS), atol=1e-5)
    assert other.status().computed == len(TEXTS)
    embank.use(serve(models.write_encoder(tmp_path, seed=1)).client())
    with pytest.raises(embank.ViewError):
        pickle.loads(saved).transform(TEXTS)


def test_errors(tiny):
    vectorizer = Vectorizer(tiny)
    with pytest.raises(NotFittedError):
        vectorizer.transform(TEXTS)
    with pytest.raises(ValueError, match="one column of texts, and X has 2"):
        vectorizer.fit_transform(pd.DataFrame({"a": TEXTS, "b": TEXTS}))
    with pytest.raises(embank.InputError, match="input 1: "):
        vectorizer.transform(pd.Series(["rain", None]))
    with pytest.raises(TypeError, match=r"pass \[text\]"):
        vectorizer.transform("rain")
    embank.use(None)
    with pytest.raises(embank.Error, match="there is no daemon"):
        vectorizer.fit(TEXTS)
