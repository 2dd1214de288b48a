"""T5, Llama and ESM on real weights: how exact they are, and how fast."""

import numpy as np
import torch
import transformers

from bench import common, library_race

T5 = "google/flan-t5-base"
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
    texts = context.distinct_texts()[:: context.every]
    ids = transformers.AutoTokenizer.from_pretrained(name)(texts).input_ids
    library_race.run(name, dict(zip(texts, map(len, ids), strict=True)), context)


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    english = context.distinct_texts()[::100]
    english.append(" ".join(english)[:1500])
    cases = dict.fromkeys(("google-t5/t5-small", T5, common.SMOL), english) | {ESM: draw_proteins()}
    common.print_table(
        ("Model", "Largest difference"),
        [(name, f"{largest_difference(name, each, context):.1e}") for name, each in cases.items()],
    )
    for name in (T5, common.SMOL):
        race(name, context)
