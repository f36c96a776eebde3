"""The walk through code: classes, functions, and the variables and modules that they name."""

import builtins
import re
import sys
from functools import partial
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from ..core.value import Value
from ..inspection import ABSENT, is_library, read_cell
from ..nn.layers import NEURON_LABELS
from .contents import visit_attributes
from .mentions import Variable, mentions
from .objects import ATOMS, is_own_method
from .obstacle import DRAWS, Obstacle, Place, definition_of
from .state import Reader
from .trusted import REFLECTIVE, is_pure
from .walk import CONSTRUCTORS, FORMATTERS, Walk

_NEVER_CALLED = ("_abc_impl", "__annotate_func__", "__annotate__")  # since Python 3.14, annotations are a function
_MAKES_TEXT = re.compile("str|repr|format|ascii|print|char")  # in the full name of a library's function


def visit_class(walk: Walk, kind: type, place: Place) -> None:
    """Its attributes by name, and its special methods, most of which Python may call at any time."""
    for base in (*kind.__mro__, *type(kind).__mro__):
        ours = base.__module__.startswith("nanobrain.")
        if (is_library(base.__module__) and not ours) or not walk.is_new(base, "class"):
            continue
        walk.state.containers.append((vars(base).values(), place._replace(name=base.__name__)))
        for name, member in list(vars(base).items()):
            if isinstance(member, MemberDescriptorType | GetSetDescriptorType) or name in _NEVER_CALLED:
                continue
            if name in FORMATTERS:
                if is_own_method(member):
                    walk.offer(name, partial(vars(base).get, name))
            elif name.startswith("__") and name.endswith("__") and name not in CONSTRUCTORS:
                if is_own_method(member) or (name == "__call__" and base.__module__ == "nanobrain.nn.layers"):
                    walk.reach(member, place._replace(name=name))
                    if name in ("__getattr__", "__getattribute__"):
                        walk.reflect(place)
            elif not base.__module__.startswith("nanobrain.core") or is_own_method(member) or type(member) in ATOMS:
                walk.offer(name, partial(vars(base).get, name))


def visit_constructor(walk: Walk, kind: type, place: Place) -> None:
    for base in kind.__mro__:
        if is_library(base.__module__):
            visit_library_function(walk, base, place)
        else:
            walk.reach_all([vars(base).get(name) for name in CONSTRUCTORS], place)


