"""T5, Llama and ESM on real weights: how exact they are, and how fast."""

import math

import numpy as np
import torch
import transformers

from bench import common, encode, encoders

T5, SMOL = "google/flan-t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
ESM = "facebook/esm2_t6_8M_UR50D"


def draw_proteins() -> list[str]:
    random = np.random.default_rng(0)
    residues = list("ACDEFGHIKLMNPQRSTVWY")
    return ["".join(random.choice(residues, length)) for length in (30, 120, 400, 1000)]


def largest_difference(name: str, texts: list[str], context: common.Context) -> float:
    """Over every layer and text, as a share of that layer's largest value for that text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    kind = transformers.T5EncoderModel if "t5" in name else transformers.AutoModel
    model = kind.from_pretrained(name, dtype=torch.float32)
    with common.serve(context.scratch / "store", name, "--device=cpu") as daemon:
        batch = daemon.bank.view(level="token", layers="all").get(texts)
    shares = []
    for index, text in enumerate(texts):
        with torch.inference_mode():
            ids = tokenizer(text, return_tensors="pt").input_ids
            states = model(ids, output_hidden_states=True).hidden_states
        expected = torch.stack(states, 2)[0].numpy()
        errors = np.abs(batch[index].reshape(expected.shape) - expected).max((0, 2))
        shares.append((errors / np.abs(expected).max((0, 2))).max())
    return float(max(shares))


def race(name: str, context: common.Context) -> None:
    ordered = sorted(context.distinct_texts()[:: 3 * context.every], key=len, reverse=True)
    # Stretches of the sorted corpus leave the peer's batches as they would be in the whole.
    size = math.ceil(len(ordered) / 4 / 32) * 32
    turns = [ordered[first : first + size] for first in range(0, len(ordered), size)]
    tokens = sum(map(len, transformers.AutoTokenizer.from_pretrained(name)(ordered).input_ids))
    library, out = encoders.sentence_transformers(name), context.scratch / "out.npy"
    sample = encode.tuning_sample(ordered, list(map(len, ordered)))[::2]
    tuned = encoders.tune(library, sample, (8, 16, 32, 64), False, out)
    settings = {encode.DEFAULTS: encoders.Setting(), "The same, tuned": tuned}
    seconds = dict.fromkeys([*settings, "embank"], 0.0)
    with encoders.embank(name, "float32", context.scratch) as ours:
        for texts in turns:
            seconds["embank"] += ours.seconds(texts, out)
            found = torch.from_numpy(np.load(out))
            for label, setting in settings.items():
                seconds[label] += common.seconds(lambda: library(texts, setting, out))  # noqa: B023
            assert torch.cosine_similarity(found, torch.from_numpy(np.load(out))).min() > 0.99999
        peak = ours.worker_peak()
    common.print_table(
        (name, "Tokens a second", "embank's ratio"),
        [
            (label, f"{tokens / each:,.0f}", f"{each / seconds['embank']:.2f}")
            for label, each in seconds.items()
        ],
    )
    print(f"Tuned batch: {tuned.batch_size}. The worker's peak memory: {peak / 1e6:.0f} MB.")


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    english = context.distinct_texts()[::100]
    english.append(" ".join(english)[:1500])
    cases = {"google-t5/t5-small": english, T5: english, SMOL: english, ESM: draw_proteins()}
    common.print_table(
        ("Model", "Largest difference"),
        [(name, f"{largest_difference(name, each, context):.1e}") for name, each in cases.items()],
    )
    for name in (T5, SMOL):
        race(name, context)
