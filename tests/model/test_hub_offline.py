"""Without the Hub, a cached model is the whole model, or it is refused."""

import json
import os
import shutil
import subprocess
import sys

import huggingface_hub
import pytest
from sentence_transformers.sentence_transformer import modules

from support import models
from support.hub import COMMITS, NAME, WEIGHTS, Hub
from support.programs import fail, one_by_default, succeed

SETTINGS = [
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "1_Pooling/config.json",
]


@pytest.fixture(scope="module")
def pipeline(tiny, tmp_path_factory):
    later = [modules.Pooling(models.WIDTH, "cls"), modules.Normalize()]
    folder = models.write_pipeline(tmp_path_factory.mktemp("pipeline"), tiny, *later)
    (folder / "2_Normalize/config.json").unlink(missing_ok=True)  # As most on the Hub.
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    (folder / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)) + "\n")
    return folder


@pytest.fixture
def hub(pipeline, tmp_path):
    with Hub(pipeline, tmp_path) as server:
        yield server


def get_offline(hub, how=succeed):
    return hub.get(how, store="offline", HF_HUB_OFFLINE=1)


def assert_is(hub, folder):
    """The cached model has the fingerprint of `folder`."""
    hub.get(model=folder, store="offline")
    assert '"hit":true' in get_offline(hub)


def write_snapshot(hub, folder, marks=()):
    """Fills the cache as those do that keep no listing."""
    shutil.copytree(folder, hub.snapshot)
    (hub.repository / "refs").mkdir()
    (hub.repository / "refs/main").write_text(COMMITS["main"])
    for name in marks:
        mark = hub.repository / ".no_exist" / COMMITS["main"] / name
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def snapshot_download(hub, **options):
    return huggingface_hub.snapshot_download(
        NAME, cache_dir=hub.cache, endpoint=hub.url, token=False, **options
    )


@pytest.mark.parametrize("lists_hashes", [True, False])
def test_a_listed_file_that_is_not_there_is_not_taken_for_absent(hub, lists_hashes):
    hub.lists_hashes = lists_hashes
    expected = hub.get()
    for name in [*SETTINGS, WEIGHTS]:
        (hub.snapshot / name).rename(hub.scratch / "aside")
        assert f'lacks "{name}". Load the model once' in get_offline(hub, fail)
        (hub.scratch / "aside").rename(hub.snapshot / name)
    assert get_offline(hub) == expected
    assert huggingface_hub.scan_cache_dir(hub.cache).warnings == []


@pytest.mark.parametrize("name", SETTINGS)
def test_a_file_of_which_nothing_is_known_is_not_taken_for_absent(hub, pipeline, name):
    write_snapshot(hub, pipeline)
    (hub.snapshot / name).unlink()
    assert f'lacks "{name}", and nothing there says whether' in get_offline(hub, fail)
    hub.get()  # The remedy.
    assert_is(hub, pipeline)


def test_an_unreachable_hub_and_an_incomplete_cache(hub, tiny):
    write_snapshot(hub, tiny)
    hub.close()
    message = hub.get(fail)
    assert "can't be asked" in message
    assert 'lacks "modules.json"' in message


def test_a_link_whose_blob_is_gone_is_not_taken_for_absent(hub, pipeline):
    write_snapshot(hub, pipeline)
    (hub.snapshot / "2_Normalize/config.json").symlink_to("../../../blobs/gone")
    assert 'lacks "2_Normalize/config.json"' in get_offline(hub, fail)


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 2, "files": {}}'])
def test_a_listing_that_cannot_be_read_counts_as_none(hub, pipeline, text):
    hub.get()
    (hub.repository / f"trees/{COMMITS['main']}.json").write_text(text)
    (hub.snapshot / "modules.json").unlink()
    assert "nothing there says whether" in get_offline(hub, fail)


def test_a_plain_encoder_that_an_earlier_embank_cached(hub, tiny):
    write_snapshot(hub, tiny, marks=["modules.json"])
    assert_is(hub, tiny)


def test_a_pipeline_that_an_earlier_embank_cached(hub, pipeline):
    write_snapshot(hub, pipeline)
    assert_is(hub, pipeline)


def test_weights_in_shards_need_no_mark_for_the_single_file(hub, tmp_path):
    folder = models.write_encoder(tmp_path / "sharded", shard_size="100KB")
    write_snapshot(hub, folder, marks=["modules.json"])
    assert_is(hub, folder)


@pytest.mark.parametrize("kind", one_by_default("pipeline", "tiny"))
def test_a_cache_that_sentence_transformers_filled(hub, request, kind):
    folder = request.getfixturevalue(kind)
    hub.publish(folder)
    code = f"import sentence_transformers as s; s.SentenceTransformer({NAME!r}, device='cpu')"
    env = {name: value for name, value in {**os.environ, **hub.env}.items() if value}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)
    shutil.rmtree(hub.repository / "trees", ignore_errors=True)  # Older versions keep none.
    assert_is(hub, folder)


def test_the_listing_of_snapshot_download_is_used(hub, tiny):
    hub.publish(tiny)
    snapshot_download(hub)
    assert_is(hub, tiny)


def test_a_snapshot_download_of_some_files_is_refused(hub):
    snapshot_download(hub, ignore_patterns=["modules.json"])
    assert 'lacks "modules.json". Load' in get_offline(hub, fail)


def test_huggingface_hub_reads_embanks_listing_as_its_own(hub, tmp_path):
    hub.get()
    listing = hub.repository / f"trees/{COMMITS['main']}.json"
    ours = json.loads(listing.read_text())
    listing.unlink()
    snapshot_download(hub)
    assert json.loads(listing.read_text()) == ours


def test_a_refusal_is_not_taken_for_a_missing_model(hub, tiny):
    write_snapshot(hub, tiny)
    models.edit_json(hub.snapshot / "config.json", model_type="xlnet")
    hub.close()
    for message in (hub.get(fail), get_offline(hub, fail)):
        assert 'architecture "xlnet"' in message
        assert "it is not a folder" not in message
