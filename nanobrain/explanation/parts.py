"""Dividing a large graph among the parts of the models that made it.

A Value does not know its model. So a node goes to the part whose weights it uses, and any other node is grouped with
those that come after the same parts.
"""

import gc
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core import ops
from ..core.value import Value
from ..labels import subscript
from ..nn.module import Module
from ..nn.search import Search
from .units import find_units


@dataclass(eq=False)
class Part:
    """A Layer, or a named matrix, list or Value."""

    name: str
    shape: tuple[int, ...]
    weights: list[Value]  # row after row
    biases: list[Value] = field(default_factory=list)


@dataclass(eq=False)
class Stage:
    """The nodes that use the weights of these parts; or, with no parts, nodes that lie after the same ones."""

    parts: tuple[Part, ...]
    nodes: list[Value] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The names of its parts, or else its commonest ops."""
        commonest = (name for name, _ in Counter(v.op.name for v in self.nodes).most_common())
        names = [part.name for part in self.parts] or list(commonest)
        return ", ".join(names[:3] + ["…"] * (len(names) > 3))


def parts_of(model: Module, prefix: str = "") -> list[Part]:
    """The arrays of `state_dict()`, with a Layer's weights and biases together."""
    from ..nn.state_dict import weight_blocks  # which loads NumPy

    parts: dict[str, Part] = {}
    for name, (values, shape) in weight_blocks(model).items():
        owner, _, last = name.rpartition(".")
        twin = {"bias": "weight", "b": "w"}.get(last, "")
        if part := parts.get(f"{owner}.{twin}" if owner else twin):
            part.name, part.biases = (prefix + owner).rstrip(".") or type(model).__name__, values
        else:
            parts[name] = Part(prefix + name, shape, values)
    return list(parts.values())


class _Holder(NamedTuple):
    module: Module
    held: set[int]  # the serials of the wanted weights that it holds
    n_objects: int
    oldest: int  # the serial of its first weight, wanted or not


def models_behind(nodes: Iterable[Value]) -> list[Module]:
    """The outermost Modules that hold the parameters among these nodes, the oldest first."""
    wanted = {v.serial for v in nodes if v.op is ops.PARAMETER}
    # Asking the collector for the Modules that exist spares every Value a pointer to its model.
    modules = [item for item in gc.get_objects() if issubclass(type(item), Module)]
    holders = []
    for module in modules:
        found = Search(module, whole=True)
        if held := found.weight_serials() & wanted:
            holders.append(_Holder(module, held, len(found.visited), min(found.weight_serials())))
    # Of a wrapper and its only part, which hold the same weights, the wrapper reaches more objects.
    holders.sort(key=lambda holder: (-len(holder.held), -holder.n_objects, min(holder.held)))
    outermost, taken = [], set[int]()
    for holder in holders:
        if not holder.held <= taken:
            outermost.append(holder)
            taken |= holder.held
    return [holder.module for holder in sorted(outermost, key=lambda holder: holder.oldest)]


def parts_in(models: Sequence[Module]) -> list[Part]:
    """The parts of all these models, told apart by a prefix if there are several."""
    parts, kinds = [], [type(model).__name__ for model in models]
    for i, (model, kind) in enumerate(zip(models, kinds, strict=True), 1):
        name = kind + subscript(kinds[:i].count(kind)) if kinds.count(kind) > 1 else kind
        with suppress(TypeError, ValueError):  # its weights have no proper names, but its graph can still be shown
            parts += parts_of(model, f"{name}." if len(models) > 1 else "")
    return parts


def find_stages(nodes: Sequence[Value], parts: Sequence[Part]) -> dict[Value, Stage]:
    """The stage of each computed node. The nodes are in order of age."""
    holder = {w.serial: i for i, part in enumerate(parts) for w in (*part.weights, *part.biases)}
    units = find_units(nodes)
    stages: dict[tuple[frozenset[int], frozenset[int]], Stage] = {}
    after: dict[int, frozenset[int]] = {}  # by serial: the nearest parts on the way to a node, or else its own
    found = {}
    for node in (v for v in nodes if v.inputs):
        used = units[node].uses[0].dot.inputs if node in units else node.inputs  # an activation is its neuron's
        own = frozenset(holder[v.serial] for v in used if v.serial in holder)
        after[node.serial] = own or frozenset().union(*(after.get(v.serial, ()) for v in node.inputs))
        found[node] = stages.setdefault((own, after[node.serial]), Stage(tuple(parts[i] for i in sorted(own))))
        found[node].nodes.append(node)
    return found


def norm(numbers: Iterable[float]) -> float:
    """The size of a gradient with many entries: the root of the sum of their squares."""
    return math.hypot(*numbers)
