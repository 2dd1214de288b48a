"""Each file, key and tensor of a model's folder is followed, harmless, or refused by name."""

import json
import re
import shutil

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import embank
import embank.sentence_transformers
from support import models, reference
from support.models import WIDTH, edit_json, rewrite_weights
from support.programs import fail
from support.reference import TEXTS, assert_close

LONG = "one two three four five six seven eight nine ten " * 3
TEMPLATE = "{% for m in messages %}<{{ m.role }} {{ task }}>{{ m.content }}{% endfor %}<end>"


def refusal(folder):
    return fail("get", "Rain", "--model", folder, "--store", folder.parent / "refusing store")


def way_out(message):
    return re.search(r'--model "NAME=(.*)"', message)[1]


def assert_tokens_match(bank, folder, inputs):
    encoder = reference.Encoder(folder)
    view = bank.view(level="token")
    for given in inputs:
        batch = view.get([given])
        assert batch.ids.tolist() == encoder.tokenize(given).input_ids, given
        assert_close(batch.values, encoder.tokens(given))


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    folder = models.write_encoder(tmp_path_factory.mktemp("qwen"), "qwen3")
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


@pytest.fixture
def stand_in(tmp_path):
    with embank.launch([], tmp_path / "store"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMBANK_STORE", str(tmp_path / "store"))
        yield embank.sentence_transformers.SentenceTransformer


def test_what_the_libraries_pass_over_blocks_nothing(serve, tiny, tmp_path):
    folder = models.write_pipeline(tmp_path, tiny, modules.Pooling(WIDTH), modules.Dense(WIDTH, 4))
    for name in ("config", "tokenizer_config", "config_sentence_transformers", "2_Dense/config"):
        edit_json(folder / f"{name}.json", finetuning_task="ner", note={"by": ["me"]})
    for name in ("optimizer.pt", "generation_config.json", "modeling_mine.py"):
        (folder / name).write_text("{}")
    assert_close(
        serve(folder).client().view().get(TEXTS).values, reference.sentence_vectors(folder, TEXTS)
    )


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("config", "quantization_config", {"quant_method": "fp8"}),
        ("config", "is_causal", True),
        ("config", "is_decoder", True),
        ("tokenizer_config", "auto_map", {"AutoTokenizer": ["own.Tokenizer", None]}),
        ("tokenizer_config", "processor_class", "CLIPProcessor"),
        ("sentence_bert_config", "query_expansion", {"strategy": "fixed", "length": 8}),
        ("sentence_bert_config", "config_args", {"num_hidden_layers": 1}),
        ("sentence_bert_config", "of_a_later_version", 1),
        ("config_sentence_transformers", "model_type", "SparseEncoder"),
    ],
)
def test_a_key_that_is_not_followed_is_refused_by_name(tiny, tmp_path, name, key, value):
    folder = models.write_pipeline(tmp_path / "model", tiny)
    edit_json(folder / f"{name}.json", **{key: value})
    message = refusal(folder)
    assert f'{name}.json: "{key}"' in message
    assert "--model" in message


def test_a_plain_folder_has_no_use_for_its_chat_template(serve, qwen):
    assert_tokens_match(serve(qwen).client(), qwen, TEXTS[:2])


def test_a_pipeline_with_a_chat_template_is_sent_to_python(qwen, tmp_path, stand_in, warm_python):
    folder = models.write_pipeline(tmp_path / "model", qwen, prompts={"query": "Find: "})
    message = refusal(folder)
    assert "chat template" in message
    source = way_out(message).replace(":python3:", f":{warm_python}:")
    ours, theirs = stand_in(source), SentenceTransformer(str(folder))
    for method in ("encode", "encode_query", "encode_document"):
        assert_close(getattr(ours, method)(TEXTS), getattr(theirs, method)(TEXTS, batch_size=1))


def test_a_pipeline_from_before_chat_templates_runs_without_its_own(serve, qwen, tmp_path):
    folder = models.write_pipeline(tmp_path, qwen)
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 200}')
    texts = [*TEXTS[:2], LONG * 3]  # Past its 64 positions, as rotary ones can go.
    assert_close(
        serve(folder).client().view().get(texts).values, reference.sentence_vectors(folder, texts)
    )


