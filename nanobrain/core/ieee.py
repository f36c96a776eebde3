"""Float arithmetic that answers inf or nan, as IEEE 754 and NumPy do, where Python would raise."""

import math
from collections.abc import Callable
from math import inf, nan
from numbers import Real
from typing import Any


def is_real(x: Any) -> bool:
    """Whether x is one Python or NumPy real number."""
    return isinstance(x, (float, int, Real)) or (getattr(x, "shape", None) == () and _is_plain_array(x))


def _is_plain_array(x: Any) -> bool:
    return getattr(x.dtype, "kind", "O") in "biuf" and not getattr(x, "mask", False)


def real(x: Any) -> float:
    """x as a Python float. Unlike float(x), it refuses text."""
    if type(x) is not int and not is_real(x):
        raise TypeError(f"expected one real number, got {type(x).__name__} {x!r:.60}")
    try:
        return float(x)
    except OverflowError:
        return inf if x > 0 else -inf


def div(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(inf, y)


def power(x: float, y: float) -> float:
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0 and y % 1:
            return nan
        return math.copysign(inf, x) if y % 2 == 1 else inf


def guarded(f: Callable[[float], float], pole: float = nan) -> Callable[[float], float]:
    """f, giving inf when it overflows, -inf at its pole and nan outside its domain."""

    def ieee_f(x: float) -> float:
        try:
            return f(x)
        except OverflowError:
            return inf
        except ValueError:
            return -inf if x == pole else nan

    return ieee_f


exp, expm1, cosh = guarded(math.exp), guarded(math.expm1), guarded(math.cosh)
log, log2, log10 = guarded(math.log, 0.0), guarded(math.log2, 0.0), guarded(math.log10, 0.0)
log1p, sqrt = guarded(math.log1p, -1.0), guarded(math.sqrt)
sin, cos, tan = guarded(math.sin), guarded(math.cos), guarded(math.tan)
asin, acos = guarded(math.asin), guarded(math.acos)


def sinh(x: float) -> float:
    try:
        return math.sinh(x)
    except OverflowError:
        return math.copysign(inf, x)
