"""All that makes a Value behave like a Python number, or refuse to. None of it is needed to follow `backward`."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn, Self

from . import ops, value
from .calls import CALL, is_watched, obstruct
from .ieee import is_real, real
from .op import Op
from .printing import legible

NO_GRAD = float("0")  # a zero with an identity of its own, so that a picture can tell "none yet" from 0
_ARITHMETIC = {"add": ops.add, "subtract": ops.sub, "multiply": ops.mul, "divide": ops.div}


def _method(op: Op) -> Callable[[Any], value.Value]:
    def method(self: Any) -> value.Value:
        return value.unary(op, self)

    method.__doc__ = op.__doc__
    return method


def _comparison(op: Op) -> Callable[[Any, value.Value | float], value.Value]:
    return lambda self, other: value.binary(op, self, other)


def _in_place(op: str, symbol: str) -> Callable[[Any, Any], Any]:
    """`p -= step` makes a new Value and leaves the parameter where it was, which is never what a step means."""

    def method(self: Any, other: Any) -> Any:
        if self.grad and self.op is ops.PARAMETER and is_real(other) and CALL.get() is None:
            raise TypeError(
                f"`p {symbol}= number` would make a new Value, and leave the parameter as it is. "
                f"To move it, write `p.data {symbol}= number`; for a new Value, write `p = p {symbol} number`."
            )
        return getattr(self, op)(other)

    return method


def _refusal(message: str) -> Callable[..., NoReturn]:
    def method(*args: Any) -> NoReturn:
        raise TypeError(message)

    return method


class NumberLike:
    """The base of Value."""

    __slots__ = ("__dict__",)  # so that a user can keep a note on a Value, as in `p.velocity = 0.0`

    _data: float
    _x: Any  # these two serve graph.forward_args
    _y: float
    grad: float
    label: str
    op: Op
    inputs: tuple[value.Value, ...]

    @property
    def data(self) -> float:
        """The number. Writing it does not alter what earlier nodes were computed from."""
        if call := CALL.get():
            call.obstruct("reads a Value's .data", "compute with the Value itself, or with v.detach()")
        return self._data

    @data.setter
    def data(self, number: float) -> None:
        if call := CALL.get():
            call.obstruct("writes a Value's .data", "change it in on_epoch or in an optimiser")
        self._data = number if type(number) is float else real(number)

    def detach(self) -> value.Value:
        """The same number as a constant: no gradient flows back through it."""
        return ops.detach.node([self]) if is_watched() else value.as_value(self._data)

    def named(self, label: str) -> Self:
        """Set the label that draw, explain and steps show, and return this Value."""
        self.label = label
        return self

    _tell_watcher = staticmethod(obstruct)

    # ---- Functions as methods. NumPy calls these on each Value in an array.

    exp, expm1, sqrt = _method(ops.exp), _method(ops.expm1), _method(ops.sqrt)
    log1p, log2, log10 = _method(ops.log1p), _method(ops.log2), _method(ops.log10)
    sin, cos, tan = _method(ops.sin), _method(ops.cos), _method(ops.tan)
    arcsin, arccos, arctan = _method(ops.arcsin), _method(ops.arccos), _method(ops.arctan)
    sinh, cosh = _method(ops.sinh), _method(ops.cosh)
    __abs__ = fabs = _method(ops.abs_)
    sigmoid, relu, softplus = _method(ops.sigmoid), _method(ops.relu), _method(ops.softplus)

    def log(self: Any) -> value.Value:
        """Natural logarithm."""
        if self.op is not ops.sigmoid and self.op.name != "softmax":  # only these two have a more exact form
            return value.unary(ops.log, self)
        from .functions import log  # which builds on this class

        return log(self)  # type: ignore[no-any-return]

    def leaky_relu(self, slope: float = 0.01) -> value.Value:
        """x where it is positive, else slope · x."""
        return value.binary(ops.leaky, self, value.as_value(slope))

    def clip(self, low: value.Value | float, high: value.Value | float, out: None = None) -> value.Value:
        """x, but no less than low and no more than high. `out` is there because `np.clip` passes it."""
        if out is not None:
            raise TypeError("a Value cannot be clipped into `out`; use the result")
        return ops.clip.node([self, low, high])

    def hypot(self, other: value.Value | float) -> value.Value:
        """sqrt(x² + y²). Both are scaled first, so that the squares cannot overflow."""
        size = ops.maximum(abs(self), abs(other))
        scale = ops.where((size > 0) * (size < math.inf), size, 1.0).detach()
        return scale * ((self / scale) ** 2 + (other / scale) ** 2).sqrt()  # type: ignore[no-any-return]

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        """NumPy asks this for `np.logaddexp(0, v)`, which it could not do itself, and for `np.float64(2) * v`."""
        if method == "__call__" and not options:  # the usual cases need no arrays, and take half the time
            if ufunc.__name__ in _ARITHMETIC and isinstance(args[0], float):
                return value.binary(_ARITHMETIC[ufunc.__name__], *args)
            if len(args) == 1 and hasattr(self, ufunc.__name__):
                return getattr(self, ufunc.__name__)()
        from .arrays import apply_to_value

        return apply_to_value(ufunc, method, *args, **options)

    def conjugate(self) -> Self:
        """A real number is its own conjugate. NumPy's std and var ask for it."""
        return self

    __pos__ = conjugate

    # ---- Comparing. The result is a Value of 1 or 0.

    __lt__, __le__ = _comparison(ops.less), _comparison(ops.at_most)
    __gt__, __ge__ = _comparison(ops.greater), _comparison(ops.at_least)

    def __eq__(self, other: Any) -> Any:
        return value.binary(ops.same if isinstance(other, NumberLike) else ops.equal, self, other)

    def __ne__(self, other: Any) -> Any:
        return value.binary(ops.different if isinstance(other, NumberLike) else ops.unequal, self, other)

    def __bool__(self) -> bool:
        if self.op is ops.same or self.op is ops.different:
            a, b = self.inputs
            if _asks_for_identity(a, b):
                return (a is b) == (self.op is ops.same)
        obstruct("branches on a Value", "use nb.maximum, nb.clip, or nb.where(v > 0, a, b) on each single Value")
        return self._data != 0

    def __hash__(self) -> int:
        # Our own code keeps nodes in sets, as when a model draws its graph. A user's code might mean the number.
        if CALL.get() and self.op is not ops.PARAMETER and not _is_ours(sys._getframe(1).f_globals):
            raise TypeError(
                "inside fit, predict and compile your data are Values, and a dict or a set would not find one under "
                "its number. Look up v.data, or compute with nb.where(v == 2, a, b). To tell nodes apart, use id(v)."
            )
        return id(self) >> 4

    # ---- What would lose a gradient without a word is an error.

    __iadd__, __isub__ = _in_place("__add__", "+"), _in_place("__sub__", "-")
    __imul__, __itruediv__ = _in_place("__mul__", "*"), _in_place("__truediv__", "/")

    __float__ = __int__ = _refusal(
        "turning a Value into a plain number would lose its gradient. Write nb.exp(v) for math.exp(v), "
        "and likewise nb.log, nb.sqrt and the rest; write v.data if you want just the number."
    )
    __index__ = _refusal("a Value cannot be an index or a count. For table[v], write nb.take(table, v).")
    __round__ = __floor__ = __ceil__ = __trunc__ = _refusal(
        "a Value cannot be rounded, since a staircase has no useful gradient. Write round(v.data, 2) for the number."
    )
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __divmod__ = __rdivmod__ = _refusal(
        "a Value has no % or //. Write v.data % n for the number, or v - n * (v.data // n) to keep the gradient."
    )
    as_integer_ratio = _refusal(
        "exact fractions, which the statistics module uses, would lose a Value's gradient. "
        "Write sum(vs) / len(vs) for a mean, or use np.mean and np.std."
    )

    def __format__(self, spec: str) -> str:
        return format(self.data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={legible(repr(self.label))}" if self.label else ""
        return f"Value(data={self.data!r}, grad={self.grad!r}{label})"


def _asks_for_identity(a: value.Value, b: value.Value) -> bool:
    """Whether `if a == b` means "are they one node?", as in `p in params`, rather than "are the numbers equal?"

    It does, except where `fit` or `predict` has wrapped a user's plain numbers, which must compare as numbers.
    """
    if CALL.get() is None or a is b or a.op is b.op is ops.PARAMETER:
        return True
    if a._data == b._data and not a.op is b.op is ops.INPUT:
        obstruct("branches on a Value", "use nb.where(a == b, x, y)")
        raise TypeError(
            "`if a == b` and `a in [b]` are unclear for two Values that hold the same number. "
            "Write `a - b == 0` or nb.where(a == b, x, y) to compare the numbers, or `a is b` to compare the nodes."
        )
    return False


def _is_ours(scope: dict[str, Any]) -> bool:
    return str(scope.get("__name__")).startswith("nanobrain.")
