"""Backpropagation, whole.

Arithmetic on a Value gives a new Value, which remembers its inputs and its local derivative by each of them. So a
calculation leaves a graph behind. `backward` walks that graph from the result to the leaves, applying the chain rule.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from operator import attrgetter
from typing import Any

from . import ops
from .ieee import is_real, real
from .numberlike import NO_GRAD, NumberLike  # NumberLike holds .data, comparisons, and methods such as exp
from .op import Op

_serials = count()
_empty = object.__new__  # makes a Value without calling __init__, which is for leaves


class Value(NumberLike):
    """A number, `.data`, that records the `.op` and `.inputs` it came from. `.backward()` fills `.grad`."""

    __slots__ = ("_data", "_x", "_y", "grad", "inputs", "label", "local_grads", "op", "serial")

    def __init__(self, data: float, *, label: str = "") -> None:
        self._data = data if type(data) is float else real(data)  # the number, which users see as .data
        self.grad = NO_GRAD  # d(result)/d(self). NO_GRAD is just 0.0, and means that no pass has got here yet.
        self.label = label
        self.op = ops.PARAMETER  # the operation that made it
        self.inputs: tuple[Value, ...] = ()  # the Values that it was made from. A leaf has none.
        self.local_grads: Sequence[float] = ()  # d(self)/d(input), for each input
        self.serial = next(_serials)  # 0, 1, 2, … in the order that Values are made

    def __add__(self, other: Value | float) -> Value:
        return binary(ops.add, self, other)

    def __sub__(self, other: Value | float) -> Value:
        return binary(ops.sub, self, other)

    def __mul__(self, other: Value | float) -> Value:
        return binary(ops.mul, self, other)

    def __truediv__(self, other: Value | float) -> Value:
        return binary(ops.div, self, other)

    def __pow__(self, other: Value | float) -> Value:
        # pow_ has a slope for its exponent too. power has none, so it needs no log(x), which is nan for x < 0.
        return binary(ops.pow_ if isinstance(other, Value) else ops.power, self, other)

    def __neg__(self) -> Value:
        return unary(ops.neg, self)

    def tanh(self) -> Value:
        """Hyperbolic tangent. `exp`, `relu` and the other methods are just like this one."""
        return unary(ops.tanh, self)

    def backward(self) -> None:
        """Add d(self)/d(leaf) to every leaf's `.grad`. Computed nodes get the gradient of this pass alone."""
        self._tell_watcher("calls backward()", "use nb.grad(y, xs)")  # this serves the compiler: skip it
        nodes = topological_order(self)
        for node in nodes:  # computed nodes only: a leaf keeps what it has, and this pass adds to it
            node.grad = 0.0
        self.grad += 1.0  # anything changes with itself at rate 1
        for node in reversed(nodes):  # last first, so that a node's gradient is complete before it is passed on
            upstream, local_grads = node.grad, node.local_grads
            i = 0  # quicker than zip
            for v in node.inputs:
                local = local_grads[i]
                # The chain rule. It adds, since v may be used more than once. Zero times even inf or nan is zero.
                v.grad += upstream * local if upstream != 0.0 and local != 0.0 else 0.0
                i += 1  # noqa: SIM113

    # Python calls these when the Value stands on the right, as in 2 * x.

    def __radd__(self, other: float) -> Value:
        return binary(ops.add, other, self)

    def __rsub__(self, other: float) -> Value:
        return binary(ops.sub, other, self)

    def __rmul__(self, other: float) -> Value:
        return binary(ops.mul, other, self)

    def __rtruediv__(self, other: float) -> Value:
        return binary(ops.div, other, self)

    def __rpow__(self, other: float) -> Value:
        return binary(ops.pow_, other, self)


_USUAL = (Value, float, int)


def topological_order(*roots: Value) -> list[Value]:
    """The computed nodes behind the roots, and the roots, ordered so that each comes after its inputs."""
    nodes = list({root.serial: root for root in roots if root.inputs}.values())
    seen = {node.serial for node in nodes}
    for node in nodes:  # the list grows as we go, so a deep graph needs no recursion
        for v in node.inputs:
            if v.inputs and v.serial not in seen:
                seen.add(v.serial)
                nodes.append(v)
    nodes.sort(key=attrgetter("serial"))  # a node is always made after its inputs
    return nodes


def unary(op: Op, a: Value) -> Value:
    """The node for op(a). The op's row in ops.py gives the result and the local derivative."""
    x = a._data
    out = op.value(x)
    return computed(op, out, (a,), (op.slopes(out, x),), (x,))


def computed(op: Op, out: float, inputs: tuple[Value, ...], local_grads: Sequence[float], args: Any) -> Value:
    """A node with any number of inputs. `args`, the numbers that they hold now, are kept for pictures."""
    node = _empty(Value)
    node._data = out
    node.grad = NO_GRAD
    node.label = ""
    node.op = op
    node.inputs = inputs
    node.local_grads = local_grads
    node.serial = next(_serials)
    node._x = args
    return node


def binary(op: Op, a: Any, b: Any) -> Value:
    """The node for op(a, b). It spells out `computed`, for speed."""
    if type(a) is not Value or type(b) is not Value:
        if not (isinstance(a, _USUAL) or is_real(a)) or not (isinstance(b, _USUAL) or is_real(b)):
            return NotImplemented  # type: ignore[no-any-return]  # an array then does it element by element
        a, b = as_value(a), as_value(b)
    x = a._data
    y = b._data
    out = op.value(x, y)
    node = _empty(Value)
    node._data = out
    node.grad = NO_GRAD
    node.label = ""
    node.op = op
    node.inputs = (a, b)
    node.local_grads = op.slopes(out, x, y)
    node.serial = next(_serials)
    node._x, node._y = x, y  # kept for pictures, as `args` are
    return node


def as_value(x: Any, kind: Op = ops.CONSTANT, label: str = "") -> Value:
    """x if it is a Value already. A plain number becomes a leaf that is never trained."""
    if isinstance(x, Value):
        return x
    leaf = computed(kind, x if type(x) is float else real(x), (), (), ())
    leaf.label = label
    return leaf
