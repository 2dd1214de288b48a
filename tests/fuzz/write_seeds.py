"""usage: write_seeds.py TARGET FOLDER. Writes one small file of each format that TARGET reads."""

import gzip
import itertools
import json
import struct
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
    ";note\n>sp|P1 first\nMKTU\n\nay-k*\n>empty\n>b\r\nM K\r\n",
    " a fox\r\nin snow\u3000\n",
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


def write_record(folder):
    # Without their checksums: a sentence in float32, and a word in int8.
    for level, dtype, sections in [(1, 1, {0: 8}), (3, 4, {0: 2, 4: 1, 5: 4})]:
        record = struct.pack("<HH4BIIQ", 1, 0, level, dtype, 1, 0, 1, 2, 0)
        for tag, size in sections.items():
            record += struct.pack("<QQ", tag, size) + bytes(16)
        (folder / str(level)).write_bytes(record)


def make_requests():
    from embank.v1 import embank_pb2 as pb

    inputs = [
        pb.Input(words=pb.Words(words=["a", "b"])),
        pb.Input(words=pb.Words(words=["a"], left=["l"], right=["r"])),
        pb.Input(text="東京"),
        pb.Input(pair=pb.TextPair(first="a", second="b")),
        pb.Input(token_ids=pb.TokenIds(ids=[1, 2], type_ids=[0, 1])),
    ]
    views = [
        pb.View(model="m", prompt="q: ", dimensions=2, normalize=True, max_tokens=8, dtype=4),
        pb.View(level=pb.LEVEL_WORD, layers=[0, -1], pool=7, context=1, stride=2),
        pb.View(level=pb.LEVEL_TOKEN, all_layers=True, fill_context=True),
        *(pb.View(level=level) for level in (1, 2, 3)),
    ]
    by_key = {"only_hits": True, "with_keys": True, "keys": [bytes(16) + b"k" * 16]}
    return [
        *(pb.GetRequest(views=pair, inputs=inputs) for pair in itertools.pairwise(views)),
        pb.GetRequest(views=views[-3:-2], texts=["東京"], **by_key),
        pb.GetRequest(views=views[-2:-1], texts=["東京"], omit_columns=True, omit_truncated=True),
    ]


def write_request(folder):
    for number, request in enumerate(make_requests()):
        (folder / str(number)).write_bytes(request.SerializeToString())
    body = {"model": "m", "input": ["a", "b"], "dimensions": 2, "encoding_format": "base64"}
    (folder / "openai").write_text(json.dumps(body))


def write_shared_memory(folder):
    from embank.v1.local_pb2 import LocalRequest

    for number, request in enumerate(make_requests()):
        calls = [
            LocalRequest(resolve_view={"view": request.views[0]}),
            LocalRequest(get=request, slot={"slot": 1}),
            LocalRequest(get=request, slot={"slot": 1, "padded": 1, "pad_to": 3, "replace": 1}),
            LocalRequest(get=request, slot={"slot": 2, "padded": 1, "batch_sizes": [2, 3]}),
            LocalRequest(add_model={"model": "m"}),
            LocalRequest(get_status={}),
        ]
        messages = [call.SerializeToString() for call in calls]
        (folder / str(number)).write_bytes(
            b"".join(struct.pack("<I", len(m)) + m for m in messages)
        )


def write_model_config(folder):
    from gpu_check.architectures import SETTINGS, make_config

    modules = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Dense", "Dense")]
    # In the order of the fuzzer's names.
    others = [
        json.dumps({"do_lower_case": True, "model_max_length": 1e30, "unk_token": "[UNK]"}),
        json.dumps({"model": {"type": "WordPiece"}}),
        "[UNK]\n",
        json.dumps([{"path": p, "type": f"sentence_transformers.models.{t}"} for p, t in modules]),
        json.dumps({"max_seq_length": 8}),
        json.dumps({"prompts": {"q": "q: "}, "default_prompt_name": "q"}),
        json.dumps({"pooling_mode": "mean", "include_prompt": True}),
        json.dumps({"in_features": 32, "out_features": 4, "activation_function": "Tanh"}),
        json.dumps({"cls_token": {"content": "[CLS]"}}),
        json.dumps({"weight_map": {"a": "b.safetensors"}}),
    ]
    for name in SETTINGS:
        config = json.dumps(make_config(name).to_diff_dict())
        (folder / name).write_text("\0".join([config, *others]))
        (folder / f"plain-{name}").write_text(
            "\0".join([config, *others[:2], *[""] * 7, others[-1]])
        )


globals()[f"write_{sys.argv[1]}"](Path(sys.argv[2]))
