"""A transformers tokenizer, used as encoder/tokens/tokenizer.cc uses its own."""

from __future__ import annotations

import json
from typing import Any

from embank.v1 import embank_pb2
from embank.worker import _windows
from embank.worker._model import Plan, RefusedModel, Token
from embank.worker.v1 import worker_pb2

_MOST_PLACEHOLDER_TOKENS = 2  # Besides the special ones, such as T5's "▁".


def _for_words(settings: dict[str, Any]) -> dict[str, Any]:
    """Under byte-level BPE, each word gets a prefix space."""
    splitter = settings["pre_tokenizer"] or {}
    steps = splitter.get("pretokenizers", [splitter])
    kinds = [step.get("type") for step in steps]
    if kinds[:1] == ["ByteLevel"]:
        steps[0]["add_prefix_space"] = True
        if (settings["post_processor"] or {}).get("type") == "RobertaProcessing":
            settings["post_processor"]["add_prefix_space"] = True
    elif "ByteLevel" in kinds:
        before = [settings["normalizer"]] if settings["normalizer"] else []
        space = {"type": "Prepend", "prepend": " "}
        settings["normalizer"] = {"type": "Sequence", "normalizers": [*before, space]}
    return settings


def _read_tokens(encoding: Any) -> list[Token]:
    columns = (encoding.ids, encoding.type_ids, encoding.sequence_ids, encoding.word_ids)
    return [
        Token(number, kind, *((-1, -1) if word is None else (text, word)), *span)
        for number, kind, text, word, span in zip(*columns, encoding.offsets)
    ]


def refuse_placeholder(tokenizer: Any) -> None:
    """For a folder with no tokenizer's files, transformers builds one that knows no word."""
    if not hasattr(tokenizer, "all_special_tokens"):
        return
    added = {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}
    ordinary = set(tokenizer.get_vocab()) - added
    if len(ordinary) <= _MOST_PLACEHOLDER_TOKENS:
        raise RefusedModel(
            f"its {type(tokenizer).__name__} has no vocabulary, so all words would be alike. Put "
            "the tokenizer's files in the model's folder, or write a factory that loads them from "
            "their own."
        )


class Tokenizer:
    def __init__(self, tokenizer: Any) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise TypeError(
                f"{type(tokenizer).__name__} is not a fast tokenizer, so it can't tell words apart."
            )
        refuse_placeholder(tokenizer)
        settings = json.loads(tokenizer.backend_tokenizer.to_str())
        settings.update(truncation=None, padding=None)
        self.json = json.dumps(settings)
        self.truncates_left = getattr(tokenizer, "truncation_side", "right") == "left"
        load = type(tokenizer.backend_tokenizer).from_str
        self._text = load(self.json)
        self._words = load(json.dumps(_for_words(settings)))
        # The one setting that the JSON lacks.
        self.splits_special_tokens = bool(getattr(tokenizer, "split_special_tokens", False))
        if self.splits_special_tokens:
            self._text.encode_special_tokens = self._words.encode_special_tokens = True
        # One of a token that has another role too, such as the closing one, is no padding.
        roles = list(map(str, tokenizer.special_tokens_map.values()))
        padding = [] if tokenizer.pad_token_id is None else [tokenizer.pad_token_id]
        self.padding = padding * (2 if roles.count(tokenizer.pad_token) > 1 else 1)
        probe = _read_tokens(self._text.encode("a"))
        inner = [position for position, token in enumerate(probe) if token.text >= 0]
        self._opening = [token.id for token in probe[: inner[0]]]
        self._closing = [token.id for token in probe[inner[-1] + 1 :]]

    def plan(self, given: embank_pb2.Input, view: worker_pb2.ResolvedView) -> Plan:
        opening, closing = len(self._opening), len(self._closing)
        if given.HasField("token_ids"):
            ids = list(given.token_ids.ids)
            opening *= ids[:opening] == self._opening
            closing *= ids[opening:][max(len(ids) - opening - closing, 0) :] == self._closing
            inner = range(opening, len(ids) - closing)
            tokens = [
                Token(number, kind, *((0, at - opening) if at in inner else (-1, -1)))
                for at, (number, kind) in enumerate(
                    zip(ids, given.token_ids.type_ids or [0] * len(ids))
                )
            ]
        elif given.HasField("words"):
            tokens = self._encode_words(given.words, view.prompt)
        else:
            tokens = self._encode_text(given, view.prompt)

        end = len(tokens) - closing
        content = tokens[opening:end]
        own = range(len(content))
        if given.words.left or given.words.right:
            content = [token._replace(word=token.word - len(given.words.left)) for token in content]
            words = [token.word for token in content]
            own = range(
                sum(word < 0 for word in words),
                sum(word < len(given.words.words) for word in words),
            )
        return _windows.fit(tokens[:opening], content, tokens[end:], own, view, self.truncates_left)

    def _encode_words(self, given: embank_pb2.Words, prompt: str) -> list[Token]:
        words = [*([prompt.rstrip()] if prompt else []), *given.left, *given.words, *given.right]
        tokens = _read_tokens(self._words.encode(words, is_pretokenized=True))
        if not prompt:
            return tokens
        return [
            token._replace(word=token.word - 1)
            if token.word > 0
            else token._replace(word=-1, begin=0, end=0)
            for token in tokens
        ]

    def _encode_text(self, given: embank_pb2.Input, prompt: str) -> list[Token]:
        first, second = (
            (given.pair.first, given.pair.second) if given.HasField("pair") else (given.text, None)
        )
        shift = len(prompt)
        return [
            token._replace(begin=max(token.begin - shift, 0), end=max(token.end - shift, 0))
            if shift and token.text == 0
            else token
            for token in _read_tokens(self._text.encode(prompt + first, second))
        ]
