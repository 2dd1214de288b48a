"""Fitting tokens to a view's length limit, by the rules of encoder/tokens/sequence.cc."""

from __future__ import annotations

from embank.v1 import embank_pb2
from embank.worker._model import Plan, Refused, Token, Window
from embank.worker.v1 import worker_pb2

MAX_WINDOWED_TOKENS = 32768


def _share_room(first: int, second: int, room: int) -> tuple[int, int]:
    """The shorter gets up to half of the room, and the other the rest."""
    if first > second:
        second, first = _share_room(second, first, room)
        return first, second
    first = min(first, room // 2)
    return first, min(second, room - first)


def _truncate(content: list[Token], capacity: int, from_left: bool) -> list[Token]:
    texts = [token.text for token in content]
    if texts.count(-1) > capacity:
        raise Refused("max_tokens leaves no room for a pair of texts.")
    allowed = [*_share_room(texts.count(0), texts.count(1), capacity - texts.count(-1)), capacity]
    direction = -1 if from_left else 1
    kept = []
    for token in content[::direction]:
        if allowed[token.text]:
            allowed[token.text] -= 1
            kept.append(token)
    return kept[::direction]


def _check_length(content: list[Token], tokens: int, view: worker_pb2.ResolvedView) -> None:
    def refuse(what: str, limit: int, remedy: str = "Split it into shorter inputs.") -> None:
        raise Refused(f"it has {tokens} tokens, and {what} at most {limit}. {remedy}")

    if view.overflow == embank_pb2.OVERFLOW_ERROR:
        refuse("this view takes", view.max_tokens)
    if any(token.text > 0 or token.type_id > 0 for token in content):
        remedy = 'Shorten it, or use overflow "truncate".'
        refuse("a pair, which has no windows, takes", view.max_tokens, remedy)
    if tokens > MAX_WINDOWED_TOKENS:
        refuse("windows take", MAX_WINDOWED_TOKENS)


def fit(
    opening: list[Token],
    content: list[Token],
    closing: list[Token],
    own: range,
    view: worker_pb2.ResolvedView,
    truncate_left: bool,
) -> Plan:
    """`own` is the part of `content` that is not context."""
    frame = len(opening) + len(closing)
    capacity = view.max_tokens - frame
    if capacity < 1:
        raise Refused(f"a limit of {view.max_tokens} tokens leaves no room for text.")
    truncates = view.overflow == embank_pb2.OVERFLOW_TRUNCATE
    if view.fill_context or truncates:
        right, left = _share_room(len(content) - own.stop, own.start, max(capacity - len(own), 0))
        content, own = content[own.start - left : own.stop + right], range(left, left + len(own))

    plan = Plan([], [], bool(opening), bool(closing), truncates and len(content) > capacity)
    if plan.truncated:
        content = _truncate(content, capacity, truncate_left)
    elif len(content) > capacity:
        _check_length(content, frame + len(content), view)

    overlap = min(view.stride, capacity - 1)
    step = capacity - overlap
    for start in range(0, max(len(content) - overlap, 1), step):
        end = min(start + capacity, len(content))
        is_first, is_last = start == 0, end == len(content)
        middle = start + overlap // 2
        given = range(0 if is_first else middle, end if is_last else middle + step)
        tokens = opening + content[start:end] + closing
        flags = [is_first] * len(opening)
        flags += [position in given and position in own for position in range(start, end)]
        flags += [is_last] * len(closing)
        kept = tuple(position for position, is_kept in enumerate(flags) if is_kept)
        if kept:
            plan.windows.append(Window(tuple(token[:2] for token in tokens), kept))
            plan.tokens += [tokens[position] for position in kept]
    return plan
