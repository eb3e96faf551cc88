"""The manual's Python examples, run as written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["python.md", "architecture.md"])
def test_the_examples_caption_the_coffee(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    output = subprocess.check_output([sys.executable, "-c", "".join(blocks)], cwd=ROOT, text=True)
    assert "coffee" in output
