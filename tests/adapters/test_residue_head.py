"""The example that labels residues, on the real weights of the smallest ESM-2."""

import subprocess
import sys

from support.examples import TRAINERS, dev_score
from support.programs import count_entries


def test_a_head_on_esm_learns_from_the_context_of_each_residue(tmp_path):
    command = [sys.executable, TRAINERS / "residue_head.py"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    # The best guess from a residue's letter alone gets 0.79.
    assert dev_score(finished.stdout) >= 0.9
    assert count_entries(tmp_path / "bank") == 60 + 20
