"""The picture of a computation graph, with a box for each node."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from ..core import ops
from ..core.value import Value
from ..explanation.nonfinite import Fault, first_fault
from ..explanation.record import Edge, Record, number
from ..explanation.route import is_number
from . import palette, style
from .style import Pen, escape, gradient_of

MOST_NODES, MOST_EDGES = 60, 200  # a larger graph is summarised
SUMMARY_NODES, SUMMARY_DEPTH = 16, 4
HEADINGS = {"·": "×", "^": "power", "peak": "max, detached"}  # symbols that are unclear on their own


def fits_whole(nodes: Sequence[Value]) -> bool:
    return len(nodes) <= MOST_NODES and sum(len(v.inputs) for v in nodes) <= MOST_EDGES


def draw_nodes(record: Record, nodes: Sequence[Value], direction: str) -> str:
    fault = fault_in(record)
    culprit = fault.node if fault else None
    shown = nodes if fits_whole(nodes) else _summary(record.root, nodes, culprit)
    ids = {v: f"n{i}" for i, v in enumerate(shown)}
    left_out = [v for v in nodes if v not in ids]
    edges = [edge for v in shown if v.inputs for edge in record.edges(v) if edge.source in ids]
    caption = [f"An arrow's number is a local derivative. {style.legend('gradient passed back')}."] if edges else []
    if len(edges) > MOST_EDGES:
        caption.append(f"Of {len(edges):,} edges, only one is drawn between any two nodes.")
        edges = list({(edge.source, edge.node): edge for edge in edges}.values())
    if left_out:
        caption.append(f"Of {len(nodes):,} nodes, those far from the output are only counted.")
    graph = style.new_graph(direction, caption, fault)

    pen = Pen(gradient_of(v) for v in shown if v.op is not ops.CONSTANT)
    for v in shown:
        graph.node(ids[v], node_box(record, [v], pen, v is culprit))
    for edge in edges:
        add_edge(graph, ids[edge.source], ids[edge.node], edge, pen)
    if left_out:
        graph.node("rest", census_box(left_out))
        hidden = set(left_out)
        used_unseen = {v for node in left_out for v in node.inputs if v.op is ops.PARAMETER}
        for v in shown:
            if not hidden.isdisjoint(v.inputs):
                graph.edge("rest", ids[v], style="dashed")
            if v in used_unseen or (v is not record.root and all(edge.source is not v for edge in edges)):
                graph.edge(ids[v], "rest", style="dashed")
    return str(graph.source)


def fault_in(record: Record) -> Fault | None:
    """The first nan or inf. It is looked for only if a value, or a gradient that is there, shows one."""
    suspect = not math.isfinite(sum(record.values.values()) + sum(v.grad for v in record.nodes))
    return first_fault(record) if suspect or len(record.nodes) <= MOST_NODES else None


def title(v: Value, name: str) -> tuple[str, str]:
    """A box's heading, and the kind of node that it is."""
    if not v.inputs:
        return style.heading(name, "" if name else v.op.name), v.op.name
    return style.heading(name, HEADINGS.get(v.op.symbol, v.op.symbol)), "inner"


def node_box(record: Record, uses: Sequence[Value], pen: Pen, at_fault: bool, heading: str = "") -> str:
    """The box of one node, or of the nodes that play one role in several rows of data."""
    v = uses[0]
    usual, kind = title(v, str(v.label))
    heading, value, g = heading or usual, number(record.values[v]), gradient_of(v)
    rows = [("value", value), ("grad", style.gradient_text(g))]
    if len(uses) > 1:
        grads = [grad for grad in map(gradient_of, uses) if grad is not None]
        value, g = style.span([record.values[use] for use in uses]), max(grads, key=abs, default=None)
        rows = [("value", value), ("grad", style.span(grads, tint=True) if grads else style.gradient_text(None))]
    if at_fault:
        return style.box(f"{heading}<BR/><B>first nan or inf</B>", rows, kind, palette.FAULT, 5)
    if is_number(v):
        return style.box(value, [], kind)
    return style.box(heading, rows, kind, style.colour(g), round(0.6 * pen.width(g) + 0.3))


def add_edge(graph: Any, tail: str, head: str, edge: Edge, pen: Pen) -> None:
    """An arrow that carries its local derivative, and is stroked by the gradient that passes along it."""
    if is_number(edge.source):
        graph.edge(tail, head, style="dashed")
    else:
        straight = "4" if edge.source.inputs else "1"
        graph.edge(tail, head, f" {number(edge.slope)} ", weight=straight, **pen.stroke(flow(edge)))


def flow(edge: Edge) -> float | None:
    upstream = gradient_of(edge.node)
    return None if upstream is None else ops.chain(upstream, edge.slope)


def census_box(nodes: Collection[Value]) -> str:
    """Says what a picture leaves out."""
    counts = Counter(v.op.name for v in nodes).most_common()
    rows = [(escape(name), f"{n:,}") for name, n in counts[:5]]
    rows += [("other", f"{sum(n for _, n in counts[5:]):,}")] * (len(counts) > 5)
    return style.box(f"<I>{len(nodes):,} more nodes</I>", rows, "constant", palette.GREY)


def _summary(root: Value, nodes: Sequence[Value], culprit: Value | None) -> list[Value]:
    """The nodes nearest the output, the first nan, and the parameters if they are few."""
    allowed, depths = set(nodes), {root: 0}
    queue = [root]
    for node in queue:
        for v in style.shortened(node.inputs) if depths[node] < SUMMARY_DEPTH else ():
            if v is not None and v in allowed and v not in depths and len(queue) < SUMMARY_NODES:
                depths[v] = depths[node] + 1
                queue.append(v)
    parameters = [v for v in nodes if v.op is ops.PARAMETER]
    wanted = set(parameters if len(parameters) <= style.WIDEST_LAYER else ())
    return queue + [v for v in nodes if (v is culprit or v in wanted) and v not in depths]
