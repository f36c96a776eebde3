"""Value: a number that remembers how it was computed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NoReturn, Self

from . import graph, ops
from .graph import NO_GRAD
from .ieee import is_real, real
from .op import Op
from .tracing import TRACER

_serials = count()
_new = object.__new__


def _node(op: Op, out: float, a: Any = None, x: Any = None, b: Any = None, y: Any = None) -> Value:
    """The node for out = op(x, y), where x and y are the numbers that the Values a and b hold right now.

    With one input, b and y stay empty. In general, a and x are tuples; the usual one or two inputs go
    in plain slots because two tuples would add 80 bytes to a node's 200, and are slower to walk.
    """
    node = _new(Value)
    node._data = node._out = out
    node.grad = NO_GRAD
    node.label = ""
    node.op = op
    node._a = a
    node._x = x
    node._b = b
    node._y = y
    node._serial = next(_serials)
    return node


def _unary(op: Op) -> Callable[[Value], Value]:
    rule = op.value

    def method(a: Value) -> Value:
        return _node(op, rule(a._data), a, a._data)

    method.__doc__ = op.__doc__
    return method


def _binary(op: Op, reflected: bool = False) -> Callable[[Value, Value | float], Value]:
    rule = op.value

    def method(a: Value, b: Any) -> Any:
        if not isinstance(b, Value):
            if type(b) is not float and not is_real(b):
                return NotImplemented  # an array then applies the operator to each element
            b = _node(ops.CONSTANT, b if type(b) is float else real(b))
        if reflected:
            a, b = b, a
        x, y = a._data, b._data
        return _node(op, rule(x, y), a, x, b, y)

    return method


class Value:
    """A float, `.data`, that records the `.op` and `.inputs` it came from. `.backward()` fills `.grad`."""

    __slots__ = ("_a", "_b", "_data", "_neuron", "_out", "_serial", "_x", "_y", "grad", "label", "op")

    grad: float
    label: str
    op: Op
    _data: float
    _out: float  # the result of the forward pass, which stays when .data is written
    _serial: int  # counts up as nodes are made, so every node comes after its inputs
    _neuron: tuple[int, int]  # (layer, position), set only by a Neuron, for draw to group by
    _a: Any  # _a, _x, _b and _y: see _node
    _x: Any
    _b: Any
    _y: Any

    def __init__(self, data: float, *, label: str = "") -> None:
        self._data = self._out = data if type(data) is float else real(data)
        self.grad, self.label, self.op = NO_GRAD, label, ops.PARAMETER
        self._a = self._b = self._x = self._y = None
        self._serial = next(_serials)

    @property
    def data(self) -> float:
        """The number. Writing it does not alter what earlier nodes were computed from."""
        if tracer := TRACER.get():
            tracer.obstruct("reads a Value's .data", "compute with the Value itself, or with v.detach()")
        return self._data

    @data.setter
    def data(self, number: float) -> None:
        if tracer := TRACER.get():
            tracer.obstruct("writes a Value's .data", "change it in on_epoch or in an optimiser")
        else:
            self._data = number if type(number) is float else real(number)

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The operands of `.op`, in order. A leaf has none."""
        return _unpack(self._a, self._b)

    @property
    def _args(self) -> tuple[float, ...]:
        """The numbers that the inputs held in the forward pass."""
        return _unpack(self._x, self._y)

    def backward(self) -> None:
        """Add d(self)/d(leaf) to every leaf's `.grad`. Inner nodes get the gradient of this pass alone."""
        if tracer := TRACER.get():
            tracer.obstruct("calls backward()", "use nb.grad(y, xs)")
        else:
            graph.backward(self)

    def detach(self) -> Value:
        """The same number as a constant: no gradient flows back through it."""
        return ops.detach(self) if TRACER.get() else _node(ops.CONSTANT, self._data)

    def named(self, label: str) -> Self:
        """Set the label that draw, explain and steps show, and return this Value."""
        self.label = label
        return self

    __add__, __radd__ = _binary(ops.add), _binary(ops.add, reflected=True)
    __sub__, __rsub__ = _binary(ops.sub), _binary(ops.sub, reflected=True)
    __mul__, __rmul__ = _binary(ops.mul), _binary(ops.mul, reflected=True)
    __truediv__, __rtruediv__ = _binary(ops.div), _binary(ops.div, reflected=True)
    __lt__, __le__ = _binary(ops.less), _binary(ops.at_most)
    __gt__, __ge__ = _binary(ops.greater), _binary(ops.at_least)
    __neg__, __abs__ = _unary(ops.neg), _unary(ops.abs_)
    _pow, _power, __rpow__ = _binary(ops.pow_), _binary(ops.power), _binary(ops.pow_, reflected=True)
    _equal, _unequal = _binary(ops.equal), _binary(ops.unequal)

    exp, log, log1p, sqrt = _unary(ops.exp), _unary(ops.log), _unary(ops.log1p), _unary(ops.sqrt)
    sin, cos, arctan, tanh = _unary(ops.sin), _unary(ops.cos), _unary(ops.arctan), _unary(ops.tanh)
    sigmoid, relu, softplus = _unary(ops.sigmoid), _unary(ops.relu), _unary(ops.softplus)

    def leaky_relu(self, slope: float = 0.01) -> Value:
        """x where it is positive, else slope · x."""
        return ops.leaky(self, slope)

    def __pow__(self, other: Value | float) -> Value:
        return self._pow(other) if isinstance(other, Value) else self._power(other)

    def __eq__(self, other: Any) -> Any:
        return self is other if isinstance(other, Value) else self._equal(other)

    def __ne__(self, other: Any) -> Any:
        return self is not other if isinstance(other, Value) else self._unequal(other)

    __hash__ = object.__hash__

    def conjugate(self) -> Self:
        """A real number is its own conjugate. NumPy's std and var ask for it."""
        return self

    __pos__ = conjugate

    def __bool__(self) -> bool:
        if tracer := TRACER.get():
            tracer.obstruct("branches on a Value", "use nb.maximum, or nb.where(v > 0, a, b) on each single Value")
        return self._data != 0

    def __float__(self) -> NoReturn:
        raise TypeError(
            "turning a Value into a plain number would lose its gradient. Write nb.exp(v) for math.exp(v), "
            "and likewise nb.log, nb.sqrt and the rest; write v.data if you want just the number."
        )

    __int__ = __index__ = __float__

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self.data!r}, grad={self.grad!r}{label})"

    @staticmethod
    def _record(op: Op, operands: Iterable[Any]) -> Value:
        """The node for op(*operands), for any op."""
        inputs = tuple(operands)
        try:
            args = tuple([v._data for v in inputs])
        except AttributeError:  # some are plain numbers; asking first would slow every wide dot
            return Value._record(op, map(as_value, inputs))
        out = float(op.value(*args))
        if len(inputs) == 2:
            return _node(op, out, inputs[0], args[0], inputs[1], args[1])
        return _node(op, out, inputs, args)


def _unpack(first: Any, second: Any) -> tuple[Any, ...]:
    if second is not None:
        return first, second
    return () if first is None else first if type(first) is tuple else (first,)


def as_value(x: Any, kind: Op = ops.CONSTANT, label: str = "") -> Value:
    """x if it is a Value already, otherwise a leaf of that kind, which is never a parameter."""
    if isinstance(x, Value):
        return x
    leaf = _node(kind, x if type(x) is float else real(x))
    leaf.label = label
    return leaf


def listed(xs: Any, what: str) -> Sequence[Any]:
    """The items of a list, an array or a generator, which must have at least one."""
    if isinstance(xs, Value | str | dict | set) or is_real(xs):
        raise TypeError(f"{what} takes a sequence, got {type(xs).__name__}; write [x] for a single item")
    items = xs.tolist() if hasattr(xs, "tolist") else list(xs)
    if not items:
        raise ValueError(f"{what} got an empty sequence")
    return items
