"""`explain`: the chain rule between two Values, in symbols, then formulas, then numbers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, count
from typing import NamedTuple

from ..core import ops, wide
from ..core.graph import by_age
from ..core.printing import legible
from ..core.value import Value
from ..nn.losses import cross_entropy_op
from . import notation
from .nonfinite import first_fault
from .notation import ONE, ZERO, Term, derivative, figure, product, total
from .record import Edge, Record
from .route import Link, Route

MOST_PATHS, MOST_FACTORS = 6, 8  # past these, go node by node
LARGEST_FORMULA = 24  # operators and operands; a larger slope keeps its symbol
VALUES_PER_LINE = 5
MOST_DISPLAYED = 60  # lines in a notebook or at the prompt; `print` gives them all


class Line(NamedTuple):
    """`left = right`. A line with no left side continues the one above; one with no right side is a remark."""

    left: Term | None
    right: Term | None


def explain(y: Value, x: Value) -> "Explanation":
    """The chain rule for dy/dx. Print it, display it in a notebook, or take `.latex` or `.value`."""
    return Explanation(y, x)


class Explanation:
    """`.value` is dy/dx, `str()` is the derivation as text, and `.latex` is the same for a handout."""

    def __init__(self, y: Value, x: Value) -> None:
        if not isinstance(x, Value):
            raise TypeError(f"explain(y, x) takes one Value as x, such as a weight; got {type(x).__name__}")
        record = Record(y, "explain")
        record.require_one_value_each()
        self.value = record.grads.get(x, 0.0)
        self._lines = list(_Writer(record, x).lines())

    def __str__(self) -> str:
        return _as_text(self._lines)

    def __repr__(self) -> str:
        return _as_text(self._displayed)

    @property
    def latex(self) -> str:
        """An `aligned` environment, for use in math mode with amsmath."""
        return _as_latex(self._lines)

    def _repr_latex_(self) -> str:
        return f"$$\n{_as_latex(self._displayed)}\n$$"

    @cached_property
    def _displayed(self) -> list[Line]:
        lines, half = self._lines, MOST_DISPLAYED // 2
        gap = _remark(f"… {len(lines) - 2 * half:,} more lines; print this to see them all")
        return lines if len(lines) <= MOST_DISPLAYED else [*lines[:half], gap, *lines[-half:]]


def _as_text(lines: list[Line]) -> str:
    out, indent = [], ""
    for left, right in lines:
        if left is not None:
            indent = " " * len(legible(left.text).rpartition("\n")[2])
        out.append((indent if left is None else left.text) + (f" = {right.text}" if right else ""))
    return legible("\n".join(out))


def _as_latex(lines: list[Line]) -> str:
    rows = [
        f"{left.latex if left else ''} &= {right.latex}" if right else f"& {left.latex if left else ''}"
        for left, right in lines
    ]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _remark(text: str) -> Line:
    return Line(Term(text, notation.prose(text)), None)


class _Writer:
    def __init__(self, record: Record, x: Value) -> None:
        self.record, self.y, self.x = record, record.root, x
        record.name(x, preferred="x")
        self.route = Route(record, x)
        self.mentioned: dict[Value, None] = {}  # the nodes whose names appear, and so need a definition

    def lines(self) -> Iterator[Line]:
        y, x = self._name(self.y), self._name(self.x)
        if self.x is self.y:
            yield Line(derivative(y, x), ONE)
        elif not self.route.links:
            yield Line(derivative(y, x), ZERO)
            yield _remark(f"No gradient flows from {y.text} to {x.text}.")
        elif paths := self.route.paths(MOST_PATHS, MOST_FACTORS):
            yield from self._derive(self.x, [(self.y, path) for path in paths])
            yield from self._definitions([link for path in paths for link in path])
        else:
            yield _remark("There are too many paths or factors to list, so go back one node at a time.")
            uses: dict[Value, list[Link]] = defaultdict(list)
            for link in chain(*self.route.links.values()):
                uses[link.lower].append(link)
            for node in [*self.route.links, self.x][1:]:
                yield from self._derive(node, [(link.upper, [link]) for link in uses[node]])
            yield from self._definitions([])
        if fault := first_fault(self.record):
            yield _remark(f"Note: {fault}.")

    def _derive(self, node: Value, terms: list[tuple[Value, list[Link]]]) -> Iterator[Line]:
        """dy/d(node) as a sum. Each term starts from a node whose gradient is known, and follows some links."""
        y, grads = self._name(self.y), self.record.grads
        symbols, formulas, numbers = [], [], []
        for start, links in terms:
            known = [] if start is self.y else [start]
            upstream = [derivative(y, self._name(v)) for v in known]
            real = [link for link in links if not self.route.always(link.edges, 1)]
            symbols.append(product(upstream + [self._symbol(link) for link in links]))
            formulas.append(product(upstream + [self._formula(link) for link in real]))
            numbers.append(product([figure(grads[v]) for v in known] + [figure(link.slope) for link in real]))
        head, result = derivative(y, self._name(node)), figure(grads[node])
        stages = [stage for stage in dict.fromkeys(map(total, (symbols, formulas, numbers))) if stage != result]
        stages = [stage for stage in stages if stage != head] + [result]
        yield from (Line(None if i else head, stage) for i, stage in enumerate(stages))

    def _definitions(self, links: list[Link]) -> Iterator[Line]:
        yield _remark("where")
        ones = dict.fromkeys(self._symbol(link) for link in links if self.route.always(link.edges, 1))
        yield from (Line(symbol, ONE) for symbol in ones)
        defined = sorted((v for v in self.mentioned if v.inputs), key=lambda v: (v is not self.y, -v.serial))
        for v in defined:
            yield Line(self._name(v), _equation(self._spelled_out(v, depth=2), figure(self.record.values[v])))
        rest = sorted(self.mentioned.keys() - defined, key=by_age)
        for i in range(0, len(rest), VALUES_PER_LINE):
            first, *others = rest[i : i + VALUES_PER_LINE]
            values = [figure(self.record.values[first])]
            values += [_equation(self._name(v), figure(self.record.values[v])) for v in others]
            yield Line(self._name(first), notation.join(values, ",  ", r",\quad ", notation.COMPARISON))

    def _name(self, v: Value) -> Term:
        if v in self.route.numbers:
            return figure(self.record.values[v])
        self.mentioned[v] = None
        return notation.name(self.record.name(v))

    def _symbol(self, link: Link) -> Term:
        """A partial derivative where x also reaches the upper node by another way."""
        partial = len(self.route.links[link.upper]) > 1
        return derivative(self._name(link.upper), self._name(link.lower), partial)

    def _operand(self, v: Value, depth: int) -> Term:
        """The node's name; or, if it has none and needs none, what it stands for."""
        named = v.label or v is self.x or v in self.route.links or v in self.mentioned
        is_formula = v.inputs and not named and v not in self.route.numbers
        return self._spelled_out(v, depth - 1) if depth and is_formula else self._name(v)

    def _spelled_out(self, node: Value, depth: int) -> Term:
        return notation.write_with(node.op, node.inputs, lambda v: self._operand(v, depth))

    def _formula(self, link: Link) -> Term:
        """The link's slope as a formula, if there is one short enough to read; otherwise its symbol."""
        parts = [self._slope(edge) for edge in link.edges[: notation.MOST_TERMS]]
        written = [part for part in parts if part is not None]
        return total(written) if len(written) == len(link.edges) else self._symbol(link)

    def _slope(self, edge: Edge) -> Term | None:
        if isinstance(edge.node.op, wide.Share) or edge.node.op in (wide.logsumexp, cross_entropy_op):
            return self._softmax_slope(edge)
        meanings, slopes = self.route.rule(edge.node)
        slope = slopes[edge.position] if slopes else None
        if not isinstance(slope, Value):
            return None if slope is None else figure(slope)
        budget = count(LARGEST_FORMULA, -1)

        def is_small(v: Value) -> bool:
            return next(budget) > 0 and all(map(is_small, v.inputs))

        def write(v: Value) -> Term:
            if v in meanings:
                return self._operand(meanings[v], depth=1)
            return notation.write_with(v.op, v.inputs, write) if v.inputs else figure(v.data)

        return write(slope) if is_small(slope) else None

    def _softmax_slope(self, edge: Edge) -> Term:
        """The slope by logit j in terms of the probabilities. These ops' own rules would spell out every exp."""
        node, op, j = edge.node, edge.node.op, edge.position
        if op is cross_entropy_op:  # pⱼ − [y = j]; its first input is the label
            p = self._name(self.record.probability(node.inputs[1:], j - 1))
            return notation.write(ops.sub, p, notation.write(ops.equal, self._name(node.inputs[0]), figure(j - 1)))
        p = self._name(self.record.probability(node.inputs, j))
        if not isinstance(op, wide.Share):  # logsumexp
            return p
        if op.logarithm:
            return notation.write(ops.sub, ONE, p) if j == op.index else notation.write(ops.neg, p)
        if j == op.index:
            return notation.write(ops.mul, p, notation.write(ops.sub, ONE, p))
        return notation.write(ops.neg, notation.write(ops.mul, self._name(node), p))


def _equation(left: Term, right: Term) -> Term:
    return notation.join([left, right], " = ", " = ", notation.COMPARISON)
