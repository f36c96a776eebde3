"""A read-only walk over all that a program's code can reach.

It knows how to see through numbers, text, Values, containers, arrays, plain objects and functions. Anything else is
an obstacle. None of the user's code runs during the walk, except to pickle an object that the user vouches for.
"""

import random
from collections.abc import Mapping
from functools import cached_property, partial
from operator import attrgetter, itemgetter, methodcaller
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..core.op import Op
from ..core.value import Value
from ..inspection import ABSENT, is_library
from ..nn.layers import NEURON_LABELS, Neuron
from ..nn.module import Module
from . import code, contents
from .objects import is_fixed, is_plain
from .obstacle import Obstacle, Place
from .trusted import ESCAPES, GRADIENTS
from .walk import CONSTRUCTORS, FORMATTERS, Walk

_DICT_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))


class Reach(Walk):
    """A finished walk from these roots."""

    def __init__(self, roots: Mapping[str, Any], trusting: bool = False) -> None:
        super().__init__(trusting)
        self._is_plain: dict[type, bool] = {}
        for name, root in roots.items():
            self.reach(root, Place(name))
        code.visit_class(self, Value, Place("Value"))  # students add methods to it
        while self.todo:
            while self.todo:
                self._visit(*self.todo.pop())
            self._look_at_notes()
            self._look_into_libraries()
        self._conclude()
        self.state.record()

    @property
    def may_write(self) -> bool:
        """Whether the code might change something, or read a Value, on a path that no call has taken yet."""
        methods = set(self.names) - self.owned - {"get", "items", "keys", "values", "index", "count", *FORMATTERS}
        return self.writes or bool(self.reflection or self.generators or self.values or methods)

    def _visit(self, item: Any, place: Place) -> None:
        kind = type(item)
        if kind is Value:
            self.values.append(item)
        elif kind is FunctionType:
            code.visit_function(self, item, place)
        elif parts := _parts(item):
            self.reach_all(parts, place)
            if kind is classmethod and not is_library(item.__func__.__module__):
                self.may_call(CONSTRUCTORS, place)
        elif kind is np.vectorize:
            self.follow(partial(attrgetter("pyfunc"), item), place)
        elif issubclass(kind, type):
            self.kinds.add(item)
            code.visit_class(self, item, place)
            code.visit_constructor(self, item, place)
        elif issubclass(kind, ModuleType):
            code.visit_module(self, item, place)
        elif issubclass(kind, np.ndarray):
            contents.visit_array(self, item, place)
        elif issubclass(kind, random.Random) or kind.__module__.startswith("numpy.random"):
            contents.visit_generator(self, item, place)
        elif issubclass(kind, PurePath) and kind.__module__.startswith("pathlib"):
            if self.is_new(kind, "path"):
                contents.visit_path(self, kind)
        elif is_library(kind.__module__) and callable(item) and kind is not Op and hasattr(item, "__name__"):
            code.visit_library_function(self, item, place)
        elif not is_fixed(item) and not (issubclass(kind, Op) and item.is_builtin):
            self._visit_object(item, place)

    def _visit_object(self, item: Any, place: Place) -> None:
        kind = type(item)
        if kind not in self._is_plain:
            self._is_plain[kind] = is_plain(kind)
            if self._is_plain[kind]:
                code.visit_class(self, kind, place)
        if kind is not Neuron or not contents.visit_plain_neuron(self, item, place):
            (contents.visit_instance if self._is_plain[kind] else contents.visit_foreign)(self, item, place)

    # ---- What depends on the code that has been found so far

    def _look_at_notes(self) -> None:
        """Notes on Values, as in `p.frozen = True`, matter only to a user's code."""
        if not self.has_user_code:
            return
        for v in filter(vars, self.values):
            if self.is_new(v, "noted"):
                contents.visit_attributes(self, v, Place("a Value"))

    def _look_into_libraries(self) -> None:
        for module, _ in self.libraries:
            for name in sorted(self.names.keys() & dir(module)):
                if not name.startswith("__"):
                    self._follow_member(module, self.names[name])
        for module, kept_in, place in self.lookups:
            for name in self._kept_in(kept_in):
                if type(name) is str:
                    self._follow_member(module, place._replace(name=name))

    def _follow_member(self, module: ModuleType, place: Place) -> None:
        if self.is_new(module, f"member {place.name}"):
            self.follow(code.member_reader(self, module, place.name, place), place)
            self.owned.add(place.name)

    def _kept_in(self, name: str) -> list[Any]:
        """What the variables and attributes of this name hold."""
        held = [read() for read, place in self.state.variables if place.name.rpartition(".")[2] == name]
        return [item for item in held if item is not ABSENT]

    # ---- What can be settled only once all the code is known

    def _conclude(self) -> None:
        if self.reflection or self.expects_absence:
            self.state.containers += [(vars(v).keys(), Place("__dict__")) for v in self.values]
        if place := next((p for p in map(self.names.get, ("label", "named")) if p and p.file), None):
            for name in NEURON_LABELS:
                self.mention(place._replace(name=name))
            self.state.digests.append((lambda: [v.label for v in self.values], place))
        self._check_computed_names()
        self._check_gradients()
        for name in sorted({"inputs", "op"} - self.owned):  # a watched call builds some nodes in another way
            if (place := self.names.get(name)) and place.file:
                self.opaque(place, f"a node's .{name}")
        if not {"parameters", "named_parameters", "state_dict"}.isdisjoint(self.names):
            for item, place in self.objects:
                if issubclass(type(item), Module):
                    contents.hold_everything(self, item, place)

    def _check_computed_names(self) -> None:
        modules = [(m, place) for m, kept_in, place in self.lookups if set(map(type, self._kept_in(kept_in))) != {str}]
        for module, place in modules + (self.libraries if self.reflection else []):
            if module.__name__ != "math":
                action = f"may take any name from the module {module.__name__}"
                advice = "keep the function itself, as in self.f = np.tanh"
                self.obstacles.append(Obstacle(place, action, advice, certain=False))
        for name in sorted(ESCAPES & self._names_in_texts.keys()):
            self.opaque(self._names_in_texts[name], f"`.{name}`")

    @cached_property
    def _names_in_texts(self) -> dict[str, Place]:
        """The attributes that code may get at through text, as in `attrgetter("w.grad")`."""
        return {name: at for text, at in self.texts.items() for name in text.split(".")} if self.reflection else {}

    def _check_gradients(self) -> None:
        for name in sorted(GRADIENTS):
            place = self.names.get(name) or self._names_in_texts.get(name)
            is_ambiguous = name in self.owned or bool(self.reflection)
            if place and name == "grad" and not self.reflection:
                place = next((at for at, f in self.grads if not (f and self._is_never_on_a_value(f))), None)
                is_ambiguous |= any(name in vars(kind) for kind in self.kinds if not is_library(kind.__module__))
            if place:
                self.obstacles.append(Obstacle(place, f"uses .{name}", "use nb.grad(y, xs)", not is_ambiguous))

    def _is_never_on_a_value(self, f: FunctionType) -> bool:
        """Whether f is a method, and its `self` is something other than a Value."""
        owners = [kind for kind in {Value, *self.kinds} if _has_method(kind, f)]
        return bool(owners) and not any(issubclass(kind, Value) for kind in owners)


