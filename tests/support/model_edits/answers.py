"""What is asked of a folder, and how two answers are compared."""

from typing import NamedTuple

import numpy as np

from support.model_edits.texts import FEW_TEXTS, PAIR, TEXTS

TOLERANCE = 1e-4
# A plain folder is asked for its tokens' states, up to this many.
MAX_TOKENS = 48


class Answer(NamedTuple):
    ids: list[int]
    vectors: np.ndarray


def questions(base):
    """The inputs for each method. Answers are kept by (method, input)."""
    if not base.pipeline:
        return {"tokens": [*TEXTS, PAIR]}
    return {"encode": [*TEXTS, PAIR], "encode_query": FEW_TEXTS, "encode_document": FEW_TEXTS}


def _difference(found, expected, tolerance):
    if found.ids != expected.ids:
        pairs = enumerate(zip(found.ids, expected.ids, strict=False))
        shorter = min(len(found.ids), len(expected.ids))
        at = next((at for at, (ours, theirs) in pairs if ours != theirs), shorter)
        return (
            f"{len(found.ids)} ids for {len(expected.ids)}, and from {at} on "
            f"{found.ids[at : at + 4]} for {expected.ids[at : at + 4]}"
        )
    if found.vectors.shape != expected.vectors.shape:
        return f"shape {found.vectors.shape} for {expected.vectors.shape}"
    distance = np.abs(found.vectors - expected.vectors).max(initial=0)
    return None if distance <= tolerance else f"vectors {distance:.2g} off"


def differences(found, expected, tolerance=TOLERANCE):
    """The first difference in each method, among the questions that both have answered."""
    first = {}
    for (method, given), answer in expected.items():
        ours = found.get((method, given))
        if ours and (difference := _difference(ours, answer, tolerance)):
            first.setdefault(method, f"{method}({given!r:.24}): {difference}")
    return first
