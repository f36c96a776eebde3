"""How pickle and deepcopy handle a graph of any depth.

Both recurse into whatever an object refers to. So a node first hands them its ancestors, oldest first:
by the time each one's turn comes, its inputs are done and there is nothing to recurse into.
"""

import copyreg
from threading import get_ident
from typing import Any
from weakref import WeakValueDictionary

from .graph import by_age, forward_args
from .numberlike import NO_GRAD
from .op import OPS, Op
from .ops import PARAMETER
from .value import Value, computed


class _Queue(list[Value]):
    """Ancestors awaiting their turn. The copier's memo keeps this list alive until the copy is over."""


_queued: WeakValueDictionary[tuple[int, int], _Queue] = WeakValueDictionary()  # by thread and serial


def _reduce_value(node: Value) -> tuple[Any, ...]:
    grad = None if node.grad is NO_GRAD else node.grad
    notes = vars(node) or None
    if node.op is PARAMETER:  # the general way would take twice as long to copy a model
        return _parameter, (node.data, node.label, grad), notes
    origin = (node.op, node.data, node.inputs, node.local_grads, forward_args(node))
    return _rebuild, (_queue_ancestors(node) or None, node.label, grad, *origin), notes


def _queue_ancestors(node: Value) -> _Queue:
    """Those that no other node has queued, oldest first."""
    queue, thread = _Queue(), get_ident()
    stack = list(node.inputs)
    while stack:
        v = stack.pop()
        if (thread, v.serial) not in _queued:
            _queued[thread, v.serial] = queue
            queue.append(v)
            stack += v.inputs
    queue.sort(key=by_age)
    return queue


def _parameter(data: float, label: str, grad: float | None) -> Value:
    node = Value(data, label=label)
    node.grad = NO_GRAD if grad is None else grad
    return node


def _rebuild(queue: Any, label: str, grad: float | None, *origin: Any) -> Value:
    node = computed(*origin)
    node.label, node.grad = label, NO_GRAD if grad is None else grad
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
