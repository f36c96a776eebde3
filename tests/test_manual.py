"""The README, the docs and the demo do what they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nanobrain as nb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_block_runs_and_prints_what_follows_it(page, capsys):
    text, namespace = page.read_text("utf-8"), {"__name__": "manual"}
    for code, shown in re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", text, re.S):
        exec(compile(code, page.name, "exec"), namespace)
        assert capsys.readouterr().out == shown


def without_code(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """GitHub's names for the headings: the words in lower case, with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", without_code(page), re.M)
    return [re.sub(r"\]\(.*?\)|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_to_a_file_and_a_heading_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", without_code(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_public_name_has_a_docstring_and_a_place_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [
        name for name in nb.__all__ if not getattr(nb, name).__doc__ or not re.search(rf"`{name}\b", reference)
    ] == []


def test_the_demo_runs_from_end_to_end():
    nb.draw(nb.Value(1)).save("probe.svg")
    printed = subprocess.check_output([sys.executable, "-m", "nanobrain", "demo", "--out", "a/b"], text=True)
    assert sorted(os.listdir("a/b")) == ["graph.svg", "loss.png", "model.json", "training.html"]
    assert "All agree" in printed
    assert nb.predict(nb.load("a/b/model.json"), [[0, 0], [0, 1], [1, 0], [1, 1]]).round().tolist() == [0, 0, 0, 1]
