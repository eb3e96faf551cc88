"""What Windows does differently, played out on any system."""

import subprocess
from pathlib import Path

import pytest

from grouptalk.settings import Settings
from grouptalk_store.children import start_module

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this copy is not a git repository")
@pytest.mark.parametrize("name", ["scripts/use-gpu", "models/pretrained/fast/manifest.json"])
def test_a_clone_keeps_the_line_ends_of_scripts_and_bundles(name):
    command = ["git", "-c", "core.autocrlf=true", "cat-file", "--filters", f"HEAD:{name}"]

    checked_out = subprocess.check_output(command, cwd=ROOT)

    assert b"\n" in checked_out
    assert b"\r" not in checked_out


def test_a_child_starts_where_there_is_no_niceness(monkeypatch):
    monkeypatch.delattr("os.getpriority")

    with start_module(["platform"], Settings()) as child:
        assert child.wait() == 0
