"""Finding the matrix products in a graph of scalars.

A sum of terms weight·x is a row of a product, whether it was written with `dot`, `sum` or `@`.
Rows that read the same xs make up one product.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ..core import ops, wide
from ..core.graph import number_of
from ..core.value import Value, as_value
from ..tracing.trace import Trace

SMALLEST = 8  # with fewer weights, separate multiplications are quicker than a matrix product


@dataclass(eq=False)
class Matrix:
    """Leaf Values, row by row. Products that share their weights share one Matrix.

    If there are biases they make up the last column, and their x is the number 1.
    """

    weights: tuple[Value, ...]
    height: int
    width: int


@dataclass(eq=False)
class Row:
    """node = Σ weights·xs + Σ others, once the bias has its place"""

    node: Value
    weights: list[Value] = field(default_factory=list)
    xs: list[Value] = field(default_factory=list)
    bias: Value | None = None
    others: list[Value] = field(default_factory=list)
    parts: list[Value] = field(default_factory=list)  # the nodes that the row replaces

    def place_bias(self, one: Value | None) -> None:
        """Make the bias a weight on `one`, or failing that one of the other terms."""
        if self.bias is not None and one is not None:
            self.weights.append(self.bias)
            self.xs.append(one)
        elif self.bias is not None:
            self.others.append(self.bias)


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
    for node in reversed(trace.nodes):
        if (node.op is ops.add or node.op is wide.dot) and node not in visited:
            row = finder.row(node)
            visited.update(row.parts)
            if row.weights:
                groups.setdefault(finder.key(row.xs), []).append(row)

    matrices: dict[tuple[Any, ...], Matrix] = {}
    replacement: dict[Value, tuple[Any, ...]] = {}
    one = as_value(1.0)
    for xs, rows in groups.items():
        if len(rows) * len(xs) < SMALLEST:
            continue
        rows.reverse()
        biased = all(row.bias is not None for row in rows)
        for row in rows:
            row.place_bias(one if biased else None)
        weights, width = tuple(chain.from_iterable(row.weights for row in rows)), len(rows[0].xs)
        matrix = matrices.setdefault((weights, width), Matrix(weights, len(rows), width))
        for row in rows:
            replacement |= dict.fromkeys(row.parts, ())
            replacement[row.node] = (row,)
        replacement[rows[0].node] = (Product(matrix, rows, rows[0].xs), rows[0])
    return [item for node in trace.nodes for item in replacement.get(node, (node,))]


class _Finder:
    def __init__(self, trace: Trace) -> None:
        self.start = trace.start
        self.varying = set(trace.nodes).union(*trace.rows)  # all other leaves are the same for every sample
        dots = [node for node in trace.nodes if node.op is wide.dot]
        self.uses = Counter(chain(trace.roots, *(node.inputs for node in trace.nodes if node.op is not wide.dot)))
        self.in_a_dot = self.varying.intersection(chain.from_iterable(dot.inputs for dot in dots))

    def row(self, root: Value) -> Row:
        """Open up the sum at root, as far as its parts are used nowhere else."""
        row, terms = Row(root), [root]
        while terms:
            term = terms.pop()
            if term not in self.varying:
                if number_of(term) == 0 and self._is_number(term):  # the 0 that `sum` starts from
                    continue
                if row.bias is None:
                    row.bias = term
                else:
                    row.others.append(term)
            elif term is not root and (self.uses[term] > 1 or term in self.in_a_dot):
                row.others.append(term)
            elif term.op is ops.add:
                row.parts.append(term)
                terms += term.inputs[::-1]
            elif (term.op is ops.mul or term.op is wide.dot) and self._take_factors(term, row):
                row.parts.append(term)
            else:
                row.others.append(term)
        return row

    def key(self, xs: list[Value]) -> tuple[Any, ...]:
        """What rows must share to be merged. Equal plain numbers count as the same x."""
        if self.varying.issuperset(xs):
            return tuple(xs)
        return tuple(number_of(x).hex() if self._is_number(x) else x for x in xs)

    def _take_factors(self, term: Value, row: Row) -> bool:
        inputs, are_fixed = term.inputs, self.varying.isdisjoint
        weights, xs = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
        if are_fixed(xs) and (self._is_number(weights[0]) or not are_fixed(weights)):
            weights, xs = xs, weights
        elif not are_fixed(weights):
            return False
        row.weights += weights
        row.xs += xs
        return True

    def _is_number(self, v: Value) -> bool:
        return v.serial > self.start and v not in self.varying
