"""A scikit-learn transformer from texts to a frozen encoder's vectors.

pipeline = make_pipeline(Vectorizer("sentence-transformers/all-MiniLM-L6-v2"), LogisticRegression())
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import numpy as np
from joblib.externals.loky.backend import reduction
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from embank._adapters._default_bank import Handover
from embank._adapters._portable_view import PortableView
from embank._client import Path
from embank._inputs import Input, as_list, as_sequence

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["Vectorizer"]

_INPUTS_IN_A_REQUEST = 256

# Only what joblib sends to its workers is pickled in this way, and no file is.
reduction.register(Handover, Handover.reduce_for_a_child)


class Vectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns one column of texts into float32 [texts, width], with one vector for each text.

    The arguments are those of `Client.view`, and a search may vary any of them. It finds its daemon
    as `embank.use` describes, and joblib's workers use the daemon of the process that started them.

    `fit` learns nothing, but pins the model's contents. A pickle holds their fingerprint and no
    address, so it works with any daemon that has the same weights.

    Attributes:
        model_: After `fit`, "name@fingerprint".
    """

    def __init__(
        self,
        model: Path,
        *,
        layers: Sequence[int] | int | str | None = None,
        combine: str | None = None,
        pool: str | None = None,
        normalize: bool | None = None,
        prompt: str | None = None,
        prompt_name: str | None = None,
        task: str | None = None,
        dimensions: int | None = None,
        max_tokens: int | None = None,
        overflow: str | None = None,
        stride: int | None = None,
        final_norm: bool | None = None,
        dtype: Any = None,
        precision: str | None = None,
    ) -> None:
        self.model = model
        self.layers = layers
        self.combine = combine
        self.pool = pool
        self.normalize = normalize
        self.prompt = prompt
        self.prompt_name = prompt_name
        self.task = task
        self.dimensions = dimensions
        self.max_tokens = max_tokens
        self.overflow = overflow
        self.stride = stride
        self.final_norm = final_norm
        self.dtype = dtype
        self.precision = precision

    def fit(self, X: Any, y: Any = None) -> Vectorizer:
        options = {name: getattr(self, name) for name in Vectorizer._get_param_names()}
        self._view = PortableView(level="sentence", **options)
        self.model_ = self._view.model
        return self

    def transform(self, X: Any) -> NDArray[np.float32]:
        check_is_fitted(self)
        inputs, view = _one_column(X), self._view.resolve()
        vectors = np.empty((len(inputs), view.width), np.float32)
        for batch in view.batches(inputs, _INPUTS_IN_A_REQUEST, rank=0, world_size=1):
            vectors[batch.indices] = batch.values
        return vectors

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"embank{index}" for index in range(self._view.width)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_handover": Handover()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_handover"})


def _one_column(table: Any) -> Sequence[Input]:
    if getattr(table, "ndim", 1) != 2:
        return as_sequence(as_list(table))
    if table.shape[1] != 1:
        raise ValueError(
            f"Vectorizer takes one column of texts, and X has {table.shape[1]}. Pick one with a "
            "ColumnTransformer, or pass pairs of texts as a list of tuples."
        )
    return as_sequence(np.asarray(table)[:, 0].tolist())
