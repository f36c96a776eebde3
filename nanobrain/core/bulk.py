"""Reading and writing the numbers of many Values at once. No watcher is told.

Numbers come as an `array("d")`, or as a NumPy array of float64.
"""

from array import array
from collections.abc import Callable
from typing import Any, TypeAlias

from .numberlike import NO_GRAD
from .value import Value

Doubles: TypeAlias = "array[float]"
Shortcut = Callable[[str, str, list[Value], int], int]

MANY = 64  # fewer Values than this are not worth the call to machine code

_shortcut: Shortcut | None = None


def use(shortcut: Shortcut) -> None:
    """The runtime offers a quicker way: `shortcut(action, slot, values, address)`.

    It goes through the Values in order, stops at any that it cannot deal with, and returns how many it has done.
    """
    global _shortcut
    _shortcut = shortcut


def read_data(values: list[Value]) -> Doubles:
    return _read_quickly("data", values) or array("d", [v._data for v in values])


def read_grads(values: list[Value]) -> Doubles:
    return _read_quickly("grad", values) or array("d", [v.grad for v in values])


def write_data(values: list[Value], numbers: Any) -> None:
    for v, number in _remaining("write", "data", values, numbers):
        v._data = number


def write_grads(values: list[Value], numbers: Any) -> None:
    for v, number in _remaining("write", "grad", values, numbers):
        v.grad = number


def add_to_grads(values: list[Value], numbers: Any) -> None:
    for v, number in _remaining("add", "grad", values, numbers):
        v.grad += number


def clear_grads(values: list[Value]) -> None:
    shortcut = _shortcut_for(values)
    done = shortcut("fill", "grad", values, id(NO_GRAD)) if shortcut else 0
    for v in values[done:]:
        v.grad = NO_GRAD


def _shortcut_for(values: list[Value]) -> Shortcut | None:
    return _shortcut if type(values) is list and len(values) >= MANY else None


def _read_quickly(slot: str, values: list[Value]) -> "Doubles | None":
    shortcut = _shortcut_for(values)
    if shortcut is None:
        return None
    numbers = array("d", [0.0]) * len(values)
    return numbers if shortcut("read", slot, values, numbers.buffer_info()[0]) == len(values) else None


def _remaining(action: str, slot: str, values: list[Value], numbers: Any) -> "zip[tuple[Value, float]]":
    """The pairs that the shortcut has left to do."""
    done, shortcut = 0, _shortcut_for(values)
    if shortcut and len(values) == len(numbers):
        numbers = numbers if type(numbers) is array else array("d", numbers.tobytes())
        done = shortcut(action, slot, values, numbers.buffer_info()[0])
    return zip(values[done:], numbers[done:].tolist(), strict=True)
