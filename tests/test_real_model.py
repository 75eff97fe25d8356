"""One short conversation with the embedded model, through the command line."""

import json
import subprocess
import sys

import pytest

MODEL = "local:HuggingFaceTB/SmolLM3-3B"


@pytest.mark.real_model
def test_a_follow_up_is_answered_after_a_restart(tmp_path):
    def ask(question):
        command = [
            sys.executable,
            "-m",
            "threadframe",
            "ask",
            question,
            "--sample",
            "--thread",
            "a",
            "--json",
        ]
        done = subprocess.run([*command, "--model", MODEL], cwd=tmp_path, capture_output=True, timeout=2_400)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    assert "3" in ask("How many P0003 smartwatches are left?")["answer"].replace("P0003", "")
    follow_up = ask("What is its reorder point?")
    assert "30" in follow_up["answer"]
    assert "P0003" in follow_up["code"][-1]
    assert follow_up["untraced"] == []
