"""Small random models, and what transformers makes of them."""

import numpy as np
import torch
import transformers

# Like the published checkpoints, but with buckets and reaches that short texts pass.
SETTINGS = {
    "bert": {},
    "camembert": {"type_vocab_size": 1},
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
    "modernbert": {"local_attention": 8, "global_attn_every_n_layers": 2, "pad_token_id": 1},
    "mpnet": {},
    "qwen3": {"num_key_value_heads": 2, "head_dim": 16},
    "roberta": {"type_vocab_size": 1},
    "xlm-roberta": {"type_vocab_size": 1},
}

VARIANTS = {
    **{name: {"architecture": name} for name in SETTINGS},
    "deberta-v2-xlarge": {"architecture": "deberta-v2", "conv_kernel_size": 3, "conv_groups": 2},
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


def make_model(config, seed=0, head=transformers.AutoModel):
    torch.manual_seed(seed)
    model = head.from_config(config)
    # Biases start as zeros and norms as ones, which would hide a mix-up.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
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

    def difference(self, found):
        return float(np.abs(found - self._expected).max() / np.abs(self._expected).max())
