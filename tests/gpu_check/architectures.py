"""Small random models, and what transformers makes of them."""

import tempfile
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import transformers

T5 = {
    "d_ff": 48,
    "d_kv": 16,
    "relative_attention_num_buckets": 8,
    "relative_attention_max_distance": 20,
}
GEMMA = {"num_key_value_heads": 2, "head_dim": 16, "query_pre_attn_scalar": 12, "sliding_window": 8}
# Like the published checkpoints, but with buckets and reaches that short texts pass.
SETTINGS = {
    "bert": {},
    "camembert": {"type_vocab_size": 1},
    "clip_text_model": {"projection_dim": 24},
    "deberta-v2": {
        "relative_attention": True,
        "position_buckets": 8,
        "pos_att_type": ["p2c", "c2p"],
        "share_att_key": True,
        "norm_rel_ebd": "layer_norm",
        "position_biased_input": False,
    },
    "distilbert": {},
    "electra": {"embedding_size": 16},
    "ernie": {"use_task_id": True},
    "esm": {
        "position_embedding_type": "rotary",
        "token_dropout": True,
        "mask_token_id": 32,
        "pad_token_id": 1,
    },
    "gemma2": {**GEMMA, "attn_logit_softcapping": 2.0},
    "gemma3_text": {**GEMMA, "sliding_window_pattern": 2},
    "gte": {},
    "llama": {"num_key_value_heads": 2},
    "mistral": {"num_key_value_heads": 2, "sliding_window": 8},
    "modernbert": {"local_attention": 8, "global_attn_every_n_layers": 2, "pad_token_id": 1},
    "mpnet": {},
    "mt5": T5,
    "nomic_bert": {},
    "qwen2": {"num_key_value_heads": 2},
    "qwen3": {"num_key_value_heads": 2, "head_dim": 16},
    "roberta": {"type_vocab_size": 1},
    "t5": T5,
    "umt5": T5,
    "xlm-roberta": {"type_vocab_size": 1},
}

VARIANTS = {
    **{name: {"architecture": name} for name in SETTINGS},
    "deberta-v2-xlarge": {"architecture": "deberta-v2", "conv_kernel_size": 3, "conv_groups": 2},
    "embeddinggemma": {"architecture": "gemma3_text", "use_bidirectional_attention": True},
    "llama-3.1": {
        "architecture": "llama",
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 128,
        },
    },
}
# The largest difference from transformers in float32, as a share of the largest value.
TOLERANCES = {"float32": 2e-5, "float16": 1e-2, "bfloat16": 8e-2, "int8": 0.15}
# Unsorted, with one token alone, with equal neighbours, and past one block of queries.
LENGTHS = (5, 1, 17, 17, 14, 64, 3, 130, 600, 530)


def make_config(architecture, **settings):
    inner = "hidden_dim" if architecture == "distilbert" else "intermediate_size"
    defaults = {
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        inner: 48,
        "max_position_embeddings": 64,
        **SETTINGS[architecture],
    }
    return transformers.AutoConfig.for_model(architecture, **{**defaults, **settings})


def encoder_class(config):
    is_t5 = config.model_type.endswith("t5")
    return transformers.AutoModelForTextEncoding if is_t5 else transformers.AutoModel


def make_model(config, seed=0, head=transformers.AutoModel):
    torch.manual_seed(seed)
    head = encoder_class(config) if head is transformers.AutoModel else head
    model = head.from_config(config) if hasattr(head, "from_config") else head(config)
    # Biases start as zeros and norms as ones, which would hide a mix-up.
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            # T5 has the scale of its scores in its queries' weights.
            scale = config.d_kv**-0.5 if name.endswith("SelfAttention.q.weight") else 1
            parameter += 0.2 * scale * torch.randn_like(parameter)
    return model.eval()


def variant_config(name):
    return make_config(**VARIANTS[name], vocab_size=100, max_position_embeddings=640)


class Case:
    """One batch, and its states in every layer, from a sequence at a time."""

    def __init__(self, name):
        self.model = make_model(variant_config(name))
        random = np.random.default_rng(0)
        self.sequences = [random.integers(3, 100, length).tolist() for length in LENGTHS]
        with torch.no_grad():
            states = [
                self.model(torch.tensor([ids]), output_hidden_states=True) for ids in self.sequences
            ]
        self._expected = torch.cat(
            [torch.cat([*each.hidden_states[:-1], each.last_hidden_state], 2)[0] for each in states]
        ).numpy()

    def tensors(self):
        """By the names of the modules, and by those that they are saved under."""
        with tempfile.TemporaryDirectory() as folder:
            self.model.save_pretrained(folder)
            saved = safetensors.torch.load(Path(folder, "model.safetensors").read_bytes())
        return {**saved, **self.model.state_dict()}

    def difference(self, found):
        return float(np.abs(found - self._expected).max() / np.abs(self._expected).max())
