"""Edits of the modules of a sentence-transformers folder."""

from sentence_transformers.sentence_transformer import modules

from support.model_edits import keys
from support.model_edits.folders import Edit, editing, read_json, require, write_json
from support.models import WIDTH


def add_module(case):
    width = 24 if case.base.pipeline == "dense" else WIDTH
    module = case.chance.choice(
        [
            modules.Dense(width, 16, bias=False, activation_function=None),
            modules.Dense(width, width, use_residual=True),
            modules.Dense(width, 16, use_residual=True),
            modules.Dense(WIDTH, WIDTH, module_input_name="token_embeddings"),
            modules.Dropout(),
            modules.LayerNorm(width),
            modules.Normalize(),
            modules.Pooling(WIDTH, "max"),
        ]
    )
    cls = type(module)
    with editing(case.folder / "modules.json") as listed:
        number = len(listed) + 1
        path = f"{number}_{cls.__name__}"
        (case.folder / path).mkdir(exist_ok=True)
        module.save(str(case.folder / path))
        place = case.chance.choice([len(listed), case.chance.randint(1, len(listed))])
        entry = {"idx": number, "name": str(number), "path": path}
        listed.insert(place, {**entry, "type": f"{cls.__module__}.{cls.__name__}"})
    return Edit(f"added module {cls.__name__}", f"at {place}: {module.get_config_dict()}")


def change_module_list(case):
    how = case.chance.choice(["old types", "last removed", "last two swapped", "names", "kwargs"])
    with editing(case.folder / "modules.json") as listed:
        match how:
            case "old types":
                for each in listed:
                    each["type"] = "sentence_transformers.models." + each["type"].split(".")[-1]
            case "last removed":
                listed.pop()
            case "last two swapped":
                listed[-2:] = reversed(listed[-2:])
            case "names":
                listed[-1].update(name=case.chance.choice(["1", "last"]), idx=0)
            case "kwargs":
                listed[0]["kwargs"] = ["task"]
    return Edit(f"modules.json: {how}")


def move_transformer(case):
    """The first versions gave it a folder of its own."""
    listed = read_json(case.folder / "modules.json")
    require(not listed[0]["path"])
    listed[0]["path"] = "0_Transformer"
    write_json(case.folder / "modules.json", listed)
    files = [path for path in case.folder.iterdir() if path.is_file()]
    (case.folder / "0_Transformer").mkdir()
    for path in files:
        if path.name not in ("modules.json", "config_sentence_transformers.json"):
            path.rename(case.folder / "0_Transformer" / path.name)
    return Edit("Transformer in its own folder")


def respell_transformer_config(case):
    require((case.folder / "sentence_bert_config.json").exists())
    (case.folder / "sentence_bert_config.json").unlink()
    name = f"sentence_{case.chance.choice(['bert', 'bert', 'roberta', 'xlnet'])}_config.json"
    old = {
        "max_seq_length": case.chance.choice([16, 60]),
        "do_lower_case": case.chance.random() < 0.5,
    }
    write_json(case.folder / name, old)
    return Edit(f"{name} of version 2", str(old))


def respell_pooling(case):
    """As flags, of which any number may be set."""
    flags = sorted(keys.module_keys(modules.Pooling)[-1])
    chosen = case.chance.sample(flags, case.chance.choice([0, 1, 1, 2, 3]))
    include_prompt = case.chance.random() < 0.6
    with editing(case.folder / "1_Pooling/config.json") as config:
        config.clear()
        config.update(word_embedding_dimension=WIDTH, include_prompt=include_prompt)
        config.update({flag: flag in chosen for flag in flags})
    return Edit("Pooling of version 2", f"{chosen}, {include_prompt=}")
