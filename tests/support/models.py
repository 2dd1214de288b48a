"""Small random checkpoints with real tokenizers, written by the reference libraries."""

import json

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WIDTH = 32
TOKENIZERS = {
    "bert": "google-bert/bert-base-cased",
    "distilbert": "distilbert/distilbert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
}


def write_encoder(
    folder, architecture="bert", seed=0, head=transformers.AutoModel, shard_size="1GB", **settings
):
    tokenizer = transformers.AutoTokenizer.from_pretrained(TOKENIZERS[architecture])
    inner = "hidden_dim" if architecture == "distilbert" else "intermediate_size"
    defaults = {
        "hidden_size": WIDTH,
        "num_hidden_layers": 3,
        "num_attention_heads": 4,
        inner: 48,
        "max_position_embeddings": 64,
    }
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(tokenizer), **{**defaults, **settings}
    )
    torch.manual_seed(seed)
    model = head.from_config(config)
    # Biases start as zeros and norms as ones, which would hide a mix-up.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder, max_shard_size=shard_size)
    tokenizer.save_pretrained(folder)
    return folder


def write_pipeline(folder, encoder, *later_modules, **settings):
    later_modules = later_modules or [modules.Pooling(WIDTH)]
    SentenceTransformer(
        modules=[modules.Transformer(str(encoder)), *later_modules], **settings
    ).save(str(folder), create_model_card=False)
    return folder


def edit_json(path, **changes):
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps({**old, **changes}))
