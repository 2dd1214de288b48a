"""Edits of the tensors, and of the files that hold them."""

import contextlib

import safetensors.torch
import torch
import transformers

from gpu_check.architectures import make_model
from support.model_edits.bases import base_config
from support.model_edits.folders import Edit, editing, require, write_json

_HEADS = [
    transformers.AutoModelForCausalLM,
    transformers.AutoModelForMaskedLM,
    transformers.AutoModelForSeq2SeqLM,
    transformers.AutoModelForSequenceClassification,
    transformers.AutoModelForTokenClassification,
    transformers.AutoModelForQuestionAnswering,
]


def _read(path):
    require(path.exists())
    return dict(sorted(safetensors.torch.load(path.read_bytes()).items()))


def _write(path, tensors):
    safetensors.torch.save_file(tensors, path, {"format": "pt"})


@contextlib.contextmanager
def _editing_tensors(path):
    tensors = _read(path)
    yield tensors
    _write(path, tensors)


def _draw_file(case):
    """Mostly the encoder's, but also those of an adapter or a Dense module."""
    paths = sorted(case.folder.rglob("*model.safetensors"))
    require(paths)
    return case.chance.choice([*paths, *[case.folder / "model.safetensors"] * 2])


def add_task_head(case):
    settings = base_config(case.base.architecture)
    heads = [head for head in _HEADS if type(settings) in head._model_mapping]
    require(heads)
    model = make_model(settings, head=case.chance.choice(heads))
    with (
        _editing_tensors(case.folder / "model.safetensors") as tensors,
        editing(case.folder / "config.json") as config,
    ):
        encoder = {f"{model.base_model_prefix}.{name}": tensors.pop(name) for name in [*tensors]}
        state = model.state_dict()
        tensors.update({name: encoder.get(name, each).clone() for name, each in state.items()})
        config["architectures"] = [type(model).__name__]
    return Edit("task head", type(model).__name__)


def add_tensor(case):
    path = _draw_file(case)
    leaf = case.chance.choice(["bias", "bias", "weight_scale", "weight_scale_inv", "SCB", "mask"])
    with _editing_tensors(path) as tensors:
        owners = [name.removesuffix("weight") for name in tensors if name.endswith(".weight")]
        owners = [owner for owner in owners if owner + leaf not in tensors]
        require(owners)
        owner = case.chance.choice(owners)
        tensors[owner + leaf] = torch.rand(len(tensors[owner + "weight"])) + 0.5
    return Edit(f"added tensor {leaf}", f"{owner}{leaf} in {path.relative_to(case.folder)}")


def add_buffer(case):
    """Older versions saved some, and a user's own head is saved beside the encoder."""
    buffers = {
        "embeddings.position_ids": torch.arange(64)[None],
        "embeddings.token_type_ids": torch.ones(1, 64, dtype=torch.int64),
        "rotary_emb.inv_freq": torch.rand(8),
        "crf.transitions": torch.rand(5, 5),
        "linear.weight": torch.rand(8, 32),
    }
    name = case.chance.choice(sorted(buffers))
    with _editing_tensors(case.folder / "model.safetensors") as tensors:
        tensors[name] = buffers[name]
    return Edit(f"added tensor {name}")


def remove_tensor(case):
    path = _draw_file(case)
    with _editing_tensors(path) as tensors:
        name = case.chance.choice([*tensors])
        del tensors[name]
    return Edit("removed tensor", f"{name} in {path.relative_to(case.folder)}")


def change_dtype(case):
    path = _draw_file(case)
    dtype = case.chance.choice([torch.float16, torch.bfloat16, torch.float64, torch.float8_e4m3fn])
    with _editing_tensors(path) as tensors:
        names = case.chance.choice([[*tensors], [case.chance.choice([*tensors])]])
        tensors.update({name: tensors[name].to(dtype) for name in names})
    return Edit(f"tensors in {dtype}", f"{len(names)} in {path.relative_to(case.folder)}")


def rename_tensors(case):
    config = base_config(case.base.architecture)
    own = transformers.MODEL_MAPPING[type(config)].base_model_prefix
    prefix = case.chance.choice([own, own, "model", "bert", "module", "_orig_mod", "0.auto_model"])
    how = case.chance.choice(["prefix", "prefix", "second copy under", "gamma and beta"])
    with _editing_tensors(case.folder / "model.safetensors") as tensors:
        for name in [*tensors]:
            if how == "prefix":
                tensors[f"{prefix}.{name}"] = tensors.pop(name)
            elif how == "second copy under":
                tensors[f"{prefix}.{name}"] = tensors[name].flip(0)
            else:
                old = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
                tensors[old] = tensors.pop(name)
    return Edit(f"renamed tensors: {how}", "" if how == "gamma and beta" else prefix)


def change_weight_files(case):
    """A file that stays beside the new one has other values, so it shows which of them is read."""
    path = _draw_file(case)
    tensors = _read(path)
    how = case.chance.choice(["pickle", "shards", "variant", "named in config.json"])
    require(how == "pickle" or path == case.folder / "model.safetensors")
    match how:
        case "pickle":
            name = "adapter_model.bin" if "adapter" in path.name else "pytorch_model.bin"
            torch.save(tensors, path.with_name(name))
        case "shards":
            files = {name: f"part-{number % 2}.safetensors" for number, name in enumerate(tensors)}
            for file in set(files.values()):
                _write(path.with_name(file), {n: tensors[n] for n in files if files[n] == file})
            index = {"metadata": {}, "weight_map": files}
            write_json(path.with_name("model.safetensors.index.json"), index)
        case "variant":
            _write(path.with_name("model.fp16.safetensors"), tensors)
        case "named in config.json":
            with editing(case.folder / "config.json") as config:
                config["transformers_weights"] = "best.safetensors"
            _write(path.with_name("best.safetensors"), tensors)
    stays = how == "variant" or case.chance.random() < 0.5
    if stays:
        _write(path, {name: each.flip(0) for name, each in tensors.items()})
    else:
        path.unlink()
    where = f"{'beside' if stays else 'instead of'} {path.relative_to(case.folder)}"
    return Edit(f"weights: {how}", where)