@pytest.mark.parametrize("prefix", ["", "python:{}:embank.worker:sentence_transformers:"])
def test_queries_and_documents_have_their_own_limits(tiny, tmp_path, stand_in, prefix, warm_python):
    prefix = prefix.format(warm_python)
    folder = models.write_pipeline(
        tmp_path / "model", tiny, truncate_dim=8, prompts={"query": "Q "}
    )
    edit_json(folder / "sentence_bert_config.json", query_length=8, document_length=20)
    ours, theirs = stand_in(f"{prefix}{folder}"), SentenceTransformer(str(folder))
    if not prefix:
        ours.max_seq_length = theirs.max_seq_length = 12
    for method in ("encode", "encode_query", "encode_document"):
        for options in ({}, {"prompt_name": "query"}, {"truncate_dim": 16}, {"truncate_dim": 99}):
            expected = getattr(theirs, method)([LONG], **options)
            assert_close(getattr(ours, method)([LONG], **options), expected)


def test_the_stand_ins_own_task_is_its_default(tiny, tmp_path, stand_in):
    folder = models.write_pipeline(tmp_path / "model", tiny, prompts={"query": "Q "})
    edit_json(folder / "sentence_bert_config.json", query_length=8)
    expected = SentenceTransformer(str(folder)).encode_query([LONG])
    assert_close(stand_in(folder, task="query").encode([LONG]), expected)


def test_a_task_is_a_prompt_and_a_limit(serve, tiny, tmp_path):
    folder = models.write_pipeline(tmp_path, tiny, prompts={"query": "Q "})
    edit_json(folder / "sentence_bert_config.json", query_length=8)
    bank = serve(folder).client()
    assert bank.view(task="query").id == bank.view(prompt="Q ", max_tokens=8).id
    assert bank.view(task="document").id == bank.view().id
    with pytest.raises(embank.ViewError, match="only at sentence level"):
        bank.view(task="query", level="token")


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("tokenizer_config", {"added_tokens_decoder": {"28996": {"content": "<ent>"}}}),
        ("tokenizer_config", {"extra_special_tokens": ["<ent>"]}),
        ("tokenizer_config", {"entity_token": "<ent>"}),
        ("special_tokens_map", {"additional_special_tokens": ["<ent>"]}),
        ("added_tokens", {"<ent>": 28996}),
    ],
)
def test_added_tokens_wherever_they_are_listed(serve, tiny_copy, name, changes):
    table = "embeddings.word_embeddings.weight"
    rewrite_weights(tiny_copy, lambda old: {**old, table: torch.cat([old[table], old[table][:1]])})
    edit_json(tiny_copy / "config.json", vocab_size=28997)
    bank = serve(tiny_copy).client()
    before = bank.view().id
    edit_json(tiny_copy / f"{name}.json", **changes)
    assert bank.view().id != before
    assert bank.view(level="token").tokenize(["<ent>"])[0].ids[1] == 28996
    assert_tokens_match(bank, tiny_copy, ["Rain <ent> hit<ent>Oslo"])


def test_a_class_rebuilds_its_tokenizer_json(serve, tmp_path):
    folder = models.write_encoder(tmp_path, "xlm-roberta")
    bare = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    edit_json(folder / "tokenizer.json", pre_tokenizer=bare)
    assert_tokens_match(serve(folder).client(), folder, ["hello world\n", " a  b "])


@pytest.mark.parametrize(
    "changes",
    [{"split_special_tokens": True}, {"tokenizer_class": "PreTrainedTokenizerFast"}],
    ids=["special tokens as text", "no type ids"],
)
def test_settings_that_tokenizer_json_cannot_hold(serve, tiny_copy, changes):
    edit_json(tiny_copy / "tokenizer_config.json", **changes)
    assert_tokens_match(serve(tiny_copy).client(), tiny_copy, ["a [SEP] b", ("Rain", "Oslo")])


def test_a_leftover_tokenizer_json_is_not_taken_for_another_class(tiny_copy):
    edit_json(tiny_copy / "tokenizer_config.json", tokenizer_class="BertJapaneseTokenizer")
    assert '"BertJapaneseTokenizer"' in refusal(tiny_copy)


