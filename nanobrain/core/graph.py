"""Looking at a graph, and the reverse sweep that `grad`, `explain` and `steps` share.

A watcher is told when a program reads `.data`. `number_of` and the `forward_` functions do not tell it.
"""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

from . import ops, wide
from .calls import obstruct
from .value import Value, as_value, topological_order

by_age = attrgetter("serial")
number_of: Callable[[Value], float] = attrgetter("_data")


def next_serial() -> int:
    """A number above the serial of every Value so far, and below that of every later one."""
    return as_value(0.0).serial


def numbers_of(values: Iterable[Value]) -> list[float]:
    obstruct("reads the numbers of Values", "compute with the Values themselves")
    return [v._data for v in values]


def assign(values: Iterable[Value], numbers: Iterable[float]) -> None:
    """Write these Python floats to `.data`."""
    obstruct("writes the numbers of Values", "do that in on_epoch")
    for v, number in zip(values, numbers, strict=True):
        v._data = number


def forward_args(node: Value) -> tuple[float, ...]:
    """The numbers that the inputs held when the node was made, even if their `.data` has been written since."""
    if not node.inputs:
        return ()
    if node.op is wide.dot:
        return tuple(wide.dot.slopes(None, *node.local_grads))  # each half is the slopes of the other
    return (node._x, node._y) if hasattr(node, "_y") else node._x


def forward_result(node: Value) -> float:
    """Likewise, the number that the node itself held."""
    return node.op.node(forward_args(node))._data if node.inputs else node._data


def ancestors(*roots: Value) -> list[Value]:
    """The roots and every node behind them, leaves too, in the order that they were made."""
    found = {v.serial: v for node in topological_order(*roots) for v in node.inputs}
    return sorted((found | {root.serial: root for root in roots}).values(), key=by_age)


def depending_on(xs: Iterable[Value], order: Iterable[Value]) -> set[int]:
    """The serials of the xs, and of those nodes in a topological order that were computed from one."""
    reached = set(map(by_age, xs))
    for node in order:
        if not reached.isdisjoint(map(by_age, node.inputs)):
            reached.add(node.serial)
    return reached


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python looks for cycles again and again while objects pile up. Graphs and weights have none.

    The search takes half the time of a large trace, and of making, saving or loading a large model.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@collector_paused()
def reverse_sweep(
    root: Value, nodes: Sequence[Value], local_grads: Callable[[Value], Iterable[tuple[Value, Any]]]
) -> dict[int, Any]:
    """d(root)/d(node) by each node's serial, for those of the nodes, given in order, that a gradient reaches.

    `local_grads(node)` pairs inputs with the node's derivative by them. If those are floats, so are the results.
    If they are Values, the results are Values, with a graph of their own.
    """
    grads: dict[int, Any] = {}
    arriving: dict[int, list[tuple[Any, Any]]] = defaultdict(list)
    for node in reversed(nodes):
        if node is root:
            grads[node.serial] = 1.0
        elif pairs := arriving.pop(node.serial, None):
            grads[node.serial] = _chain_rule(pairs)
        else:
            continue
        for v, local in local_grads(node) if node.inputs else ():
            arriving[v.serial].append((grads[node.serial], local))
    return grads


def _chain_rule(pairs: list[tuple[Any, Any]]) -> Any:
    """Σ upstream · local, over a node's uses."""
    if len(pairs) == 1:
        return ops.chain(*pairs[0])
    upstreams, locals_ = zip(*pairs, strict=True)
    return wide.chain_dot(*upstreams, *locals_)
