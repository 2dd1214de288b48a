from __future__ import annotations

import re
from typing import Iterable, Sequence

import numpy as np

from embank._arrays._batch import Batch
from embank._arrays._stacked_batch import StackedBatch
from embank._choices import choice_name
from embank._connection._link import PACKED, Link
from embank._fetching._fetcher import Fetcher, Part
from embank._fetching._replies import RowFormat
from embank._fetching._source import Source
from embank._inputs import Input, Tokens, as_sequence
from embank.v1 import embank_pb2, local_pb2


class View(Source[Batch]):
    """What `Client.view` returns.

    Attributes:
        model: "name@fingerprint".
        id: Equal for views that share their entries.
        canonical_text: The view with every default filled in.
        level: "sentence", "token" or "word".
        dtype: The stored type's name.
        width: The values in a row.
        context: The most words on each side of an input that the model sees.
    """

    def __init__(
        self, link: Link, options: embank_pb2.View, resolved: embank_pb2.ResolveViewResponse
    ) -> None:
        self.model = options.model = resolved.model
        self.id = resolved.id
        self.canonical_text = resolved.canonical_text
        self.level = choice_name("level", resolved.format.level)
        self.dtype = choice_name("dtype", resolved.format.dtype)
        self.width = resolved.format.width
        self.context = resolved.context
        self._full_width = resolved.full_width
        self._task_max_tokens = resolved.task_max_tokens
        row_format = RowFormat(self.level, self.dtype, self.width)
        self._part = Part(
            options.SerializeToString(), row_format, resolved.context, resolved.padded_rows
        )
        self._fetcher = Fetcher(link, [self._part])

    def __repr__(self) -> str:
        return f"<embank.View of {self.model}: {self.level} level, {self.width} {self.dtype}>"

    @property
    def max_tokens(self) -> int | None:
        """The length limit, with the special tokens. None for a model of whole words or texts."""
        # The last such line, because a prompt may hold any text.
        limits = re.findall(r"^max_tokens=(\d+)$", self.canonical_text, re.MULTILINE)
        return (int(limits[-1]) or None) if limits else None

    @property
    def prompt(self) -> str:
        """The text that is put before each input."""
        text = self.canonical_text.encode()
        found = re.search(rb"^prompt=(\d+):", text, re.MULTILINE)
        return text[found.end() :][: int(found[1])].decode() if found else ""

    def tokenize(self, inputs: Iterable[Input]) -> list[Tokens]:
        """The tokens that this view runs for each input, without its context.

        They are stored like vectors, and no forward pass is made for them.
        """
        inputs = as_sequence(inputs)
        options = embank_pb2.View.FromString(self._part.options)
        options.tokens_only = True
        part = self._part._replace(
            options=options.SerializeToString(), row_format=RowFormat("token", "float32", 0)
        )
        batch = Fetcher(self._fetcher.link, [part]).get(inputs, PACKED)
        columns = (batch.ids, batch.type_ids, batch.word_ids, batch.offsets)
        pieces = [np.split(np.asarray(column), np.cumsum(batch.lengths)) for column in columns]
        return [Tokens(*each) for each in zip(*pieces, batch.truncated.tolist())]


class Stack(Source[StackedBatch]):
    """Several views of one daemon, fetched in one request. Views of one model share a forward pass.

    Its batches have the views' rows concatenated, and each view's own batch in `parts`.

    Attributes:
        views: As given.
        level: The first view's.
        width: The sum of theirs.
    """

    def __init__(self, views: Iterable[View]) -> None:
        self.views = tuple(views)
        if not self.views or not all(isinstance(view, View) for view in self.views):
            raise TypeError("a Stack takes a list of one or more views.")
        link = self.views[0]._fetcher.link
        if any(view._fetcher.link.dialer.address != link.dialer.address for view in self.views):
            raise ValueError("the views of a Stack must be of one daemon.")
        self.level = self.views[0].level
        self.width = sum(view.width for view in self.views)
        self._fetcher = Fetcher(link, [view._part for view in self.views], stacked=True)

    def __repr__(self) -> str:
        return f"<embank.Stack of {len(self.views)} views: {self.level} level, {self.width} wide>"

    def _fetchers_by_model(self) -> Sequence[Fetcher]:
        by_model: dict[str, list[Part]] = {}
        for view in self.views:
            by_model.setdefault(view.model.rpartition("@")[2], []).append(view._part)
        return [Fetcher(self._fetcher.link, parts) for parts in by_model.values()]

    def _models_take_turns(self) -> bool:
        request = local_pb2.LocalRequest(get_status=embank_pb2.GetStatusRequest())
        limit = self._fetcher.link.call(request).last.get_status.max_loaded
        return 0 < limit < len(self._fetchers_by_model())


def require_a_row_for_each_word(view: View | Stack) -> None:
    """For the adapters, which give row N to word N."""
    if view.level != "word":
        raise ValueError(f'this view is at {view.level} level. Make it with level="word".')
    views = view.views if isinstance(view, Stack) else [view]
    if any("special_tokens=yes" in each.canonical_text.splitlines() for each in views):
        raise ValueError(
            "special_tokens adds two rows to a sentence, so each word would get its neighbour's "
            "vector. Leave that option out."
        )
