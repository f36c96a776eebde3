"""How pickle and deepcopy handle a graph of any depth.

Both recurse into whatever an object refers to. So a node first hands them its ancestors, oldest first:
by the time each one's turn comes, its inputs are done and there is nothing to recurse into.
"""

import copyreg
from threading import get_ident
from typing import Any
from weakref import WeakValueDictionary

from .core.graph import NO_GRAD, by_age
from .core.op import OPS, Op
from .core.value import Value, _node


class _Queue(list[Value]):
    """Ancestors awaiting their turn. The copier's memo keeps this list alive until the copy is over."""


_queued: WeakValueDictionary[tuple[int, Value], _Queue] = WeakValueDictionary()


def _reduce_value(node: Value) -> tuple[Any, ...]:
    queue, thread = _Queue(), get_ident()
    stack = list(node.inputs)
    while stack:
        v = stack.pop()
        if (thread, v) not in _queued:
            _queued[thread, v] = queue
            queue.append(v)
            stack += v.inputs
    queue.sort(key=by_age)
    later = (node._data, node.label, None if node.grad is NO_GRAD else node.grad, getattr(node, "_neuron", None))
    origin = (queue or None, node._a, node._x, node._b, node._y) if node.inputs else ()
    return _rebuild, (*later, node.op, node._out, *origin)


def _rebuild(data: float, label: str, grad: float | None, neuron: Any, op: Op, out: float, *origin: Any) -> Value:
    node = _node(op, out, *origin[1:])
    node._data, node.label, node.grad = data, label, NO_GRAD if grad is None else grad
    if neuron:
        node._neuron = neuron
    return node


def _reduce_op(op: Op) -> tuple[Any, ...]:
    """An op's rules are lambdas, so it goes by name."""
    if OPS[op.key] is not op:
        raise TypeError(f"cannot pickle the op {op.name}: a later op has taken its name")
    return _declared, (op.key,)


def _declared(key: tuple[str, str]) -> Op:
    return OPS[key]


copyreg.pickle(Value, _reduce_value)
copyreg.pickle(Op, _reduce_op)
