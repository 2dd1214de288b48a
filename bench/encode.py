"""Text in, vectors stored: beside sentence-transformers, ONNX Runtime, OpenVINO and CTranslate2."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

import torch
import transformers

from bench import charts, common, encoders, race, stretches, turns
from bench.common import THREADS


@dataclasses.dataclass(frozen=True)
class Model:
    name: str
    batch_sizes: Mapping[str, tuple[int, ...]]  # Those to try, for each kind of text.


@dataclasses.dataclass(frozen=True)
class Precision:
    engines: tuple[str, ...]
    weight_bytes: int


MODELS = {
    "MiniLM-L6": Model(common.MINILM, {"sentences": (8, 16, 32, 64), "passages": (1, 2, 4)}),
    "BERT-base": Model(common.BERT, {"sentences": (8, 16, 32), "passages": (1, 2, 4)}),
}
ENGINES = ("ONNX Runtime", "OpenVINO", "CTranslate2")
PRECISIONS = {
    "float32": Precision(ENGINES, 4),
    "int8": Precision(ENGINES, 1),
    "bfloat16": Precision(("OpenVINO",), 2),
}

Rates = dict[str, float]  # By contender.


def operations_per_token(config: Any, lengths: list[int]) -> float:
    """Those of the matrix products, with no padding."""
    width = config.hidden_size
    linear = 2 * width * (4 * width + 2 * config.intermediate_size)
    layer = sum(n * (linear + 4 * n * width) for n in lengths) / sum(lengths)
    return float(config.num_hidden_layers * layer)


def bare_product_rate(config: Any) -> float:
    """Operations a second, of LibTorch's BLAS or of oneDNN with packed weights, at its best."""

    def cost(multiply: Callable[[], object], operations: int, _: int) -> float:
        start, count = time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < 0.15:
            multiply()
            count += 1
        return seconds / count / operations

    width, inner = config.hidden_size, config.intermediate_size
    products: dict[int, turns.Turn] = {}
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
            products[len(products)] = functools.partial(cost, multiply, 2 * m * k * n)
    best = products[turns.cheapest(products, 2)]
    return 1 / min(map(best, range(5)))


@dataclasses.dataclass
class Loaded:
    """One model in every contender."""

    model: Model
    config: Any
    library: encoders.Encoder
    engine: Callable[[str, str], encoders.Encoder]
    embanks: Mapping[str, encoders.Embank]  # By precision, with float32 first.


def race_texts(
    title: str, loaded: Loaded, kind: str, lengths: dict[str, int], context: common.Context
) -> Rates:
    # sentence-transformers sorts its batches by characters, and the engines theirs by tokens.
    by_characters = stretches.SortedCorpus(lengths, key=len)
    by_tokens = stretches.SortedCorpus(lengths, key=lengths.__getitem__)
    sizes = loaded.model.batch_sizes[kind]
    rates: Rates = {}
    for precision, embank in loaded.embanks.items():
        exact, spec = precision == "float32", PRECISIONS[precision]
        suffix = "" if exact else f", {precision}"
        # Like a peer's, its texts can be divided evenly among the threads.
        ours = race.Contender(f"embank{suffix}", embank, by_tokens, encoders.Setting(1, THREADS))
        tokens = ours.tokens_for_a_turn(context.every)
        peers = [
            race.Contender(name + suffix, loaded.engine(name, precision), by_tokens)
            for name in spec.engines
        ]
        for peer in peers:
            peer.tune(tokens // 3, sizes, sorted({1, THREADS}))
        if exact:
            reference = ours
            names = (race.DEFAULTS, race.TUNED)
            peers[:0] = [race.Contender(name, loaded.library, by_characters) for name in names]
            peers[1].tune(tokens // 2, sizes)
        race.run(ours, peers, tokens, context.turns or 12)
        for each in (ours, *peers):
            # Their stretches differ, and comparing vectors needs texts that all have had.
            each.encode(list(lengths)[: sizes[0]], each.setting)
        rates |= race.report(f"{title}, {precision}", ours, peers, reference)
        if exact:
            race.check_agreement(ours, peers)
            useful = operations_per_token(loaded.config, list(lengths.values())) * ours.rate
            bare = bare_product_rate(loaded.config)
            print(f"{useful / 1e9:.0f} GFLOP/s: {useful / bare:.0%} of a bare {bare / 1e9:.0f}")
    return rates


def run_model(
    label: str, kinds: list[str], precisions: list[str], context: common.Context
) -> dict[str, Rates]:
    model, scratch = MODELS[label], context.scratch / label
    scratch.mkdir()
    config = transformers.AutoConfig.from_pretrained(model.name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.name)
    corpora = {"sentences": context.distinct_texts(), "passages": context.passages(tokenizer)}
    calibration = corpora["sentences"][:: 30 * context.every]
    rates = {}
    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(encoders.engines(model.name, calibration, scratch))
        embanks = {
            each: stack.enter_context(encoders.embank(model.name, each, scratch))
            for each in precisions
        }
        library = encoders.sentence_transformers(model.name, scratch)
        loaded = Loaded(model, config, library, engine, embanks)
        for kind in kinds:
            texts, title = corpora[kind][:: context.every], f"{label}, {kind}"
            lengths = dict(zip(texts, map(len, tokenizer(texts).input_ids), strict=True))
            rates[title] = race_texts(title, loaded, kind, lengths, context)
        with torch.device("meta"):
            weights = transformers.AutoModel.from_config(config).num_parameters()
        print()
        for precision, embank in embanks.items():
            peak, own = embank.worker_peak(), weights * PRECISIONS[precision].weight_bytes
            print(
                f"{precision}: the worker's peak is {peak / 1e6:.0f} MB; "
                f"weights, {own / 1e6:.0f} MB"
            )
    return rates


def is_wanted(title: str, only: str) -> bool:
    return all(part in title.lower() for part in only.split(","))


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    precisions = list(PRECISIONS)
    if not {"BF16", "AMX"} & set(common.instruction_sets()):
        print("This CPU lacks instructions for bfloat16, so that precision is left out.")
        precisions.remove("bfloat16")
    rates: dict[str, Rates] = {}
    for label, model in MODELS.items():
        if kinds := [k for k in model.batch_sizes if is_wanted(f"{label} {k}", context.only)]:
            rates |= run_model(label, kinds, precisions, context)
    if not rates:
        raise SystemExit(f"--only {context.only} matches nothing. Try minilm, bert or passages.")
    if context.charts and not context.only:
        charts.save_bars(context.charts / "encoding.png", rates, "Tokens a second", "{:,.0f}")
