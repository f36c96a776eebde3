"""A read-only walk over all that a program's code can reach.

It knows how to see through numbers, text, Values, containers, arrays, plain objects and functions. Anything else is
an obstacle. Attributes are followed by name: one that no code mentions cannot matter, so a model may keep a log or
an open file. None of the user's code runs during the walk.
"""

import builtins
import pickle
import random
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from operator import attrgetter
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..core.op import Op
from ..core.value import Value
from ..inspection import ABSENT, is_library, own_attributes, read_cell
from ..nn.module import Module
from ..nn.optim import Optimizer
from .mentions import Variable, mentions
from .objects import ATOMS, attributes_of, is_fixed, is_own_method, is_plain, items_of
from .obstacle import Obstacle, Place
from .state import Reader, State
from .trusted import ESCAPES, GRADIENTS, REFLECTIVE, is_pure

_INERT = ("abc", "argparse", "builtins", "collections.abc", "types", "typing", "nanobrain")  # they read no attribute
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")
DRAWS = ("draws random numbers", "use nb.uniform(), nb.normal() or nb.dropout(xs, p)")


class Reach:
    """After the walk, `state` has all that can change, and `obstacles` all that could not be seen through."""

    def __init__(self, roots: Mapping[str, Any]) -> None:
        self.state = State()
        self.obstacles: list[Obstacle] = []
        self.has_user_code = False
        self.generators: set[Place] = set()
        self.names: dict[str, Place] = {}  # the attributes that some code mentions
        self._waiting: dict[str, list[Reader]] = defaultdict(list)  # attributes that no code has mentioned so far
        self._owned: set[str] = set()  # the attributes of objects other than Values
        self._todo: list[Callable[[], Any]] = []
        self._seen: dict[tuple[int, str], Any] = {}
        self._values: list[Value] = []
        self.modules: list[tuple[Module, Place]] = []
        self._libraries: list[tuple[ModuleType, Place]] = []
        self._texts: dict[str, Place] = {}
        self._reflects = self._expects_absence = self._writes = False
        for name, root in roots.items():
            self._reach(root, Place(name))
        self._class(Value, Place("Value"))  # students add methods to it
        while self._todo:
            while self._todo:
                self._todo.pop()()
            self._look_at_notes()
        self._conclude()
        self.state.record()

    @property
    def may_write(self) -> bool:
        """Whether the code might change something, or read a Value, on a path that no call has taken yet."""
        methods = set(self.names) - self._owned - {"get", "items", "keys", "values", "index", "count"}
        return self._writes or self._reflects or bool(self.generators or self._values or methods)

    # ---- Bookkeeping

    def _reach(self, item: Any, place: Place) -> None:
        if type(item) is str:
            self._texts.setdefault(item, place)
        elif type(item) not in ATOMS and item is not ABSENT and self._is_new(item, "reached"):
            self._todo.append(partial(self._visit, item, place))

    def _is_new(self, item: Any, role: str) -> bool:
        if (id(item), role) in self._seen:
            return False
        self._seen[id(item), role] = item
        return True

    def _follow(self, read: Reader, place: Place) -> None:
        self.state.variables.append((read, place))
        self._reach(read(), place)

    def _offer(self, name: str, read: Reader) -> None:
        """Follow an attribute if, or as soon as, some code mentions its name."""
        if name in self.names:
            self._follow(read, self.names[name])
        elif self._reflects and name not in _CONSTRUCTORS:
            self._follow(read, Place(name))
        else:
            self._waiting[name].append(read)

    def _mention(self, place: Place) -> None:
        name = place.name
        if name in self.names and (self.names[name].file or not place.file):
            return
        self.names[name] = place
        for read in self._waiting.pop(name, ()):
            self._follow(read, place)
        if name in REFLECTIVE:
            self._reflect()
        elif name in ESCAPES:
            self._opaque(place, f"`.{name}`")
        elif name == "__class__":
            self._may_construct_anything()

    def _reflect(self) -> None:
        self._reflects = True
        for name in [name for name in self._waiting if name not in _CONSTRUCTORS]:
            for read in self._waiting.pop(name):
                self._follow(read, Place(name))

    def _may_construct_anything(self) -> None:
        for name in _CONSTRUCTORS:
            self._mention(Place(name))

    def _opaque(self, place: Place, what: str) -> None:
        advice = "do that outside the model and the loss, and give them numbers, lists or arrays"
        self.obstacles.append(Obstacle(place, f"uses {what}", advice, certain=False))

    # ---- Objects

    def _visit(self, item: Any, place: Place) -> None:
        kind = type(item)
        if kind is Value:
            self._values.append(item)
        elif kind is FunctionType:
            self._function(item, place)
        elif kind is MethodType:
            self._reach_all([item.__self__, item.__func__], place)
        elif kind is partial:
            self._reach_all([item.func, item.args, item.keywords], place)
        elif kind is property:
            self._reach_all([item.fget, item.fset, item.fdel], place)
        elif kind in (staticmethod, classmethod):
            self._reach(item.__func__, place)
            if kind is classmethod and not is_library(item.__func__.__module__):
                self._may_construct_anything()
        elif kind is slice:
            self._reach_all([item.start, item.stop, item.step], place)
        elif kind is np.vectorize:
            self._follow(partial(attrgetter("pyfunc"), item), place)
        elif issubclass(kind, type):
            self._class(item, place)
            self._constructor(item, place)
        elif issubclass(kind, ModuleType):
            self._module(item, place)
        elif issubclass(kind, np.ndarray):
            self._array(item, place)
        elif issubclass(kind, random.Random) or kind.__module__.startswith("numpy.random"):
            self._generator(item, place)
        elif is_library(kind.__module__) and callable(item) and kind is not Op and hasattr(item, "__name__"):
            self._library_function(item, place)
        elif not is_fixed(item):
            self._instance(item, place)

    def _reach_all(self, items: Collection[Any], place: Place) -> None:
        kinds = set(map(type, items))
        if kinds == {Value}:
            self._values += items
        elif not kinds <= ATOMS or str in kinds:
            for item in list(items):
                self._reach(item, place)

    def _instance(self, item: Any, place: Place) -> None:
        kind = type(item)
        if issubclass(kind, Op) and item.is_builtin:
            return
        if self._is_new(kind, "kind"):
            if not is_plain(kind):
                del self._seen[id(kind), "kind"]
                return self._opaque(place, f"`{place.name}`, of type {kind.__module__}.{kind.__name__}")
            self._class(kind, place)
        for view in items_of(item):
            if not isinstance(view, tuple | frozenset):
                self.state.containers.append((view, place))
            self._reach_all(view, place)
        if issubclass(kind, defaultdict):
            self._reach(item.default_factory, place)
        if issubclass(kind, Module):
            self.modules.append((item, place))
        if kind.__dictoffset__ or hasattr(kind, "__slots__"):
            self._attributes(item, place)

    def _attributes(self, item: Any, place: Place) -> None:
        kind, namespace = type(item), own_attributes(item)
        self.state.containers.append((namespace.keys(), Place("__dict__")))
        if hasattr(kind, "__dataclass_fields__") or kind.__name__.endswith("Namespace"):
            self.state.containers.append((namespace.values(), place))  # their == reads every field
        # A library's methods are not read, so they may use any attribute.
        unread = issubclass(kind, Op) or any(
            is_library(m := c.__module__) and not m.startswith(_INERT) for c in kind.__mro__
        )
        for name, read in attributes_of(item).items():
            if not issubclass(kind, Value):
                self._owned.add(name)
            if issubclass(kind, Optimizer) and name in ("steps", "state"):
                read = partial(self._moves_with_each_step, name)
            if unread and name != "__objclass__":
                self._follow(read, self.names.get(name, place))
            else:
                self._offer(name, read)

    def _moves_with_each_step(self, name: str) -> None:
        advice = "set a plain number from it in on_epoch"
        place = self.names.get(name, Place(name))
        self.obstacles.append(Obstacle(place, f"reads an optimiser's .{name}", advice, certain=name in self.names))

    def _array(self, array: Any, place: Place) -> None:
        if type(array).__name__ not in ("ndarray", "ValueArray", "matrix"):
            return self._opaque(place, f"`{place.name}`, of type {type(array).__name__}")
        self.state.digests.append((lambda: (array.shape, array.dtype, array.tobytes()), place))
        if array.dtype == object:
            self._reach(tuple(array.flat), place)
        elif array.dtype.hasobject:
            self._opaque(place, f"`{place.name}`, an array of records")

    def _generator(self, generator: Any, place: Place) -> None:
        """A generator is harmless so long as the program does not draw from it, and a draw shows in its state."""
        if type(generator) is random.Random:
            self.state.digests.append((generator.getstate, place))
        elif type(generator) in (np.random.Generator, np.random.RandomState):
            self.state.digests.append((partial(pickle.dumps, generator), place))
        else:
            self.obstacles.append(Obstacle(place, *DRAWS, certain=False))
        self.generators.add(place)

    # ---- Code

    def _class(self, kind: type, place: Place) -> None:
        """Its attributes by name, and its special methods, which Python calls without their being named."""
        for base in (*kind.__mro__, *type(kind).__mro__):
            ours = base.__module__.startswith("nanobrain.")
            if (is_library(base.__module__) and not ours) or not self._is_new(base, "class"):
                continue
            self.state.containers.append((vars(base).values(), Place(base.__name__, *place[1:])))
            for name, member in list(vars(base).items()):
                if isinstance(member, MemberDescriptorType | GetSetDescriptorType) or name == "_abc_impl":
                    continue
                if name.startswith("__") and name.endswith("__") and name not in _CONSTRUCTORS:
                    if is_own_method(member) or (name == "__call__" and base.__module__ == "nanobrain.nn.layers"):
                        self._reach(member, Place(name))
                        if name in ("__getattr__", "__getattribute__"):
                            self._reflect()
                elif not base.__module__.startswith("nanobrain.core") or is_own_method(member) or type(member) in ATOMS:
                    self._offer(name, partial(vars(base).get, name))

    def _constructor(self, kind: type, place: Place) -> None:
        for base in kind.__mro__:
            if is_library(base.__module__):
                self._library_function(base, place)
            else:
                self._reach_all([vars(base).get(name) for name in _CONSTRUCTORS], place)

    def _library_function(self, f: Any, place: Place) -> None:
        owner = None if isinstance(f, type) else getattr(f, "__self__", None)
        if owner is not None and not isinstance(owner, ModuleType):
            self._writes = True
            return self._reach(owner, place)  # such as `log.append` or `random.random`
        f = getattr(f, "__objclass__", f)
        module = f.__globals__.get("__name__") if type(f) is FunctionType else getattr(f, "__module__", None)
        if type(f) is np.ufunc:
            module = "numpy" if getattr(np, f.__name__, None) is f else None
        module, name = str(module), f.__name__
        if module.startswith(("random", "_random", "numpy.random")):
            self.obstacles.append(Obstacle(place, *DRAWS, certain=False))
        elif not is_library(module) or not is_pure(module, name) or hasattr(f, "cache_info"):
            self._opaque(place, f"`{name}`" + f" from {module}" * (module not in ("builtins", "None")))
        elif name in REFLECTIVE:
            self._reflect()
        elif module.lstrip("_") in ("operator", "heapq") or name.startswith(("insort", "put", "copyto", "fill")):
            self._writes = True
        elif f is type or (module, name) == ("dataclasses", "replace"):
            self._may_construct_anything()
        if module in ("copy", "dataclasses"):
            self._mention(Place("parameters"))  # a copy reads every attribute, as parameters() does

    def _function(self, f: FunctionType, place: Place) -> None:
        cells = dict(zip(f.__code__.co_freevars, f.__closure__ or (), strict=True))
        module = f.__globals__.get("__name__")
        if is_library(module):
            self._library_function(f, place)
            if module == "nanobrain.nn.layers":
                for name in f.__code__.co_names:
                    if name not in REFLECTIVE:
                        self._mention(Place(name))
            elif not str(module).startswith("nanobrain."):
                self._reach_all([read_cell(cell) for cell in cells.values()], place)  # it may wrap a user's function
            return
        self.has_user_code = True
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            self._follow(
                partial(getattr, f, name), Place(f.__name__, f.__code__.co_filename, f.__code__.co_firstlineno)
            )
        self._attributes(f, place)
        found = mentions(f.__code__)
        self._expects_absence |= found.expects_absence
        self._writes |= found.writes
        if found.matches_classes:
            self._reflect()
        for variable in found.variables:
            name = variable.place.name
            if not variable.is_global:
                self._variable(partial(read_cell, cells[name]), variable)
            elif name in f.__globals__:
                self._variable(partial(f.__globals__.get, name, ABSENT), variable)
            else:
                self.state.variables.append((partial(f.__globals__.get, name, ABSENT), variable.place))
                self._variable(partial(vars(builtins).get, name, ABSENT), variable)
        for attribute in found.attributes:
            self._mention(attribute)
        for text in found.texts:
            self._texts.setdefault(text.name, text)
        for imported in found.imports:
            if imported.name not in sys.modules:
                self._opaque(imported, f"`import {imported.name}`")
            self._reach_all([sys.modules.get(imported.name), sys.modules.get(imported.name.split(".")[0])], imported)

    def _variable(self, read: Reader, variable: Variable) -> None:
        """Go through modules by name, so that `np.tanh` reaches one function and not all of NumPy."""
        place, attributes = variable.place, list(variable.attributes)
        self.state.variables.append((read, place))
        while attributes and issubclass(type(module := read()), ModuleType):
            place = place._replace(name=f"{place.name}.{attributes[0]}")
            read = self._member(module, attributes.pop(0), place)
            self.state.variables.append((read, place))
        item = read()
        for name in attributes:
            self._mention(place._replace(name=name))
        if attributes and issubclass(type(item), type) and not is_library(item.__module__):
            self._class(item, place)  # `Settings.rate` constructs nothing
        elif variable.called_bare and getattr(item, "__name__", "") in ("Random", "RandomState", "default_rng"):
            self.obstacles.append(Obstacle(place, *DRAWS, certain="__init__" not in self.names))
        else:
            self._reach(item, place)

    def _member(self, module: ModuleType, name: str, place: Place) -> Reader:
        if is_library(module.__name__) and name not in vars(module):
            return partial(getattr, module, name, ABSENT)  # it loads on first use
        if name.startswith("__") or (name not in vars(module) and "__getattr__" in vars(module)):
            self._opaque(place, f"`{place.name}`")
        return partial(vars(module).get, name, ABSENT)

    def _module(self, module: ModuleType, place: Place) -> None:
        """A module that is passed around, or written to."""
        if is_library(module.__name__):
            self._libraries.append((module, place))
        self.state.containers.append((vars(module).keys(), place))
        for name in dir(module) if is_library(module.__name__) else list(vars(module)):
            if not name.startswith("__") and (
                name in self.names or not self._reflects or not is_library(module.__name__)
            ):
                self._offer(name, self._member(module, name, place))
                self._owned.add(name)

    # ---- What can be settled only once all the code is known

    def _look_at_notes(self) -> None:
        """Notes on Values, as in `p.frozen = True`, matter only to a user's code."""
        if not self.has_user_code:
            return
        for v in self._values:
            if vars(v) and self._is_new(v, "noted"):
                self._attributes(v, Place("a Value"))

    def _conclude(self) -> None:
        if self._reflects or self._expects_absence:
            self.state.containers += [(vars(v).keys(), Place("__dict__")) for v in self._values]
        if (place := self.names.get("label")) and place.file:
            self.state.digests.append((lambda: [v.label for v in self._values], place))
        if self._reflects:
            for module, place in self._libraries:
                if module.__name__ != "math":
                    self._opaque(place, f"the module {module.__name__} with computed names")
        for name in sorted(GRADIENTS):
            if place := self.names.get(name) or (self._texts.get(name) if self._reflects else None):
                certain = name in self.names and name not in self._owned and not self._reflects
                self.obstacles.append(Obstacle(place, f"uses .{name}", "use nb.grad(y, xs)", certain))
        if not {"parameters", "named_parameters", "state_dict"}.isdisjoint(self.names):
            for model, place in self.modules:
                self._hold_everything(model, place)

    def _hold_everything(self, root: Any, place: Place) -> None:
        """`parameters()` looks in every attribute, though it calls and changes none."""
        todo = [root]
        while todo:
            item = todo.pop()
            if type(item) is np.ndarray and item.dtype == object:
                self.state.digests.append((item.tobytes, place))
                todo.append(tuple(item.flat))
            elif is_plain(type(item)) and self._is_new(item, "held"):
                for view in (*items_of(item), own_attributes(item).values()):
                    self.state.containers.append((view, place))
                    if not set(map(type, view)) <= {Value, *ATOMS}:
                        todo += [x for x in view if type(x) is not Value and type(x) not in ATOMS]
