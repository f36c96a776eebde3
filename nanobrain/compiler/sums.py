"""Finding sums, dot products and matrix products among a graph's scalars.

A chain of additions is one sum. Its terms weight·x make a row of a matrix product, whether they were written with
`dot`, `sum` or `@`, and the rows that read the same xs make one product. A weight here is anything that is the same
for all samples.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..core import ops, wide
from ..core.graph import next_serial
from ..core.lookup import pick
from .graph import DOTS, Graph, Node, Vector, operands

SMALLEST = 8  # with fewer weights, separate multiplications are quicker than a matrix product
ROW = "row"  # the op of a node that is one row of a product. Its arguments are a Use and the row's number.


@dataclass(eq=False)
class Matrix:
    rows: tuple[Vector, ...]
    bias: Vector  # empty if there is none

    @cached_property
    def entries(self) -> Array:
        return as_matrix(self.rows)


def as_matrix(rows: Sequence[Vector]) -> Array:
    return np.fromiter(chain.from_iterable(rows), np.int64, len(rows) * len(rows[0])).reshape(len(rows), -1)


@dataclass(eq=False)
class Use:
    """matrix @ xs + bias. In a `chained` product, zero times anything is zero."""

    matrix: Matrix
    xs: Vector
    chained: bool
    outputs: list[int]


@dataclass(eq=False, slots=True)
class _Row:
    weights: Vector
    xs: Vector
    chained: bool
    originals: Vector = ()  # the multiplications that it would replace; none if it comes from a dot
    bias: int | None = None
    place: tuple[Use, int] | None = None  # set if it is worth a product


class _Dot(NamedTuple):
    left: Vector
    right: Vector
    chained: bool


@dataclass(eq=False, slots=True)
class _Sum:
    rows: list[_Row] = field(default_factory=list)
    dots: list[_Dot] = field(default_factory=list)
    terms: list[int] = field(default_factory=list)
    zero: list[int] = field(default_factory=list)  # the 0 that was left out, if any


def find_sums(graph: Graph) -> None:
    """Rewrite the graph's nodes, and drop those that no output needs."""
    finder = _Finder(graph)
    sums = finder.sums()
    _form_products(graph, finder.rows)
    old, graph.nodes = graph.nodes, {}
    for node in reversed(finder.live):
        found = sums.get(node)
        if type(found) is _Row and found.place:
            graph.nodes[node] = ROW, found.place
            found.place[0].outputs[found.place[1]] = node
        elif found:
            _rewrite(graph, node, _Sum([found]) if isinstance(found, _Row) else found, old)
        elif node not in finder.absorbed:
            graph.nodes[node] = old[node]


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.nodes, self.varying = graph, graph.nodes, graph.varying
        self.absorbed: set[int] = set()
        self.live: list[int] = []  # last first
        self.rows: list[_Row] = []  # likewise
        used, vectors = [*graph.outputs, *graph.guards], set[Vector]()
        needed = set(used)
        for node, (op, args) in reversed(self.nodes.items()):
            if node not in needed:
                continue
            self.live.append(node)
            if op is pick:
                args = (args[0], *args[1])
            if op not in DOTS:
                needed.update(args)
                used += args
                continue
            for part in args:
                if not part.are_leaves and part not in vectors:
                    vectors.add(part)
                    needed.update(part)
                    used += 2 * part  # what a dot reads is never opened up, so the count need not be exact
        self.uses = Counter(used)

    def sums(self) -> dict[int, _Sum | _Row]:
        """Most of a network's sums are one row and nothing else, and need no _Sum."""
        sums: dict[int, _Sum | _Row] = {}
        for node in self.live:
            op, args = self.nodes[node]
            if (op is not ops.add and op not in DOTS) or node in self.absorbed:
                continue
            found: _Sum | _Row | None = None
            if op is ops.add:
                found = self._open(node)
            elif not (args[0].varies and self.varying.issuperset(args[0] + args[1])):  # which has no weight in it
                found = self._as_row(node) or self._take_dot(node, _Sum())
            if found:
                sums[node] = found
                self.rows += [found] if isinstance(found, _Row) else found.rows
        return sums

    def _sole_op(self, node: int) -> object:
        """The node's op, if only one other node uses it."""
        return self.nodes[node][0] if self.uses[node] == 1 and node in self.nodes else None

    def _open(self, root: int) -> _Sum | None:
        """Go down the left side of an addition, as `sum` and `@` build it. What hangs on the right stays whole."""
        left, right = self.nodes[root][1]
        if self._sole_op(left) is not ops.add and self._sole_op(right) is ops.add and left not in self.varying:
            left, right = right, left  # b + sum(...)
        terms, spine = [right], []
        while self._sole_op(left) is ops.add:
            spine.append(left)
            left, right = self.nodes[left][1]
            terms.append(right)
        if self.graph.constants.get(left) != 0:  # the 0 that `sum` starts from is left out
            terms.append(left)
        elif len(terms) == 1 and self._sole_op(terms[0]) is not ops.mul:
            return None
        terms.reverse()
        found, pairs, others = _Sum(), [], []
        for term in terms:
            op = self._sole_op(term)
            if op in DOTS:
                self._take_dot(term, found)
                spine.append(term)
            elif op is ops.mul and (pair := self._as_weight_and_x(*self.nodes[term][1])):
                pairs.append((*pair, term))
            else:
                others.append(term)
        if pairs:
            weights, xs, originals = zip(*pairs, strict=True)
            found.rows.insert(0, _Row(weights, xs, False, originals))
            spine += originals
        elif len(terms) == 2 and terms[0] == left and not spine:
            return None  # a plain addition
        products = [term for term in others if self._sole_op(term) is ops.mul]
        if len(products) == len(terms):
            lefts, rights = zip(*[self.nodes[term][1] for term in products], strict=True)
            found.dots.append(_Dot(lefts, rights, False))
            spine, others = spine + products, []
        bias = next((term for term in others if term not in self.varying), None)
        if found.rows and bias is not None and (root in self.varying or bias not in self.nodes):
            found.rows[0].bias = bias
            others.remove(bias)
        found.terms, found.zero = others, [left] * (terms[0] != left)
        self.absorbed.update(spine)
        return found

    def _as_weight_and_x(self, a: int, b: int) -> tuple[int, int] | None:
        if (a in self.varying) != (b in self.varying):
            return (b, a) if a in self.varying else (a, b)
        for weight, x in ((a, b), (b, a)):
            if x in self.graph.constants and self.graph.is_leaf(weight):  # such as a first state of zeros
                return weight, x
        return None

    def _as_row(self, node: int) -> _Row | None:
        """A dot as a row, if one of its sides is all weights."""
        op, (left, right) = self.nodes[node]
        for weights, xs in ((left, right), (right, left)):
            if not weights.varies and (xs.varies or (weights.are_leaves and not any(map(self.graph.is_leaf, xs)))):
                return _Row(weights, xs, op is wide.chain_dot)
        return None

    def _take_dot(self, node: int, found: _Sum) -> _Sum:
        """Add a dot's terms to a sum."""
        op, (left, right) = self.nodes[node]
        chained = op is wide.chain_dot
        if row := self._as_row(node):
            found.rows.append(row)
            return found
        linear, rest = [], []
        for a, b in zip(left, right, strict=True):
            if (a in self.varying) == (b in self.varying):
                rest.append((a, b))
            else:
                linear.append((b, a) if a in self.varying else (a, b))
        if linear:
            weights, xs = zip(*linear, strict=True)
            found.rows.append(_Row(weights, xs, chained))
        if rest:
            left, right = zip(*rest, strict=True)
            found.dots.append(_Dot(left, right, chained))
        return found


