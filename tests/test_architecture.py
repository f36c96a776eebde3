"""The package is put together as docs/architecture.md says."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
HELPERS = {"arguments", "files", "inspection", "labels"}


class Import(NamedTuple):
    part: str  # the folder or top-level file that imports
    path: list[str]  # the dotted name, in full
    is_deferred: bool  # whether it stands inside a function


def sources():
    """Each file's dotted name within the package, and its syntax tree."""
    for file in sorted((ROOT / "nanobrain").rglob("*.py")):
        yield file.relative_to(ROOT / "nanobrain").with_suffix("").parts, ast.parse(file.read_text("utf-8"))


def imports():
    for name, tree in sources():
        deferred = {inner for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for inner in ast.walk(node)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, module = getattr(node, "level", 0), getattr(node, "module", None)
                base = ["nanobrain", *name[: len(name) - level]] if level else []
                for alias in node.names:
                    yield Import(
                        name[0], base + ".".join(filter(None, [module, alias.name])).split("."), node in deferred
                    )


IMPORTS = list(imports())
ACROSS = [i for i in IMPORTS if i.path[0] == "nanobrain" and i.path[1:] and i.path[1] != i.part]


def arrows(style):
    diagram = re.search(r"```mermaid\n(.*?)```", (ROOT / "docs" / "architecture.md").read_text("utf-8"), re.S)[1]
    lines = re.findall(rf"^ *(\w+) {re.escape(style)} (.*)", diagram, re.M)
    return {(source, target) for source, targets in lines for target in targets.split(" & ")}


def test_the_diagram_has_an_arrow_for_each_import_and_no_other():
    found = {(i.part, i.path[1]) for i in ACROSS if i.path[1] not in {"core", *HELPERS}}
    assert found == {arrow for arrow in arrows("-->") | arrows("-.->") if arrow[1] != "core"}


def test_only_a_dotted_arrow_goes_upwards_and_it_is_an_import_inside_a_function():
    order = TopologicalSorter()
    for source, target in arrows("-->"):
        order.add(source, target)
    assert next(order.static_order()) == "core"  # a cycle raises
    assert [i for i in ACROSS if (i.part, i.path[1]) in arrows("-.->") and not i.is_deferred] == []


def test_the_core_and_the_helpers_import_no_other_part():
    assert [i for i in ACROSS if i.part in {"core", *HELPERS}] == []


def test_only_the_runtime_imports_llvm():
    assert {i.part for i in IMPORTS if i.path[0] == "llvmlite"} == {"runtime"}


def test_the_core_needs_only_the_standard_library():
    script = """
import sys
import nanobrain as nb
before = set(sys.modules)
x = nb.Value(2)
y = nb.take(nb.softmax(nb.dropout([x, nb.dot([x], [nb.normal()])], 0.5)), nb.Value(0))
nb.grad(nb.tanh(y), x).backward()
print(*{name.partition(".")[0] for name in set(sys.modules) - before}, *{"numpy", "llvmlite"} & before)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert set(loaded) - sys.stdlib_module_names == {"nanobrain"}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_no_folder_uses_a_private_name_of_anothers():
    assert [i for i in ACROSS if any(map(is_private, i.path))] == []
    defined, used = set(), set()
    for (part, *_), tree in sources():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                defined.add((part, node.name))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined.add((part, node.id))
            elif isinstance(node, ast.Attribute):
                is_own = isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
                (defined if is_own else used).add((part, node.attr))
    ours = {name for _, name in defined if is_private(name)}
    assert {(part, name) for part, name in used - defined if name in ours} == set()
