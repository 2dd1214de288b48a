"""A loaded model's fingerprint, or a refusal to guess it."""

from __future__ import annotations

import copy
import dataclasses
from typing import NamedTuple

from embank.worker._fingerprint import fingerprint
from embank.worker._model import Model, RefusedModel
from embank.worker._origins import Origins
from embank.worker._plain_models import is_plain
from embank.worker._reach import Reach


@dataclasses.dataclass
class Versioned:
    """A library's model whose vectors depend on something that embank can't see into.

    Attributes:
        model: What the factory would otherwise return.
        version: Change it whenever that thing changes.
    """

    model: object
    version: str


class Identity(NamedTuple):
    fingerprint: str
    is_new: bool  # Whether the first release gave such a model another, with doubtful entries.


def identify(model: Model, factory: str, version: str | None) -> Identity:
    shape = copy.deepcopy(model.description)
    for derived in ("is_causal", "takes_task", "padding"):
        shape.ClearField(derived)
    description = shape.SerializeToString(deterministic=True)
    origins = Origins(factory.partition(":")[0])
    is_function = model.description.architecture == "function"
    if version is None and not is_function and is_plain(model.identity, origins):
        return Identity(fingerprint(description, model.identity), model.is_corrected)
    reach = Reach(origins, model.files)
    digest = reach.hash(model.identity)
    if reach.unknowns and version is None:
        remedy = (
            'List the files that it reads in `weights`. For anything else, give it version="1"'
            if is_function
            else 'Return embank.worker.Versioned(model, version="1")'
        )
        unknowns = "; ".join(list(dict.fromkeys(reach.unknowns))[:3])
        raise RefusedModel(
            f"its fingerprint can't cover {unknowns}. {remedy}, and change the version whenever "
            "that changes."
        )
    return Identity(fingerprint(description, digest, version), is_new=True)
