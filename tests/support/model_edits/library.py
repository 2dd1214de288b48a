"""What the library that saved a folder makes of it, in float32 and an input at a time."""

import contextlib

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from gpu_check.architectures import encoder_class
from support.model_edits.answers import MAX_TOKENS, Answer, questions


@contextlib.contextmanager
def _passing_over_failure():
    try:
        yield
    except BaseException as error:
        # A panic in `tokenizers` is no Exception, and its class can't be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise


def _real_tokens(features):
    ids = features["input_ids"][0]
    return features["attention_mask"][0].bool() if "attention_mask" in features else ids >= 0


def _load_plain(folder, architecture):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    model = encoder_class(transformers.CONFIG_MAPPING[architecture]).from_pretrained(
        folder, dtype=torch.float32, trust_remote_code=False
    )

    def ask(_, given):
        texts = given if isinstance(given, tuple) else [given]
        features = tokenizer(*texts, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        real = _real_tokens(features)
        with torch.inference_mode():
            states = model(**features)[0][0]
        return Answer(features["input_ids"][0][real].tolist(), states[real].numpy())

    return ask


def _load_pipeline(folder):
    model = SentenceTransformer(folder, device="cpu", model_kwargs={"dtype": torch.float32})
    seen = []
    model[0].register_forward_pre_hook(lambda _, arguments: seen.append(dict(arguments[0])))

    def ask(method, given):
        (vector,) = getattr(model, method)([given], show_progress_bar=False)
        return Answer(seen[-1]["input_ids"][0][_real_tokens(seen[-1])].tolist(), vector)

    return ask


def ask_library(base, folder):
    """Leaves out the inputs that it fails on, as Qwen does on an empty text.

    If that is most of them, or the folder does not load, there are no answers.
    """
    asked = [(method, given) for method, inputs in questions(base).items() for given in inputs]
    answers = {}
    torch.manual_seed(0)  # It makes up the tensors that a folder lacks.
    with _passing_over_failure():
        ask = (
            _load_pipeline(str(folder))
            if base.pipeline
            else _load_plain(str(folder), base.architecture)
        )
        for question in asked:
            with _passing_over_failure():
                answer = ask(*question)
                if answer.ids and np.isfinite(answer.vectors).all():
                    answers[question] = answer
    return answers if 2 * len(answers) > len(asked) else {}
