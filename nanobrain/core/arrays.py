"""NumPy arrays of Values. This is the one file of the core that needs NumPy, and it loads when an array turns up."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import ops, wide
from .ieee import is_real
from .value import Value, as_value

_OUR_VERSIONS: dict[str, Callable[..., Any]] = {
    # NumPy's own choose with an `if`, and so cannot be compiled. A tie goes to the first, as it does there.
    "maximum": lambda x, y: ops.where(x < y, y, x),
    "minimum": lambda x, y: ops.where(y < x, y, x),
    "clip": ops.clip,
    # NumPy's own take no objects, or no plain number beside one.
    "logaddexp": wide.logsumexp,
    "hypot": lambda x, y: as_value(x).hypot(y),
}


class ValueArray(np.ndarray[Any, Any]):
    """An array of Values that stays one. In a plain array, `np.clip` leaves floats, on which `np.log` then fails."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, *args, **options)


def value_array(values: Any) -> ValueArray:
    return np.array(values, object).view(ValueArray)


def apply_ufunc(ufunc: np.ufunc, method: str, *args: Any, out: tuple[Any, ...] = (), **options: Any) -> Any:
    plain = [np.asarray(arg) if isinstance(arg, list | ValueArray) else arg for arg in args]
    if out:
        getattr(ufunc, method)(*plain, out=tuple(map(np.asarray, out)), **options)
        return out[0]
    if method == "__call__" and not options and any(map(_holds_objects, plain)):
        if ufunc.__name__ in _OUR_VERSIONS:
            return each(_OUR_VERSIONS[ufunc.__name__], *plain)
        if ufunc.nin == 1 and hasattr(Value, ufunc.__name__):
            return each(lambda x: getattr(as_value(x), ufunc.__name__)(), *plain)
    result = getattr(ufunc, method)(*plain, **options)
    return result.view(ValueArray) if _holds_objects(result) else result


def apply_to_value(ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
    """A ufunc with a lone Value among its arguments. In an array of no dimensions, it does not send NumPy back here."""
    boxed = [np.asarray(arg) if isinstance(arg, Value) else arg for arg in args]
    if ufunc.__name__ in _OUR_VERSIONS:
        return apply_ufunc(ufunc, method, *boxed, **options)
    return getattr(ufunc, method)(*boxed, **options)


def _holds_objects(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.dtype == object


def each(f: Callable[..., Any], *args: Any) -> Any:
    """f of each element, with broadcasting. If no Value comes of it, the result is an array of floats."""
    with np.errstate(all="ignore"):
        out = np.asarray(np.frompyfunc(f, len(args), 1)(*map(np.asarray, args)), object)
    if not out.ndim:
        return out[()]
    return out.astype(float) if all(map(is_real, out.flat)) else out.view(ValueArray)
