"""Plausible values for a key, so that the library can load most of the edited folders."""

import copy
import re

from sentence_transformers.sentence_transformer import modules
from transformers.activations import ACT2CLS

from support.model_edits.texts import NEW_TOKENS

_ROPE = [
    {"rope_type": "default", "rope_theta": 500.0},
    {"rope_type": "default", "rope_theta": 500.0, "partial_rotary_factor": 0.5},
    {"rope_type": "linear", "factor": 2.0},
    {"type": "dynamic", "factor": 2.0},
    {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16},
    {
        "full_attention": {"rope_type": "default", "rope_theta": 50.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 900.0},
    },
]
_PROCESSING = [
    {"text": {"max_length": 12}},
    {"text": {"add_special_tokens": False}},
    {"text": {"padding": "max_length"}},
    {"common": {"truncation": "only_first"}},
    {"chat_template": {"add_generation_prompt": True}},
    {"audio": {"sampling_rate": 16000}},
]
_HIDDEN = {"method": "forward", "method_output_name": "last_hidden_state"}
_ACTIVATIONS = ["Tanh", "ReLU", "GELU", "Sigmoid", "SiLU", "Softsign"]
_TRUNCATION = {"direction": "Left", "max_length": 9, "strategy": "LongestFirst", "stride": 0}

# For the keys whose type does not tell their values. The first pattern that matches counts.
_BY_NAME = {
    # The model.
    r"(hidden|conv)_act|activation|.*_activation": [*ACT2CLS, "gelu_new", "relu", "silu", "tanh"],
    r".*_eps": [1e-12, 1e-5, 1e-2, 0.1],
    r".*dropout.*": [0.0, 0.3],
    r"(torch_)?dtype": ["float16", "bfloat16", "float32", "float64"],
    r"_?attn_implementation": ["eager", "sdpa"],
    r"architectures": [["BertForMaskedLM"], ["Qwen3ForCausalLM"], ["Qwen3Model"], ["MyModel"], []],
    r"auto_map": [{"AutoModel": "modeling_mine.MyModel"}, {"AutoModelForMaskedLM": "mine.Head"}],
    r"model_type": ["bert", "roberta", "xlm-roberta", "camembert", "ernie", "SparseEncoder"],
    r"rope_(parameters|scaling)": _ROPE,
    r"layer_types": [["sliding_attention", "full_attention"], ["sliding_attention"] * 2],
    r"sliding_window|attention_chunk_size": [4, 7, 4096],
    r"max_window_layers|.*_token(_type)?_id|unk_id|task_id": [0, 1, 2, 3],
    r"position_embedding_type": ["absolute", "relative_key", "relative_key_query", "rotary"],
    r"pos_att_type": ["p2c|c2p", "c2p", ["p2c"], ["C2P"], []],
    r"norm_rel_ebd": ["none", "layer_norm", "layer_norm|none"],
    r"pruned_heads": [{}, {"0": [1]}],
    r"quantization_config": [{"quant_method": "fp8"}, {"quant_method": "mine"}],
    r"id2label": [{"0": "no", "1": "yes", "2": "maybe"}],
    r"label2id": [{"no": 0, "yes": 1}],
    r".*_version": ["4.12.0", "4.57.1", "5.0.0"],
    # The tokenizer.
    r"(unk|sep|pad|cls|mask|bos|eos)_token": [*NEW_TOKENS[:2], "[SEP]", "</s>", "<pad>", "a"],
    r"(additional|extra)_special_tokens|never_split": [[], NEW_TOKENS[:1], NEW_TOKENS[:3]],
    r"model_specific_special_tokens": [{"entity_token": "<ent>"}],
    r"(model_)?max_len(gth)?|(max_seq|query|document)_length": [8, 20, 60, 512],
    r"(padding|truncation)_side|direction": ["left", "right", "Left"],
    r"(truncation_)?strategy": ["longest_first", "only_first", "OnlySecond"],
    r"(_json|tokenizer)_truncation": [_TRUNCATION],
    r"model_input_names": [["input_ids", "attention_mask"], ["input_ids", "token_type_ids"]],
    r"errors": ["strict", "ignore"],
    r"processor_class": ["BertTokenizer", "MyProcessor"],
    r"sp_model_kwargs": [{}, {"enable_sampling": False}],
    r"chat_template": ["{{ messages[0].content }}!"],
    r".*_(file|path)": ["missing/file"],
    r"prepend_scheme": ["always", "first", "never"],
    r"behavior": ["Isolated", "Removed", "MergedWithNext"],
    r"continuing_subword_prefix|end_of_word_suffix": ["", "##", "</w>"],
    r"max_input_chars_per_word": [4, 200],
    # sentence-transformers.
    r"backend": ["torch", "tokenizers", "sentencepiece"],
    r"transformer_task": ["fill-mask", "text-generation", "sequence-classification"],
    r"model_(kw)?args": [{}, {"attn_implementation": "eager"}, {"add_pooling_layer": False}],
    r"config_(kw)?args": [{}, {"num_hidden_layers": 1}, {"is_causal": False}],
    r"(processor_kw|tokenizer_)args": [{}, {"model_max_length": 9}, {"do_lower_case": False}],
    r"processing_kwargs": _PROCESSING,
    r"modality_config": [
        {"text": {**_HIDDEN, "method_output_name": "pooler_output"}},
        {"text": {**_HIDDEN, "method_output_name": ["hidden_states", 1]}},
        {"text": _HIDDEN, "message": {**_HIDDEN, "format": "flat"}},
    ],
    r"query_expansion": [{"strategy": "fixed", "length": 32}, {"strategy": "min", "length": 50}],
    r"module_(in|out)put_name": ["token_embeddings", "sentence_embedding", "other"],
    r"pooling_mode": [*modules.Pooling.POOLING_MODES, ["mean", "cls"], ["max"]],
    r"activation_function": [
        "torch.nn.modules.linear.Identity",
        "torch.nn.Tanh",
        *(f"torch.nn.modules.activation.{name}" for name in _ACTIVATIONS),
    ],
    r"prompts": [{}, {"query": "Ask "}, {"passage": "P: ", "topic": ""}, {"corpus": "<ent>"}],
    r"default_prompt_name": ["query", "document", "topic"],
    r"similarity_fn_name": ["dot", "euclidean"],
    r"truncate_dim": [8, 24, 512],
    # peft.
    r"task_type": ["FEATURE_EXTRACTION", "SEQ_CLS", "CAUSAL_LM"],
    r"peft_type": ["LORA", "IA3"],
    r"(target|exclude)_modules": [["query", "q", "q_lin", "q_proj", "Wqkv"], r".*\.1\..*(q|Wo).*"],
    r"modules_to_save": [["LayerNorm", "norm"], ["word_embeddings", "embed_tokens"], ["pooler"]],
    r"init_lora_weights": [False, "gaussian", "pissa", "olora", "orthogonal"],
    r"layers_to_transform": [0, [1]],
    r"layers_pattern": ["layer", "layers"],
    r"(rank|alpha)_pattern": [{r".*\.0\..*": 2}, dict.fromkeys(["query", "q_proj", "Wqkv"], 6)],
    r"trainable_token_indices|alora_invocation_tokens": [[2, 3]],
    r"layer_replication": [[[0, 2], [1, 2]]],
    r"target_parameters": [["query.weight", "q_proj.weight"]],
}


