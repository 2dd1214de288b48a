"""usage: write_seeds.py TARGET FOLDER. Writes one small file of each format that TARGET reads."""

import gzip
import sys
from pathlib import Path

# In the order of CorpusFormat.
CORPORA = [
    "Rain hit Oslo\n\n東京\r\n",
    "-DOCSTART- O\n\n# a = b\n#rain\tO\nOslo\tB-LOC\n\t\n1 a O\n",
    "# newdoc\n# text = can't\n"
    + "".join(f"{id}\tca" + "\t_" * 8 + "\n" for id in ["1-2", 1, 2, 2.1]),
    'Title\n\nid;Text;a;b\n1;"x ""y""\nz";c;d\n;;;\n',
    'sep=|\ntext\tb\n"one\ttwo\n',
    '[{"text": "a\\u00e9", "n": NaN}, {"text": ["a", "b"]},\n"c", null]',
    '{"a": "x", "b": "y", "m": {"text": "z"}}\n["a"]\n',
]


def write_corpus(folder):
    import pyarrow

    for number, text in enumerate(CORPORA, 1):
        plain = text.encode()
        packed = pyarrow.compress(plain, "zstd", asbytes=True)
        for form, saved in enumerate([plain, text.encode("utf-16"), gzip.compress(plain), packed]):
            (folder / f"{number}-{form}").write_bytes(bytes([number, 0]) + saved)


def write_tensor_index(folder):
    import safetensors.torch
    import torch

    state = torch.nn.Linear(2, 3).state_dict()
    safetensors.torch.save_file(state, folder / "safetensors")
    state.update(turned=state["weight"].t(), parameter=torch.nn.Parameter(torch.ones(2).half()))
    for protocol in (2, 4):
        for name, zipped in (("zipped", True), ("legacy", False)):
            path = folder / f"{name}{protocol}"
            torch.save(state, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)


{"corpus": write_corpus, "tensor_index": write_tensor_index}[sys.argv[1]](Path(sys.argv[2]))
