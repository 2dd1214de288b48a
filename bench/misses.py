"""From a file to the store with a model that costs nothing, beside its tokenizer alone."""

import functools
import os
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

import tokenizers
import transformers

from bench import common, corpus, turns

WIDTH = 384
SENTENCES = 100_000  # In a turn.
BATCH_SIZES = (256, 1024, 4096, 16384)


def tuned_tokenizer(
    encode: Callable[[list[str]], object], file_of: Callable[[int], Path]
) -> tuple[int, turns.Turn]:
    """Its best batch size, and its turn. It gets the file's lines for free, and keeps nothing."""

    def seconds(size: int, limit: int | None, turn: int) -> float:
        lines = file_of(turn).read_text().splitlines()[:limit]
        batches = [lines[first : first + size] for first in range(0, len(lines), size)]
        return common.seconds(lambda: common.drain(map(encode, batches)))

    trials = {size: functools.partial(seconds, size, 2 * BATCH_SIZES[-1]) for size in BATCH_SIZES}
    trials[BATCH_SIZES[-1]](0)  # Warms up.
    best = turns.cheapest(trials, 3)
    return best, functools.partial(seconds, best, None)


def run(context: common.Context) -> None:
    transformers.logging.disable_progress_bar()
    os.environ["TOKENIZERS_PARALLELISM"] = "true"
    model = corpus.write_tiny_model(context.scratch / "model", WIDTH)
    count = SENTENCES // context.every

    @functools.cache
    def file_of(turn: int) -> Path:
        return corpus.write_sentences(context, count, first=turn * count)

    tokenizer = tokenizers.Tokenizer.from_file(str(model / "tokenizer.json"))
    peers = {}
    for method in ("encode_batch", "encode_batch_fast"):
        size, peer = tuned_tokenizer(getattr(tokenizer, method), file_of)
        peers[f"tokenizers, {method} of {size:,}"] = peer

    flags = ("--device=cpu", f"--threads={common.THREADS}", "--idle-timeout=24h")
    with common.serve(context.scratch / "store", str(model), *flags) as daemon:
        afterwards = []

        def encode(turn: int) -> float:
            command = ["embank", "encode", str(file_of(turn)), f"--model={model}", "--layers=0"]
            command.append(f"--server={daemon.bank.address}")
            before = daemon.bank.status().computed
            seconds = common.seconds(
                lambda: subprocess.run(command, check=True, capture_output=True)
            )
            afterwards.append(common.seconds(turns.wait_until_idle))
            assert daemon.bank.status().computed - before == count
            return seconds

        daemon.bank.view(layers=[0]).get(["Loads the model."])
        times = turns.alternate({"embank": encode, **peers}, range(context.turns or 12))

    ours = times["embank"]
    common.print_table(
        (
            f"{count:,} new sentences a turn, {common.THREADS} threads",
            "Sentences a second",
            "embank's ratio (95% interval)",
        ),
        [
            (
                name,
                f"{count / statistics.geometric_mean(each):,.0f}",
                turns.ratio(each, ours) if name in peers else "",
            )
            for name, each in times.items()
        ],
    )
    print(f"\nembank's turns, in seconds: {', '.join(f'{each:.2f}' for each in ours)}")
    print(f"The daemon stays busy after a command for {statistics.mean(afterwards):.2f} s.")
