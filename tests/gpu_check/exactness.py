"""Each architecture and precision, through a daemon, beside transformers on the CPU."""

import tokenizers
import transformers

import embank
from gpu_check.architectures import TOLERANCES, VARIANTS, Case


def save_with_numbers(model, folder, **options):
    """With a tokenizer whose words are the token ids, but for <pad>, which is 1."""
    model.save_pretrained(folder)
    size = model.config.get_text_config().vocab_size
    words = {"<pad>" if number == 1 else str(number): number for number in range(size)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="0"))
    if (
        model.config.model_type == "qwen2"
    ):  # It takes no other kind, and so needs ids as its inputs.
        backend.model = tokenizers.models.BPE(words, [])
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **options).save_pretrained(
        folder
    )
    return folder


def write_case(name, folder):
    case = Case(name)
    save_with_numbers(case.model, folder)
    return case


def check_architectures(device, folder):
    """Difference from transformers, as a share of the largest value"""
    cases = {name: write_case(name, folder / name) for name in VARIANTS}
    # On a GPU, these also take each kernel of attention: flash, efficient and padded.
    computed_in = {
        "auto": "float32" if device == "cpu" else "float16",
        "float32": "float32",
        "bfloat16": "bfloat16",
        "int8": "int8",
    }
    print(f"| | {' | '.join(computed_in)} |\n| --- | --- | --- | --- | --- |")
    wrong = []
    with embank.launch([folder / name for name in cases], folder / "store", device=device) as bank:
        for name, case in cases.items():
            cells = []
            for precision, dtype in computed_in.items():
                options = {"level": "token", "layers": "all", "precision": precision}
                states = bank.view(folder / name, **options).get(case.sequences).values
                cells.append(f"{case.difference(states):.0e}")
                overflows = any(family in name for family in ("t5", "gemma"))
                is_wide = dtype == "float16" and overflows
                if not case.difference(states) <= TOLERANCES["bfloat16" if is_wide else dtype]:
                    wrong.append((name, precision))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    assert not wrong, wrong
