"""Runs each page's Python blocks, in order, as one program."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parent.parent / "docs"
PAGES = [page.name for page in sorted(DOCS.glob("*.md")) if "```python" in page.read_text("utf-8")]


@pytest.mark.parametrize("page", ["../README.md", *PAGES])
def test_the_examples_run(page, tmp_path):
    text = (DOCS / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    # In a process of its own, since the examples register activations.
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], cwd=tmp_path, check=True, timeout=300)


def test_q_learning_finds_the_shortest_ways():
    example = runpy.run_path(str(DOCS / "examples" / "q_learning.py"))
    net = example["learn"]()
    assert all(example["takes_shortest_way"](net, cell) for cell in example["STARTS"])
