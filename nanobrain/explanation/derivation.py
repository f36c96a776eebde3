"""`explain`: the chain rule between two Values, in symbols, then formulas, then numbers."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial, reduce
from itertools import chain

from ..core import ops
from ..core.draws import normal_op
from ..core.graph import by_age
from ..core.value import Value
from . import notation
from .lines import Line, as_latex, as_text, remark
from .nonfinite import first_fault
from .notation import DOTS, ONE, ZERO, Term, derivative, figure, product, total
from .overview import ends, in_matrix_form, part_by_part
from .record import Record
from .route import Link, Route
from .slopes import slope_formula

MOST_PATHS, MOST_FACTORS = 6, 8  # past these, go node by node
MOST_LINKS = 18  # past this, give an overview, or else only the first and last steps
MOST_STEPS = 4
LARGEST_TERMS = 3  # of a sum with more than MOST_PATHS
MOST_DEFINITIONS = 24
VALUES_PER_LINE = 5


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
        return as_text(self._lines)

    def __repr__(self) -> str:
        return as_text(self._lines)

    @property
    def latex(self) -> str:
        """An `aligned` environment, for use in math mode with amsmath."""
        return as_latex(self._lines)

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex}\n$$"


class _Writer:
    def __init__(self, record: Record, x: Value) -> None:
        self.record, self.y, self.x = record, record.root, x
        record.name(x, preferred="x")
        self.route = Route(record, x)
        self.mentioned: dict[Value, None] = {}  # the nodes whose names appear, and so need a definition

    def lines(self) -> Iterator[Line]:
        y, x = self._name(self.y), self._name(self.x)
        if self.x is self.y:
            yield Line(derivative(y, x), [ONE])
        elif not self.route.links:
            yield Line(derivative(y, x), [ZERO])
            yield remark(f"No gradient flows from {y.text} to {x.text}.")
        elif paths := self.route.paths(MOST_PATHS, MOST_FACTORS):
            yield from self._derive(self.x, [(self.y, path) for path in paths])
            yield from self._definitions([link for path in paths for link in path])
        else:
            yield from self._go_back()
            yield from self._definitions([])
        if fault := first_fault(self.record):
            yield remark(f"Note: {fault}.")

    def _go_back(self) -> Iterator[Line]:
        """From y to x, in as much detail as fits. The last step, to x itself, is always written out."""
        uses: dict[Value, list[Link]] = defaultdict(list)
        for link in chain(*self.route.links.values()):
            uses[link.lower].append(link)
        nodes, y = [*self.route.links, self.x][1:], self._name(self.y)
        is_small = sum(map(len, uses.values())) <= MOST_LINKS and len(nodes) <= MOST_LINKS // 2
        main = max(uses[self.x], key=lambda link: abs(self._amount(link.upper, [link])))
        overview = [] if is_small else in_matrix_form(self.record, main.upper, y) or part_by_part(self.route, y)
        if overview:
            yield from overview
            yield remark("The last step adds up each use:" if len(uses[self.x]) > 1 else "The last step is")
        else:
            yield remark("There are too many paths or factors to list, so go back one node at a time.")
        for node in [self.x] if overview else ends(nodes, len(nodes) if is_small else MOST_STEPS):
            if node is None:
                yield remark(f"… the steps to {len(nodes) - MOST_STEPS:,} nodes are left out")
            else:
                yield from self._derive(node, [(link.upper, [link]) for link in uses[node]])

    def _amount(self, start: Value, links: list[Link]) -> float:
        return reduce(ops.chain, (link.slope for link in links), self.record.grads[start])

    def _derive(self, node: Value, terms: list[tuple[Value, list[Link]]]) -> Iterator[Line]:
        """dy/d(node) as a sum. Each term starts from a node whose gradient is known, and follows some links."""
        y, grads = self._name(self.y), self.record.grads
        rest = []
        if len(terms) > MOST_PATHS:
            ranked = sorted(terms, key=lambda term: -abs(self._amount(*term)))
            terms, rest = ranked[:LARGEST_TERMS], [self._amount(*term) for term in ranked[LARGEST_TERMS:]]
        symbols, formulas, numbers = [], [], []
        for start, links in terms:
            known = [] if start is self.y else [start]
            upstream = [derivative(y, self._name(v)) for v in known]
            real = [link for link in links if not self.route.always(link.edges, 1)]
            symbols.append(product(upstream + [self._symbol(link) for link in links]))
            formulas.append(product(upstream + [self._formula(link) for link in real]))
            numbers.append(product([figure(grads[v]) for v in known] + [figure(link.slope) for link in real]))
        if rest:
            symbols, formulas, numbers = [*symbols, DOTS], [*formulas, DOTS], [*numbers, figure(sum(rest))]
        head, result = derivative(y, self._name(node)), (figure(grads[node]),)
        stages = [stage for stage in dict.fromkeys(map(tuple, (symbols, formulas, numbers))) if stage != result]
        stages = [stage for stage in stages if stage != (head,)] + [result]
        yield from (Line(None if i else head, stage) for i, stage in enumerate(stages))
        if rest:
            yield remark(f"The dots stand for {len(rest):,} smaller terms. The last number of the sum is their total.")

    def _definitions(self, links: list[Link]) -> Iterator[Line]:
        yield remark("where")
        ones = dict.fromkeys(self._symbol(link) for link in links if self.route.always(link.edges, 1))
        yield from (Line(symbol, [ONE]) for symbol in ones)
        defined = sorted(filter(_has_formula, self.mentioned), key=lambda v: (v is not self.y, -v.serial))
        for v in defined[:MOST_DEFINITIONS]:
            yield Line(self._name(v), [_equation(self._spelled_out(v, depth=2), figure(self.record.values[v]))])
        rest = sorted(self.mentioned.keys() - defined[:MOST_DEFINITIONS], key=by_age)
        shown = rest[: 6 * VALUES_PER_LINE]
        for i in range(0, len(shown), VALUES_PER_LINE):
            first, *others = shown[i : i + VALUES_PER_LINE]
            values = [figure(self.record.values[first])]
            values += [_equation(self._name(v), figure(self.record.values[v])) for v in others]
            yield Line(self._name(first), [notation.join(values, ",  ", r",\quad ", notation.COMPARISON)])
        if len(rest) > len(shown):
            yield remark(f"… {len(rest) - len(shown):,} more values are left out")
        if twins := [v for v in self.mentioned if v.label and self.record.name(v) != str(v.label)]:
            yield remark(f"Nodes that share a name are numbered in order, as in {self.record.name(twins[0])}.")

    def _name(self, v: Value) -> Term:
        if v in self.route.numbers:
            return figure(self.record.values[v])
        self.mentioned[v] = None
        return notation.name(self.record.name(v))

    def _symbol(self, link: Link) -> Term:
        """A partial derivative where x also reaches the upper node by another way."""
        is_partial = len(self.route.links[link.upper]) > 1
        return derivative(self._name(link.upper), self._name(link.lower), is_partial)

    def _operand(self, v: Value, depth: int) -> Term:
        """The node's name; or, if it has none and needs none, what it stands for."""
        named = v.label or v is self.x or v in self.route.links or v in self.mentioned
        is_formula = _has_formula(v) and not named and v not in self.route.numbers
        return self._spelled_out(v, depth - 1) if depth and is_formula else self._name(v)

    def _spelled_out(self, node: Value, depth: int) -> Term:
        return notation.write_with(node.op, node.inputs, lambda v: self._operand(v, depth))

    def _formula(self, link: Link) -> Term:
        """The link's slope as a formula, if there is one short enough to read; otherwise its symbol."""
        operand = partial(self._operand, depth=1)
        parts = [slope_formula(self.route, edge, self._name, operand) for edge in link.edges[: notation.MOST_TERMS]]
        written = [part for part in parts if part is not None]
        return total(written) if len(written) == len(link.edges) else self._symbol(link)


def _has_formula(v: Value) -> bool:
    """A normal draw counts as given: `normal(u, v)` would read as a mean and a spread."""
    return bool(v.inputs) and v.op is not normal_op


def _equation(left: Term, right: Term) -> Term:
    return notation.join([left, right], " = ", " = ", notation.COMPARISON)
