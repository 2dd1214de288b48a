"""The examples in examples/trainers, each with its real framework and a real encoder."""

import os
import subprocess
import sys

import pytest
import transformers

from support import models
from support.examples import DATA, TRAINERS, count_examples, dev_score, run_without_weights
from support.programs import ROOT, flair_python

BERT = models.REAL["bert"]
CHINESE = "google-bert/bert-base-chinese"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SMALL = (models.MINILM, "sentence-transformers/all-MiniLM-L12-v2", "intfloat/e5-small-v2")
TORCHRUN = (sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")


@pytest.mark.extended
def test_flair_trains_a_tagger_and_tags_unseen_text(serve):
    daemon = serve(*SMALL)
    printed = run_without_weights(
        flair_python(), TRAINERS / "flair_tagger.py", f"--store={daemon.store}", "--epochs=5"
    )
    assert dev_score(printed) > 0.5
    assert "Unseen: [('Prague', 'location')]" in printed
    assert daemon.status().computed == len(SMALL) * (count_examples("ner") + 1)


@pytest.mark.parametrize("model", models.by_size([models.MINILM, MULTILINGUAL, CHINESE]))
def test_clue_on_two_ranks_computes_each_entry_once(serve, model):
    data = "pairs" if model == CHINESE else "topics"
    daemon = serve(model)
    arguments = [f"--model={model}", f"--store={daemon.store}", f"--data={DATA / data}"]
    printed = run_without_weights(*TORCHRUN, TRAINERS / "clue_classifier.py", *arguments)
    assert "with DistributedDataParallel" in printed
    assert daemon.status().computed == count_examples(data)
    if model != models.MINILM:  # It knows no Chinese.
        assert dev_score(printed) > 0.7


@pytest.mark.extended
def test_clue_under_data_parallel(serve):
    arguments = [TRAINERS / "clue_classifier.py", f"--store={serve(CHINESE).store}"]
    printed = run_without_weights(sys.executable, *arguments)
    assert "with DataParallel" in printed
    assert dev_score(printed) > 0.7


@pytest.mark.extended
def test_span_ner_on_two_processes_computes_each_entry_once(serve):
    daemon = serve(BERT)
    printed = run_without_weights(
        os.environ["EMBANK_TRAINERS_PYTHON"], TRAINERS / "span_ner.py", f"--store={daemon.store}"
    )
    assert "on 2 processes" in printed
    assert dev_score(printed) > 0.7
    assert daemon.status().computed == count_examples("ner")


@pytest.mark.extended
def test_paddle_trains_on_ernie_without_torch(serve, tmp_path):
    python = os.environ["EMBANK_PADDLE_PYTHON"]
    assert subprocess.run([python, "-c", "import torch"], capture_output=True).returncode == 1
    # ERNIE has BERT's tensors, so Chinese BERT's make a checkpoint that a head can learn from.
    bert = transformers.AutoModel.from_pretrained(CHINESE)
    ernie = transformers.ErnieModel(transformers.ErnieConfig(vocab_size=bert.config.vocab_size))
    ernie.load_state_dict(bert.state_dict())
    ernie.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(CHINESE).save_pretrained(tmp_path)

    daemon = serve(tmp_path)
    arguments = [f"--model={tmp_path}", f"--store={daemon.store}"]
    assert dev_score(run_without_weights(python, TRAINERS / "paddle_head.py", *arguments)) > 0.7
    assert "architecture=ernie" in daemon.client().view().canonical_text
    assert daemon.status().computed == count_examples("topics")


@pytest.mark.extended
def test_fastnlp_trains_a_tagger(serve):
    daemon = serve(BERT)
    arguments = [TRAINERS / "fastnlp_tagger.py", f"--store={daemon.store}"]
    assert dev_score(run_without_weights(os.environ["EMBANK_TRAINERS_PYTHON"], *arguments)) > 0.7
    assert daemon.status().computed == count_examples("ner")


@pytest.mark.extended
def test_fastnlp_keeps_values_and_mask_the_same_width_in_each_slice(daemon):
    arguments = [ROOT / "tests/support/scripts/fastnlp_slices.py", daemon.address, TRAINERS]
    assert "2 slices" in run_without_weights(os.environ["EMBANK_TRAINERS_PYTHON"], *arguments)
