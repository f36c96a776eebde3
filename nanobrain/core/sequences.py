"""Reading the lists, arrays and tables that users pass in and that their programs return."""

from collections.abc import Mapping, Sequence
from typing import Any

from .ieee import is_real
from .value import Value


def listed(xs: Any, what: str) -> Sequence[Any]:
    """The items of a list, an array or a generator, which must have at least one. A table's items are its rows."""
    if type(xs) is not list:
        if isinstance(xs, Value | str | bytes | Mapping | set | frozenset) or is_real(xs) or xs is None:
            raise TypeError(f"{what} takes a sequence, got {type(xs).__name__}; write [x] for a single item")
        if hasattr(type(xs), "to_numpy"):  # to go through a DataFrame would give the names of its columns
            xs = xs.astype(object).to_numpy()
    items = xs.tolist() if hasattr(xs, "tolist") else list(xs)
    if not items:
        raise ValueError(f"{what} got an empty sequence")
    return items


def flatten(x: Any, what: str) -> tuple[list[Any], tuple[int, ...]]:
    """The Values and numbers in a nest of lists or arrays, in order, and its shape."""
    if isinstance(x, Value) or is_real(x):
        return [x], ()
    if getattr(x, "shape", None) == () and hasattr(x, "tolist"):
        return flatten(x.tolist(), what)
    if x is None:
        raise TypeError(f"{what} is missing, or has an entry that is; it must be a Value, or a list or array of them")
    if isinstance(x, str | Mapping):
        raise TypeError(f"{what} must be a Value, or a list or an array of Values; got {x!r:.80}")
    items = listed(x, what)
    if all(type(item) is Value for item in items):
        return list(items), (len(items),)
    parts = [flatten(item, what) for item in items]
    if len({shape for _, shape in parts}) > 1:
        raise ValueError(f"{what} has rows of different lengths")
    return [item for items, _ in parts for item in items], (len(parts), *parts[0][1])
