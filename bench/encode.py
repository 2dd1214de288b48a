"""Text in, vectors stored: beside sentence-transformers, ONNX Runtime and OpenVINO."""

import dataclasses
import functools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from bench import charts, common, encoders
from bench.encoders import THREADS, Setting

MODELS = {"MiniLM-L6": common.MINILM, "BERT-base": common.BERT}
DEFAULTS = "sentence-transformers at its defaults"


@dataclasses.dataclass
class Contender:
    name: str
    int8: bool
    run: Callable[[list[str], Path], float]  # Returns seconds.
    setting: Setting | None = None
    times: list[float] = dataclasses.field(default_factory=list)
    cosines: list[float] = dataclasses.field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(self.times)


def plan_turns(model: str, tokenizer: Any, context: common.Context) -> dict[str, list[list[str]]]:
    """The texts of each turn. Turns last seconds, because a shared machine's speed drifts."""
    # Stretches of the sorted corpus leave the peers' batches as they would be in the whole.
    ordered = sorted(context.distinct_texts()[:: context.every], key=len, reverse=True)
    stretches, repeats, passages = (2, 4, 48) if model == common.MINILM else (6, 1, 12)
    size = math.ceil(len(ordered) / stretches / 32) * 32
    return {
        "sentences": [ordered[i : i + size] for i in range(0, len(ordered), size)] * repeats,
        "passages": [context.passages(tokenizer)[: passages : context.every]] * 10,
    }


def useful_operations(config: Any, lengths: list[int]) -> int:
    """Those of the matrix products, with no padding."""
    width = config.hidden_size
    linear = 2 * width * (4 * width + 2 * config.intermediate_size)
    return int(config.num_hidden_layers * sum(n * (linear + 4 * n * width) for n in lengths))


def bare_product_rates(config: Any) -> list[float]:
    """Operations a second, of LibTorch's BLAS and of oneDNN with packed weights, in each shape."""
    width, inner = config.hidden_size, config.intermediate_size
    rates = []
    for m, k, n in [(2048, width, inner), (2048, inner, width), (2048, 2048, 2048)]:
        rows, weights, out = torch.randn(m, k), torch.randn(n, k), torch.empty(m, n)
        packed = torch.ops.mkldnn._reorder_linear_weight(weights, m)
        for multiply in (
            functools.partial(torch.mm, rows, weights.T.contiguous(), out=out),
            functools.partial(
                torch.ops.mkldnn._linear_pointwise, rows, packed, None, "none", [], ""
            ),
        ):
            multiply()
            start, count = time.perf_counter(), 0
            while (seconds := time.perf_counter() - start) < 0.3:
                multiply()
                count += 1
            rates.append(2 * m * k * n * count / seconds)
    return rates


