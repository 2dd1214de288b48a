"""Factories of libraries' models that the user has altered. The argument is CHANGE:FOLDER."""

import functools
import sqlite3

import peft
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers.models.bert import modeling_bert

import embank.worker

SCALE = 2


def scale_output(module, inputs, output, by=1):
    return output * SCALE * by


class Scaled(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self._factor = factor

    def forward(self, features):
        return {**features, "sentence_embedding": features["sentence_embedding"] * self._factor}


def add_two_loras(model):
    torch.manual_seed(0)
    for name in ("a", "b"):
        config = peft.LoraConfig(r=2, target_modules=["value"], init_lora_weights=False)
        model.add_adapter(config, name)


def encoder(argument):
    global SCALE
    change, folder = argument.split(":")
    model, tokenizer = embank.worker.transformers(folder)
    dense = model.encoder.layer[0].output.dense
    SCALE = 3 if change == "constant of a hook" else 2
    if change.startswith("lora"):
        add_two_loras(model)
        model.set_adapter("b" if change == "lora b" else "a")
    if change == "lora scaled":
        model.encoder.layer[0].attention.self.value.set_scale("a", 0.5)
    elif change == "lora disabled in a layer":
        model.encoder.layer[0].attention.self.value.enable_adapters(False)
    elif change in ("hook", "constant of a hook"):
        dense.register_forward_hook(scale_output)
    elif change == "argument of a hook":
        dense.register_forward_hook(functools.partial(scale_output, by=5))
    elif change.startswith("patched object"):
        factor = len(change)
        dense.forward = lambda rows: torch.nn.Linear.forward(dense, rows) * factor
    elif change == "patched class":  # For the rest of the process.
        modeling_bert.BertIntermediate.forward = lambda self, rows: self.dense(rows)
    elif change == "truncation side":
        tokenizer.truncation_side = "left"
    elif change.startswith("database"):
        database = sqlite3.connect(":memory:")
        dense.register_forward_hook(lambda *_: database.commit())
        if version := change.partition(" ")[2]:
            return embank.worker.Versioned((model, tokenizer), version=version)
    return model, tokenizer


def pipeline(argument):
    change, folder = argument.split(":")
    template = {"chat_template": change + " {{ messages[0].content }}"}
    first = modules.Transformer(folder, processor_kwargs=template if "template" in change else {})
    model = SentenceTransformer(modules=[first, modules.Pooling(first.get_embedding_dimension())])
    model.max_seq_length = 16
    if change.startswith("private setting"):
        model.append(Scaled(len(change)))
    elif change == "truncation side":
        model.tokenizer.truncation_side = "left"
    return model


def function(argument):
    change, folder = argument.split(":")
    model, tokenizer = embank.worker.transformers(folder)
    model.config.layer_to_take = len(change) % 2

    @torch.no_grad()
    def embed(texts):
        states = model(
            **tokenizer(texts, truncation=True, max_length=8, return_tensors="pt"),
            output_hidden_states=True,
        )
        return states.hidden_states[model.config.layer_to_take].mean(1)

    return embank.worker.Function(embed, model.config.hidden_size, weights=(), level="sentence")
