"""The keys of each config, as the libraries' classes and source have them.

Each function returns groups of keys, so that a long list does not crowd out a short one. A group
maps a key to what is known of its type: an annotation, an example, or None.
"""

import ast
import contextlib
import dataclasses
import functools
import importlib
import inspect
import re

import huggingface_hub
import peft
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from gpu_check.architectures import SETTINGS
from support.model_edits.vocabularies import make_tokenizer

# The patterns capture a key, and its default if it has one.
_KEY_AND_DEFAULT = r'\s*"(\w+)"(?:,\s*([^,()]+)\))?'
_ATTRIBUTES = rf"(?:get|has)attr\(\s*[\w.]*config,{_KEY_AND_DEFAULT}"
_LOOKUPS = rf"(?:kwargs|config|config_dict)\.(?:get|pop)\({_KEY_AND_DEFAULT}"
# These say how to download, and are no part of a folder.
_HUB_ARGUMENTS = {*inspect.signature(huggingface_hub.hf_hub_download).parameters, "proxies"}

# Older versions wrote these, and published checkpoints still have them.
_OLD_MODEL_KEYS = {
    **dict.fromkeys(["rope_theta", "local_rope_theta", "global_rope_theta"], 500.0),
    **dict.fromkeys(["rope_scaling", "position_embedding_type", "pruned_heads", "torch_dtype"]),
    **dict.fromkeys(["quantization_config", "auto_map", "model_type", "attn_implementation"]),
    **dict.fromkeys(["gradient_checkpointing", "output_past", "reference_compile"], False),
    **dict.fromkeys(["is_decoder", "is_causal", "use_bidirectional_attention"], False),
    "partial_rotary_factor": 1.0,
}
_OLD_TOKENIZER_KEYS = {
    **dict.fromkeys(["do_basic_tokenize", "do_lower_case", "keep_accents", "legacy"], True),
    **dict.fromkeys(["add_prefix_space", "remove_space", "from_slow"], False),
    **dict.fromkeys(["never_split", "sp_model_kwargs", "max_len"]),
}
_OLD_MODULE_KEYS = {
    modules.Transformer: dict.fromkeys(["model_args", "tokenizer_args", "config_args"]),
    modules.Pooling: {"word_embedding_dimension": 32},
}


def _scan(pattern, *module_names):
    found = {}
    for name in module_names:
        for key, default in re.findall(pattern, inspect.getsource(importlib.import_module(name))):
            found.setdefault(key, None)
            with contextlib.suppress(ValueError, SyntaxError):
                found[key] = ast.literal_eval(default)
    return {key: default for key, default in found.items() if key not in _HUB_ARGUMENTS}


def _fields(cls):
    return {field.name: field.type for field in dataclasses.fields(cls)}


def _arguments(cls):
    return {
        name: each.annotation if each.default in (None, each.empty) else each.default
        for name, each in inspect.signature(cls.__init__).parameters.items()
        if name not in ("self", "args", "kwargs")
    }


@functools.cache
def _read_by_every_model():
    shared = ["masking_utils", "modeling_rope_utils", "modeling_utils", "cache_utils"]
    return {
        **_scan(_ATTRIBUTES, *(f"transformers.{name}" for name in shared)),
        **_scan(_ATTRIBUTES, modules.Transformer.__module__),
        **_scan(_LOOKUPS, transformers.PreTrainedConfig.__module__),
    }


@functools.cache
def _own_model_keys(architecture):
    config = transformers.CONFIG_MAPPING[architecture]
    return {
        **dict.fromkeys(config.attribute_map, 2),
        **_scan(_ATTRIBUTES, transformers.MODEL_MAPPING[config].__module__),
        **_scan(_LOOKUPS, config.__module__),
        **_fields(config),
    }


def model_keys(architecture):
    own = _own_model_keys(architecture)
    others = {key: hint for name in SETTINGS for key, hint in _own_model_keys(name).items()}
    return [own, own, own, others, _read_by_every_model(), _OLD_MODEL_KEYS]


@functools.cache
def tokenizer_keys(architecture):
    cls = type(make_tokenizer(architecture))
    inherited = [each.__module__ for each in cls.__mro__ if "tokenization" in each.__module__]
    read = _scan(_LOOKUPS, transformers.AutoTokenizer.__module__, *inherited)
    roles = dict.fromkeys(cls.SPECIAL_TOKENS_ATTRIBUTES)
    return [{**roles, **_arguments(cls)}, read, read, _OLD_TOKENIZER_KEYS]


@functools.cache
def module_keys(cls):
    keys = {**dict.fromkeys(cls.config_keys), **_arguments(cls), **_OLD_MODULE_KEYS.get(cls, {})}
    if cls is not modules.Pooling:
        return [keys]
    flags = re.findall(r'"(pooling_mode_\w+)"', inspect.getsource(inspect.getmodule(cls)))
    return [keys, dict.fromkeys(flags, False)]


@functools.cache
def pipeline_keys():
    owners = [each.__module__ for each in SentenceTransformer.__mro__[:2]]
    return [_scan(rf"model_config\.get\({_KEY_AND_DEFAULT}", *owners)]


def adapter_keys():
    return [_fields(peft.LoraConfig)]
