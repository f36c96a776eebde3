"""Finding the weights of a model."""

from collections import deque
from collections.abc import Callable, Iterable
from enum import IntEnum
from types import MappingProxyType, MemberDescriptorType
from typing import Any, NamedTuple

from ..core.ops import INPUT, PARAMETER
from ..core.value import Value
from ..inspection import ABSENT, own_attributes, read_slot
from . import holders
from .holders import ATOMS
from .places import Found, name_of

Visitor = Callable[[Any, str], None]  # is given an item and the path to it


class Route(IntEnum):
    """How a thing is reached. Each route is followed to its end before the next, so the earliest gives the name."""

    DIRECT = 0  # through Modules, lists, tuples, dicts and arrays. Version 1 of the file format knew no other.
    HELD = 1  # through any other holder
    FROZEN = 2  # through a name that starts with _
    HIDDEN = 3  # through a function or a set


class Member(NamedTuple):
    """An attribute or an item, anywhere in the model."""

    path: str
    item: Any
    owner: Any  # None for what a class or a function holds
    key: Any


class Search:
    """A walk over what a model holds.

    A `whole` search also lists the members and the frozen weights. A `probe` only notes what the root leads to.
    """

    def __init__(self, root: Any, *, whole: bool = False, probe: bool = False) -> None:
        self.trained = Found()
        self.frozen = Found()
        self.hidden = Found()  # parameters that only a function or a set holds
        self.derived = Found()  # other Values, under names that do not start with _
        self.members: list[Member] = []
        self.visited: dict[int, Any] = {}
        self.entered: set[int] = set()  # those of the visited whose members were looked at
        self._root, self._whole, self._probe = root, whole, probe
        self._route, self._found = Route.DIRECT, self.trained
        self._waiting: list[deque[tuple[Visitor, Any, str]]] = [deque() for _ in Route]
        self._packages: set[str] = set()  # those of the Modules, whose other classes count as the user's
        self._visitors: dict[type, Visitor] = {}
        self._declared: dict[type, dict[str, Any]] = {}  # each class's slots and class attributes
        self._parts: set[int] = set()  # known not to hold the root

        self._visit(root, "")  # this goes down the direct route at once, and leaves the others waiting
        self.n_direct = len(self.trained.values)
        self._follow(Route.HELD)
        if not probe and (whole or self.derived.values or self._waiting[Route.HIDDEN]):
            self._follow(Route.HIDDEN)  # in any other case, what is frozen makes no difference
        self.frozen.discard(self.trained)
        self.hidden.discard(self.trained)
        self.hidden.discard(self.frozen)
        self._visitors.clear()  # these refer back to the search, which would keep the model alive until a collection
        self._waiting.clear()

    def check(self) -> "Search":
        """Raise an error if the model has a weight that would be neither trained nor saved."""
        for name in self.hidden_weights():
            raise TypeError(
                f"{name} is a parameter that only a function or a set holds, so it would be neither trained nor saved. "
                "Keep it, or its layer, as an attribute too: self.part = ... trains it, and self._part = ... freezes it"
            )
        for name in self.computed_weights():
            raise TypeError(
                f"{name} is the result of a calculation, so it would never be trained. Make a weight from a plain "
                f"number, as in Value(1.0 * 0.1), and move it with {name}.data -= step. If it is no weight, "
                "start its name with _"
            )
        return self

    def weight_serials(self) -> set[int]:
        return self.trained.values.keys() | self.frozen.values.keys()

    def hidden_weights(self) -> list[str]:
        return [name_of(place) for place in self.hidden.places().values()]

    def computed_weights(self) -> list[str]:
        """Values such as `Value(1.0) * 0.1`. An activation is none: it comes from an input or a known parameter."""
        if not self.derived.values:
            return []
        active = set(self.trained.values)
        inert = set(self.frozen.values)
        weights = [serial for serial, value in self.derived.values.items() if _is_weight(value, active, inert)]
        places = self.derived.places() if weights else {}
        return [name_of(places[serial]) for serial in weights]

    def _follow(self, last: Route) -> None:
        """Visit what is waiting, always on the earliest route that has something, up to this one."""
        while routes := [route for route in Route if route <= last and self._waiting[route]]:
            self._route = routes[0]
            self._found = {Route.FROZEN: self.frozen, Route.HIDDEN: self.hidden}.get(self._route, self.trained)
            visit, item, path = self._waiting[self._route].popleft()
            visit(item, path)

    def _later(self, route: Route, visit: Visitor, item: Any, path: str) -> None:
        frozen = Route.FROZEN in (route, self._route)  # what is frozen stays so, however it is held
        self._waiting[Route.FROZEN if frozen else max(route, self._route)].append((visit, item, path))

    def _visit(self, item: Any, path: str) -> None:
        kind = type(item)
        if kind not in self._visitors:
            self._visitors[kind] = self._visitor(kind)
        self._visitors[kind](item, path)

    def _visitor(self, kind: type) -> Visitor:
        """What to do with an item of this type."""
        from .module import Module  # which builds on this class

        def later(route: Route, visit: Visitor) -> Visitor:
            return lambda item, path: self._later(route, visit, item, path)

        if issubclass(kind, Value):
            return self._value
        if issubclass(kind, Module):
            self._packages.add(str(kind.__module__).partition(".")[0])
            return self._module
        if issubclass(kind, list | tuple | dict):
            return self._container
        if holders.is_array(kind):
            return self._array
        if issubclass(kind, holders.COLLECTIONS):
            return later(Route.HELD, self._container)
        if issubclass(kind, holders.FUNCTIONS):
            return later(Route.HIDDEN, self._function)
        if issubclass(kind, set | frozenset):
            return later(Route.HIDDEN, self._set)
        if holders.is_helper(kind, self._packages):
            return later(Route.HELD, self._helper)
        return lambda item, path: None

    def _is_new(self, item: Any) -> bool:
        if id(item) in self.visited:
            return False
        self.visited[id(item)] = item
        return True

    def _holds_root(self, item: Any) -> bool:
        """Whether the item is the model's owner, as in `self._parent = parent`, rather than one of its parts."""
        if self._probe or id(item) in self._parts:
            return False
        reached = Search(item, probe=True).visited
        if id(self._root) not in reached:
            self._parts.update(reached)
        return id(self._root) in reached

    def _value(self, value: Value, path: str) -> None:
        if value.op is PARAMETER:
            self._found.add(path, value)
        elif self._found is self.trained:
            self.derived.add(path, value)

    def _module(self, item: Any, path: str) -> None:
        if self._is_new(item) and (self._found is self.trained or not self._holds_root(item)):
            self._attributes(item, path)

    def _helper(self, item: Any, path: str) -> None:
        if self._is_new(item):
            # A mapping keeps its items under some name such as _data, which is not meant to freeze them.
            self._attributes(item, path, freezes=not holders.is_collection(type(item)))

    def _attributes(self, item: Any, path: str, freezes: bool = True) -> None:
        prefix, own = f"{path}." if path else "", own_attributes(item)
        self.entered.add(id(item))
        for name, child in list(own.items()):  # a copy, since another thread may add one
            if self._whole:
                self.members.append(Member(f"{prefix}{name}", child, item, name))
            if type(child) in ATOMS:
                continue
            if freezes and str(name).startswith("_"):
                self._later(Route.FROZEN, self._visit, child, f"{prefix}{name}")
            else:
                self._visit(child, f"{prefix}{name}")

        kind = type(item)
        if kind not in self._declared:
            self._declared[kind] = holders.declared(kind, self._packages)
        for name, child in self._declared[kind].items():
            route = Route.FROZEN if freezes and name.startswith("_") else Route.HELD
            if type(child) is MemberDescriptorType:
                if (held := read_slot(child, item)) is not ABSENT:
                    self._note(Member(prefix + name, held, item, name), route)
            elif name not in own:
                self._later(route, self._class_attribute, child, prefix + name)

    def _note(self, member: Member, route: Route) -> None:
        if self._whole:
            self.members.append(member)
        if type(member.item) not in ATOMS:
            self._later(route, self._visit, member.item, member.path)

    def _class_attribute(self, item: Any, path: str) -> None:
        if id(item) not in self.visited and not self._holds_root(item):  # a class may list all its instances
            self._note(Member(path, item, None, None), self._route)

    def _container(self, item: Any, path: str) -> None:
        if not self._is_new(item):
            return
        if type(item) is list and all_parameters(item):
            self.entered.add(id(item))
            self._found.add_list(path, item)
        elif not holders.holds_only_data(item):
            self._items(item.items() if isinstance(item, dict | MappingProxyType) else enumerate(item), item, path)
            if holders.is_users(type(item), self._packages):
                self._later(Route.HELD, self._attributes, item, path)

    def _items(self, items: Iterable[tuple[Any, Any]], owner: Any, path: str) -> None:
        self.entered.add(id(owner))
        for key, child in list(items):
            if self._whole and (type(key) in ATOMS or type(key) is tuple):  # other keys have no lasting name
                self.members.append(Member(f"{path}[{key!r}]", child, owner, key))
            if key is None and type(child) is Value:  # as files have always named it
                self._value(child, path)
            elif type(child) not in ATOMS:
                self._visit(child, f"{path}[{key!r}]")

    def _array(self, item: Any, path: str) -> None:
        if item.dtype == object and item.ndim and self._is_new(item):
            if item.ndim > 1:
                self._items(enumerate(item.__array__()), item, path)
            elif all_parameters(values := item.tolist()):
                self.entered.add(id(item))
                self._found.add_list(path, values)
            elif not holders.holds_only_data(values):
                self._items(enumerate(values), item, path)

    def _function(self, item: Any, path: str) -> None:
        if self._is_new(item):
            for name, child in holders.captured(item):
                self._note(Member(f"{path}.{name}", child, None, name), self._route)

    def _set(self, item: Any, path: str) -> None:
        if self._is_new(item) and not holders.holds_only_data(item):
            for child in list(item):  # a set has no order, so even a frozen weight in it has no name to be saved under
                self._waiting[Route.HIDDEN].append((self._visit, child, f"{path}{{…}}"))


def weight_serials(model: Any) -> set[int]:
    """The serials of the weights that a model holds, trained or frozen. Unlike `parameters()`, it refuses nothing."""
    return Search(model, whole=True).weight_serials()


def all_parameters(items: Iterable[Any]) -> bool:
    for item in items:  # noqa: SIM110  (twice as quick as all(), and every weight passes through here)
        if type(item) is not Value or item.op is not PARAMETER:
            return False
    return True


def _is_weight(value: Value, active: set[int], inert: set[int]) -> bool:
    """Whether a Value comes from an unknown parameter, and from no input and no `active` node.

    `inert` nodes come from constants and frozen weights alone. Both sets grow, so a long history is walked once.
    """
    stack, seen, unknown = [value], {value.serial}, False
    while stack:
        node = stack.pop()
        if node.op is INPUT or node.serial in active:
            active.add(value.serial)
            return False
        unknown = unknown or node.op is PARAMETER
        for v in node.inputs:
            if v.serial not in seen and v.serial not in inert:
                seen.add(v.serial)
                stack.append(v)
    if not unknown:
        inert.update(seen)
    return unknown
