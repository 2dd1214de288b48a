"""Each key that the libraries read must be in a table of model/spec/keys.cc."""

import dataclasses
import fnmatch
import inspect
import re

import peft
import pytest
import transformers
from sentence_transformers.sentence_transformer import modules

from support.programs import ROOT

SOURCE = (ROOT / "model/spec/keys.cc").read_text()
ARCHITECTURES = {
    **dict.fromkeys(["bert", "camembert", "electra", "ernie", "roberta", "xlm-roberta"], "Bert"),
    "deberta-v2": "Deberta",
    "distilbert": "DistilBert",
    "modernbert": "ModernBert",
    "mpnet": "Mpnet",
    "qwen3": "Qwen3",
    **dict.fromkeys(["mt5", "t5", "umt5"], "T5"),
    "esm": "Esm",
    "gemma2": "Gemma2",
    "gte": "Gte",
    "llama": "Llama",
    "mistral": "Mistral",
    "nomic_bert": "NomicBert",
    "qwen2": "Qwen2",
}
TOKENIZERS = [
    *("Bert", "Camembert", "CLIP", "DebertaV2", "Esm", "Gemma", "GPT2", "Llama", "MPNet", "Qwen2"),
    *("Roberta", "T5", "XLMRoberta"),
]


def find_unlisted(keys, *tables):
    patterns = []
    for table in tables:
        body = re.search(rf"& {table}Keys\(\) {{(.*?)\n}}", SOURCE, re.DOTALL)[1]
        for texts in re.findall(r'\.(?:followed|harmless) =((?:\s*"[^"]*")+)', body):
            patterns += texts.replace('"', " ").split()
        patterns += re.findall(r'{(?:\.key = )?"(\w+)",', body)
    assert keys
    return {key for key in keys if not any(fnmatch.fnmatch(key, each) for each in patterns)}


def arguments(function):
    return set(inspect.signature(function).parameters) - {"kwargs", "model_name_or_path"}


def test_a_new_key_would_be_found():
    assert find_unlisted({"hidden_act", "is_decoder", "new"}, "Bert") == {"new"}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_config(architecture):
    config = transformers.AutoConfig.for_model(architecture)
    code = inspect.getsource(inspect.getmodule(transformers.MODEL_MAPPING[type(config)]))
    keys = {
        *(field.name for field in dataclasses.fields(config)),
        *config.attribute_map,
        *re.findall(r'(?:\bconfig\.|attr\((?:self\.)?config, ")(\w+)', code),
    }
    assert not find_unlisted(keys, "Model", ARCHITECTURES[architecture])


@pytest.mark.parametrize("name", TOKENIZERS)
def test_tokenizer_config(name):
    kind = getattr(transformers, f"{name}Tokenizer")
    code = "".join(inspect.getsource(base.__init__) for base in kind.__mro__[1:3])
    keys = arguments(kind) | set(re.findall(r'kwargs\.(?:pop|get)\(\s*"([a-z]\w+)"', code))
    # transformers fills these in itself.
    keys -= {"tokenizer", "tokenizer_object", "tokenizer_padding", "tokenizer_truncation"}
    assert not find_unlisted(keys - {"_spm_precompiled_charsmap"}, "Tokenizer")


@pytest.mark.parametrize("name", ["Transformer", "Pooling", "Dense", "Normalize"])
def test_module_config(name):
    assert not find_unlisted(arguments(getattr(modules, name)), name)


def test_adapter_config():
    assert not find_unlisted(arguments(peft.LoraConfig), "Adapter")
