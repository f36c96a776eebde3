"""The picture of a network's graph, with a box for each neuron and a frame for each layer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..core import wide
from ..core.value import Value
from ..explanation.parts import norm
from ..explanation.record import Record
from ..explanation.units import Unit
from . import palette, style
from .graph import add_edge, census_box, fault_in, flow, node_box
from .style import Pen, gradient_of

MOST_LOOSE_NODES = 10  # outside the neurons; more go into one box
MOST_LAYERS = 12
SIDES = {"LR": (":e", ":w"), "RL": (":w", ":e"), "TB": (":s", ":n"), "BT": (":n", ":s")}  # arrows leave, arrive


def can_group(owner: dict[Value, Unit]) -> bool:
    units = set(owner.values())
    return sum(len(unit.uses) for unit in units) > 1 and max(unit.layer for unit in units) <= MOST_LAYERS


class Grouped:
    """Builds the picture. `ids` gives the box that stands for each Unit, and for each Value outside them."""

    def __init__(self, record: Record, nodes: Sequence[Value], owner: dict[Value, Unit], direction: str) -> None:
        self.record, self.owner = record, owner
        self.units = list(dict.fromkeys(owner.values()))
        fault, uses = fault_in(record), max(len(unit.uses) for unit in self.units)
        self.culprit = owner.get(fault.node, fault.node) if fault else None
        caption = [f"{len(nodes):,} nodes, grouped by layer and neuron. {style.legend('gradient')}."]
        if uses > 1:
            caption.append(f"Each neuron is used up to {uses:,} times, and its box gives the range over all of them.")
            caption.append("An arrow's thickness takes in every use, and its colour is that of their sum.")
        self.graph = style.new_graph(direction, caption, fault, splines="line")
        self._sides = SIDES[direction]
        self._upright = direction in ("LR", "RL")

        # The box of an input of the first row stands for the inputs in that place in every row.
        self.rows: dict[Value, list[Value]] = {}
        for unit in self.units:
            for column in zip(*(_xs(use.dot) for use in unit.uses), strict=True):
                if leaves := [v for v in column if not v.inputs and v not in owner]:
                    self.rows.setdefault(leaves[0], leaves)
        fed = set().union(*self.rows.values())
        inputs = [v for v in nodes if v in self.rows]
        loose = [v for v in nodes if v not in owner and (v.inputs or v not in fed)]
        shown = [v for v in loose if len(loose) <= MOST_LOOSE_NODES or v is record.root or v is self.culprit]
        self.pen = Pen(map(gradient_of, [*shown, *inputs, *(use.output for unit in self.units for use in unit.uses)]))

        self.ids: dict[Any, str] = dict.fromkeys(loose, "rest")
        self._add_column(0, inputs)
        self.ids |= {v: self.ids[first] for first in inputs for v in self.rows[first] if v not in self.ids}
        for layer in sorted({unit.layer for unit in self.units}):
            self._add_column(layer, [unit for unit in self.units if unit.layer == layer])
        for i, v in enumerate(shown):
            self.ids[v] = f"n{i}"
            self.graph.node(self.ids[v], self._box(v))
        if len(shown) < len(loose):
            self.graph.node("rest", census_box([v for v in loose if self.ids[v] == "rest"]))
        self._add_edges(loose)

    def _add_column(self, layer: int, members: Sequence[Any]) -> None:
        """A layer is one table with a port for each member, which keeps them in order."""
        if not members:
            return
        visible = style.shortened(members)
        visible += [m for m in members if m is self.culprit and all(m is not other for other in visible)]
        self.ids |= dict.fromkeys(members, f"layer{layer}:more")
        cells = [f"<TD>layer {layer}<BR/>{style.counted(len(members), 'neuron')}</TD>" if layer else "<TD>inputs</TD>"]
        for i, member in enumerate(visible):
            if member is None:
                cells.append(f'<TD PORT="more"><I>{len(members) - len(visible) + 1:,} more</I></TD>')
            else:
                self.ids[member] = f"layer{layer}:n{i}"
                cells.append(f'<TD PORT="n{i}">{self._box(member)[1:-1]}</TD>')
        rows = "<TR>" + ("</TR><TR>" if self._upright else "").join(cells) + "</TR>"
        frame = f'STYLE="ROUNDED" COLOR="{palette.FAINT}" CELLBORDER="0" CELLPADDING="0" CELLSPACING="6"'
        self.graph.node(f"layer{layer}", f"<<TABLE {frame}>{rows}</TABLE>>")

    def _box(self, member: Value | Unit) -> str:
        values, heading = self.rows.get(member, [member]) if isinstance(member, Value) else [], ""
        if isinstance(member, Unit):
            values = [use.output for use in member.uses]
            if not all(use.activation for use in member.uses):  # it is linear, or a loss went round its sigmoid
                values = [use.z for use in member.uses]
                heading = style.heading(str(values[0].label), "w·x + b")
            elif len(member.uses[0].activation) > 1:  # its last op alone would misname it, as with z · σ(z)
                heading = style.heading(str(values[0].label), "custom")
        return node_box(self.record, values, self.pen, member is self.culprit, heading)

    def _add_edges(self, loose: list[Value]) -> None:
        """An arrow between two boxes shows its gradient. Those to or from a summary are merged, and dashed."""
        dashed: dict[tuple[str, str], None] = {}
        flows: dict[tuple[str, str], list[float | None]] = defaultdict(list)
        heads = {self.ids[unit]: unit for unit in self.units}  # one stands for all in a summary
        for node in [*(use.dot for unit in heads.values() for use in unit.uses), *(v for v in loose if v.inputs)]:
            head, in_unit = self._box_of(node), node in self.owner
            edges = self.record.edges(node)
            takes_a_layer = any(":" in self._box_of(v) for v in node.inputs)
            for edge in wide.halves(edges)[1] if in_unit else edges:
                tail = self._box_of(edge.source)
                if not tail or tail.endswith(("more", "rest")) or head.endswith(("more", "rest")):
                    dashed[tail, head] = None
                elif in_unit or (len(node.inputs) > 2 and takes_a_layer):  # numbers would lie across the lines
                    flows[tail, head].append(flow(edge))
                else:
                    add_edge(self.graph, *self._ends(tail, head), edge, self.pen)
        sizes = {arrow: _overall(amounts) for arrow, amounts in flows.items()}
        pen = Pen(sizes.values())  # of their own: beside the loss's gradient of 1, a trained net's are all tiny
        for arrow, size in sizes.items():
            self.graph.edge(*self._ends(*arrow), arrowsize="0.4", minlen="3", **pen.stroke(size))
        for tail, head in dashed:
            if tail not in ("", head):
                self.graph.edge(*self._ends(tail, head), style="dashed", arrowsize="0.4")

    def _ends(self, tail: str, head: str) -> tuple[str, str]:
        return tail + self._sides[0] * (":" in tail), head + self._sides[1] * (":" in head)

    def _box_of(self, v: Value) -> str:
        return self.ids.get(self.owner.get(v, v), "")


def _overall(amounts: list[float | None]) -> float | None:
    """Their size, which rows of opposite signs do not cancel, with the sign of their sum."""
    known = [x for x in amounts if x is not None]
    return math.copysign(norm(known), sum(known)) if known else None


def _xs(dot: Value) -> Sequence[Value]:
    return wide.halves(dot.inputs)[1]
