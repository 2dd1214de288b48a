"""Short queries after a long prompt, with a causal model, beside sentence-transformers."""

import statistics

import transformers

from bench import common, library_race

PROMPT = (
    "Instruct: Given a question or a remark that someone wrote on the web, "
    "retrieve the passages that best answer it or discuss it.\nQuery:"
)
PROMPT_TOKENS = 30


def run(context: common.Context) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(common.SMOL)
    assert len(tokenizer(PROMPT).input_ids) == PROMPT_TOKENS
    queries = [text for text in context.distinct_texts() if 3 <= len(text.split()) <= 12]
    lengths = {text: len(tokenizer(PROMPT + text).input_ids) for text in queries[:: context.every]}
    mean = statistics.mean(lengths.values()) - PROMPT_TOKENS
    print(f"{len(lengths)} queries of {mean:.1f} tokens on average, after {PROMPT_TOKENS} tokens.")
    print("The rates count the prompt's tokens for every query.")
    library_race.run(common.SMOL, lengths, context, PROMPT)