def test_two_way_attention(serve, qwen, tmp_path):
    folder = shutil.copytree(qwen, tmp_path / "model")
    edit_json(folder / "config.json", use_bidirectional_attention=True)
    message = refusal(folder)
    assert '"use_bidirectional_attention"' in message
    assert "embank.worker:transformers" not in message  # That would run it one way.

    edit_json(folder / "config.json", use_bidirectional_attention=False, is_causal=False)
    bank = serve(folder).client()
    assert_tokens_match(bank, folder, [LONG])
    assert_close(
        bank.view(pool="cls").get([LONG]).values, reference.Encoder(folder).tokens(LONG)[:1]
    )


def test_the_first_token_of_a_causal_model_is_no_pool(serve, qwen):
    with pytest.raises(embank.ViewError, match="causal"):
        serve(qwen).client().view(pool="cls")


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"rope_parameters": None, "local_rope_theta": None}, "local_rope_theta"),
        ({"rope_parameters": {"full_attention": {"type": "linear", "factor": 2.0}}}, "type"),
        ({"sliding_window": 2}, "sliding_window"),
    ],
)
def test_modernberts_positions(tmp_path, changes, key):
    folder = models.write_encoder(tmp_path / "model", "modernbert")
    edit_json(folder / "config.json", **changes)
    assert f'"{key}"' in refusal(folder)


@pytest.mark.parametrize("tensor", ["weight_scale", "lora_A.default.weight"])
def test_a_stray_tensor_of_the_encoder_is_refused_by_both_workers(tiny_copy, tensor, warm_python):
    name = f"encoder.layer.0.output.dense.{tensor}"
    rewrite_weights(tiny_copy, lambda old: {**old, name: torch.ones(1)})
    assert name in refusal(tiny_copy)
    factory = f"python:{warm_python}:embank.worker:transformers:{tiny_copy}"
    assert name in fail("get", "Rain", "--model", factory, "--store", tiny_copy.parent / "store")


def test_an_unused_head_is_named_once(serve, tmp_path):
    folder = models.write_encoder(tmp_path, head=transformers.AutoModelForTokenClassification)
    config = json.loads((folder / "config.json").read_text())
    edit_json(folder / "config.json", num_hidden_layers=config["num_hidden_layers"] - 1)
    daemon = serve(folder, f"again={folder}")
    assert_close(
        daemon.client().view("again").get(TEXTS).values, reference.sentence_vectors(folder, TEXTS)
    )
    assert daemon.log.count("task head that is not used: classifier\n") == 1


@pytest.mark.parametrize("prefix", ["", "python:{}:embank.worker:transformers:"])
def test_padded_ids_are_refused(serve, tiny, qwen, prefix, warm_python):
    prefix = prefix.format(warm_python)
    bank = serve(f"bert={prefix}{tiny}", f"qwen={prefix}{qwen}").client()
    end = transformers.AutoTokenizer.from_pretrained(qwen).pad_token_id
    for name, ids in [("bert", [101, 7, 102, 0]), ("bert", [0, 101, 7]), ("qwen", [7, end, end])]:
        with pytest.raises(embank.InputError, match="padded"):
            bank.view(name).get([ids])
    assert bank.status().misses == 0  # So they are refused even if they are stored.
    assert bank.view("qwen", level="token").get([[7, end]]).ids.tolist() == [7, end]


def test_a_template_of_nothing_is_an_error(tiny_copy):
    edit_json(tiny_copy / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    nothing = {"type": "TemplateProcessing", "single": [], "pair": [], "special_tokens": {}}
    edit_json(tiny_copy / "tokenizer.json", post_processor=nothing)
    assert "template" in refusal(tiny_copy)


def test_the_stand_ins_own_prompt_is_only_its_default(tiny, tmp_path, stand_in):
    folder = models.write_pipeline(tmp_path / "model", tiny, prompts={"query": "Q ", "other": "O "})
    ours, theirs = stand_in(folder, prompt_name="other"), SentenceTransformer(str(folder))
    assert_close(ours.encode(["Rain"]), theirs.encode(["Rain"], prompt_name="other"))
    assert_close(ours.encode_query(["Rain"]), theirs.encode_query(["Rain"]))