class RuleReach(Reach):
    """What the rules of a user's op reach, as it stands when a call first applies the op."""

    def __init__(self, op: Op) -> None:
        super().__init__({"value": op.value, "slopes": op.slopes})
        self.changed: Place | None = None

    def look_for_change(self) -> None:
        self.changed = self.changed or self.state.change()

    def _visit_object(self, item: Any, place: Place) -> None:
        """A rule may read a model's settings. It cannot call the model, since that would give Values."""
        for base in type(item).__mro__ if issubclass(type(item), Module) else ():
            self.is_new(vars(base).get("__call__"), "reached")  # which marks it as done
        super()._visit_object(item, place)


def _parts(item: Any) -> list[Any]:
    """What it wraps, if it is one of Python's wrappers, which do nothing of their own."""
    kind = type(item)
    if kind is MethodType:
        return [item.__self__, item.__func__]
    if kind is partial:
        return [item.func, item.args, item.keywords]
    if kind is property:
        return [item.fget, item.fset, item.fdel]
    if kind is cached_property:
        return [item.func]  # filling the cache shows as a change to the object
    if kind in (staticmethod, classmethod):
        return [item.__func__]
    if kind is slice:
        return [item.start, item.stop, item.step]
    if kind in (attrgetter, itemgetter, methodcaller):
        return list(item.__reduce__())
    return [item.mapping] if issubclass(kind, _DICT_VIEWS) else []


def _has_method(kind: type, f: FunctionType) -> bool:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return any(member is f or (type(member) is property and member.fget is f) for member in members)
