"""The texts of a turn: a stretch of the sorted corpus, so that a peer's batches pad as little as
they would in the whole."""

import bisect
import itertools
from collections.abc import Callable, Mapping

STRATA = 4  # The turns go round the quarters of the corpus.


def place_of(turn: int, turns: int) -> float:
    """From 0 to 1. The places of all the turns are evenly spaced."""
    rounds = turns // STRATA
    # The first round is in the middle of each quarter, because slow peers take no other.
    step = (turn // STRATA + rounds // 2) % rounds
    return (turn % STRATA + (step + 0.5) / rounds) / STRATA


class SortedCorpus:
    def __init__(self, tokens: Mapping[str, int], key: Callable[[str], int]) -> None:
        """`tokens` has each text's number of them, and `key` is what a peer sorts by."""
        self._tokens = tokens
        self._texts = sorted(tokens, key=key)
        self._ends = list(itertools.accumulate(tokens[text] for text in self._texts))

    def count_tokens(self, texts: list[str]) -> int:
        return sum(self._tokens[text] for text in texts)

    def stretch(self, place: float, tokens: int, batch_size: int, streams: int) -> list[str]:
        """About that many tokens, from where the share `place` of all tokens has gone by.

        Every stream gets as many whole batches as the others, so that none waits at the end.
        """
        middle = place * self._ends[-1]
        first, last = (bisect.bisect(self._ends, middle + side * tokens / 2) for side in (-1, 1))
        wanted, unit = max(last - first, 1), batch_size * streams
        count = max(round(wanted / unit), 1) * unit
        if streams == 1 and count > 4 * wanted:  # One whole batch would outlast several turns.
            count = 2 * wanted
        start = max(min((first + last - count) // 2, len(self._texts) - count), 0)
        return self._texts[start : start + count]
