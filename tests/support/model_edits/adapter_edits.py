"""A LoRA adapter, as peft saves it."""

import tempfile
from pathlib import Path

import peft
import torch
import transformers

from gpu_check.architectures import make_model
from support.model_edits import keys
from support.model_edits.bases import Base, base_config, build
from support.model_edits.config_edits import change_config
from support.model_edits.folders import DoesNotApply, Edit, editing, require
from support.model_edits.values import draw_value

# Of a list, each architecture has some. peft passes over the others.
_TARGETS = {
    "attention": [
        "query",
        "value",
        "q",
        "v",
        "q_lin",
        "query_proj",
        "q_proj",
        "v_proj",
        "Wqkv",
        "qkv_proj",
    ],
    "output": ["dense", "lin2", "down_proj", "Wo", "wo", "fc2"],
    "embeddings": ["word_embeddings", "tok_embeddings", "embed_tokens", "token_embedding"],
    "all-linear": "all-linear",
}
# Users set these most, so they are drawn more often than LoraConfig's other fields.
_COMMON = ["use_rslora", "use_dora", "bias", "rank_pattern", "alpha_pattern", "modules_to_save"]


def _draw_settings(chance):
    (fields,) = keys.adapter_keys()
    names = [chance.choice(chance.choice([_COMMON, sorted(fields)])) for _ in range(2)]
    settings = {"r": chance.choice([2, 4]), "lora_alpha": chance.choice([2, 8, 3])}
    for name in names[: chance.randint(0, 2)]:
        settings[name] = draw_value(chance, name, fields[name])
    return settings


def _train(architecture, settings, folder):
    has_head = settings.get("task_type") == "SEQ_CLS"
    head = transformers.AutoModelForSequenceClassification if has_head else transformers.AutoModel
    model = make_model(base_config(architecture), head=head)
    model = peft.get_peft_model(model, peft.LoraConfig(**settings))
    # A new adapter changes nothing.
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder, save_embedding_layers=False)


def add_adapter(case):
    chance, folder = case.chance, case.folder
    require((folder / "config.json").exists() and (folder / "model.safetensors").exists())
    targets = chance.choice([*_TARGETS, "attention"])
    settings = _draw_settings(chance)
    if chance.random() < 0.15:
        settings["task_type"] = "SEQ_CLS"
    with tempfile.TemporaryDirectory() as saved:
        try:
            _train(case.base.architecture, {"target_modules": _TARGETS[targets], **settings}, saved)
        except Exception as error:
            raise DoesNotApply from error
        for path in Path(saved).glob("adapter_*"):
            (folder / path.name).write_bytes(path.read_bytes())

    place = chance.choice(["alone", "alone", "beside the weights", "beside other weights"])
    named = str(build(Base(case.base.architecture), case.root))
    if place == "alone":
        (folder / "config.json").unlink()
        (folder / "model.safetensors").unlink()
    elif place == "beside other weights":
        make_model(base_config(case.base.architecture), seed=1).save_pretrained(folder)
    else:
        named = chance.choice([named, None, "owner/gone"])
    with editing(folder / "adapter_config.json") as config:
        config["base_model_name_or_path"] = named

    detail = f"on {targets}, {settings}, base {named and Path(named).name}"
    if chance.random() < 0.25:
        detail += f", then {change_config(case, 'adapter_config.json', keys.adapter_keys())}"
    return Edit(f"adapter {place}", detail)
