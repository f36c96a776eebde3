"""The walk through data: containers, objects, arrays and generators."""

import pickle
import random
import weakref
from collections import defaultdict
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from ..core.op import Op
from ..core.value import Value
from ..inspection import is_library, own_attributes
from ..nn.layers import MLP, NEURON_LABELS, Layer, Neuron
from ..nn.optim import Optimizer
from .objects import ATOMS, attributes_of, fingerprint, is_plain, is_written_in_c, items_of
from .obstacle import DRAWS, Obstacle, Place
from .walk import Walk

_NEURON = ("activation", *NEURON_LABELS, "w", "b")
_INERT = ("abc", "argparse", "builtins", "collections.abc", "types", "typing", "nanobrain")  # they read no attribute


def visit_instance(walk: Walk, item: Any, place: Place) -> None:
    kind = type(item)
    for view in items_of(item):
        if not isinstance(view, tuple | frozenset):
            walk.state.containers.append((view, place))
        walk.reach_all(view, place)
    if issubclass(kind, defaultdict):
        walk.reach(item.default_factory, place)
    if kind in (MLP, Layer, Neuron):
        _note_weakly(walk, item, place)
        return visit_attributes(walk, item, place)
    if not is_written_in_c(kind):
        walk.state.variables.append((partial(type, item), place))  # `item.__class__` can be assigned to
    if kind.__dictoffset__:
        has_hook = any("__getattribute__" in vars(base) for base in kind.__mro__[:-1])
        read = own_attributes if has_hook else vars  # which is quicker, but would run the hook
        walk.state.variables.append((partial(read, item), place))  # and so can `item.__dict__`
    if kind.__dictoffset__ or hasattr(kind, "__slots__"):
        visit_attributes(walk, item, place)


def _note_weakly(walk: Walk, model: Any, place: Place) -> None:
    """Its class and its `__dict__`. `predict` keeps the state of a built-in model, and must not keep that alive."""
    proxy = weakref.proxy(model)
    walk.state.variables += (partial(getattr, proxy, "__class__"), place), (partial(vars, proxy), place)


def visit_plain_neuron(walk: Walk, neuron: Any, place: Place) -> bool:
    """A model may have thousands. One with only what its constructor gave it is noted whole, 3 times as fast."""
    namespace = vars(neuron)
    if tuple(namespace) != _NEURON or tuple(map(type, namespace.values())) != (str, str, str, list, Value):
        return False
    walk.state.containers += (namespace.values(), place), (neuron.w, place)
    _note_weakly(walk, neuron, place)
    walk.objects.append((neuron, place))
    walk.owned.update(_NEURON)
    walk.reach_all([*neuron.w, neuron.b], place)
    return True


def visit_attributes(walk: Walk, item: Any, place: Place) -> None:
    kind, namespace = type(item), own_attributes(item)
    walk.objects.append((item, place))
    walk.state.containers.append((namespace.keys(), Place("__dict__")))
    if hasattr(kind, "__dataclass_fields__") or kind.__name__.endswith("Namespace"):
        walk.state.containers.append((namespace.values(), place))  # their == reads every field
    # A library's methods are not read, so they may use any attribute.
    unread = issubclass(kind, Op) or any(
        is_library(module := base.__module__) and not module.startswith(_INERT) for base in kind.__mro__
    )
    for name, read in attributes_of(item).items():
        if not issubclass(kind, Value):
            walk.owned.add(name)
        if issubclass(kind, Optimizer) and name in ("steps", "state"):
            read = partial(_moves_with_each_step, walk, name)
        if unread and name != "__objclass__":
            walk.follow(read, walk.names.get(name, place))
        else:
            walk.offer(name, read)


def _moves_with_each_step(walk: Walk, name: str) -> None:
    advice = "set a plain number from it in on_epoch"
    place = walk.names.get(name) or walk.reflection or Place(name)
    walk.obstacles.append(Obstacle(place, f"reads an optimiser's .{name}", advice, certain=name in walk.names))


def visit_array(walk: Walk, array: Any, place: Place) -> None:
    if type(array).__name__ not in ("ndarray", "ValueArray", "matrix"):
        return visit_foreign(walk, array, place)
    walk.state.digests.append((lambda: (array.shape, array.dtype, array.tobytes()), place))
    if array.dtype == object:
        walk.reach(tuple(array.flat), place)
    elif array.dtype.hasobject:
        walk.opaque(place, f"`{place.name}`, an array of records")


def visit_generator(walk: Walk, generator: Any, place: Place) -> None:
    """A generator is harmless so long as the program does not draw from it, and a draw shows in its state."""
    if type(generator) is random.Random:
        walk.state.digests.append((generator.getstate, place))
    elif type(generator) in (np.random.Generator, np.random.RandomState):
        walk.state.digests.append((partial(pickle.dumps, generator), place))
    else:
        walk.obstacles.append(Obstacle(place, *DRAWS, certain=False))
    walk.generators.add(place)


def visit_path(walk: Walk, kind: type) -> None:
    """A Path is only a name, until code mentions one of the methods that it adds to a PurePath."""

    def touches_files(name: str) -> None:
        walk.opaque(walk.names.get(name) or walk.reflection or Place(name), f"a Path's `.{name}`")

    for name in sorted(set(dir(kind)) - set(dir(PurePath))):
        if not name.startswith("_"):
            walk.offer(name, partial(touches_files, name))


def visit_foreign(walk: Walk, item: Any, place: Place) -> None:
    """An object that cannot be seen through, such as a DataFrame. If the user vouches for it, it may still change."""
    kind = type(item)
    walk.opaque(place, f"`{place.name}`, of type {kind.__module__}.{kind.__name__}")
    if walk.trusting and not hasattr(kind, "__next__"):  # files and iterators have no pickle, or a deprecated one
        first = fingerprint(item)
        if first is not None and fingerprint(item) == first:
            walk.state.digests.append((partial(fingerprint, item), place))


def hold_everything(walk: Walk, root: Any, place: Place) -> None:
    """`parameters()` looks in every attribute, though it calls and changes none."""
    todo = [root]
    while todo:
        item = todo.pop()
        if type(item) is np.ndarray and item.dtype == object:
            walk.state.digests.append((item.tobytes, place))
            todo.append(tuple(item.flat))
        elif is_plain(type(item)) and walk.is_new(item, "held"):
            for view in (*items_of(item), own_attributes(item).values()):
                walk.state.containers.append((view, place))
                if not set(map(type, view)) <= {Value, *ATOMS}:
                    todo += [x for x in view if type(x) is not Value and type(x) not in ATOMS]
