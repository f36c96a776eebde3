"""Finding the neurons in a graph. A neuron makes z = dot(ws, xs) + b and then its activation, and labels both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core import ops, wide
from ..core.value import Value
from .record import SQUASHERS


class Use(NamedTuple):
    """One sample's way through a neuron."""

    dot: Value
    z: Value
    activation: list[Value]  # the nodes after z, up to the output

    @property
    def output(self) -> Value:
        return self.activation[-1] if self.activation else self.z


@dataclass(eq=False)
class Unit:
    """One neuron, over all the samples that went through it."""

    layer: int
    uses: list[Use] = field(default_factory=list)


def find_units(nodes: Sequence[Value]) -> dict[Value, Unit]:
    """The neuron that each node and parameter belongs to, if it belongs to one. The nodes are in order of age."""
    inner = [v for v in nodes if v.inputs]
    units: dict[tuple[int, int], Unit] = {}  # by the serials of the first weight and the bias
    owner: dict[Value, Unit] = {}
    depth: dict[int, int] = {}  # by serial: the last layer on the way to an inner node
    for i, node in enumerate(inner):
        depth[node.serial] = max(depth.get(v.serial, 0) for v in node.inputs)
        if not _is_z(node):
            continue
        dot, bias = node.inputs
        ws, _ = wide.halves(dot.inputs)
        activation = _activation(node, (inner[j] for j in range(i + 1, len(inner))))
        made = [node, *activation]
        key = (ws[0].serial, bias.serial)
        if key not in units:
            units[key] = Unit(depth[node.serial] + 1)
            owner.update(dict.fromkeys(ws, units[key]))
        units[key].uses.append(Use(dot, node, activation))
        depth[node.serial] = units[key].layer  # so that a recurrent layer counts once
        owner.update((v, units[key]) for part in made for v in (part, *part.inputs))
    return owner


def _is_z(node: Value) -> bool:
    if node.op is not ops.add or not node.label:
        return False
    dot, bias = node.inputs
    return dot.op is wide.dot and not any(v.inputs for v in (*wide.halves(dot.inputs)[0], bias))


def _activation(z: Value, later: Iterable[Value]) -> list[Value]:
    """The nodes that take z to the neuron's output. There are none if it is linear, or if there is no telling."""
    made: list[Value] = []
    known = {z.serial}
    for node in later:
        if not all(v.serial in known if v.inputs else v.op is not ops.INPUT for v in node.inputs):
            break  # an activation uses only z, plain numbers and parameters
        made.append(node)
        known.add(node.serial)
        if node.label:
            is_renamed = node.op in SQUASHERS and node.inputs[0] is z
            return made if is_renamed or node.label == "a" + str(z.label)[1:] else []
    return []