def _form_products(graph: Graph, rows: list[_Row]) -> None:
    families: dict[tuple[Vector, bool, bool], list[_Row]] = defaultdict(list)
    for row in reversed(rows):
        if row.bias in graph.nodes and graph.varying.isdisjoint(row.xs):
            continue  # its bias might be computed from another row of the same product
        families[row.xs, row.chained, row.bias is not None].append(row)
    matrices: dict[tuple[tuple[Vector, ...], Vector], Matrix] = {}
    for (xs, chained, _), family in families.items():
        if len(family) * len(xs) < SMALLEST and any(row.originals for row in family):
            continue
        weights = [row.weights for row in family]
        if weights[0][0] not in graph.constants:  # in the order of making, a matrix is the same for all who use it
            family.sort(key=lambda row: row.weights[0])
            weights = [row.weights for row in family]
            if weights[0][0] > weights[0][-1]:
                weights, xs = [row[::-1] for row in weights], xs[::-1]
        key = tuple(weights), tuple(row.bias for row in family if row.bias is not None)
        use = Use(matrices.setdefault(key, Matrix(*key)), xs, chained, [-1] * len(family))
        for i, row in enumerate(family):
            row.place = use, i


def _rewrite(graph: Graph, root: int, found: _Sum, old: dict[int, Node]) -> None:
    parts: list[Node] = []
    terms = list(found.terms)
    for row in found.rows:
        if row.place:
            parts.append((ROW, row.place))
            continue
        terms += [] if row.bias is None else [row.bias]
        terms += row.originals
        graph.nodes.update((node, old[node]) for node in row.originals)
        if not row.originals:
            found.dots.append(_Dot(row.weights, row.xs, row.chained))
    parts += [(wide.chain_dot if dot.chained else wide.dot, dot[:2]) for dot in found.dots]

    terms += [] if parts else found.zero  # it makes a sum of −0s positive. Products start from it anyway.

    def put(node: int, op: object, args: tuple[Any, ...]) -> int:
        graph.nodes[node] = (op, args)
        if op is ROW:
            args[0].outputs[args[1]] = node
        if node != root and not graph.varying.isdisjoint(args[0].xs if op is ROW else operands(op, args)):
            graph.varying.add(node)
        return node

    if len(parts) == 1 and not terms:
        put(root, *parts[0])
        return
    fixed = [term for term in terms if term not in graph.varying]
    if root in graph.varying and len(fixed) > 1:  # such as a penalty on the weights: add it up once, not per sample
        terms = [term for term in terms if term in graph.varying]
        parts.append((wide.total, tuple(fixed)))
    addends = tuple(chain([put(next_serial(), *part) for part in parts], terms))
    put(root, ops.add if len(addends) == 2 and not found.terms[2:] and (parts or found.rows) else wide.total, addends)
