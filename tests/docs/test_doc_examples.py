"""Runs the code of the tutorial and the README as a reader does, from the Markdown itself."""

import re
import subprocess

import pytest

from support.programs import ROOT, list_views

DECIMAL = r"-?\d+\.\d+"


@pytest.fixture
def clone(tmp_path):
    """Stands in for a clone. The tests' PATH already has what `pip install` would give."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    return tmp_path


def read_blocks(page):
    """The language and the text of each code block."""
    text = (ROOT / page).read_text("utf-8")
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def run_shell(commands, folder):
    commands = re.sub(r"(?m)^(\./dev|pip) .*", "", commands)
    finished = subprocess.run(
        ["bash", "-ec", commands], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert finished.returncode == 0, finished.stderr
    assert "Traceback" not in finished.stderr
    return finished.stdout


def assert_looks_like(printed, shown):
    """Decimals may differ, and `...` stands for the rest of a line."""
    pattern = DECIMAL.join(map(re.escape, re.split(DECIMAL, shown)))
    assert re.fullmatch(pattern.replace(re.escape("..."), ".*"), printed), printed


def test_the_tutorial_trains_a_tagger(clone):
    printed = []
    for language, block in read_blocks("docs/tutorial.md"):
        if language == "python":
            with (clone / "tagger.py").open("a") as script:
                script.write(block)
        elif language == "sh":
            printed.append(run_shell(block, clone))
        else:
            assert_looks_like(printed[-1], block)

    (training,) = [each for each in printed if each.startswith("epoch 1")]
    epochs = re.findall(rf"loss ({DECIMAL}), (\d+) of 48 were hits", training)
    assert [int(hits) for _, hits in epochs] == [0, 48, 48]
    assert float(epochs[-1][0]) < float(epochs[0][0]) / 10
    # A tagger that always answers "O" gets 0.80.
    assert float(re.search(rf"dev file: ({DECIMAL})", training)[1]) >= 0.9

    again = run_shell("python tagger.py", clone)
    assert again == training.replace(" 0 of 48", " 48 of 48")


def test_the_readme_gets_batches_and_fills_their_view(clone):
    blocks = read_blocks("README.md")
    (script,) = [block for language, block in blocks if language == "python"]
    (clone / "train.py").write_text(script)
    shell = "".join(block for language, block in blocks if language == "sh")
    printed = run_shell(shell, clone)

    assert f"# {printed.splitlines()[0]}\n" in script
    # The script's two sentences and the corpus are in one view.
    assert [view["entries"] for view in list_views(clone / "bank")] == [2 + 48]
