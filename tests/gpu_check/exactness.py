"""Each architecture and precision, through a daemon, beside transformers on the CPU."""

import tokenizers
import transformers

import embank
from gpu_check.architectures import TOLERANCES, VARIANTS, Case


def write_case(name, folder):
    case = Case(name)
    case.model.save_pretrained(folder)
    # The inputs are token ids, so any vocabulary will do.
    words = {str(number): number for number in range(case.model.config.vocab_size)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="0"))
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)
    return case


def check_architectures(device, folder):
    """Difference from transformers, as a share of the largest value"""
    cases = {name: write_case(name, folder / name) for name in VARIANTS}
    # On a GPU, these also take each kernel of attention: flash, efficient and padded.
    computed_in = {
        "auto": "float32" if device == "cpu" else "float16",
        "float32": "float32",
        "int8": "int8",
    }
    print(f"| | {' | '.join(computed_in)} |\n| --- | --- | --- | --- |")
    wrong = []
    with embank.launch([folder / name for name in cases], folder / "store", device=device) as bank:
        for name, case in cases.items():
            cells = []
            for precision, dtype in computed_in.items():
                options = {"level": "token", "layers": "all", "precision": precision}
                states = bank.view(folder / name, **options).get(case.sequences).values
                cells.append(f"{case.difference(states):.0e}")
                if not case.difference(states) <= TOLERANCES[dtype]:
                    wrong.append((name, precision))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    assert not wrong, wrong
