"""A copy of a traced graph that is easy to rearrange. A node is known by a number: the serial of a Value."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import ops, wide
from ..core.calls import CALL
from ..core.graph import by_age, next_serial, number_of
from ..core.lookup import pick
from ..core.op import Op
from ..core.value import Value, as_value
from ..nn.losses import cross_entropy_op
from ..tracing.trace import Trace
from .primitives import floor

Vector = tuple[int, ...]
Node = tuple[Any, tuple[Any, ...]]  # an op and its arguments. A dot's are two Vectors; a pick's, a node and a Vector.

DOTS = (wide.dot, wide.chain_dot)
_SPELLED_OUT = (wide.logsumexp, cross_entropy_op)  # their value rules give the right gradient too

# 0 where a demand is met, and nan where it is not. The engine then looks at that row in Python.
guard = Op(
    "guard",
    lambda x, top, whole: ops.where((x < 0) + (x > top) + whole * (floor(x) != x), math.nan, 0.0),
    lambda out, x, top, whole: (0.0, 0.0, 0.0),
)


class Shared(tuple[int, ...]):
    """A Vector that many nodes have. There is one object for it, so it hashes at once, and it knows these things."""

    __hash__ = object.__hash__
    varies: bool
    are_leaves: bool


class Graph:
    def __init__(self, trace: Trace) -> None:
        self.nodes: dict[int, Node] = {}  # the computed ones, in order
        self.constants: dict[int, float] = {}
        self.leaves: dict[int, Value] = {}  # those that are older than the call, and are read afresh at each run
        self.inputs = [list(map(by_age, row)) for row in trace.rows]
        self.draws = list(map(by_age, trace.draws))
        self.varying = set(self.draws).union(*self.inputs)  # every other node is the same for all samples
        self._start = trace.start
        self._ids: dict[int, int] = {
            serial: serial for serial in self.varying
        }  # a Value's serial -> the node that stands for it
        self._known: dict[Any, int] = {}
        self._parts = dict(trace.wiring.parts)
        self._vectors: dict[Any, Shared] = {}  # by the id of a part, and by their nodes
        self._families: dict[tuple[int, bool], list[Value]] = {}

        token = CALL.set(None)  # the nodes that are made here are no part of anyone's call
        try:
            for node in trace.nodes:
                self._copy(node)
            guards = [self.add(guard, (self._id(d.node), *map(self.constant, d[1:3]))) for d in trace.ranges]
        finally:
            CALL.reset(token)
        self.outputs = [self._id(v) for v in trace.outputs]
        guards = [g for g in dict.fromkeys(guards) if g not in self.constants]
        self.guards = [self.add(wide.total, tuple(guards))] if len(guards) > 1 else guards  # none, or their sum

    def constant(self, number: float) -> int:
        key = float(number).hex()  # which tells 0 from -0, and finds nan
        if key not in self._known:
            self._known[key] = next_serial()
            self.constants[self._known[key]] = float(number)
        return self._known[key]

    def add(self, op: Op, args: tuple[Any, ...], serial: int | None = None) -> int:
        """The node for op(*args), which may be one that is there already."""
        node = self._known.get((op, args))
        if node is None:
            node = self._known[op, args] = next_serial() if serial is None else serial
            self.nodes[node] = (op, args)
            if op is pick or (args[0].varies or args[1].varies if op in DOTS else not self.varying.isdisjoint(args)):
                self.varying.add(node)
        return node

    def _copy(self, node: Value) -> None:
        op, inputs, constants = node.op, node.inputs, self.constants
        if isinstance(op, wide.Share):
            key = (id(inputs), op.logarithm)  # the outputs of one softmax hold one tuple
            if key not in self._families:
                self._families[key] = self._spell_out(op.all_outputs, inputs)
            result = self._id(self._families[key][op.index])
        elif op in _SPELLED_OUT:
            result = self._id(self._spell_out(lambda xs: [op.value(*xs)], inputs)[0])
        elif op in DOTS:
            result = self.add(op, tuple(map(self._vector, self._parts[node.serial])), node.serial)
        elif op is pick:
            index, column = (
                self._id(inputs[0]),
                self._vector(self._parts.setdefault(node.serial, (inputs, inputs[1:]))[1]),
            )
            is_fixed = index in constants and 0 <= constants[index] < len(column)
            result = column[int(constants[index])] if is_fixed else self.add(op, (index, column), node.serial)
        else:
            args = tuple(map(self._id, inputs))
            if args[-1] in constants and all(arg in constants for arg in args):
                result = self.constant(number_of(node))
            elif op is ops.chain and 1 in (factors := [constants.get(arg) for arg in args]):
                result = args[1 - factors.index(1)]
            else:
                result = self.add(op, args, node.serial)
        self._ids[node.serial] = result

    def _spell_out(self, rule: Any, inputs: Sequence[Value]) -> list[Value]:
        """Run a rule on the inputs, and copy the nodes that it makes."""
        start = next_serial()
        results = list(map(as_value, rule(inputs)))
        made, todo = {}, list(results)
        while todo:
            v = todo.pop()
            if v.serial > start and v.inputs and v.serial not in made:
                made[v.serial] = v
                todo += v.inputs
        for serial in sorted(made):
            self._copy(made[serial])
        return results

    def _id(self, v: Value) -> int:
        node: int | None = self._ids.get(v.serial)
        if node is not None:
            return node
        if v.serial > self._start:
            return self.constant(number_of(v))
        self.leaves[v.serial] = v
        return v.serial

    def _vector(self, values: Sequence[Value]) -> Shared:
        vector = self._vectors.get(id(values))
        if vector is None:
            nodes = tuple([v.serial for v in values])
            are_leaves = max(nodes) < self._start and self.varying.isdisjoint(nodes)  # the inputs are older too
            if are_leaves:
                self.leaves.update(zip(nodes, values, strict=True))
            else:
                nodes = tuple(map(self._id, values))
            vector = self._vectors[id(values)] = self._vectors.setdefault(nodes, Shared(nodes))
            vector.are_leaves, vector.varies = are_leaves, not are_leaves and not self.varying.isdisjoint(nodes)
        return vector


def operands(op: Any, args: tuple[Any, ...]) -> Iterable[int]:
    """The nodes among a node's arguments."""
    if op in DOTS:
        return args[1] + args[0]  # type: ignore[no-any-return]
    return (args[0], *args[1]) if op is pick else args
