"""Checkpoints as they really come: bare vocabularies, and the files of torch.save."""

import json
import os
import random

import pytest
import safetensors.torch
import torch
from sentence_transformers.sentence_transformer import modules

import embank
from support import models, reference
from support.programs import fail
from support.reference import TEXTS, WORD_LISTS, assert_close


def make_bare(folder, architecture):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).unlink()
    models.write_vocabulary(folder, architecture)


def take_weights(folder):
    path = folder / "model.safetensors"
    tensors = safetensors.torch.load(path.read_bytes())
    path.unlink()
    return tensors


def assert_tokenizes_as_transformers(view, folder, more=()):
    encoder = reference.Encoder(folder)
    inputs = [*TEXTS, *WORD_LISTS, ("Rain hit", "Oslo."), "[MASK] [CLS] <|endoftext|> <s>", *more]
    for given, tokens in zip(inputs, view.tokenize(inputs), strict=True):
        expected = encoder.tokenize(given)
        assert tokens.ids.tolist() == expected.input_ids, given
        assert list(map(tuple, tokens.offsets)) == encoder.offsets(given), given
        if "token_type_ids" in expected:
            assert tokens.type_ids.tolist() == expected.token_type_ids


@pytest.mark.parametrize(
    "architecture", ["bert", "ernie", "mpnet", "roberta", "qwen3", "deberta-v2"]
)
def test_a_bare_vocabulary(serve, tmp_path, architecture):
    make_bare(models.write_encoder(tmp_path, architecture), architecture)
    assert_tokenizes_as_transformers(serve(tmp_path).client().view(level="token"), tmp_path)


def test_a_vocabulary_from_windows_with_its_settings_and_added_tokens(serve, tmp_path):
    make_bare(models.write_encoder(tmp_path), "bert")
    models.edit_json(tmp_path / "tokenizer_config.json", do_lower_case=False)
    models.edit_json(tmp_path / "special_tokens_map.json", additional_special_tokens=["[unused1]"])
    lines = (tmp_path / "vocab.txt").read_bytes().splitlines()[:-1]
    models.edit_json(tmp_path / "added_tokens.json", Oslofjord=len(lines))
    (tmp_path / "vocab.txt").write_bytes(b"\r\n".join(lines))
    view = serve(tmp_path).client().view(level="token")
    assert_tokenizes_as_transformers(view, tmp_path, ["The Oslofjords [unused1]"])
    assert view.tokenize(["Oslofjord"])[0].ids[1] == len(lines)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("is_zipped", [True, False], ids=["zipped", "legacy"])
def test_weights_as_converted_from_tensorflow(serve, tiny, tiny_copy, is_zipped, protocol):
    """They have old names, turned matrices, shared storages and tensors of no use."""
    tensors = take_weights(tiny_copy)
    state = torch.nn.Linear(1, 1).state_dict()
    for name, tensor in tensors.items():
        old_name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        turned = tensor.ndim == 2 and "embeddings" not in name
        stored = (
            tensor.t().contiguous().t() if turned else torch.cat([tensor, tensor])[len(tensor) :]
        )
        state["bert." + old_name] = torch.nn.Parameter(stored) if "query" in name else stored
    state["bert.embeddings.position_ids"] = torch.arange(64).expand(2, -1)
    state["cls.predictions.decoder.weight"] = state["bert.embeddings.word_embeddings.weight"]
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zipped}
    torch.save(state, tiny_copy / "pytorch_model.bin", **options)
    batch = serve(tiny_copy).client().view(level="token").get(TEXTS[:1])
    assert_close(batch.values, reference.Encoder(tiny).tokens(TEXTS[0]))


def test_a_pipeline_with_shards_and_a_dense_module_in_bin_files(serve, tiny, tmp_path):
    later = [modules.Pooling(models.WIDTH), modules.Dense(models.WIDTH, 8)]
    folder = models.write_pipeline(tmp_path, tiny, *later)
    expected = reference.sentence_vectors(folder, TEXTS)
    torch.save(take_weights(folder / "2_Dense"), folder / "2_Dense/pytorch_model.bin")
    tensors = take_weights(folder)
    shard_of = {name: f"part{index % 2}.bin" for index, name in enumerate(tensors)}
    for shard in set(shard_of.values()):
        torch.save({k: v for k, v in tensors.items() if shard_of[k] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": shard_of}))
    assert_close(serve(folder).client().view().get(TEXTS).values, expected)


@pytest.mark.parametrize("is_zipped", [True, False], ids=["zipped", "legacy"])
def test_what_is_not_a_plain_state_dict_is_refused(tiny_copy, tmp_path, is_zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    def refusal(state, keep=1.0):
        path = tiny_copy / "pytorch_model.bin"
        torch.save(state, path, _use_new_zipfile_serialization=is_zipped)
        os.truncate(path, int(keep * path.stat().st_size))
        return fail("get", "Rain", "--model", tiny_copy, "--store", tmp_path / "store")

    tensors = take_weights(tiny_copy)
    assert '"posix.mkdir"' in refusal({**tensors, "extra": MakesAFolder()})
    assert not (tmp_path / "made").exists()
    assert "state_dict() alone" in refusal({"model": tensors, "epoch": 3})
    assert "cut short" in refusal(tensors, keep=0.5)
    repeated = torch.zeros(models.WIDTH).expand(1 << 30, -1)
    assert "wrong number of bytes" in refusal(
        {**tensors, "embeddings.word_embeddings.weight": repeated}
    )


@pytest.mark.parametrize("is_zipped", [True, False], ids=["zipped", "legacy"])
def test_a_daemon_survives_damaged_files(serve, tiny_copy, is_zipped):
    """`./dev fuzz` searches much further."""
    path = tiny_copy / "pytorch_model.bin"
    torch.save(take_weights(tiny_copy), path, _use_new_zipfile_serialization=is_zipped)
    bank = serve(tiny_copy).client()
    size = path.stat().st_size
    generator = random.Random(0)
    refusals = 0
    with path.open("r+b") as file:
        for _ in range(150):
            position = generator.randrange(-2000, 4000) % size
            sound = os.pread(file.fileno(), 1, position)
            os.pwrite(file.fileno(), generator.randbytes(1), position)
            try:
                bank.view()
            except embank.Error:
                refusals += 1
            os.pwrite(file.fileno(), sound, position)
    assert refusals > 50
    assert bank.view().get(["Rain"]).values.shape == (1, models.WIDTH)


def test_refusals_name_the_way_out(tiny_copy, tmp_path):
    def refusal():
        return fail("get", "Rain", "--model", tiny_copy, "--store", tmp_path / "store")

    (tiny_copy / "tokenizer.json").unlink()
    assert "no tokenizer.json or vocab.txt" in refusal()
    models.edit_json(tiny_copy / "config.json", model_type="xlnet")
    assert "python:python3:embank.worker:transformers:" in refusal()
