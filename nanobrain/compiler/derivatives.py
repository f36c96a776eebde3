"""Derivatives of a program, as more steps. Each kind of step knows its own; this file adds up what they pass on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from ..core import ops
from .addresses import GRADIENT, ROW_BITS, TRAINED, Grid, array_of, as_range, first_row, row_of
from .products import Outer
from .program import Program
from .rules import builtin_rule
from .steps import Step, Total

_FEW = 4  # up to this many terms are added two at a time, in steps that can be fused with their neighbours
_GAP = 64  # scattered weights that lie further apart than this get their gradients in separate steps
_MIRROR = first_row(GRADIENT) - first_row(TRAINED)


def _active(program: Program, sources: Iterable[int]) -> set[int]:
    """These arrays, and those that a derivative by them passes through."""
    active = set(sources)
    for step in program.steps:
        if not active.isdisjoint(step.depends_on()):
            active.add(array_of(step.out.start))
    return active


def _total(program: Program, terms: Sequence[range]) -> range:
    varies = program.varies(terms[0].start)
    if len(terms) > _FEW:
        return program.sum(list(zip(*terms, strict=True)), varies)
    add = builtin_rule(ops.add, 2, None)
    return reduce(lambda a, b: program.emit(add.apply((a, b), program.new(len(a), varies))), terms)


class Backward:
    """Reverse mode. `add` the outputs' gradients, then `run`. Those of the trained weights are added to GRADIENT."""

    def __init__(self, program: Program, wanted: Iterable[int]) -> None:
        """`wanted` are the arrays to differentiate by."""
        self.program = program
        self._forward, self._active = list(program.steps), _active(program, wanted)
        self._wholes: dict[int, list[range]] = defaultdict(list)  # by array: terms that cover all of it
        self._parts: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))  # or single rows
        self._outers: dict[tuple[Grid, bool], list[tuple[range, range]]] = defaultdict(list)
        self._last: list[Step] = []  # these write to GRADIENT, and come after all that reads a weight
        self.gradients: dict[int, range] = {}  # by array

    def wants(self, address: int) -> bool:
        return array_of(address) in self._active

    def run(self) -> None:
        for step in reversed(self._forward):
            array = array_of(step.out.start)
            if (array in self._wholes or array in self._parts) and step.depends_on():
                step.adjoint(self.gradient(step.out), self)
        self._finish_weights()

    def gradient(self, rows: range) -> range:
        """The gradient of a whole array. Ask only when all its terms have come."""
        array = array_of(rows.start)
        wholes, parts = self._wholes.pop(array, []), self._parts.pop(array, {})
        if wholes and not parts:
            g = _total(self.program, wholes)
        else:
            segments = [tuple(parts.get(row, ())) for row in rows]
            if wholes:
                segments = [a + b for a, b in zip(zip(*wholes, strict=True), segments, strict=True)]
            g = self.program.sum(segments, self.program.varies(rows.start))
        self.gradients[array] = g
        return g

    # ---- How steps pass gradients on

    def add(self, rows: Sequence[int], g: range) -> None:
        run = as_range(rows)
        array = array_of(rows[0])
        if run is not None and array == TRAINED:
            self.add_total(run, g)
        elif run is not None and len(run) == self.program.shapes[array].rows:
            self._wholes[array].append(g)
        else:
            self.scatter(zip(rows, g, strict=True))

    def scatter(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Each pair is a row, and a row that is part of its gradient."""
        active, parts = self._active, self._parts
        for row, g in pairs:
            if (array := row >> ROW_BITS) in active:
                parts[array][row].append(g)

    def add_total(self, rows: range, g: range) -> None:
        """g has a gradient for each sample, and perhaps for each of several uses, of these shared rows."""
        self.add_to_grid(Grid(rows.start, 1, len(rows), len(rows), 1), lambda grid: Total(grid.span, g))

    def add_outer(self, matrix: Grid, left: range, right: range) -> None:
        if array_of(matrix.start) == TRAINED:  # its uses wait for one another, and make one product
            self._outers[matrix, self.program.varies(left.start)].append((left, right))
        else:
            self.add_to_grid(matrix, lambda grid: Outer(grid.span, grid, left, right))

    def add_to_grid(self, grid: Grid, adding_to: Callable[[Grid], Step]) -> None:
        """`adding_to(target)` is a step that adds the grid's gradient to a target of its shape."""
        if array_of(grid.start) == TRAINED:
            self._last.append(adding_to(grid._replace(start=grid.start + _MIRROR)))
            return
        target = self.program.zeros(grid.height * grid.width, self.program.varies(grid.start))
        self.program.emit(adding_to(Grid(target.start, grid.height, grid.width, grid.width, 1)))
        self.add([row for i in range(grid.height) for row in grid.row(i)], target)

    def _finish_weights(self) -> None:
        program = self.program
        for (matrix, varies), uses in self._outers.items():
            lefts, rights = zip(*uses, strict=True)
            left, right = (
                self._side_by_side(lefts, matrix.height, varies),
                self._side_by_side(rights, matrix.width, varies),
            )
            self.add_to_grid(matrix, lambda grid: Outer(grid.span, grid, left, right))  # noqa: B023
        parts = self._parts.pop(TRAINED, {})
        rows = sorted(parts)
        starts = [i for i, row in enumerate(rows) if not i or row - rows[i - 1] > _GAP]
        for first, end in zip(starts, [*starts[1:], len(rows)], strict=False):
            span = range(rows[first], rows[end - 1] + 1)
            self.add_total(span, program.sum([tuple(parts.get(row, ())) for row in span], False))
        program.steps += self._last

    def _side_by_side(self, blocks: Sequence[range], height: int, varies: bool) -> range:
        if len(blocks) == 1:
            return blocks[0]
        widths = [len(block) // height for block in blocks]
        rows = [row for i in range(height) for b, n in zip(blocks, widths, strict=True) for row in b[i * n : i * n + n]]
        return self.program.gather(rows, varies)


class Forward:
    """Forward mode: how fast each array moves when the array `source` moves at these rates."""

    def __init__(self, program: Program, source: range, rates: range) -> None:
        self.program = program
        self._rates = {array_of(source.start): rates}
        for step in list(program.steps):
            moves = not self._rates.keys().isdisjoint(step.depends_on())
            if moves and (rate := step.tangent(self)):
                self._rates[array_of(step.out.start)] = rate

    def of(self, rows: range) -> range | None:
        rates = self._rates.get(array_of(rows.start))
        return rates and rates[row_of(rows.start) : row_of(rows.start) + len(rows)]

    def of_row(self, row: int) -> int | None:
        rates = self._rates.get(array_of(row))
        return None if rates is None else rates[row_of(row)]

    def like(self, rows: range) -> range:
        return self.program.new(len(rows), True)

    def total(self, terms: Sequence[range]) -> range:
        return _total(self.program, terms)
