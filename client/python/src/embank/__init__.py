"""Batches of frozen-encoder vectors for trainers, from an embank daemon.

with embank.Client("unix:/tmp/embank.sock") as bank:
    view = bank.view("google-bert/bert-base-cased", level="word")
    x, mask = view.get([["Rain", "hit", "Oslo"], ["Again"]]).padded()
"""

from embank import _old_pickles
from embank._adapters._default_bank import use
from embank._arrays._batch import Batch
from embank._arrays._stacked_batch import StackedBatch
from embank._client import Client, Status, launch
from embank._datasets._dataset import Dataset
from embank._errors import (
    DatasetError,
    Error,
    InputError,
    NotOwner,
    Timeout,
    Unauthenticated,
    Unavailable,
    ViewError,
)
from embank._fetching._batches import Batches
from embank._fetching._source import Warmed
from embank._inputs import InContext, Tokens, in_documents
from embank._view import Stack, View

_old_pickles.register_old_module_names()

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "Batches",
    "Client",
    "Dataset",
    "DatasetError",
    "Error",
    "InContext",
    "InputError",
    "NotOwner",
    "Stack",
    "StackedBatch",
    "Status",
    "Timeout",
    "Tokens",
    "Unauthenticated",
    "Unavailable",
    "View",
    "ViewError",
    "Warmed",
    "in_documents",
    "launch",
    "use",
]
