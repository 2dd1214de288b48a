"""A store of models that the first release misread, beside one that it read rightly.

With that release's programs first on PATH and its Python package on PYTHONPATH, this wrote it:

    unshare --map-root-user --uts python tests/released/misread.py
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent / "misread"
TEXT = "rain <ent> fox"
# The store remembers where each model is, and this leads to wherever a test has put it.
FOLDER = "/proc/self/cwd"
FACTORY = """
import os
import numpy as np
from embank.worker import Function

def embed(texts):
    return np.ones((len(texts), 2))

def embed_by_environment(texts):
    return np.ones((len(texts), 2)) * len(os.environ)

def function():
    return Function(embed, width=2, weights="a", level="sentence")

def unknowable():
    return Function(embed_by_environment, width=2, weights="b", level="sentence")
"""
# What is changed in a copy of the one model. A note of its name gives each its own fingerprint.
EDITS = {
    "right": {},
    "added": {"tokenizer_config.json": {"added_tokens_decoder": {"12": {"content": "<ent>"}}}},
    "listed": {"added_tokens.json": {"<ent>": 12}},
    "refused": {"config.json": {"is_causal": True}},
}
SOURCES = {
    **{name: f"{FOLDER}/{name}" for name in EDITS},
    **{name: f"python:python3:factory:{name}" for name in ("function", "unknowable")},
}


def write_models():
    """In the working folder."""
    Path("factory.py").write_text(FACTORY)
    for name, edits in EDITS.items():
        shutil.copytree(HERE / "model", name)
        for file, changes in [("config.json", {"note": name}), *edits.items()]:
            path = Path(name, file)
            saved = json.loads(path.read_text()) if path.exists() else {}
            path.write_text(json.dumps({**saved, **changes}))


def main():
    import transformers

    socket.sethostname("localhost")
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    words = [*special, "rain", "fox", "<", "ent", ">", "wet", "dog"]
    sizes = {"hidden_size": 4, "intermediate_size": 4, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=13, num_hidden_layers=1, num_attention_heads=1, initializer_range=1.0, **sizes
    )
    transformers.BertModel(config).save_pretrained(HERE / "model")
    transformers.BertTokenizer({word: i for i, word in enumerate(words)}).save_pretrained(
        HERE / "model"
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_models()
        for name, source in SOURCES.items():
            command = ["embank", "get", TEXT, f"--model={name}={source}", "--store=store"]
            subprocess.run(command, check=True)
        unread = shutil.ignore_patterns("LOG*", "OPTIONS-*", "owner.json", "embank.sock*")
        shutil.copytree("store", HERE / "store", ignore=unread)


if __name__ == "__main__":
    main()
