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

_shortcuts: list[Shortcut] = []
MANY = 64


def use(shortcut: Shortcut) -> None:
    """The runtime offers a quicker way: `shortcut(action, slot, values, address)` deals with some first Values."""
    _shortcuts[:] = [shortcut]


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
    done = _shortcuts[0]("fill", "grad", values, id(NO_GRAD)) if _can_hurry(values) else 0
    for v in values[done:]:
        v.grad = NO_GRAD


def _can_hurry(values: list[Value]) -> bool:
    return bool(_shortcuts) and type(values) is list and len(values) >= MANY


def _read_quickly(slot: str, values: list[Value]) -> "Doubles | None":
    if not _can_hurry(values):
        return None
    numbers = array("d", bytes(8 * len(values)))
    return numbers if _shortcuts[0]("read", slot, values, numbers.buffer_info()[0]) == len(values) else None


def _remaining(action: str, slot: str, values: list[Value], numbers: Any) -> "zip[tuple[Value, float]]":
    """The pairs that the shortcut has left to do."""
    done = 0
    if _can_hurry(values) and len(values) == len(numbers):
        numbers = numbers if type(numbers) is array else array("d", numbers.tobytes())
        done = _shortcuts[0](action, slot, values, numbers.buffer_info()[0])
    return zip(values[done:], numbers[done:].tolist(), strict=True)
