"""Reading and writing the numbers of many Values at once. No watcher is told."""

from array import array
from collections.abc import Iterable
from typing import Any, TypeAlias

from .numberlike import NO_GRAD
from .value import Value

Doubles: TypeAlias = "array[float]"


def read_data(values: list[Value]) -> Doubles:
    return array("d", [v._data for v in values])


def read_grads(values: list[Value]) -> Doubles:
    return array("d", [v.grad for v in values])


def write_data(values: list[Value], numbers: Any) -> None:
    for v, number in zip(values, numbers.tolist(), strict=True):
        v._data = number


def write_grads(values: list[Value], numbers: Any) -> None:
    for v, number in zip(values, numbers.tolist(), strict=True):
        v.grad = number


def add_to_grads(values: list[Value], numbers: Any) -> None:
    for v, number in zip(values, numbers.tolist(), strict=True):
        v.grad += number


def clear_grads(values: Iterable[Value]) -> None:
    for v in values:
        v.grad = NO_GRAD
