"""Tunes encoders, and races them in alternating turns over stretches of a corpus."""

import dataclasses
import functools
import math
import statistics
from collections.abc import Sequence

import numpy as np

from bench import common, stretches, turns
from bench.encoders import Encoder, Setting

DEFAULTS = "sentence-transformers at its defaults"
TUNED = "sentence-transformers, tuned"


@dataclasses.dataclass
class Contender:
    name: str
    encoder: Encoder
    corpus: stretches.SortedCorpus
    setting: Setting = dataclasses.field(default_factory=Setting)
    costs: list[float] = dataclasses.field(default_factory=list)  # Seconds a token, by turn.
    vectors: dict[str, common.Array] = dataclasses.field(default_factory=dict)

    def encode(self, texts: list[str], setting: Setting) -> float:
        """Returns seconds."""
        seconds, vectors = self.encoder(texts, setting)
        self.vectors.update(zip(texts, vectors, strict=True))
        return seconds

    def cost(self, place: float, tokens: int, setting: Setting) -> float:
        texts = self.corpus.stretch(place, tokens, setting.batch_size, setting.streams)
        return self.encode(texts, setting) / self.corpus.count_tokens(texts)

    def tokens_for_a_turn(self, every: int) -> int:
        """What it encodes in about a second on this machine, or an `every`th of that."""
        tokens = 256
        for _ in range(3):
            tokens = int(1 / self.cost(0.5, tokens, self.setting) / every)
        return tokens

    def tune(self, tokens: int, sizes: Sequence[int], streams: Sequence[int] = (1,)) -> None:
        """The quickest number of streams at a small batch size, and then the quickest size."""

        def trial(setting: Setting, turn: int) -> float:
            return self.cost((0.5, 0.25, 0.75)[turn], tokens, setting)

        def quickest(settings: list[Setting]) -> Setting:
            return turns.cheapest({each: functools.partial(trial, each) for each in settings}, 3)

        small = [Setting(sizes[0], count) for count in streams]
        for setting in small:
            self.cost(0.5, 1, setting)  # Converts, loads and warms up.
        count = quickest(small).streams
        self.setting = quickest([Setting(size, count) for size in sizes])

    def cosines(self, reference: "Contender") -> common.Array:
        """Over the texts that both have encoded."""
        shared = [text for text in self.vectors if text in reference.vectors]
        left, right = (np.array([c.vectors[text] for text in shared]) for c in (self, reference))
        lengths = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
        return np.asarray((left * right).sum(1) / lengths)

    def ratio_to(self, peer: "Contender") -> turns.Ratio:
        return turns.ratio(peer.costs, self.costs, stretches.STRATA)

    @property
    def rate(self) -> float:
        """Tokens a second."""
        return 1 / statistics.geometric_mean(self.costs)


def run(ours: Contender, peers: list[Contender], tokens: int, count: int) -> None:
    """Peers that are far behind the fastest stop after one round, but the defaults never do."""
    count = math.ceil(count / stretches.STRATA) * stretches.STRATA

    def take_turn(contender: Contender, turn: int) -> float:
        return contender.cost(stretches.place_of(turn, count), tokens, contender.setting)

    def take_turns(contenders: list[Contender], numbers: range) -> None:
        costs = turns.alternate(
            {each.name: functools.partial(take_turn, each) for each in contenders}, numbers
        )
        for each in contenders:
            each.costs += costs[each.name]

    take_turns([ours, *peers], range(stretches.STRATA))
    staying = [DEFAULTS, *turns.close_to_cheapest({each.name: each.costs for each in peers})]
    take_turns([ours, *(p for p in peers if p.name in staying)], range(stretches.STRATA, count))


def check_agreement(ours: Contender, peers: list[Contender]) -> None:
    for peer in peers:
        assert peer.cosines(ours).min() > 0.99999, peer.name


def report(
    title: str, ours: Contender, peers: list[Contender], reference: Contender
) -> dict[str, float]:
    """Returns the rates. A peer's follows from its ratio, since not all took every turn."""
    rates = {peer.name: ours.rate / ours.ratio_to(peer).value for peer in peers}
    rates[ours.name] = ours.rate
    common.print_table(
        (
            f"{title}, {common.THREADS} threads",
            "Batch, streams",
            "Tokens a second",
            "embank's ratio (95% interval)",
            "Mean cosine to float32",
        ),
        [
            (
                each.name,
                "" if each is ours else f"{each.setting.batch_size}, {each.setting.streams}",
                f"{rates[each.name]:,.0f}",
                "" if each is ours else ours.ratio_to(each),
                f"{each.cosines(reference).mean():.4f}",
            )
            for each in (*peers, ours)
        ],
    )
    fastest = min(peers, key=ours.ratio_to)
    print(f"\nTo the fastest peer, {fastest.name}: {ours.ratio_to(fastest)}", flush=True)
    return rates
