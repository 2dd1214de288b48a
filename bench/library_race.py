"""Races a model that only sentence-transformers runs too."""

from collections.abc import Mapping

from bench import common, encoders, race, stretches


def run(
    model: str,
    lengths: Mapping[str, int],
    context: common.Context,
    prompt: str | None = None,
) -> None:
    """`lengths` has each text's number of tokens."""
    corpus = stretches.SortedCorpus(lengths, key=len)
    library = encoders.sentence_transformers(model, context.scratch, prompt)
    peers = [race.Contender(name, library, corpus) for name in (race.DEFAULTS, race.TUNED)]
    with encoders.embank(model, "float32", context.scratch, prompt) as embank:
        # With the default setting, it gets the very texts that the library gets at its defaults.
        ours = race.Contender("embank", embank, corpus)
        tokens = ours.tokens_for_a_turn(context.every)
        peers[1].tune(tokens // 2, (8, 16, 32, 64))
        race.run(ours, peers, tokens, context.turns or 12)
        peak = embank.worker_peak()
    race.check_agreement(ours, peers)
    race.report(model, ours, peers, ours)
    print(f"The worker's peak memory: {peak / 1e6:.0f} MB")
