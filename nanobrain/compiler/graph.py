"""A copy of a traced graph that is easy to rearrange. A node is known by a number: the serial of a Value."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from ..arguments import Array
from ..core import ops, wide
from ..core.calls import CALL
from ..core.graph import by_age, next_serial, number_of
from ..core.lookup import pick
from ..core.op import Op
from ..core.value import Value
from ..nn.losses import cross_entropy_op
from ..tracing.formula import Formula, as_written
from ..tracing.trace import Trace
from ..tracing.wiring import Part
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
        self.leaves: list[Value] = []  # those that are older than the call, and are read afresh at each run
        self.leaf_serials: list[int] = []  # these two lists go together, and may have repeats
        self.inputs = [list(map(by_age, row)) for row in trace.rows]
        self.draws = list(map(by_age, trace.draws))
        self.varying = set(self.draws).union(*self.inputs)  # every other node is the same for all samples
        self._start, self._first_input = trace.start, min(self.varying, default=trace.start)
        self._ids: dict[int, int] = {serial: serial for serial in self.varying}  # a Value's serial -> its node
        self._known: dict[Any, int] = {}
        self._vectors: dict[Any, Shared] = {}  # by the id of a part, and by their nodes
        self._spelled_out: dict[tuple[int, bool], list[int]] = {}

        token = CALL.set(None)  # the nodes that are made here are no part of anyone's call
        try:
            self._copy(trace.nodes, trace.wiring.parts)
            guards = [self._add(guard, (self._id(d.node), *map(self.constant, d[1:3]))) for d in trace.ranges]
        finally:
            CALL.reset(token)
        self.outputs = [self._id(v) for v in trace.outputs]
        guards = [g for g in dict.fromkeys(guards) if g not in self.constants]
        self.guards = [self._add(wide.total, tuple(guards))] if len(guards) > 1 else guards  # none, or their sum

    def is_leaf(self, node: int) -> bool:
        return node < self._start and node not in self.varying

    def are_leaves(self, nodes: Array) -> bool:
        return bool(nodes.max() < self._first_input)

    def distinct_leaves(self) -> list[Value]:
        """Oldest first."""
        return sorted(dict(zip(self.leaf_serials, self.leaves, strict=True)).values(), key=by_age)

    def constant(self, number: float) -> int:
        key = float(number).hex()  # which tells 0 from -0, and finds nan
        if key not in self._known:
            self._known[key] = next_serial()
            self.constants[self._known[key]] = float(number)
        return self._known[key]

    def _copy(self, nodes: list[Value], parts: dict[int, tuple[Part, ...]]) -> None:
        ids, vectors, constants = self._ids, self._vectors, self.constants
        for node in nodes:
            op, serial = node.op, node.serial
            if op in DOTS:
                ws, xs = parts[serial]
                left, right = vectors.get(id(ws)) or self._vector(ws), vectors.get(id(xs)) or self._vector(xs)
                ids[serial] = self._put(op, (left, right), left.varies or right.varies, serial)
            elif serial not in parts:
                args = tuple([ids.get(v.serial) or self._id(v) for v in node.inputs])
                if args[-1] in constants and all(arg in constants for arg in args):
                    ids[serial] = self.constant(number_of(node))
                elif op in _SPELLED_OUT:
                    (ids[serial],) = self._spell_out(op.value, args)
                elif op is ops.chain and 1 in (factors := [constants.get(arg) for arg in args]):
                    ids[serial] = args[1 - factors.index(1)]
                else:
                    ids[serial] = self._put(op, args, not self.varying.isdisjoint(args), serial)
            elif op is pick:
                ids[serial] = self._pick(self._id(node.inputs[0]), self._vector(parts[serial][1]))
            else:
                assert isinstance(op, wide.Share)
                (logits,) = parts[serial]
                if (key := (id(logits), op.logarithm)) not in self._spelled_out:
                    self._spelled_out[key] = self._spell_out(_SHARES[op.logarithm], self._vector(logits))
                ids[serial] = self._spelled_out[key][op.index]

    def _put(self, op: Op, args: tuple[Any, ...], varies: bool, serial: int) -> int:
        """The node for op(*args), which may be one that is there already."""
        key = op, args
        node = self._known.setdefault(key, serial)
        if node == serial:
            self.nodes[node] = key
            if varies:
                self.varying.add(node)
        return node

    def _add(self, op: Op, args: Vector) -> int:
        return self._put(op, args, not self.varying.isdisjoint(args), next_serial())

    def _pick(self, index: int, column: Shared) -> int:
        if 0 <= self.constants.get(index, -1) < len(column):
            return column[int(self.constants[index])]
        return self._put(pick, (index, column), True, next_serial())

    def _spell_out(self, rule: Any, inputs: Vector) -> list[int]:
        """The nodes that a rule would make of these."""

        def apply(op: Op, *args: int) -> int:
            if args[0] in self.constants and all(arg in self.constants for arg in args):
                return self.constant(op(*[self.constants[arg] for arg in args]))
            return self._pick(args[0], self._shared(args[1:], False)) if op is pick else self._add(op, args)

        return _formula(rule, len(inputs)).replay(inputs, apply, self.constant)

    def _id(self, v: Value) -> int:
        if v.serial not in self._ids:
            if v.serial > self._start:
                return self.constant(number_of(v))
            self._ids[v.serial] = v.serial
            self.leaves.append(v)
            self.leaf_serials.append(v.serial)
        return self._ids[v.serial]

    def _vector(self, values: Part) -> Shared:
        if id(values) not in self._vectors:
            nodes = [v.serial for v in values]
            if are_leaves := nodes[0] < self._first_input and max(nodes) < self._first_input:
                self.leaves += values
                self.leaf_serials += nodes
            else:
                nodes = [self._ids.get(v.serial) or self._id(v) for v in values]
            self._vectors[id(values)] = self._shared(tuple(nodes), are_leaves)
        return self._vectors[id(values)]

    def _shared(self, nodes: Vector, are_leaves: bool) -> Shared:
        vector = self._vectors.setdefault(nodes, Shared(nodes))
        vector.are_leaves, vector.varies = are_leaves, not are_leaves and not self.varying.isdisjoint(nodes)
        return vector


_SHARES = {False: lambda *zs: wide.shares(zs), True: lambda *zs: wide.log_shares(zs)}


@lru_cache(maxsize=64)
def _formula(rule: Any, arity: int) -> Formula:
    return as_written(rule, arity, "")


def operands(op: Any, args: tuple[Any, ...]) -> Iterable[int]:
    """The nodes among a node's arguments."""
    if op in DOTS:
        return args[1] + args[0]  # type: ignore[no-any-return]
    return (args[0], *args[1]) if op is pick else args