def _like(example):
    match example:
        case bool():
            return [not example]
        case int():
            return [example + 1, example - 1, example * 2, example // 2, 0]
        case float():
            return [example / 2, example * 10, 0.5]
    return []


def _of_type(annotation):
    text = str(annotation)
    if literal := re.search(r"Literal\[(.*?)\]", text):
        return re.findall(r"'(\w+)'", literal[1])
    examples = {"bool": [True, False], "int": [1, 2, 4, 16], "float": [0.5, 2.0]}
    return [each for name in examples if re.search(rf"\b{name}\b", text) for each in examples[name]]


def draw_value(chance, key, hint=None, now=None):
    """A value for `key` other than `now`, if there is one. `hint` is an annotation or example."""
    named = next((values for name, values in _BY_NAME.items() if re.fullmatch(name, key)), None)
    if isinstance(hint, bool):
        hint = bool
    # Most keys of which nothing is known are flags.
    values = named or _like(now) or _like(hint) or _of_type(hint) or [True, True, False, 2]
    return copy.deepcopy(chance.choice([each for each in values if each != now] or values))


def change_key(chance, config, groups=()):
    """Sets, nulls or removes a key of `config` or of one of the `groups`. Returns what it did."""
    group = chance.choice([each for each in [*groups, dict.fromkeys(config)] if each])
    key = chance.choice(sorted(group))
    roll = chance.random()
    if roll < 0.15 and key in config:
        del config[key]
        return key, "removed"
    config[key] = None if roll > 0.9 else draw_value(chance, key, group[key], config.get(key))
    return key, f"= {config[key]!r}"
