"""The picture of a large graph, with a box for each part of the model and for what lies between the parts."""

from collections import defaultdict
from collections.abc import Sequence

from ..core import ops, wide
from ..core.value import Value
from ..explanation.parts import Part, Stage, find_stages, norm
from ..explanation.record import Record
from . import palette, style
from .graph import fault_in, flow, node_box
from .heatmap import shape_text
from .style import Pen, gradient_of

MOST_STAGES = 40


def draw_stages(record: Record, nodes: Sequence[Value], parts: Sequence[Part], direction: str) -> str:
    fault, shown = fault_in(record), set(nodes)
    stages = {v: stage for v, stage in find_stages(record.nodes, parts).items() if v in shown}
    order = list(dict.fromkeys(stages.values()))
    caption = [
        f"{len(nodes):,} nodes, grouped by the part of the model that made them.",
        "An arrow carries the size of the gradient that goes back along it: the root of the sum of squares.",
    ]
    graph = style.new_graph(direction, caption, fault, nodesep="0.35", ranksep="0.15")

    middle = order[MOST_STAGES // 2 : -MOST_STAGES // 2]  # empty, unless there are too many
    ids = {stage: f"s{i}" for i, stage in enumerate(order)} | dict.fromkeys(middle, "rest")
    box_of = {v: ids[stage] for v, stage in stages.items()} | {v: "inputs" for v in nodes if v.op is ops.INPUT}
    box_of[record.root] = "output"
    for stage in order:
        if members := [v for v in stage.nodes if box_of.get(v) == ids[stage] != "rest"]:
            graph.node(ids[stage], _box(stage, len(members), fault is not None and fault.node in set(members)))
    if middle:
        graph.node("rest", style.box(f"<I>{len(middle):,} more groups</I>", [], "constant", palette.GREY))
    if n_inputs := sum(v.op is ops.INPUT for v in nodes):
        graph.node("inputs", style.box("inputs and targets", [("values", f"{n_inputs:,}")], "input"))
    with graph.subgraph(graph_attr={"rank": "sink"}) as end:
        end.node("output", node_box(record, [record.root], Pen([]), fault is not None and fault.node is record.root))

    weighted_sums = {v for v, stage in stages.items() if stage.parts and v.op is wide.dot and box_of[v] != "rest"}
    sizes = _gradient_sizes(record, box_of, weighted_sums)
    pen = Pen(sizes.values())
    for (tail, head), size in sizes.items():
        label = "" if size is None or tail == "inputs" else f"  {style.brief(size)} "
        colour = style.colour(size or None).replace(palette.POSITIVE, palette.GREY)  # a size has no sign
        look = {"style": "dashed"} if tail == "inputs" else pen.stroke(size) | {"color": colour}
        graph.edge(tail, head, label, **look)
    return str(graph.source)


def _box(stage: Stage, n_nodes: int, at_fault: bool) -> str:
    heading, rows = style.heading("", stage.name), [("nodes", f"{n_nodes:,}")]
    if parts := stage.parts:
        grads = [g for part in parts for w in (*part.weights, *part.biases) if (g := gradient_of(w)) is not None]
        heading = style.heading(stage.name, "")
        rows[:0] = [("shape", shape_text(parts[0]))] * (len(parts) == 1)
        rows.append(("weights' grad", style.brief(norm(grads)) if grads else style.gradient_text(None)))
    heading, kind = f"&nbsp;{heading}&nbsp;", "parameter" if parts else "inner"
    rows = [(caption, f"{figure}&nbsp;") for caption, figure in rows]
    if at_fault:
        return style.box(f"{heading}<BR/><B>first nan or inf</B>", rows, kind, palette.FAULT, 5)
    return style.box(heading, rows, kind)


def _gradient_sizes(
    record: Record, box_of: dict[Value, str], weighted_sums: set[Value]
) -> dict[tuple[str, str], float | None]:
    """For each arrow, the size of what the nodes in its head add to the gradients of those in its tail."""
    received: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    for node, head in box_of.items():
        for edge in record.edges(node):
            tail = box_of.get(edge.source)
            if tail and (tail != head or node in weighted_sums):  # a recurrent layer has an arrow to itself
                sums = received[tail, head]
                if (amount := flow(edge)) is not None:
                    sums[edge.source.serial] = sums.get(edge.source.serial, 0.0) + amount
    return {arrow: norm(sums.values()) if sums else None for arrow, sums in received.items()}
