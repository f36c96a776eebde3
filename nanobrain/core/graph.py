"""Reverse-mode differentiation: visit the nodes from last to first and apply the chain rule at each."""

from __future__ import annotations

from collections.abc import Iterable
from operator import attrgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .value import Value

NO_GRAD = float("0")  # a zero with an identity of its own, so that draw can tell "none yet" from 0

by_age = attrgetter("_serial")


def inner_nodes(*roots: Value) -> list[Value]:
    """The roots and every computed node behind them, each once, in the order they were made. No leaves."""
    seen = {root for root in roots if root._a is not None}
    nodes = list(seen)
    for node in nodes:  # the list grows as we go, so depth needs no recursion
        a, b = node._a, node._b
        for v in (a, b) if b is not None else a if type(a) is tuple else (a,):
            if v._a is not None and v not in seen:
                seen.add(v)
                nodes.append(v)
    return sorted(nodes, key=by_age)


def ancestors(*roots: Value) -> list[Value]:
    """The same with the leaves."""
    return sorted(set(roots).union(*(node.inputs for node in inner_nodes(*roots))), key=by_age)


def depending_on(xs: Iterable[Value], inner: Iterable[Value]) -> set[Value]:
    """The xs, and those of the inner nodes, given in order, that were computed from one."""
    reached = set(xs)
    for node in inner:
        if not reached.isdisjoint(node.inputs):
            reached.add(node)
    return reached


def backward(root: Value) -> None:
    """At every node: input.grad += node.grad × the node's slope by that input."""
    inner = inner_nodes(root)
    for node in inner:
        node.grad = 0.0
    root.grad += 1.0
    # `g and slope and g * slope` is ops.chain, spelled out: a call would cost more than the rest of the loop.
    for node in reversed(inner):
        g, a, b = node.grad, node._a, node._b
        if b is not None:
            da, db = node.op.slopes(node._out, node._x, node._y)
            a.grad += g and da and g * da
            b.grad += g and db and g * db
        elif type(a) is not tuple:
            da = node.op.slopes(node._out, node._x)
            a.grad += g and da and g * da
        else:
            for v, slope in zip(a, node.op.partials(node._out, *node._x), strict=True):
                v.grad += g and slope and g * slope
