"""How pickle and deepcopy handle a graph of any depth.

Both recurse into whatever an object refers to. So a node first hands them its ancestors, oldest first:
by the time each one's turn comes, its inputs are done and there is nothing to recurse into.
"""

from __future__ import annotations

from collections.abc import Callable
from threading import get_ident
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from .graph import NO_GRAD, by_age

if TYPE_CHECKING:
    from .value import Value


class _Queue(list["Value"]):
    """Ancestors awaiting their turn. The copier's memo keeps this list alive until the copy is over."""


_queued: WeakValueDictionary[tuple[int, Value], _Queue] = WeakValueDictionary()


def recipe(node: Value, make: Callable[..., Value]) -> tuple[Any, ...]:
    """The answer to `node.__reduce__()`."""
    queue, thread = _Queue(), get_ident()
    stack = list(node.inputs)
    while stack:
        v = stack.pop()
        if (thread, v) not in _queued:
            _queued[thread, v] = queue
            queue.append(v)
            stack += v.inputs
    queue.sort(key=by_age)
    slots = {name: getattr(node, name) for name in ("_data", "label", "_neuron") if hasattr(node, name)}
    if node.grad is not NO_GRAD:
        slots["grad"] = node.grad
    fields = (node.op, node._out, node._a, node._x, node._b, node._y)
    return _rebuild, (queue or None, make, *fields), (None, slots)


def _rebuild(queue: _Queue | None, make: Callable[..., Value], *fields: Any) -> Value:
    return make(*fields)
