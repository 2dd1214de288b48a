"""Files that are added to a folder, or missing from it."""

from support.model_edits.folders import Edit, require
from support.model_edits.vocabularies import make_tokenizer, write_bare_vocabulary

_UNREAD_FILES = {
    "README.md": "# My model\n",
    "notes.txt": "Trained on Tuesday.\n",
    "train.py": "print('training')\n",
    "eval_results.json": '{"f1": 0.91}',
    "trainer_state.json": '{"global_step": 100}',
    "training_args.bin": "not read",
    "optimizer.pt": "not read",
    "onnx/model.onnx": "not read",
    "checkpoint-100/config.json": '{"model_type": "t5"}',
    "checkpoint-100/adapter_config.json": '{"peft_type": "LORA"}',
}
# A library does look at these.
_READ_FILES = {
    "generation_config.json": '{"max_length": 8}',
    "preprocessor_config.json": '{"do_normalize": true}',
    "processor_config.json": '{"processor_class": "BertTokenizer"}',
    "tokenizer.model": "",
}


def add_file(case):
    files = {**_UNREAD_FILES, **_READ_FILES}
    name = case.chance.choice(sorted(files))
    (case.folder / name).parent.mkdir(exist_ok=True)
    (case.folder / name).write_text(files[name])
    return Edit(f"added file {name}", is_harmless=name in _UNREAD_FILES)


def remove_file(case):
    paths = [path.relative_to(case.folder) for path in case.folder.rglob("*") if path.is_file()]
    path = case.chance.choice(sorted(paths))
    (case.folder / path).unlink()
    return Edit(f"removed file {path}")


def leave_other_vocabulary(case):
    """Left over from another model that was saved to the same folder."""
    other = case.chance.choice(["bert", "mpnet", "roberta", "qwen3", "deberta-v2", "t5"])
    require(other != case.base.architecture)
    if case.chance.random() < 0.5:
        write_bare_vocabulary(case.folder, other)
        return Edit("leftover bare vocabulary", f"of {other}")
    make_tokenizer(other).backend_tokenizer.save(str(case.folder / "tokenizer.json"))
    return Edit("leftover tokenizer.json", f"of {other}")
