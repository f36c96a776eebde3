"""Numbers, arrays and containers of them as JSON, and back, with their types and all their bits."""

import math
import re
import sys
from collections import deque
from typing import Any

from ..core.graph import number_of
from ..core.ops import PARAMETER
from ..core.row import Row
from ..core.value import Value, as_value
from .document import spelled


class NotPlain(TypeError):
    """Something that `encode` has no form for."""


def encode(item: Any, depth: int = 0) -> Any:
    """A finite float, text, a bool, None or a list stands for itself. Anything else is {its type: its content}."""
    kind = type(item)
    if depth > 32:  # a list may hold itself
        raise NotPlain
    if item is None or kind in (bool, str):
        return item
    if kind is float:
        return item if math.isfinite(item) else {"float": str(item)}
    if kind is int:
        return {"int": spelled(item)}
    if kind is Value and item.op is not PARAMETER:
        return {"Value": spelled(number_of(item))}
    if kind is list and item and all(type(x) is int for x in item):
        return {"ints": [spelled(x) for x in item]}
    if kind in (list, Row):
        return [encode(x, depth + 1) for x in item]
    if kind is tuple:
        return {"tuple": encode(list(item), depth + 1)}
    if kind is set:
        return {"set": sorted((encode(x, depth + 1) for x in item), key=str)}
    if kind is deque:
        return {"deque": encode([list(item), item.maxlen], depth + 1)}
    if kind is dict:
        return {"dict": encode([list(item), list(item.values())], depth + 1)}
    return _encode_array(item, depth)


def _encode_array(item: Any, depth: int) -> Any:
    np, pd = sys.modules.get("numpy"), sys.modules.get("pandas")  # whoever has an array has loaded them
    if pd and type(item) is pd.Series:
        return {"Series": encode([item.to_numpy(), item.index.tolist()], depth + 1)}
    if not np or not (type(item) is np.ndarray or issubclass(type(item), np.generic)):
        raise NotPlain
    if item.dtype.kind in "OU":
        cells = [encode(x, depth + 1) for x in item.ravel().tolist()]
    elif re.fullmatch(_NUMERIC, item.dtype.name):
        cells = [spelled(x) for x in item.ravel().tolist()]
    else:
        raise NotPlain
    dtype = "str" if item.dtype.kind == "U" else item.dtype.name
    return {"array": [dtype, list(item.shape) if type(item) is np.ndarray else None, cells]}


_NUMERIC = r"bool|u?int(8|16|32|64)|float(16|32|64)"


def decode(entry: Any) -> Any:
    """What `encode` was given. A Value comes back as a constant. A damaged entry is a ValueError or a TypeError."""
    if isinstance(entry, list):
        return [decode(x) for x in entry]
    if not isinstance(entry, dict):
        return entry
    [(kind, content)] = entry.items()
    if kind == "float":
        return float(content)
    if kind == "int":
        return _whole(content)
    if kind == "ints":
        return [_whole(x) for x in content]
    if kind == "Value":
        return as_value(float(content))
    if kind == "tuple":
        return tuple(decode(content))
    if kind == "set":
        return set(decode(content))
    if kind == "deque":
        return deque(*decode(content))
    if kind == "dict":
        return dict(zip(*decode(content), strict=True))
    if kind == "array":
        return _decode_array(*content)
    if kind == "Series":
        import pandas as pd  # type: ignore[import-untyped, import-not-found, unused-ignore]

        numbers, labels = decode(content)
        return pd.Series(numbers, labels)
    raise ValueError(f"the type {kind!r:.40} is unknown")


def _decode_array(dtype: str, shape: list[float] | None, cells: list[Any]) -> Any:
    import numpy as np

    if dtype == "str" and len(cells) * max(map(len, cells), default=0) > 10**7:
        dtype = "object"  # NumPy would pad every text to the length of the longest
    if dtype in ("object", "str"):
        array = np.fromiter(map(decode, cells), object).astype(dtype)
    elif re.fullmatch(_NUMERIC, dtype):
        array = np.array([_whole(x) if "int" in dtype else float(x) for x in cells], dtype)
    else:
        raise ValueError(f"the array type {dtype!r:.40} is unknown")
    return array.reshape(())[()] if shape is None else array.reshape([_whole(n) for n in shape])


def _whole(number: Any) -> int:
    if isinstance(number, float) and not number.is_integer():
        raise ValueError(f"{number} is not a whole number")
    return int(number)
