"""Runs each page's Python blocks, in order, as one program."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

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


def test_the_photos_example_tells_colours_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(60):
        colour = ("red", "blue")[number % 2]
        Path("photos", colour).mkdir(parents=True, exist_ok=True)
        image = Image.new("RGB", (4, 4), colour)
        image.putpixel((0, 0), (0, number, 0))
        image.save(f"photos/{colour}/{number}.png")
    assert runpy.run_path(str(DOCS / "examples" / "photos.py"))["main"]("photos") == 1


def test_the_table_example_beats_the_mean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(300, 2))
    np.savetxt("t.csv", np.column_stack([x, 100 * x.prod(1)]), "%.3f", ",", header="a,b,product")
    error = runpy.run_path(str(DOCS / "examples" / "table.py"))["main"]("t.csv", "product")
    assert error < np.abs(100 * x.prod(1)).mean() / 4