def visit_library_function(walk: Walk, f: Any, place: Place) -> None:
    owner = None if isinstance(f, type) else getattr(f, "__self__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        walk.writes = True
        if type(owner) is str:
            walk.may_call(FORMATTERS, place)
        return walk.reach(owner, place)  # such as `log.append` or `random.random`
    f = getattr(f, "__objclass__", f)
    module = f.__globals__.get("__name__") if type(f) is FunctionType else getattr(f, "__module__", None)
    module = "numpy" if type(f) is np.ufunc else str(module)
    name = f.__name__
    walk.library_code.setdefault((module, name), place)
    if not place.file and type(wrapped := getattr(f, "__wrapped__", None)) is FunctionType:
        place = place if is_library(wrapped.__module__) else definition_of(wrapped)

    if module.startswith(("random", "_random", "numpy.random")):
        walk.obstacles.append(Obstacle(place, *DRAWS, certain=False))
    elif type(f) is np.ufunc and getattr(np, name, None) is not f:
        walk.opaque(place, f"`{place.name}`, a ufunc from np.frompyfunc or from another library")
    elif hasattr(f, "cache_info") or hasattr(f, "dispatch"):
        walk.opaque(place, f"`{name}`, under functools.{'cache' if hasattr(f, 'cache_info') else 'singledispatch'}")
    elif not is_library(module) or not is_pure(module, name):
        walk.opaque(place, f"`{name}`" if module in ("builtins", "None") else f"`{name}` from {module}")
    elif name in REFLECTIVE:
        walk.reflect(place)
    elif module.lstrip("_") in ("operator", "heapq") or name.startswith(("insort", "put", "copyto", "fill")):
        walk.writes = True
    elif f is type or (module, name) == ("dataclasses", "replace"):
        walk.may_call(CONSTRUCTORS + FORMATTERS, place)
    if _MAKES_TEXT.search(f"{module}.{name}") or name in ("mod", "imod"):
        walk.may_call(FORMATTERS, place)
    if module in ("copy", "dataclasses"):
        walk.mention(Place("parameters"))  # a copy reads every attribute, as parameters() does


def visit_function(walk: Walk, f: FunctionType, place: Place) -> None:
    module = f.__globals__.get("__name__")
    if not is_library(module):
        return _visit_users_function(walk, f, place)
    visit_library_function(walk, f, place)
    if module == "nanobrain.nn.layers":
        for name in f.__code__.co_names:
            if name not in REFLECTIVE and name not in NEURON_LABELS:  # those matter only to code that reads labels
                walk.mention(Place(name))
    elif not str(module).startswith("nanobrain."):
        walk.reach_all([read_cell(cell) for cell in f.__closure__ or ()], place)  # it may wrap a user's function


def _visit_users_function(walk: Walk, f: FunctionType, place: Place) -> None:
    walk.has_user_code = True
    for name in ("__code__", "__defaults__", "__kwdefaults__"):
        walk.follow(partial(getattr, f, name), definition_of(f))
    visit_attributes(walk, f, place)
    found = mentions(f.__code__)
    walk.expects_absence |= found.expects_absence
    walk.writes |= found.writes
    walk.asks_identity = walk.asks_identity or found.asks_identity
    walk.catches = walk.catches or found.catches
    if found.matches_classes:
        walk.reflect(definition_of(f))
    if found.formats:
        walk.may_call(FORMATTERS, definition_of(f))
    for variable in found.variables:
        _visit_variable(walk, _reader(walk, f, variable), variable)
    for lookup in found.lookups:
        function, holder = _reader(walk, f, lookup.getattr), _reader(walk, f, lookup.holder)
        if function() is getattr and type(holder()) is ModuleType:
            walk.lookups.append((holder(), lookup.kept_in, lookup.holder.place))
        else:
            _visit_variable(walk, function, lookup.getattr)
            _visit_variable(walk, holder, lookup.holder)
    for attribute in found.attributes:
        walk.mention(attribute.place)
        if attribute.place.name == "grad" and not attribute.is_method:  # a gradient is a float, and cannot be called
            walk.grads.append((attribute.place, f if attribute.is_on_self else None))
    for text in found.texts:
        walk.texts.setdefault(text.name, text)
    for imported in found.imports:
        if imported.name not in sys.modules:
            walk.opaque(imported, f"`import {imported.name}`")
        walk.reach_all([sys.modules.get(imported.name), sys.modules.get(imported.name.split(".")[0])], imported)


def _reader(walk: Walk, f: FunctionType, variable: Variable) -> Reader:
    """What reads the variable. It joins the state once, however often the code names it."""
    name = variable.place.name
    readers: list[Reader] = [partial(f.__globals__.get, name, ABSENT)]
    if not variable.is_global:
        readers = [partial(read_cell, (f.__closure__ or ())[f.__code__.co_freevars.index(name)])]
    elif name not in f.__globals__:  # a global of this name might yet be made
        readers.append(partial(vars(builtins).get, name, ABSENT))
    if walk.is_new(f.__globals__ if variable.is_global else f, f"variable {name}"):
        walk.state.variables += [(read, variable.place) for read in readers]
    return readers[-1]


def _visit_variable(walk: Walk, read: Reader, variable: Variable) -> None:
    """Go through modules by name, so that `np.tanh` reaches one function and not all of NumPy."""
    place, attributes = variable.place, list(variable.attributes)
    while attributes and issubclass(type(module := read()), ModuleType):
        name = attributes.pop(0)
        place = place._replace(name=f"{place.name}.{name}")
        read = member_reader(walk, module, name, place)
        if walk.is_new(module, f"variable {name}"):
            walk.state.variables.append((read, place))
    item = read()
    for i, name in enumerate(attributes):
        walk.mention(place._replace(name=name))
        is_method = variable.ends_in_method and i == len(attributes) - 1
        if name == "grad" and not is_method and (i or issubclass(type(item), Value)):
            walk.grads.append((place._replace(name=name), None))
    if attributes and issubclass(type(item), type) and not is_library(item.__module__):
        walk.kinds.add(item)
        visit_class(walk, item, place)  # `Settings.rate` constructs nothing
    elif variable.called_bare and getattr(item, "__name__", "") in ("Random", "RandomState", "default_rng"):
        walk.obstacles.append(Obstacle(place, *DRAWS, certain="__init__" not in walk.names))
    else:
        walk.reach(item, place)


def member_reader(walk: Walk, module: ModuleType, name: str, place: Place) -> Reader:
    if is_library(module.__name__) and name not in vars(module):
        return partial(getattr, module, name, ABSENT)  # it loads on first use
    if name.startswith("__") or (name not in vars(module) and "__getattr__" in vars(module)):
        walk.opaque(place, f"`{place.name}`")
    return partial(vars(module).get, name, ABSENT)


def visit_module(walk: Walk, module: ModuleType, place: Place) -> None:
    """A module that is passed around, or written to. A library's members wait until all the names are known."""
    walk.state.containers.append((vars(module).keys(), place))
    if is_library(module.__name__):
        return walk.libraries.append((module, place))
    for name in list(vars(module)):
        if not name.startswith("__"):
            walk.offer(name, member_reader(walk, module, name, place))
            walk.owned.add(name)
