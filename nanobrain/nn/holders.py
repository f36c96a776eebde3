"""What an object holds, read without running any of its code: no property, `__getattr__` or `__iter__`."""

import gc
from argparse import Namespace
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum
from functools import partial
from numbers import Number
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any

from ..inspection import ABSENT, is_library, read_cell

ATOMS = {float, int, bool, str, bytes, type(None)}
FUNCTIONS = (FunctionType, MethodType, partial)
COLLECTIONS = (deque, MappingProxyType)


def is_array(kind: type) -> bool:
    """Whether it is the type of a NumPy array or number, a pandas Series or the like."""
    if not (hasattr(kind, "dtype") and hasattr(kind, "__array__")):
        return False
    return any(hasattr(base, "dtype") and is_library(base.__module__) for base in kind.__mro__)


def holds_only_data(container: Any) -> bool:
    """Whether a container surely has only numbers and text in it. A model may hold a data set, so no row is visited."""
    level = [container]
    for _ in range(5):  # a list may hold itself
        level = gc.get_referents(*level)  # the items of all these containers, in one call
        kinds = set(map(type, level)) - ATOMS
        arrays = {kind for kind in kinds if kind.__module__ == "numpy" and is_array(kind)}
        if not kinds - arrays <= {list, tuple, dict}:
            return False
        arrays = {kind for kind in arrays if not issubclass(kind, Number)}
        if arrays and any(item.dtype.hasobject for item in level if type(item) in arrays):
            return False
        if kinds.isdisjoint((list, tuple, dict)):
            return True
    return False


def is_helper(kind: type, packages: Collection[str]) -> bool:
    """Whether its objects are a namespace, a collection or the user's own, and so may hold parts of a model."""
    if issubclass(kind, Enum | type) or is_optimizer(kind):
        return False
    if issubclass(kind, SimpleNamespace | Namespace) or is_collection(kind):
        return True
    return is_users(kind, packages)


def is_collection(kind: type) -> bool:
    return issubclass(kind, Mapping | Sequence)


def is_users(kind: type, packages: Collection[str]) -> bool:
    """Whether the user wrote this class. The `packages` of the user's Modules count, even if they are installed."""
    package = str(kind.__module__).partition(".")[0]
    if package == "nanobrain":
        return False
    return package in packages or not is_library(kind.__module__) or "__dataclass_fields__" in vars(kind)


def is_optimizer(kind: type) -> bool:
    """An optimiser has a `step()` that needs no arguments, unlike the `step(x, h)` of a recurrent cell."""
    step = getattr(kind, "step", None)
    if not isinstance(step, FunctionType) or step.__code__.co_argcount - len(step.__defaults__ or ()) != 1:
        return False
    return hasattr(kind, "zero_grad") or not {"grad", "lr"}.isdisjoint(step.__code__.co_names)


def declared(kind: type, packages: Collection[str]) -> dict[str, Any]:
    """The slots and the class attributes, other than methods and plain settings, that the user's classes declare."""
    attributes: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        if is_users(base, packages):
            attributes.update(vars(base))
    return {
        name: item
        for name, item in attributes.items()
        if not name.startswith("__")
        and type(item) not in ATOMS
        and (type(item) is MemberDescriptorType or not hasattr(type(item), "__get__"))
    }


def captured(function: Any) -> Iterator[tuple[str, Any]]:
    """What a closure, a partial or a bound method carries with it, by name."""
    if isinstance(function, MethodType):
        yield "__self__", function.__self__
    elif isinstance(function, partial):
        yield from (("func", function.func), ("args", function.args), ("keywords", function.keywords))
    else:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if (item := read_cell(cell)) is not ABSENT:
                yield name, item
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                yield name, getattr(function, name)
        yield from vars(function).items()
