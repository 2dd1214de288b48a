"""What a store keeps, and what it must not serve, as models and daemons come and go."""

import shutil
import signal

import numpy as np
import pytest

import embank
from support import models, reference
from support.programs import succeed
from support.reference import TEXTS, WORD_LISTS, assert_close


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_restart_all_is_a_hit_and_no_worker_starts(serve, tiny, way, how):
    daemon = serve(tiny)
    bank = daemon.client(way)
    requests = [
        (bank.view(), TEXTS),
        (bank.view(level="token", dtype="bfloat16"), TEXTS),
        (bank.view(level="word"), WORD_LISTS),
    ]
    cold = [view.get(inputs) for view, inputs in requests]
    daemon.restart(how)
    for (view, inputs), before in zip(requests, cold, strict=True):
        after = view.get(inputs)
        assert (before.hits, after.hits) == (0, len(inputs))
        assert after.values.tobytes() == before.values.tobytes()
        np.testing.assert_equal(after.offsets, before.offsets)
    assert bank.status().worker_starts == 0


def test_hits_need_no_model_files(serve, tiny_copy):
    daemon = serve(tiny_copy)
    before = daemon.client().view(tiny_copy).get(TEXTS)
    daemon.stop()
    shutil.rmtree(tiny_copy)
    daemon.start()
    view = daemon.client().view(tiny_copy)
    assert view.get(TEXTS).values.tobytes() == before.values.tobytes()
    with pytest.raises(embank.InputError, match="is gone, so only what is stored"):
        view.get(["unseen"])


def test_a_folder_that_holds_something_else_is_not_served_from_memory(serve, tiny_copy):
    bank = serve(tiny_copy).client()
    (tiny_copy / "model.safetensors").rename(tiny_copy / "tf_model.h5")
    with pytest.raises(embank.Error, match=r"neither model\.safetensors"):
        bank.view(tiny_copy)


def test_a_store_remembers_its_names(serve, tiny):
    first = serve(f"mine={tiny}")
    first.client().view("mine").get(TEXTS)
    first.stop()
    assert '"hit":true' in succeed("get", TEXTS[0], "--model=mine", f"--store={first.store}")
    with embank.launch([], first.store) as bank:
        assert bank.view("mine").get(TEXTS).hits == len(TEXTS)


def test_contents_identify_a_model_and_paths_do_not(serve, tiny, tmp_path):
    copy = shutil.copytree(tiny, tmp_path / "a/main")
    (copy / "README.md").write_text("Notes change nothing.")
    other = models.write_encoder(tmp_path / "b/main", seed=1)
    bank = serve(tiny, copy, other).client()
    assert [bank.view(model).get(TEXTS).hits for model in (tiny, copy, other)] == [0, len(TEXTS), 0]
    assert_close(bank.view(other).get(TEXTS).values, reference.sentence_vectors(other, TEXTS))


def change_a_weight(folder):
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-6000, 2)
        file.write(np.float32(3).tobytes())


def change_the_tokenizer(folder):
    path = folder / "tokenizer.json"
    path.write_text(path.read_text().replace('"Rain":', '"Xain":'))


def change_the_pooling(folder):
    models.edit_json(folder / "1_Pooling/config.json", pooling_mode="max")


@pytest.mark.parametrize("change", [change_a_weight, change_the_tokenizer, change_the_pooling])
def test_a_file_changed_in_place_makes_a_new_model(serve, tiny, tmp_path, change):
    folder = models.write_pipeline(tmp_path, tiny)
    daemon = serve(folder)
    bank = daemon.client()
    old = bank.view(folder)
    before = old.get(["Rain"]).values
    unseen = reference.sentence_vectors(folder, ["Rain again"])
    change(folder)

    assert_close(old.get(["Rain again"]).values, unseen)  # The worker has the old model loaded.
    after = bank.view(folder).get(["Rain"])
    assert after.hits == 0
    assert_close(after.values, reference.sentence_vectors(folder, ["Rain"]))
    assert np.abs(after.values - before).max() > 1e-3

    daemon.restart()
    assert old.get(["Rain"]).values.tobytes() == before.tobytes()
    with pytest.raises(embank.InputError, match="files have changed"):
        old.get(["Rain once more"])


def test_the_worker_reports_what_it_really_loaded(serve, tiny_copy):
    view = serve(tiny_copy).client().view()
    change_a_weight(tiny_copy)
    with pytest.raises(embank.InputError, match="files have changed"):
        view.get(["Rain"])


def test_a_wrong_pin_is_refused(bank, tiny):
    with pytest.raises(embank.Error, match="has the fingerprint"):
        bank.view(f"{tiny}@{'0' * 64}")


def test_a_damaged_record_is_a_counted_miss(serve, tiny):
    daemon = serve(tiny)
    view = daemon.client().view(level="token")
    before = view.get(TEXTS)
    daemon.stop()
    (blob,) = daemon.store.glob("db/*.blob")
    contents = bytearray(blob.read_bytes())
    contents[contents.index(before[0].tobytes()) + 5] ^= 1
    blob.write_bytes(contents)

    daemon.start()
    after = view.get(TEXTS)
    assert (after.hits, daemon.status().damaged) == (len(TEXTS) - 1, 1)
    assert_close(after.values, before.values, 2e-5)
    assert view.get(TEXTS).hits == len(TEXTS)
