"""A program as text: a student's scalar code in matrix form, forward and backward."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, filterfalse
from typing import Any

from ..core.ops import PARAMETER
from ..core.value import Value
from ..nn.module import Module
from ..nn.search import Search
from ..tracing.trace import Trace
from .addresses import CONSTANTS, FROZEN, GRADIENT, TRAINED, Grid, array_of, first_row, row_of
from .derivatives import Backward
from .graph import Graph
from .lowering import lower
from .products import Outer, Product
from .program import Program
from .steps import Fill, Load, Map, Step, Store, Sum
from .weights import Weights, serials_of

MOST_LINES = 80  # of each pass


def listing(trace: Trace, modules: Iterable[tuple[str, Module]]) -> str:
    """The backward pass is by the parameters if there are any, and otherwise by x. The modules give them names."""
    graph = Graph(trace)
    parameters = [v for v in graph.distinct_leaves() if v.op is PARAMETER]
    program = lower(graph, Weights(parameters, 1))
    x, y = program.inputs[0], program.gather(program.outputs, True)
    backward = Backward(program, [TRAINED if parameters else array_of(x.start)])
    forward = set(map(id, program.steps))
    dy = program.emit(Load(program.new(len(y), True), 1))
    backward.add(y, dy)
    backward.run()
    program.steps += [Store(y), *([] if parameters else [Store(backward.gradient(x))])]
    program.prune()

    names = _Names(program, backward, modules)
    names.give(x, "x")
    names.give(y, "y")
    names.give(dy, "dy")
    steps = [step for step in program.steps if not isinstance(step, Store | Fill) and step.out != dy]
    passes = [
        [names.line(step) for step in steps if (id(step) in forward) == is_forward] for is_forward in (True, False)
    ]
    width = max(len(shape) for shape, _ in chain(*passes))
    lines = []
    for title, part in zip(("forward", "backward, given dy"), passes, strict=True):
        shown = [f"  {shape:>{width}}  {text}" for shape, text in part]
        if len(shown) > MOST_LINES:
            shown[MOST_LINES // 2 : -MOST_LINES // 2] = [f"  … {len(shown) - MOST_LINES:,} more steps …"]
        lines += [title, *shown]
    return "\n".join(lines + names.legend[:MOST_LINES])


class _Names:
    def __init__(self, program: Program, backward: Backward, modules: Iterable[tuple[str, Module]]) -> None:
        self._program = program
        self._arrays: dict[int, str] = {}
        self._gradient_of = {array_of(g.start): array for array, g in reversed(backward.gradients.items())}
        self._fills = {array_of(step.out.start): step.source for step in program.steps if isinstance(step, Fill)}
        self._columns = _columns(program.steps)
        self._counts = dict.fromkeys("hWb", 0)
        self._symbols: dict[object, str] = {}  # by what they stand for
        self.legend: list[str] = []
        self._paths: dict[int, str] = {}
        for prefix, module in modules:
            found = Search(module, whole=True)
            for (path, index), leaf in chain(found.trained.with_places(), found.frozen.with_places()):
                name = f"{prefix}{'.' * bool(prefix)}{path}{'' if index is None else [index]}"
                self._paths.setdefault(leaf.serial, name)
        weights = program.weights
        leaves = (*weights.trained, *weights.frozen)
        self._leaves = dict(zip(weights.addresses(serials_of(leaves)).tolist(), leaves, strict=True))

    def give(self, rows: range, name: str) -> None:
        if len(rows) == self._program.shapes[array_of(rows.start)].rows:
            self._arrays.setdefault(array_of(rows.start), name)

    def line(self, step: Step) -> tuple[str, str]:
        """A step's shape, for one sample, and its text."""
        if isinstance(step, Sum) and max(map(len, step.segments)) > 1:  # leave out the 0 that `sum` starts from
            step = replace(step, segments=[tuple(filterfalse(self._is_zero, rows)) for rows in step.segments])
        n, columns = len(step.out), self._columns.get(step.out, 1)
        shape = f"{n // columns}×{columns}" if columns > 1 and not n % columns else str(n)
        target = getattr(step, "table", None) if step.text(str).startswith("+") else None
        target = step.matrix if isinstance(step, Outer) else target
        text = step.text(self.name)
        shape = f"{target.height}×{target.width}" if target else shape
        return shape, f"{self.name(target or step.out)} {'+= ' + text[1:] if text[0] == '+' else '= ' + text}"

    def name(self, thing: Any) -> str:
        if isinstance(thing, float):
            return f"{thing:.6g}".replace("-", "−")
        if isinstance(thing, Grid):
            is_stored_so = thing.across == 1
            grid = thing if is_stored_so else thing.transposed
            rows = [row for i in range(grid.height) for row in grid.row(i)]
            return self._rows(rows, "W") + "ᵀ" * (not is_stored_so)
        if isinstance(thing, range):
            return self._rows(thing, "b")
        by_array: dict[int, set[int]] = {}
        for row in chain.from_iterable(thing):
            by_array.setdefault(array_of(row), set()).add(row)
        names = [self._rows(sorted(rows), "b") for rows in by_array.values()]
        return ", ".join(names if len(names) <= 4 else [*names[:2], "…", names[-1]])

    def _is_zero(self, row: int) -> bool:
        if array_of(row) in self._fills:
            row = self._fills[array_of(row)][row_of(row)]
        return array_of(row) == CONSTANTS and self._program.constants[row_of(row)] == 0

    def _rows(self, rows: Sequence[int], letter: str) -> str:
        array = array_of(rows[0])
        if array == GRADIENT:
            return "d" + self._rows([row_of(row) + first_row(TRAINED) for row in rows], letter)
        if array in self._fills:
            return self._rows([self._fills[array][row_of(row)] for row in rows], letter)
        if array in (TRAINED, FROZEN):
            return self._symbol([self._leaves[row] for row in rows if row in self._leaves], letter)
        if array == CONSTANTS:
            return self.name(self._program.constants[row_of(rows[0])]) if len(rows) == 1 else f"({len(rows)} numbers)"
        if array not in self._arrays:
            origin = self._arrays.get(self._gradient_of.get(array, -1))
            self._arrays[array] = f"d{origin}" if origin else self._next("h")
        first, last = row_of(rows[0]), row_of(rows[-1])
        if len(rows) == self._program.shapes[array].rows:
            return self._arrays[array]
        is_run = last - first + 1 == len(rows)
        return f"{self._arrays[array]}[{first if len(rows) == 1 else f'{first}:{last + 1}' if is_run else '…'}]"

    def _symbol(self, leaves: list[Value], letter: str) -> str:
        """A short name for these weights, which the legend explains. A lone weight with a short name keeps it."""
        names = [self._paths.get(v.serial) or str(v.label) for v in leaves]
        if len(names) == 1 and names[0] and "." not in names[0]:
            return names[0]
        pattern = _pattern(names)
        key = pattern or tuple(v.serial for v in leaves)
        if key not in self._symbols:
            self._symbols[key] = self._next(letter)
            self.legend.append(f"{self._symbols[key]} is {pattern or _by_their_numbers(leaves)}")
        return self._symbols[key]

    def _next(self, letter: str) -> str:
        self._counts[letter] += 1
        return f"{letter}{self._counts[letter]}"


