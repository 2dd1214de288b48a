"""Writes a folder with all that the check needs besides its host's compiler and Python."""

import argparse
import json
import shutil
from pathlib import Path

import transformers

from bench import common
from gpu_check import architectures
from support.programs import ROOT, describe_model

SHAPES = {"MiniLM-L6": common.MINILM, "BERT-base": common.BERT}


def copy_sources(folder):
    for part in ("cmake", "encoder/forward", "encoder/gpu", "tests/gpu_check"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    (folder / "model/spec").mkdir(parents=True)
    shutil.copy(ROOT / "model/spec/transformer_spec.h", folder / "model/spec")
    toolchain = Path((ROOT / "build/.toolchain").read_text().removesuffix(f" {ROOT}\n"))
    shutil.copytree(toolchain / "include/nlohmann", folder / "include/nlohmann")


def write_shape(folder, model, context):
    config = transformers.AutoConfig.from_pretrained(model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (folder / "spec.json").write_text(json.dumps(describe_model(config)))
    texts = {"sentences": context.distinct_texts(), "passages": context.passages(tokenizer)}
    (folder / "texts.json").write_text(json.dumps(texts))


def main():
    parser = argparse.ArgumentParser(prog="./dev pack-gpu-check", description=__doc__)
    parser.add_argument("--corpora", type=Path, default=common.CORPORA, help="as for ./dev bench")
    context = common.Context(parser.parse_args().corpora, scratch=ROOT / "build/gpu-check")
    transformers.logging.set_verbosity_error()
    folder = context.scratch
    shutil.rmtree(folder, ignore_errors=True)
    copy_sources(folder)
    for name, model in SHAPES.items():
        write_shape(folder / "data" / name, model, context)
    specs = {
        name: describe_model(architectures.variant_config(name)) for name in architectures.VARIANTS
    }
    (folder / "data/specs.json").write_text(json.dumps(specs))
    print(f"Take {folder} to the host, and run there: python3 gpu-check/tests/gpu_check")


if __name__ == "__main__":
    main()