def tuning_sample(texts: list[str], sizes: list[int]) -> list[str]:
    """Stretches of the sorted corpus, so that their batches are padded as the whole one's are."""
    ordered = [text for _, text in sorted(zip(sizes, texts, strict=True))]
    if len(texts) < 256:
        return ordered[:8]
    return [text for part in (1, 3) for text in ordered[len(texts) * part // 4 :][:64]]


def tuned_peers(
    library: encoders.Peer,
    engine: Callable[[str, bool], encoders.Peer],
    texts: list[str],
    lengths: list[int],
    out: Path,
) -> Iterator[Contender]:
    def contender(name: str, int8: bool, peer: encoders.Peer, setting: Setting) -> Contender:
        def run(part: list[str], path: Path) -> float:
            return common.seconds(lambda: peer(part, setting, path))

        return Contender(name, int8, run, setting)

    sizes = (1, 2, 4, 8) if min(lengths) > 128 else (8, 16, 32, 64)
    yield contender(DEFAULTS, False, library, Setting())
    by_characters = tuning_sample(texts, list(map(len, texts)))
    setting = encoders.tune(library, by_characters, sizes, False, out)
    yield contender("sentence-transformers", False, library, setting)
    for int8 in (False, True):
        for name in ("ONNX Runtime", "OpenVINO"):
            peer, sample = engine(name, int8), tuning_sample(texts, lengths)
            peer(sample, Setting(), out)  # Converts and calibrates.
            yield contender(name, int8, peer, encoders.tune(peer, sample, sizes, True, out))


def race(contenders: list[Contender], turns: list[list[str]], config: Any, out: Path) -> float:
    """Returns the best rate of a bare product."""
    rates = []
    for texts in turns:
        reference = None
        for contender in contenders:
            contender.times.append(contender.run(texts, out))
            vectors = torch.from_numpy(np.load(out))
            reference = vectors if reference is None else reference
            contender.cosines += torch.cosine_similarity(vectors, reference).tolist()
            assert contender.int8 or min(contender.cosines) > 0.99999, contender.name
        rates.append(bare_product_rates(config))
    return float(np.mean(rates, axis=0).max())


def report(title: str, contenders: list[Contender], tokens: int) -> dict[str, float]:
    rates = {f"{c.name}{', int8' * c.int8}": tokens / c.seconds for c in contenders}
    common.print_table(
        (title, "Batch, streams", "Tokens a second", "Mean cosine"),
        [
            (
                name,
                f"{each.setting.batch_size}, {each.setting.streams}" if each.setting else "",
                f"{rate:,.0f}",
                f"{np.mean(each.cosines):.4f}",
            )
            for each, (name, rate) in zip(contenders, rates.items(), strict=True)
        ],
    )
    pairs = [(contenders[-2], contenders[0])]
    for int8 in (False, True):
        *peers, ours = (each for each in contenders if each.int8 == int8)
        pairs.append((ours, min(peers, key=lambda each: each.seconds)))
    print()
    for ours, peer in pairs:
        ratios = np.divide(peer.times, ours.times)
        print(
            f"{'int8' if ours.int8 else 'float32'}: {peer.seconds / ours.seconds:.2f} x "
            f"{peer.name} (turns: {ratios.min():.2f} to {ratios.max():.2f})"
        )
    return rates


def run_model(label: str, model: str, context: common.Context) -> dict[str, dict[str, float]]:
    config = transformers.AutoConfig.from_pretrained(model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    library = encoders.sentence_transformers(model)
    out = context.scratch / "out.npy"
    rates = {}
    with (
        encoders.engines(model, context.scratch) as engine,
        encoders.embank(model, "float32", context.scratch) as wide,
        encoders.embank(model, "int8", context.scratch) as narrow,
    ):
        ours = (wide, narrow)
        for kind, turns in plan_turns(model, tokenizer, context).items():
            texts = [text for turn in turns for text in turn]
            lengths = dict(zip(texts, map(len, tokenizer(texts).input_ids), strict=True))
            contenders = [
                *tuned_peers(library, engine, list(lengths), list(lengths.values()), out),
                *(Contender("embank", each.precision == "int8", each.seconds) for each in ours),
            ]
            bare = race(contenders, turns, config, out)
            tokens = [lengths[text] for text in texts]
            title = f"{label}, {kind}"
            rates[title] = report(f"{title}, {THREADS} threads", contenders, sum(tokens))
            useful = useful_operations(config, tokens) / contenders[-2].seconds
            print(f"{useful / 1e9:.0f} GFLOP/s: {useful / bare:.0%} of a bare {bare / 1e9:.0f}")
        weights = transformers.AutoModel.from_config(config).num_parameters()
        for each, size in zip(ours, (4, 1), strict=True):
            peak, own = each.worker_peak() / 1e6, weights * size / 1e6
            print(f"{each.precision}: the worker's peak is {peak:.0f} MB; weights, {own:.0f} MB")
    return rates


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    rates: dict[str, dict[str, float]] = {}
    for label, model in MODELS.items():
        rates |= run_model(label, model, context)
    if context.charts:
        charts.save_bars(context.charts / "encoding.png", rates, "Tokens a second", "{:,.0f}")
