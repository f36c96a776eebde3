"""`take`: an entry of a table, at an index that may be a Value."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

from .calls import Range, is_watched, obstruct, require
from .ieee import is_real
from .op import Op
from .ops import where
from .row import row_if_values
from .value import Value, as_value


def _pick(i: Any, *column: Any) -> Any:
    if type(i) is float and 0 <= i < len(column):
        return column[int(i)]
    return reduce(lambda picked, j: where(i >= j, column[j], picked), range(1, len(column)), column[0])


# A graph that will be replayed needs the whole column. Any other needs only the entry, and costs far less.
pick = Op("pick", _pick, lambda out, i, *column: (0.0, *[i == j for j in range(len(column))]), "take")
entry = Op("take", lambda i, x: x, lambda out, i, x: (0.0, 1.0))


def take(table: Any, i: Value | float) -> Any:
    """`table[i]`, where i may be a Value. The table holds Values or numbers, or rows of them.

    A row of a list comes back as a list, and a row of an array as an array. The gradient goes to the chosen entry.
    """
    if isinstance(table, str | Mapping) or hasattr(type(table), "iloc") or not hasattr(table, "__getitem__"):
        raise TypeError(f"take's table must be a list or an array, got {type(table).__name__}")
    if not isinstance(i, Value) and not is_real(i):
        raise TypeError(f"take's index must be one Value or number, got {type(i).__name__}")
    index = as_value(i)
    require(Range(index, len(table) - 1, True, "take's index must be a whole number"))
    chosen = table[int(index._data)]
    if index is not i:
        return row_if_values(list(chosen)) if isinstance(chosen, list | tuple) else chosen
    nodes = _pick_from(index, _lists(table)) if is_watched() else None
    nodes = _take_from(index, _lists(chosen)) if nodes is None else nodes
    if hasattr(chosen, "__array__") and not is_real(chosen):
        from .arrays import value_array

        return value_array(nodes)
    return row_if_values(nodes) if isinstance(nodes, list) else nodes


def _lists(x: Any) -> Any:
    return x.tolist() if hasattr(x, "tolist") else x


def _take_from(index: Value, chosen: Any) -> Any:
    if isinstance(chosen, list | tuple):
        return [_take_from(index, _lists(item)) for item in chosen]
    return entry.node((index, chosen))


def _pick_from(index: Value, table: Any) -> Any:
    """The same nodes for a replay, or None if the rows differ in shape."""
    if not any(hasattr(kind, "__len__") for kind in set(map(type, table))):
        return pick.node((index, *table))
    if len({len(row) if hasattr(row, "__len__") else None for row in table}) > 1:
        obstruct("takes from a table whose rows differ in length", "give all its rows one length")
        return None
    columns = [_pick_from(index, column) for column in zip(*map(_lists, table), strict=True)]
    return None if any(column is None for column in columns) else columns
