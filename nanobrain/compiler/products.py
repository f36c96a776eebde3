"""Finding the matrix products in a graph of scalars.

A sum of terms weight·x is a row of a product, whether it was written with `dot`, `sum` or `@`.
Rows that read the same xs make up one product.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ..core import ops
from ..core.value import Value
from .trace import Trace

SMALLEST = 8  # with fewer weights, separate multiplications are quicker than a matrix product


@dataclass(eq=False)
class Matrix:
    """Leaf Values, row by row. Products that share their weights share one Matrix."""

    weights: tuple[Value, ...]
    height: int
    width: int


@dataclass(eq=False)
class Row:
    """node = Σ weights·xs + bias + Σ others"""

    node: Value
    weights: list[Value] = field(default_factory=list)
    xs: list[Value] = field(default_factory=list)
    bias: Value | None = None
    others: list[Value] = field(default_factory=list)
    parts: list[Value] = field(default_factory=list)  # the nodes that the row replaces


@dataclass(eq=False)
class Product:
    matrix: Matrix
    rows: list[Row]
    xs: list[Value]


def schedule(trace: Trace) -> list[Value | Product | Row]:
    """The graph's inner nodes in order, with Products and Rows in place of the nodes that they replace."""
    finder = _Finder(trace)
    groups: dict[tuple[Any, ...], list[Row]] = {}
    visited: set[Value] = set()
    for node in reversed(trace.inner):
        if (node.op is ops.add or node.op is ops.dot) and node not in visited:
            row = finder.row(node)
            visited.update(row.parts)
            if row.weights:
                groups.setdefault(finder.key(row.xs), []).append(row)

    matrices: dict[tuple[Any, ...], Matrix] = {}
    replacement: dict[Value, tuple[Any, ...]] = {}
    for xs, rows in groups.items():
        if len(rows) * len(xs) < SMALLEST:
            continue
        rows.reverse()
        weights = tuple(chain.from_iterable(row.weights for row in rows))
        matrix = matrices.setdefault((weights, len(xs)), Matrix(weights, len(rows), len(xs)))
        for row in rows:
            replacement |= dict.fromkeys(row.parts, ())
            replacement[row.node] = (row,)
        replacement[rows[0].node] = (Product(matrix, rows, rows[0].xs), rows[0])
    return [item for node in trace.inner for item in replacement.get(node, (node,))]


class _Finder:
    def __init__(self, trace: Trace) -> None:
        self.start = trace.start
        self.fixed = set(trace.nodes).difference(trace.inner, *trace.rows)  # the same for every sample
        self.uses = Counter(chain(trace.outputs, (demand.value for demand in trace.ranges)))
        self.in_a_dot: set[Value] = set()
        for node in trace.inner:
            if node.op is ops.dot:
                self.in_a_dot.update(node.inputs)
            else:
                self.uses.update(node.inputs)

    def row(self, root: Value) -> Row:
        """Open up the sum at root, as far as its parts are used nowhere else."""
        row, terms = Row(root), [root]
        while terms:
            term = terms.pop()
            if term in self.fixed and (row.bias is None or self._is_zero(row.bias)):
                row.bias = term
            elif term is not root and (self.uses[term] > 1 or term in self.in_a_dot):
                row.others.append(term)
            elif term.op is ops.add:
                row.parts.append(term)
                terms += term.inputs[::-1]
            elif (term.op is ops.mul or term.op is ops.dot) and self._take_factors(term, row):
                row.parts.append(term)
            elif not self._is_zero(term):
                row.others.append(term)
        return row

    def key(self, xs: list[Value]) -> tuple[Any, ...]:
        """What rows must share to be merged. Equal plain numbers count as the same x."""
        if self.fixed.isdisjoint(xs):
            return tuple(xs)
        return tuple(x._data.hex() if self._is_number(x) else x for x in xs)

    def _take_factors(self, term: Value, row: Row) -> bool:
        inputs = term.inputs
        weights, xs = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        if self.fixed.issuperset(xs) and (self._is_number(weights[0]) or not self.fixed.issuperset(weights)):
            weights, xs = xs, weights
        if not self.fixed.issuperset(weights):
            return False
        row.weights += weights
        row.xs += xs
        return True

    def _is_number(self, v: Value) -> bool:
        return v._serial > self.start and v in self.fixed

    def _is_zero(self, v: Value) -> bool:
        """Whether v is the plain 0 that `sum` starts from."""
        return v._data == 0 and self._is_number(v)
