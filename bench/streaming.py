"""A random model of T5-XXL's shape: one layer at a time under --memory, beside all at once."""

import json
import subprocess
from pathlib import Path

import safetensors.torch
import torch
import transformers

from bench import common
from bench.reading import disk

TOKENS = 2000
LIMIT = "3GB"
XXL = {"d_model": 4096, "d_ff": 10240, "num_layers": 24, "num_heads": 64}


def write_model(folder: Path) -> None:
    """A shard for each layer, so that no more than that is ever in memory."""
    config = transformers.T5Config(**XXL, feed_forward_proj="gated-gelu")
    config.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained("google-t5/t5-small").save_pretrained(folder)
    with torch.device("meta"):
        shapes = dict(transformers.T5EncoderModel(config).named_parameters())
    places = {
        name: f"{name.split('.')[2] if 'block' in name else 'rest'}.safetensors" for name in shapes
    }
    noise = torch.randn(config.vocab_size * config.d_model + len(shapes)).div(128).bfloat16()
    for shard in set(places.values()):
        tensors = {
            name: noise[number:][: each.numel()].view(each.shape) + (each.dim() == 1)
            for number, (name, each) in enumerate(shapes.items())
            if places[name] == shard
        }
        safetensors.torch.save_file(tensors, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def write_corpus(context: common.Context, model: Path, path: Path) -> int:
    """Returns its number of tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    texts, tokens = [], 0
    for text in context.distinct_texts():
        if tokens < TOKENS:
            texts.append(text)
            tokens += len(tokenizer(text).input_ids)
    path.write_text("\n".join(texts))
    return tokens


def encode(model: Path, corpus: Path, out: Path, *flags: str) -> tuple[float, int]:
    """Seconds, and the worker's peak memory. Under a limit, the weights come from the disk."""
    with common.serve(out.with_suffix(""), str(model), "--device=cpu", *flags) as daemon:
        daemon.bank.view(layers=0).get(["Loads the model."])
        if flags:
            disk.empty_page_cache(model.glob("*.safetensors"))
        command = ["embank", "encode", str(corpus), "--level=token", f"--out={out}"]
        command += [f"--model={model}", f"--server={daemon.bank.address}"]
        seconds = common.seconds(lambda: subprocess.run(command, check=True, capture_output=True))
        return seconds, common.peak_memory(daemon.bank.status().worker_pid or 0)


def run(context: common.Context) -> None:
    model, corpus = context.scratch / "model", context.scratch / "corpus.txt"
    write_model(model)
    tokens = write_corpus(context, model, corpus)
    size = sum(path.stat().st_size for path in model.glob("*.safetensors"))
    print(f"{size / 1e9:.1f} GB of weights, and {tokens:,} tokens")
    outs = [context.scratch / name for name in ("resident.npy", "streamed.npy")]
    results = {
        "All weights resident": encode(model, corpus, outs[0]),
        f"`--memory {LIMIT}`": encode(model, corpus, outs[1], f"--memory={LIMIT}"),
    }
    assert outs[0].read_bytes() == outs[1].read_bytes()
    resident, _ = next(iter(results.values()))
    common.print_table(
        ("", "Tokens a second", "Ratio", "The worker's peak, GB"),
        [
            (name, f"{tokens / seconds:.1f}", f"{resident / seconds:.2f}", f"{peak / 1e9:.2f}")
            for name, (seconds, peak) in results.items()
        ],
    )
