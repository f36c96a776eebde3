"""The state that a piece of code can reach: generators, numbers and containers.

A replay repeats arithmetic alone. If running the code changes any of this, the code cannot be replayed.
"""

import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ..core.op import Op
from ..core.value import Value

# Code from these packages is taken to keep no state that affects a model, apart from their generators.
LIBRARIES = sys.stdlib_module_names | {"nanobrain", "numpy", "scipy", "pandas", "sklearn", "matplotlib", "tqdm"}
LARGEST_ARRAY = 1_000_000  # anything larger is a data set, and copying it would cost more than the job
_ATOMS = {Value, Op, float, int, bool, str, bytes, type(None)}
_ABSENT = object()


class Holder(NamedTuple):
    """Something that can change: how to read it as a list, and how to put such a list back."""

    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], Any]
    is_generator: bool = False


class Snapshot:
    """What everything within reach of the roots holds now."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.held: list[tuple[Holder, list[Any]]] = []
        todo = [*roots, random.random]
        if "numpy.random" in sys.modules:
            todo.append(getattr(np.random.rand, "__self__", None))
        seen: dict[int, Any] = {}
        while todo:
            item = todo.pop()
            if id(item) in seen:
                continue
            seen[id(item)] = item
            for part in _parts(item):
                if not isinstance(part, Holder):
                    todo.append(part)
                    continue
                contents = part.read()
                self.held.append((part, contents))
                if not part.is_generator and not _ATOMS.issuperset(map(type, contents)):
                    todo += contents

    def changes(self) -> list[tuple[Holder, list[Any]]]:
        """The holders in which something other than Values has changed, with their old contents."""
        return [(holder, old) for holder, old in self.held if differs(holder, old)]

    def stale(self) -> bool:
        """Whether anything at all has been replaced, apart from the state of generators."""
        return any(not holder.is_generator and not _same(holder.read(), old) for holder, old in self.held)

    def rewind(self) -> Callable[[], None]:
        """Put the old contents back. Returns the function that undoes this."""
        moved = [(holder, old, new) for holder, old in self.held if not _same(new := holder.read(), old)]
        for holder, old, _ in moved:
            holder.write(old)

        def undo() -> None:
            for holder, _, new in moved:
                holder.write(new)

        return undo


def differs(holder: Holder, old: list[Any]) -> bool:
    """Whether the holder has changed. Keeping Values for a later look does not count."""
    new = holder.read()
    return not _same(new, old) and not _same(_without_values(new), _without_values(old))


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, list | tuple):
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_same, a, b)))
    if isinstance(a, dict):
        return _same(list(a.items()), list(b.items()))
    if isinstance(a, np.ndarray):
        return bool(a.shape == b.shape and a.tobytes() == b.tobytes())
    return isinstance(a, int | float | str | np.generic) and bool(a == b)


def _without_values(items: Iterable[Any], depth: int = 4) -> list[Any]:
    kept = []
    for item in items:
        if isinstance(item, np.ndarray) and item.dtype == object:
            item = item.tolist()
        if depth and isinstance(item, list | tuple | dict):
            kept += _without_values(item.values() if isinstance(item, dict) else item, depth - 1)
        elif not isinstance(item, Value):
            kept.append(item)
    return kept


def _parts(item: Any) -> Iterator[Any]:
    """The holders that make up an object, and the other objects that it leads to."""
    if isinstance(item, list | deque | set | dict):
        yield Holder(lambda: [*item, *item.values()] if isinstance(item, dict) else [*item], partial(_refill, item))
    elif isinstance(item, tuple):
        yield from item
    elif isinstance(item, np.ndarray):
        if item.size <= LARGEST_ARRAY and item.flags.writeable:
            yield Holder(lambda: [_frozen(item)], lambda old: np.copyto(item, old[0]))
            if item.dtype == object:
                yield tuple(item.flat)
    elif isinstance(item, CellType):
        yield _attributes(item, ["cell_contents"])
    elif isinstance(item, FunctionType):
        yield from _function_parts(item)
    elif isinstance(item, MethodType | BuiltinMethodType):
        yield from (item.__self__, getattr(item, "__func__", None))
    elif isinstance(item, partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, property):
        yield item.fget
    elif isinstance(item, staticmethod | classmethod):
        yield item.__func__
    elif isinstance(item, type):
        if not _is_library(item.__module__):
            yield _attributes(item, [name for name in vars(item) if name[:2] != "__" or name == "__call__"])
            yield from item.__bases__
    elif type(item) not in _ATOMS:
        yield from _instance_parts(item)


def _instance_parts(item: Any) -> Iterator[Any]:
    package = type(item).__module__
    if isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
        yield Holder(lambda: [item.getstate()], lambda old: item.setstate(old[0]), True)
    elif package.startswith("numpy.random"):
        if isinstance(item, np.random.RandomState):
            yield Holder(lambda: [item.get_state(legacy=False)], lambda old: item.set_state(old[0]), True)
        elif isinstance(item, np.random.Generator):
            yield item.bit_generator
        elif isinstance(item, np.random.BitGenerator):
            yield _attributes(item, ["state"])._replace(is_generator=True)
    elif not _is_library(package) or package.startswith("nanobrain.nn") or isinstance(item, SimpleNamespace):
        yield from (type(item), getattr(item, "__dict__", None))
        if slots := getattr(item, "__slots__", ()):
            yield _attributes(item, list(slots))


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from function.__closure__ or ()
    if _is_library(function.__module__):
        return
    yield from (function.__defaults__, function.__kwdefaults__, vars(function))
    names = sorted(set(_names(function.__code__)))
    scope = function.__globals__
    modules = [m for m in map(scope.get, names) if isinstance(m, ModuleType) and not _is_library(m.__name__)]
    for namespace in (scope, *map(vars, modules)):
        yield _entries(namespace, [name for name in names if name in namespace])


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in LIBRARIES


def _frozen(array: Any) -> Any:
    """A read-only copy, which the search then leaves alone."""
    copy = array.copy()
    copy.flags.writeable = False
    return copy


def _refill(container: Any, old: list[Any]) -> None:
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(old, old[len(old) // 2 :], strict=False):
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(old)


def _entries(namespace: dict[str, Any], names: list[str]) -> Holder:
    return Holder(lambda: [*map(namespace.get, names)], lambda old: namespace.update(zip(names, old, strict=True)))


def _attributes(owner: Any, names: list[str]) -> Holder:
    def get(name: str) -> Any:
        try:
            return vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
        except (AttributeError, KeyError, ValueError):  # not set yet; an empty cell raises ValueError
            return _ABSENT

    def write(old: list[Any]) -> None:
        for name, value in zip(names, old, strict=True):
            if get(name) is not value:
                delattr(owner, name) if value is _ABSENT else setattr(owner, name, value)

    return Holder(lambda: [*map(get, names)], write)
