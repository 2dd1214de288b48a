"""`ls`, `rm`, `verify`, `backup` and `merge`, on a free store and through a daemon."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import embank
from support.programs import BUILD, count_entries, fail, list_views, run, succeed

TEXTS = [f"Rain hit Oslo {number} times" for number in range(400)]


@pytest.fixture
def filled(serve, tiny):
    """A daemon with a view of small records, which lie in tables, and one of blobs."""
    daemon = serve(f"small={tiny}")
    with daemon.client() as bank:
        bank.view().warm(TEXTS, progress=False)
        bank.view(level="token", layers="all").warm(TEXTS[:300], progress=False)
    return daemon


@pytest.fixture(params=["served", "free"])
def store(request, filled):
    if request.param == "free":
        filled.stop()
    return filled.store


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.glob("db/*"))


def test_ls(store):
    (model,) = json.loads(succeed("ls", "--json", f"--store={store}"))["models"]
    sentences, tokens = model["views"]
    assert (model["names"], model["architecture"]) == (["small"], "bert")
    assert (sentences["entries"], tokens["entries"], tokens["options"]["level"]) == (
        400,
        300,
        "token",
    )
    assert 0.8 < (sentences["bytes"] + tokens["bytes"]) / folder_bytes(store) <= 1
    lines = succeed("ls", f"--store={store}").splitlines()
    assert lines[0] == f"small (bert, {model['fingerprint'][:12]})"
    assert lines[2].split()[:3] == [tokens["id"][:12], "300", "entries"]
    assert lines[3].startswith("700 entries")


def test_rm_gives_the_space_back(store):
    sentences, tokens = list_views(store)
    before = folder_bytes(store)
    assert "Nothing was removed" in fail(
        "rm", f"--store={store}", "--view", tokens["id"], "--model=x"
    )
    assert "removed 0 views" in succeed("rm", f"--store={store}", "--superseded")
    assert "removed 1 view" in succeed("rm", f"--store={store}", "--view", tokens["id"][:6])
    assert list_views(store) == [sentences]
    assert folder_bytes(store) < before - 0.9 * tokens["bytes"]
    succeed("rm", f"--store={store}", "--model=small")
    assert list_views(store) == []


def test_a_removed_model_is_forgotten(filled):
    filled.stop()
    succeed("rm", f"--store={filled.store}", "--model=small")
    assert "remembers no model" in fail("serve", f"--store={filled.store}")


def test_rm_under_a_trainer_turns_hits_into_misses(filled):
    view = filled.client().view()
    assert view.get(TEXTS).hits == 400
    with ThreadPoolExecutor() as pool:
        removing = pool.submit(succeed, "rm", f"--store={filled.store}", "--model=small")
        hits = []
        while not removing.done():
            hits.append(view.get(TEXTS).hits)
    assert min([*hits, view.get(TEXTS).hits]) < 400
    assert (count_entries(filled.store), view.get(TEXTS).hits) == (400, 400)


def flip_a_bit(daemon, pattern, values):
    daemon.stop()
    for path in daemon.store.glob(pattern):
        contents = bytearray(path.read_bytes())
        if (at := contents.find(values.tobytes())) >= 0:
            contents[at + 5] ^= 1
            path.write_bytes(contents)
    daemon.start()


@pytest.mark.parametrize(
    ("pattern", "options"), [("db/*.sst", {}), ("db/*.blob", {"level": "token", "layers": "all"})]
)
def test_verify_finds_and_drops_a_damaged_entry(filled, pattern, options):
    store = f"--store={filled.store}"
    view = filled.client().view(**options)
    assert succeed("verify", store) == "700 entries in 2 views, 0 damaged\n"
    flip_a_bit(filled, pattern, view.get(TEXTS[:1]).values)

    found = run("verify", store)
    # A table is trusted block by block, so the entry's neighbours can't be listed either.
    told = "a file that lists them" if pattern == "db/*.sst" else f"view {view.id}: 1 of"
    assert (found.returncode, told in found.stdout) == (1, True)
    assert "what was damaged is dropped" in succeed("verify", store, "--drop")
    assert view.stored(TEXTS[:300]).tolist() == [False] + [True] * 299
    filled.restart()
    assert succeed("verify", store) == "699 entries in 2 views, 0 damaged\n"


def test_a_ruined_block_costs_only_the_entries_near_it(filled, tmp_path):
    filled.stop()
    table = max(filled.store.glob("db/*.sst"), key=lambda path: path.stat().st_size)
    with table.open("r+b") as file:
        file.seek(table.stat().st_size // 3)
        file.write(b"\xff" * 5000)
    assert "a file that lists them" in run("verify", f"--store={filled.store}").stdout
    succeed("merge", f"--store={tmp_path}/merged", filled.store)
    succeed("verify", f"--store={filled.store}", "--drop")
    assert "0 damaged" in succeed("verify", f"--store={filled.store}")
    assert 550 < count_entries(filled.store) == count_entries(tmp_path / "merged") < 700


def test_a_backup_is_a_whole_store_of_its_own(store, tmp_path):
    succeed("backup", f"--store={store}", "new/copy", cwd=tmp_path)
    assert "exists already" in fail("backup", f"--store={store}", tmp_path / "new/copy")
    succeed("rm", f"--store={store}", "--model=small")
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["copy"]
    assert "700 entries in 2 views, 0 damaged" in succeed("verify", f"--store={tmp_path}/new/copy")
    assert '"hit":true' in succeed("get", TEXTS[0], "--model=small", f"--store={tmp_path}/new/copy")


def test_merge_reads_a_store_and_leaves_it(store, tmp_path):
    command = ["merge", f"--store={tmp_path}/all", store]
    assert succeed(*command) == f"{store}: 700 added, 0 equal, 0 conflicts, 0 damaged\n"
    assert json.loads(succeed(*command, "--json"))["equal"] == 700
    assert '"hit":true' in succeed("get", TEXTS[0], "--model=small", f"--store={tmp_path}/all")
    assert (count_entries(store), list(store.glob("merging*"))) == (700, [])


def test_in_a_merge_the_destination_wins(filled, tiny, tmp_path):
    # That worker makes up its vectors.
    worker = BUILD / "bench/synthetic-worker"
    flags = [f"--model={tiny}", f"--store={tmp_path}/other", f"--worker-program={worker}"]
    succeed("encode", "-", *flags, input="\n".join([*TEXTS[:3], "new"]))
    view = filled.client().view()
    before = view.get(TEXTS).values
    counts = succeed("merge", f"--store={filled.store}", tmp_path / "other")
    assert "1 added, 0 equal, 3 conflicts" in counts
    assert view.get(TEXTS).values.tobytes() == before.tobytes()
    assert view.get(["new"]).hits == 1


def test_a_full_store_serves_hits_and_takes_entries_again_after_rm(serve, tiny):
    daemon = serve(tiny, flags=["--max-store-size=512KB"])
    bank = daemon.client()
    small, large = bank.view(), bank.view(level="token", layers="all")
    small.get(TEXTS[:10])
    with pytest.raises(embank.InputError, match=r"--max-store-size of 512\.0 KiB") as refused:
        large.get(TEXTS)
    assert not refused.value.is_fault_of_inputs
    assert 0.9 < sum(view["bytes"] for view in list_views(daemon.store)) / 2**19 <= 1
    assert small.get(TEXTS[:10]).hits == 10
    succeed("rm", f"--store={daemon.store}", f"--view={large.id}")
    assert small.get(TEXTS).hits == 10


@pytest.mark.parametrize(
    "arguments", [["ls"], ["verify"], ["rm", "--superseded"], ["backup", "b"], ["merge", "none"]]
)
def test_a_mistyped_store_is_not_made(tmp_path, arguments):
    assert "there is no store at none" in fail(*arguments, "--store=none", cwd=tmp_path)
    assert not list(tmp_path.iterdir())
