"""One watched call of a program, and the graph that it leaves."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from types import FrameType
from typing import Any

from ..core.calls import CALL, Call, Occasion, Range
from ..core.graph import by_age, next_serial, number_of
from ..core.op import Op
from ..core.sequences import flatten
from ..core.value import Value, as_value
from ..inspection import is_library
from .obstacle import Obstacle, Place
from .reach import RuleReach
from .wiring import Part, Wiring


class Trace(Call):
    """`run` calls `program(*rows)` just as the eager engine would, and takes notes. Each row is a list of leaves."""

    watched = True

    def __init__(self, rows: Sequence[list[Value]], occasion: Occasion) -> None:
        super().__init__(occasion)
        self.rows = [list(row) for row in rows]  # the program may change the lists that it is given
        self.ranges: list[Range] = []
        self.own_ops: dict[Op, RuleReach] = {}
        self.obstacle: Obstacle | None = None
        self.start = next_serial()

    def run(self, program: Callable[..., Any], *args: Any) -> None:
        token = CALL.set(self)
        try:
            result = program(*args)
        finally:
            CALL.reset(token)
        outputs, self.shape = flatten(result, "what the program returns")
        self.outputs = list(map(as_value, outputs))

    def obstruct(self, action: str, advice: str) -> None:
        self.obstacle = self.obstacle or Obstacle(_users_line(), action, advice)

    def applies(self, own: Op) -> None:
        if own in self.own_ops:
            self.own_ops[own].look_for_change()
        else:
            self.own_ops[own] = RuleReach(own)

    def demand(self, demand: Range) -> None:
        self.ranges.append(demand)

    @cached_property
    def roots(self) -> list[Value]:
        return [*self.outputs, *(demand.node for demand in self.ranges)]

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring(self.roots)

    @property
    def nodes(self) -> list[Value]:
        """The computed nodes, in order."""
        return self.wiring.nodes

    def is_like(self, other: "Trace") -> bool:
        """Whether the two calls did the same arithmetic, each on its own rows."""
        limits = [[demand[1:] for demand in trace.ranges] for trace in (self, other)]
        sizes = [(t.shape, len(t.nodes), len(t.draws), *map(len, t.rows)) for t in (self, other)]
        if sizes[0] != sizes[1] or limits[0] != limits[1]:
            return False
        twins: dict[int, int] = {}  # the serial of one of our nodes -> that of the other's
        for ours, theirs in zip(self._made(), other._made(), strict=True):
            twins.update(zip(map(by_age, ours), map(by_age, theirs), strict=True))
        their_inputs = {v.serial for row in (*other.rows, other.draws) for v in row}

        def are_twins(a: Value, b: Value) -> bool:
            if a.serial in twins or a.serial < self.start or b.serial < other.start:
                return twins.get(a.serial, a.serial) == b.serial
            is_leaf = not b.inputs and b.serial not in their_inputs
            return is_leaf and a.op is b.op and number_of(a).hex() == number_of(b).hex()

        def all_twins(ours: Sequence[Value], theirs: Sequence[Value]) -> bool:
            serials = [v.serial for v in ours]
            if list(map(twins.get, serials, serials)) == [v.serial for v in theirs]:
                return True  # the quick way, for a node with no plain number among its inputs
            return len(ours) == len(theirs) and all(map(are_twins, ours, theirs))

        parts: dict[tuple[int, int], tuple[Part, Part]] = {}
        for a, b in zip(self.nodes, other.nodes, strict=True):
            if a.op is not b.op or (a.serial not in self.wiring.parts and not all_twins(a.inputs, b.inputs)):
                return False
            for pair in zip(self.wiring.parts.get(a.serial, ()), other.wiring.parts.get(b.serial, ()), strict=True):
                parts[id(pair[0]), id(pair[1])] = pair
        return all(all_twins(*pair) for pair in [(self.roots, other.roots), *parts.values()])

    def _made(self) -> list[list[Value]]:
        return [*self.rows, self.draws, self.nodes]

    def uses_any(self, leaves: Sequence[Value]) -> bool:
        """Whether the graph has one of these. The last is tried first, since it usually settles the matter."""
        groups = [self.outputs, *(node.inputs for node in reversed(self.nodes))]
        trials = (set(map(by_age, some)) for some in (leaves[-1:], leaves))
        return any(not serials.isdisjoint(map(by_age, chain(*groups))) for serials in trials)

    def leftovers(self) -> list[Value]:
        """The nodes that were computed before the call, latest first."""
        if not self.nodes or self.nodes[0].serial > self.start:
            return []
        return [node for node in reversed(self.nodes) if node.serial < self.start]


def in_library(frame: FrameType) -> bool:
    return is_library(frame.f_globals.get("__name__"))


def _users_line() -> Place:
    frame: FrameType | None = sys._getframe()
    while frame is not None and in_library(frame):
        frame = frame.f_back
    return Place("") if frame is None else Place("", frame.f_code.co_filename, frame.f_lineno)