def _columns(steps: Sequence[Step]) -> dict[range, int]:
    """How many columns each result has. There is one for each use of a matrix, on both sides of its product."""
    columns: dict[range, int] = {}
    gathered = {step.out for step in steps if isinstance(step, Sum)}  # these have the shape that their reader needs
    for step in steps:
        if isinstance(step, Product):
            operands, count = [step.x], len(step.out) // step.matrix.height
        elif isinstance(step, Map):
            operands = [x for x in step.operands if isinstance(x, range)]
            count = max((columns.get(x, 1) for x in operands), default=1)
        elif isinstance(step, Outer):
            operands, count = [step.left, step.right], len(step.left) // step.matrix.height
        else:
            continue
        for rows in (step.out, *gathered.intersection(operands)):
            columns.setdefault(rows, count)
    return columns


def _by_their_numbers(leaves: list[Value]) -> str:
    """Weights with no names are known by what they hold."""
    numbers = ", ".join(f"{v.data:.4g}" for v in leaves[:3]).replace("-", "−") + ", …" * (len(leaves) > 3)
    count = "a Value" if len(leaves) == 1 else f"{len(leaves):,} Values"
    return f"{count} with no label: {numbers}"


def _pattern(names: list[str]) -> str:
    """Such as `layers[0].neurons[0:8].w[0:2]`, for the names of a matrix's entries."""
    indices: dict[tuple[str, ...], list[list[int]]] = {}
    for name in filter(None, names):
        pieces = re.split(r"(?<=\[)(\d+)(?=\])", name)
        indices.setdefault(tuple(pieces[::2]), []).append(list(map(int, pieces[1::2])))
    patterns = []
    for texts, numbers in indices.items():
        spans = [str(min(n)) if min(n) == max(n) else f"{min(n)}:{max(n) + 1}" for n in zip(*numbers, strict=True)]
        patterns.append("".join(text + span for text, span in zip(texts, [*spans, ""], strict=True)))
    return ", ".join(patterns if len(patterns) <= 4 else [*patterns[:2], "…", patterns[-1]])
