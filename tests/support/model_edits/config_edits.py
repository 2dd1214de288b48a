"""Edits of one key in a JSON config."""

from sentence_transformers.sentence_transformer import modules

from support.model_edits import keys
from support.model_edits.folders import Edit, editing, require
from support.model_edits.values import change_key

_UNKNOWN_KEYS = {
    "finetuning_task": "ner",
    "my_note": "trained on Tuesday",
    "experiment": {"run": 7, "tags": ["a", "b"]},
    "best_f1": 0.91,
    "reviewed": True,
}


def change_config(case, name, groups):
    with editing(case.folder / name) as config:
        key, change = change_key(case.chance, config, groups)
    return Edit(f"{name}: {key}", change)


def change_model_config(case):
    return change_config(case, "config.json", keys.model_keys(case.base.architecture))


def change_tokenizer_config(case):
    return change_config(case, "tokenizer_config.json", keys.tokenizer_keys(case.base.architecture))


def change_pipeline_config(case):
    return change_config(case, "config_sentence_transformers.json", keys.pipeline_keys())


def change_transformer_module(case):
    return change_config(case, "sentence_bert_config.json", keys.module_keys(modules.Transformer))


def change_later_module(case):
    paths = sorted(case.folder.glob("[1-9]_*/config.json"))
    require(paths)
    path = case.chance.choice(paths)
    name = path.parent.name.partition("_")[2]
    with editing(path) as config:
        key, change = change_key(case.chance, config, keys.module_keys(getattr(modules, name)))
    return Edit(f"{name}: {key}", change)


def respell_rotary_positions(case):
    """As version 4 wrote them. The old keys are overruled while the new ones are there."""
    old = {"rope_theta": 500.0, "rope_scaling": None, "sliding_window": 6, "max_window_layers": 1}
    if case.base.architecture == "modernbert":
        old = {"global_rope_theta": 50.0, "local_rope_theta": 900.0}
    with editing(case.folder / "config.json") as config:
        require("rope_parameters" in config)
        key, change = change_key(case.chance, old, [{"use_sliding_window": bool}])
        config.pop("rope_parameters", None)
        config.pop("layer_types", None)
        config.update(old)
    return Edit(f"config.json of version 4: {key}", change)


def add_unknown_key(case):
    path = case.chance.choice(sorted(case.folder.rglob("*config*.json")))
    key = case.chance.choice(sorted(_UNKNOWN_KEYS))
    with editing(path) as config:
        config[key] = _UNKNOWN_KEYS[key]
    return Edit(f"unknown key in {path.relative_to(case.folder)}", key, is_harmless=True)
