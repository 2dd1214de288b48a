"""What every edit works with."""

import contextlib
import json
from typing import NamedTuple


class Edit(NamedTuple):
    kind: str  # The report groups by this.
    detail: str = ""
    is_harmless: bool = False  # It adds what no library reads, so it must not block the model.

    def __str__(self):
        return f"{self.kind} {self.detail}".strip()


class DoesNotApply(Exception):
    """Raised by an edit, before it changes anything, if this folder has no place for it."""


def require(condition):
    if not condition:
        raise DoesNotApply


def read_json(path):
    require(path.exists())
    return json.loads(path.read_text())


def write_json(path, value):
    path.write_text(json.dumps(value))


@contextlib.contextmanager
def editing(path, *, create=False):
    """The contents of a JSON file, which are written back afterwards."""
    contents = {} if create and not path.exists() else read_json(path)
    yield contents
    write_json(path, contents)
