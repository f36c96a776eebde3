"""The picture of a network's graph, with a box for each neuron and a frame for each layer."""

from collections.abc import Sequence
from typing import Any

from ..core import wide
from ..core.value import Value
from ..explanation.record import Record
from . import palette, style
from .graph import add_edge, census_box, fault_caption, fault_in, flow, node_box
from .style import Pen, gradient_of
from .units import Unit

MOST_LOOSE_NODES = 10  # outside the neurons; more go into one box
MOST_LAYERS = 12
SIDES = {"LR": (":e", ":w"), "RL": (":w", ":e"), "TB": (":s", ":n"), "BT": (":n", ":s")}  # arrows leave, arrive


def can_group(owner: dict[Value, Unit]) -> bool:
    units = set(owner.values())
    return len(units) > 1 and max(unit.layer for unit in units) <= MOST_LAYERS


class Grouped:
    """Builds the picture. `ids` gives the box that stands for each Unit, and for each Value outside them."""

    def __init__(self, record: Record, nodes: Sequence[Value], owner: dict[Value, Unit], direction: str) -> None:
        self.record, self.owner = record, owner
        self.units = list(dict.fromkeys(owner.values()))
        fault, uses = fault_in(record), max(len(unit.dots) for unit in self.units)
        self.culprit = owner.get(fault.node, fault.node) if fault else None
        caption = [f"{len(nodes):,} nodes, grouped by layer and neuron. {style.legend('gradient')}."]
        if uses > 1:
            caption.append(f"A neuron is used up to {uses:,} times. Its box and its arrows show the first use.")
        self.graph = style.new_graph(direction, caption + fault_caption(fault), splines="line")
        self._sides = SIDES[direction]
        self._upright = direction in ("LR", "RL")

        fed = set().union(*(_xs(dot) for unit in self.units for dot in unit.dots))
        first = set().union(*(_xs(unit.dots[0]) for unit in self.units))
        inputs = [v for v in nodes if not v.inputs and v in first and v not in owner]
        loose = [v for v in nodes if v not in owner and (v.inputs or v not in fed)]
        shown = [v for v in loose if len(loose) <= MOST_LOOSE_NODES or v is record.root or v is self.culprit]
        self.pen = Pen(map(gradient_of, [*shown, *inputs, *(unit.output for unit in self.units)]))

        self.ids: dict[Any, str] = dict.fromkeys(loose, "rest")
        self._add_column(0, inputs)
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
        if isinstance(member, Value):
            return node_box(self.record, member, self.pen, member is self.culprit)
        # The last op alone would misname an activation that takes several, such as z · σ(z).
        kind = "custom" if member.activation else "linear"
        heading = "" if len(member.activation) == 1 else style.heading(str(member.output.label), kind)
        return node_box(self.record, member.output, self.pen, member is self.culprit, heading)

    def _add_edges(self, loose: list[Value]) -> None:
        """An arrow between two boxes shows its gradient. Those to or from a summary are merged, and dashed."""
        dashed: dict[tuple[str, str], None] = {}
        heads = {self.ids[unit]: unit.dots[0] for unit in self.units}  # one stands for all in a summary
        for node in [*heads.values(), *(v for v in loose if v.inputs)]:
            head, in_unit = self._box_of(node), node in self.owner
            edges = self.record.edges(node)
            for edge in wide.halves(edges)[1] if in_unit else edges:
                tail = self._box_of(edge.source)
                if not tail or tail.endswith(("more", "rest")) or head.endswith(("more", "rest")):
                    dashed[tail, head] = None
                elif in_unit or (":" in tail and len(node.inputs) > 2):  # numbers would lie across the lines
                    self.graph.edge(*self._ends(tail, head), arrowsize="0.4", minlen="3", **self.pen.stroke(flow(edge)))
                else:
                    add_edge(self.graph, *self._ends(tail, head), edge, self.pen)
        for tail, head in dashed:
            if tail not in ("", head):
                self.graph.edge(*self._ends(tail, head), style="dashed", arrowsize="0.4")

    def _ends(self, tail: str, head: str) -> tuple[str, str]:
        return tail + self._sides[0] * (":" in tail), head + self._sides[1] * (":" in head)

    def _box_of(self, v: Value) -> str:
        return self.ids.get(self.owner.get(v, v), "")


def _xs(dot: Value) -> Sequence[Value]:
    return wide.halves(dot.inputs)[1]
