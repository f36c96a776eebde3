"""The course runs, prints what its pages show, and marks its exercises.

The notebooks are stored with their outputs. To refresh those, run this file:

    python tests/test_course.py

Two tags on cells matter. An `exercise` ends with its call of gradcheck, and the next cell holds its solution. A cell
tagged `skip-execution` shows a page too large to store: refreshing skips it, and these tests run it.
"""

import ast
import json
import re
import sys
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import nanobrain as nb

COURSE = Path(__file__).parents[1] / "docs" / "course"
CHAPTERS = sorted(COURSE.glob("*.ipynb"))
MOST_BYTES = 400_000

# Plausible wrong answers. Each is an exercise, a piece of its solution, and what stands in the place of that piece.
WRONG_ANSWERS = [
    ("1.1", "x * math.cos(x)", "2 * math.cos(x)"),
    ("1.3", "if v not in uses:", "if True:"),
    ("1.3", "if uses[v] == 0:", "if v not in queue:"),
    ("1.3", "uses[v] == 0:\n                queue.append(v)", "v not in queue: queue.insert(queue.index(node) + 1, v)"),
    (
        "1.3",
        "node.inputs, node.local_grads, strict=True):\n            v.grad += node.grad * local\n"
        "            uses[v] -= 1\n            if uses[v] == 0:",
        "node.inputs[::-1], node.local_grads[::-1]):\n            v.grad += node.grad * local\n"
        "            if v not in queue:",
    ),
    ("2.3", "(1 - q**2) * 0.5", "0.5"),
    ("4.2", "return gradient", "return [2, 7, 7, 5]"),
    ("4.2", "return gradient", "return [2, 7, 5, 2, 7, 7, 7, 5][: len(signal)]"),
    ("4.3", "for t in 3, 2, 1:", "for t in 3, 2:"),
]

each_chapter = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)


def read(path):
    return nbformat.read(path, 4)


def has_tag(cell, tag):
    return tag in cell.metadata.get("tags", [])


def drop_html(cell):
    """GitHub strips much of an output's HTML, so a picture is stored only as SVG and PNG, which it shows."""
    for output in cell.get("outputs", []):
        output.get("data", {}).pop("text/html", None)


def refresh(path):
    notebook = read(path)
    NotebookClient(notebook, coalesce_streams=True, record_timing=False).execute(cwd=path.parent)
    for cell in notebook.cells:
        drop_html(cell)
    nbformat.write(notebook, path)


def solutions(notebook):
    """For each exercise, the code of its solution and then the exercise's own call of gradcheck."""
    for cell, after in pairwise(notebook.cells):
        if has_tag(cell, "exercise"):
            [solution] = re.findall(r"<details>.*```python\n(.*?)```\s*</details>", after.source, re.S)
            marking = ast.unparse(ast.parse(cell.source).body[-1])
            assert marking.startswith("nb.gradcheck(")
            yield solution + marking


def wrong_answers(path):
    """The code of each wrong answer to the chapter's exercises, with its call of gradcheck."""
    for number, solution in enumerate(solutions(read(path)), start=1):
        for exercise, right, wrong in WRONG_ANSWERS:
            if exercise == f"{path.name[0]}.{number}":
                assert right in solution
                yield solution.replace(right, wrong)


def text_of(cell):
    return "".join(output.get("text") or output.data["text/plain"] + "\n" for output in cell.outputs)


def words_of(cell):
    """What a cell printed, less the errors of gradients that agree. Those are rounding, and vary with the processor."""
    return re.sub(r"\S+  ok$|(?<=All agree;).*", "", text_of(cell), flags=re.M).split()


def kinds_of(cell):
    return {kind for output in cell.get("outputs", []) for kind in output.get("data", {})}


@each_chapter
def test_a_chapter_prints_what_is_stored_and_marks_its_exercises(path, tmp_path, monkeypatch):
    """It runs in a real kernel, with no `dot` on the PATH and no screen."""
    nb.draw(nb.Value(1)).save(tmp_path / "probe.svg")  # skips the test where nothing can be drawn
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    for name in ("DISPLAY", "MPLBACKEND"):
        monkeypatch.delenv(name, raising=False)
    stored, today = read(path), read(path)
    today.cells += [nbformat.v4.new_code_cell(code) for code in (*solutions(stored), *wrong_answers(path))]
    NotebookClient(today, skip_cells_with_tag="none", resources={"metadata": {"path": tmp_path}}).execute()

    for old, new in zip(stored.cells, today.cells, strict=False):
        if has_tag(old, "skip-execution"):
            assert "text/html" in kinds_of(new), old.source
        elif old.cell_type == "code":
            drop_html(new)
            assert words_of(new) == words_of(old), old.source
            assert kinds_of(new) == kinds_of(old), old.source
        if has_tag(old, "exercise"):
            assert re.search(r"WRONG\n.*: your answer", text_of(new), re.S), old.source

    assert len(list(solutions(stored))) == 3
    answers = today.cells[len(stored.cells) :]
    for cell in answers[:3]:
        assert "All agree" in text_of(cell), cell.source
    for cell in answers[3:]:
        assert "WRONG" in text_of(cell), cell.source


@each_chapter
def test_a_chapter_is_stored_small_and_clean(path):
    assert path.stat().st_size < MOST_BYTES
    notebook = read(path)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    for cell in notebook.cells:
        assert "execution" not in cell.metadata  # timings
        assert "text/html" not in kinds_of(cell)
        assert '"stderr"' not in json.dumps(cell.get("outputs", []))  # a warning or a progress bar


@pytest.mark.parametrize("path", [COURSE / "README.md", *CHAPTERS], ids=lambda path: path.stem)
def test_links_resolve(path):
    if path.suffix == ".md":
        text = path.read_text("utf-8")
    else:
        text = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "markdown")
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text):
        assert (COURSE / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (COURSE / target).read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_contents_list_every_chapter_in_order():
    contents = (COURSE / "README.md").read_text("utf-8")
    assert re.findall(r"\]\((\w+\.ipynb)\)", contents) == [path.name for path in CHAPTERS] != []


if __name__ == "__main__":
    for chapter in CHAPTERS:
        refresh(chapter)
