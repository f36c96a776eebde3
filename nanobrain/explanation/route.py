"""The part of a graph that carries a gradient from y to x, tidied as a textbook would write it."""

from collections import Counter, defaultdict
from typing import NamedTuple

from ..core import ops
from ..core.graph import forward_args
from ..core.value import Value
from .record import SQUASHERS, Edge, Record


class Link(NamedTuple):
    """One local derivative, d(upper)/d(lower): the sum of the slopes of one edge or more."""

    upper: Value
    lower: Value
    edges: list[Edge]

    @property
    def slope(self) -> float:
        return sum(edge.slope for edge in self.edges)


class Rule(NamedTuple):
    """A node's slope rule, run on stand-ins so that it leaves a formula behind."""

    meanings: dict[Value, Value]  # a stand-in -> the node or input that it stands for
    slopes: list[Value | float]  # empty if the rule runs on floats only


class Route:
    def __init__(self, record: Record, x: Value) -> None:
        self.record, self.y, self.x = record, record.root, x
        self.numbers: set[Value] = set()  # plain numbers, and what `grad` works out from them alone, such as 3 − 1
        for v in record.nodes:
            is_fixed = self.numbers.issuperset(v.inputs) and not v.label if v.inputs else is_number(v)
            if is_fixed and v is not x and v is not self.y:
                self.numbers.add(v)
        self._rules: dict[Value, Rule] = {}
        self.edges = self._edges()
        self.links = self._fold(self.edges)  # by upper node, from y downwards

    def rule(self, node: Value) -> Rule:
        if node not in self._rules:
            operands = (node, *node.inputs)
            stand_ins = [Value(x) for x in (self.record.values[node], *forward_args(node))]
            args = [s.data if v in self.numbers else s for s, v in zip(stand_ins, operands, strict=True)]
            try:
                slopes = list(node.op.partials(*args))
            except (TypeError, ArithmeticError):  # it calls `math`, or divides plain numbers by 0
                slopes = []
            self._rules[node] = Rule(dict(zip(stand_ins, operands, strict=True)), slopes)
        return self._rules[node]

    def always(self, edges: list[Edge], number: float) -> bool:
        """Whether this is one edge whose slope is that number by its very rule, not just at these values."""
        if len(edges) > 1 or edges[0].slope != number:
            return False
        slopes = self.rule(edges[0].node).slopes
        return bool(slopes) and not isinstance(slopes[edges[0].position], Value)

    def paths(self, most: int, longest: int) -> list[list[Link]]:
        """Every path from y to x, or none if they are too many or too long."""
        paths = [[link] for link in self.links[self.y]]
        for _ in range(longest):
            if len(paths) > most:
                break
            unfinished = [path for path in paths if path[-1].lower is not self.x]
            if not unfinished:
                return paths
            paths = [path for path in paths if path[-1].lower is self.x]
            paths += [[*path, link] for path in unfinished for link in self.links[path[-1].lower]]
        return []

    def _edges(self) -> list[Edge]:
        """The edges between y and x, from y downwards."""
        reached, upward = {self.x}, []
        for node in self.record.inner:
            if not reached.isdisjoint(node.inputs):
                for edge in reversed(self.record.edges(node)):
                    if edge.source in reached and not self.always([edge], 0):
                        reached.add(node)
                        upward.append(edge)
        wanted, kept = {self.y}, []
        for edge in reversed(upward):
            if edge.node in wanted:
                wanted.add(edge.source)
                kept.append(edge)
        return kept

    def _fold(self, edges: list[Edge]) -> dict[Value, list[Link]]:
        """Drop each unnamed node that is joined to a neighbour by nothing but a factor of 1."""

        def spare(v: Value) -> bool:
            has_role = v is self.x or v is self.y or v.op in SQUASHERS or v in self.record.squashed
            return not v.label and not has_role

        uses = Counter(edge.source for edge in edges)
        above: dict[Value, Value] = {}
        owned: dict[Value, list[Edge]] = defaultdict(list)
        for edge in edges:
            upper = above.get(edge.node, edge.node)
            if spare(edge.source) and uses[edge.source] == 1 and self.always([edge], 1):
                above[edge.source] = upper
            else:
                owned[upper].append(edge)

        below: dict[Value, Value] = {}
        links = {}
        for upper in filter(owned.__contains__, self.record.inner):
            by_lower: dict[Value, list[Edge]] = defaultdict(list)
            for edge in owned[upper]:
                by_lower[below.get(edge.source, edge.source)].append(edge)
            if spare(upper) and self.always(owned[upper], 1):
                (below[upper],) = by_lower
            else:
                links[upper] = [Link(upper, lower, parallel) for lower, parallel in by_lower.items()]
        return dict(reversed(links.items()))


def is_number(v: Value) -> bool:
    """Whether v is a plain number in a formula, to be written as such."""
    return v.op is ops.CONSTANT and not v.label
