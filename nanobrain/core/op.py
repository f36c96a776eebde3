"""What an op is: a value rule, a slope rule and a symbol."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, overload

from . import calls, value
from .ieee import is_real, real
from .row import row_if_values

Rule = Callable[..., Any]
OPS: dict[tuple[str, str], Op] = {}  # every op, by the module that declares it and its name


class Op:
    """One operation, declared once for backward, grad, explain, draw and the compiler.

    `value(*inputs)` is the result. `slopes(out, *inputs)` is its derivative by each input: a tuple, or the
    bare derivative if there is one input. Write both with arithmetic, comparisons and other ops, so that they
    run on floats and on Values alike. Call the op on Values, numbers, lists or arrays.
    """

    def __init__(self, name: str, value: Rule, slopes: Rule, symbol: str = "", doc: str = "") -> None:
        self.name, self.value, self.slopes, self.symbol = name, value, slopes, symbol or name
        self.__doc__ = doc
        self.key = (slopes.__module__, name)
        self.is_builtin = str(slopes.__module__).startswith("nanobrain.")
        OPS[self.key] = self

    @overload
    def __call__(self, *args: float) -> float: ...
    @overload
    def __call__(self, x: value.Value, /, *args: value.Value | float) -> value.Value: ...
    @overload
    def __call__(self, *args: Any) -> Any: ...
    def __call__(self, *args: Any) -> Any:
        for arg in args:
            if type(arg) is not float:
                break
        else:
            return self.value(*args)
        has_value = False
        for arg in args:
            if isinstance(arg, value.Value):
                has_value = True
            elif not is_real(arg):
                return self.each(self, *args)
        return self.node(args) if has_value else self.value(*map(real, args))

    def node(self, operands: Sequence[Any]) -> value.Value:
        """The node for this op on these Values and numbers."""
        inputs = tuple(operands)
        try:
            args = tuple([v._data for v in inputs])
        except AttributeError:  # some are plain numbers; asking first would slow every wide dot
            return self.node([value.as_value(v) for v in inputs])
        if not self.is_builtin and (call := calls.CALL.get()):
            call.applies(self)
        try:
            out = self._plain(self.value(*args))
            local_grads = self.partials(out, *args)
            if not self.is_builtin:
                local_grads = tuple(map(self._plain, local_grads))
        except (ArithmeticError, TypeError) as error:  # as from 1 / 0 or (-8) ** 0.5, where Values give inf or nan
            if isinstance(error, TypeError) and "complex" not in str(error):
                raise
            stand_ins = [value.as_value(x) for x in args]
            out = value.as_value(self.value(*stand_ins))._data
            local_grads = [value.as_value(s)._data for s in self.partials(value.as_value(out), *stand_ins)]
        if len(local_grads) != len(inputs):
            raise ValueError(f"{self.name} got {len(inputs)} inputs, but its rule gave {len(local_grads)} slopes")
        return value.computed(self, out, inputs, local_grads, args)

    def partials(self, out: Any, *inputs: Any) -> Sequence[Any]:
        """The slopes as a sequence, however many inputs there are."""
        slopes = self.slopes(out, *inputs)
        return slopes if isinstance(slopes, (tuple, list)) else (slopes,)

    def each(self, f: Rule, *args: Any) -> Any:
        """f, which is this op or a form of it, applied element by element to lists or arrays."""
        if any(hasattr(arg, "__array__") and not is_real(arg) for arg in args):
            from .arrays import each

            return each(f, *args)
        lengths = {len(arg) for arg in args if isinstance(arg, list | tuple)}
        if not lengths:
            kinds = ", ".join(type(arg).__name__ for arg in args)
            raise TypeError(f"{self.name} takes Values, numbers, lists or arrays, got {kinds}: {args!r:.80}")
        if len(lengths) > 1:
            raise ValueError(f"{self.name} got lists of lengths {sorted(lengths)}; they must be equal")
        columns = [arg if isinstance(arg, list | tuple) else [arg] * max(lengths) for arg in args]
        return row_if_values([f(*row) for row in zip(*columns, strict=True)])

    def __repr__(self) -> str:
        return self.name

    def __deepcopy__(self, memo: Any) -> Op:
        return self

    def _plain(self, result: Any) -> float:
        if type(result) is float:
            return result
        if isinstance(result, complex):
            raise ArithmeticError("a root of a negative number")
        if type(result).__name__ in ("float32", "float16"):
            raise ArithmeticError("a NumPy number in the rule has lowered its precision")
        if isinstance(result, value.Value):
            raise TypeError(
                f"a rule of the op {self.name} uses a Value that is not one of its inputs, and so would get no "
                f"gradient. Pass it in, as in {self.name}(x, a), and give its slope too."
            )
        return float(result)
