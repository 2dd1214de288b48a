"""The largest difference from flair's word vectors, under each pooling and choice of layers."""

import itertools
import json
import os
import subprocess

from bench import common

MODELS = (common.BERT, "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base")
CORPORA = ("en_ewt-ud-dev.conllu", "zh_gsdsimp-ud-dev.conllu", "emerging.dev.conll")


def run(context: common.Context) -> None:
    script = common.ROOT / "tests" / "support" / "scripts" / "compare_with_flair.py"
    common.print_table(["Model", "Corpus", "Sentences", "700 words", "Context of 64"], [])
    for model, corpus in itertools.product(MODELS, CORPORA):
        sentences = context.sentences(corpus)
        words = list(itertools.chain(*sentences))
        plain = sentences[:: max(context.every, 8)]
        job = {"plain": plain, "long": [words[:700]], "context": sentences[:12]}
        with common.serve(context.scratch / "store", model, "--device=cpu") as daemon:
            command = [os.environ["EMBANK_FLAIR_PYTHON"], str(script), daemon.bank.address, model]
            printed = subprocess.check_output(command, input=json.dumps(job), text=True)
        found = json.loads(printed.splitlines()[-1]).values()
        print(f"| {model} | {corpus} | {' | '.join(f'{each:.1e}' for each in found)} |", flush=True)
