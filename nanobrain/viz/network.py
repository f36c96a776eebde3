"""The picture of a model: layers, neurons, and its weights or their gradients on the edges."""

from itertools import pairwise

from ..core.value import Value
from ..explanation.record import number
from ..labels import subscript
from ..nn.layers import Neuron
from . import palette, style
from .style import Pen, escape, gradient_of

MOST_LABELLED_EDGES = 16  # between two layers; with more, the numbers would overlap
MOST_LAYERS = 40


def draw_network(grid: list[list[Neuron]], edges: str, direction: str) -> str:
    if edges not in ("weights", "gradients"):
        raise ValueError(f'edges must be "weights" or "gradients", got {edges!r}')

    def quantity(p: Value) -> float | None:
        return p.data if edges == "weights" else gradient_of(p)

    def text(p: Value) -> str:
        x = quantity(p)
        return "none yet" if x is None else number(float(f"{x:.3g}"))

    widths = [len(grid[0][0].w), *map(len, grid[:MOST_LAYERS])]
    visible = [style.shortened(range(width)) for width in widths]
    wires = [
        (layer, i, j, grid[layer - 1][j].w[i])
        for layer in range(1, len(widths))
        for j in visible[layer]
        for i in visible[layer - 1]
        if i is not None and j is not None
    ]
    inside = "bias" if edges == "weights" else "bias's gradient"
    caption = [f"{style.legend(edges[:-1])}. Each neuron shows its {inside}."]
    if all(quantity(w) is None for *_, w in wires):
        caption.append("There are no gradients yet: call backward() on a loss first.")
    if len(grid) > MOST_LAYERS:
        caption.append(f"Showing the first {MOST_LAYERS} of {len(grid):,} layers.")
    graph = style.new_graph(direction, caption, layout="neato", splines="line", outputorder="edgesfirst")

    upright = direction in ("LR", "RL")  # whether a layer is a column

    def place(layer: float, offset: float) -> str:
        """A position in inches, pinned: the layout is a plain grid, which Graphviz would only disturb."""
        along = layer * (2.9 if upright else 1.9) * (1 if direction in ("LR", "BT") else -1)
        return f"{along:.3f},{-offset:.3f}!" if upright else f"{offset:.3f},{along:.3f}!"

    gap = (1.0 if upright else 2.9) if any(a * b <= MOST_LABELLED_EDGES for a, b in pairwise(widths)) else 0.8
    offsets = [{j: (k - (len(shown) - 1) / 2) * gap for k, j in enumerate(shown)} for shown in visible]
    top = min(min(column.values()) for column in offsets) - (0.65 if upright else 1.0)
    circle = {"shape": "circle", "style": "filled", "width": "0.66", "fixedsize": "true", "color": palette.GREY}
    for layer, width in enumerate(widths):
        heading = _heading(layer, grid[layer - 1]) if layer else style.counted(width, "input")
        graph.node(f"title{layer}", f"<{heading}>", pos=place(layer, top))
        for j, offset in offsets[layer].items():
            name, pos = f"n{layer}_{j}", place(layer, offset)
            if j is None:
                graph.node(name, f"{width - len(visible[layer]) + 1:,} more", pos=pos, fontcolor=palette.GREY)
            elif layer:
                bias = text(grid[layer - 1][j].b)
                graph.node(name, bias, pos=pos, fillcolor=palette.FILLS["parameter"], fontsize="9.5", **circle)
            else:
                graph.node(name, f"x{subscript(j + 1)}", pos=pos, fillcolor=palette.FILLS["input"], **circle)

    pen = Pen(quantity(w) for *_, w in wires)
    for layer, i, j, w in wires:
        stroke = pen.stroke(quantity(w))
        graph.edge(f"n{layer - 1}_{i}", f"n{layer}_{j}", arrowhead="none", tooltip=text(w), **stroke)
        if widths[layer - 1] * widths[layer] <= MOST_LABELLED_EDGES and quantity(w) is not None:
            # Near the wider layer, and at this share of the way, no two numbers meet.
            share = 0.21 if widths[layer - 1] <= widths[layer] else 0.79
            pos = place(layer - share, share * offsets[layer - 1][i] + (1 - share) * offsets[layer][j])
            look = {"style": "filled", "fillcolor": "white", "fontcolor": stroke["color"], "fontsize": "10.5"}
            graph.node(f"w{layer}_{i}_{j}", text(w), pos=pos, **look)
    return str(graph.source)


def _heading(layer: int, neurons: list[Neuron]) -> str:
    f = neurons[0].activation
    return f"<B>layer {layer}</B><BR/>{len(neurons):,} × {escape(getattr(f, '__name__', str(f)))}"
