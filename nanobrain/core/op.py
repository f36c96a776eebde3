"""What an op is: a value rule, a slope rule and a symbol."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, overload

from .ieee import is_real, real

if TYPE_CHECKING:
    from .value import Value

Rule = Callable[..., Any]
OPS: dict[tuple[str, str], Op] = {}  # every op, by the module that declares it and its name


class Op:
    """One operation, declared once for backward, grad, explain, draw and the compiler.

    `value(*inputs)` is the result. `slopes(out, *inputs)` is its derivative by each input: a tuple, or the
    bare derivative if there is one input. Write both with `+ - *`, comparisons and other ops, so that they
    run on floats and on Values alike. Call the op on Values, numbers, lists or arrays.
    """

    def __init__(self, name: str, value: Rule, slopes: Rule, symbol: str = "", doc: str = "") -> None:
        self.name, self.value, self.slopes, self.symbol = name, value, slopes, symbol or name
        self.__doc__ = doc
        self.key = (slopes.__module__, name)
        OPS[self.key] = self

    @overload
    def __call__(self, *args: float) -> float: ...
    @overload
    def __call__(self, x: Value, /, *args: Value | float) -> Value: ...
    @overload
    def __call__(self, *args: Any) -> Any: ...
    def __call__(self, *args: Any) -> Any:
        for arg in args:
            if type(arg) is not float:
                break
        else:
            return self.value(*args)
        node = None
        for arg in args:
            if hasattr(arg, "_record"):
                node = arg
            elif not is_real(arg):
                return self._each(args)
        return self.value(*map(real, args)) if node is None else node._record(self, args)

    def _each(self, args: Sequence[Any]) -> Any:
        """The op applied element by element."""
        if any(hasattr(arg, "__array__") and not is_real(arg) for arg in args):
            import numpy as np

            with np.errstate(all="ignore"):
                out = np.vectorize(self.__call__, otypes=[object])(*args)
            return out.astype(float) if all(map(is_real, out.flat)) else out[()]
        lengths = {len(arg) for arg in args if isinstance(arg, list | tuple)}
        if not lengths:
            raise TypeError(f"{self.name} takes Values, numbers, lists or arrays, got {args!r:.80}")
        if len(lengths) > 1:
            raise ValueError(f"{self.name} got lists of lengths {sorted(lengths)}; they must be equal")
        columns = [arg if isinstance(arg, list | tuple) else [arg] * max(lengths) for arg in args]
        return [self(*row) for row in zip(*columns, strict=True)]

    def partials(self, out: Any, *inputs: Any) -> Sequence[Any]:
        """The slopes as a sequence, however many inputs there are."""
        slopes = self.slopes(out, *inputs)
        return slopes if isinstance(slopes, tuple | list) else (slopes,)

    def __repr__(self) -> str:
        return self.name

    def __deepcopy__(self, memo: Any) -> Op:
        return self
