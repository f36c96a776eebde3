"""The picture of a model: layers, neurons, and its weights or their gradients on the edges."""

from itertools import accumulate, pairwise

from ..core.value import Value
from ..labels import subscript
from ..nn.layers import MLP, Layer, Neuron, neurons_by_layer
from . import palette, style
from .style import Pen, escape, gradient_of

MOST_LABELLED_EDGES = 16  # between two layers; with more, the numbers would overlap
MOST_LAYERS = 40
CLEARING = {"style": "filled", "fillcolor": "white"}  # no line shows through the text


def is_network(model: object) -> bool:
    """Whether it is a Neuron, a Layer or an MLP, and has no weights beside those of its neurons."""
    if not isinstance(model, Neuron | Layer | MLP):
        return False
    return len(model.parameters()) <= sum(len(neuron.w) + 1 for layer in neurons_by_layer(model) for neuron in layer)


def draw_network(grid: list[list[Neuron]], edges: str, direction: str) -> str:
    def quantity(p: Value) -> float | None:
        return p.data if edges == "weights" else gradient_of(p)

    def text(p: Value) -> str:
        x = quantity(p)
        return "none yet" if x is None else style.brief(x)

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
        caption.append(style.NO_GRADIENTS)
    if len(grid) > MOST_LAYERS:
        caption.append(f"Showing the first {MOST_LAYERS} of {len(grid):,} layers.")
    graph = style.new_graph(direction, caption, layout="neato", splines="line", outputorder="edgesfirst")

    upright = direction in ("LR", "RL")  # whether a layer is a column

    # A number stands on its edge near the wider layer. At this share of the way, a layer's numbers are evenly spaced.
    shares = [1 / (min(a, b) + 1) if a * b <= MOST_LABELLED_EDGES else 0.5 for a, b in pairwise(widths)]
    lengths = [max(2.0, 0.95 / share) if upright else max(1.7, 0.45 / share) for share in shares]
    starts = [0.0, *accumulate(lengths)]
    gap = max(0.62, 0.23 / min(shares)) if upright else max(1.05, 0.95 / min(shares))

    def place(along: float, offset: float) -> str:
        """A position in inches, pinned: the layout is a plain grid, which Graphviz would only disturb."""
        along *= 1 if direction in ("LR", "BT") else -1
        return f"{along:.3f},{-offset:.3f}!" if upright else f"{offset:.3f},{along:.3f}!"

    offsets = [{j: (k - (len(shown) - 1) / 2) * gap for k, j in enumerate(shown)} for shown in visible]
    top = min(min(column.values()) for column in offsets) - (0.6 if upright else 1.2)
    pill = {"shape": "box", "style": "filled,rounded", "height": "0.4", "fixedsize": "true", "color": palette.GREY}
    for layer, width in enumerate(widths):
        heading = _heading(layer, grid[layer - 1]) if layer else style.counted(width, "input")
        graph.node(f"title{layer}", f"<{heading}>", pos=place(starts[layer], top))
        for j, offset in offsets[layer].items():
            name, pos = f"n{layer}_{j}", place(starts[layer], offset)
            if j is None:
                graph.node(
                    name, f"{width - len(visible[layer]) + 1:,} more", pos=pos, fontcolor=palette.GREY, **CLEARING
                )
            elif layer:
                bias = text(grid[layer - 1][j].b)
                graph.node(
                    name, bias, pos=pos, fillcolor=palette.FILLS["parameter"], fontsize="11", width="0.94", **pill
                )
            else:
                graph.node(name, f"x{subscript(j + 1)}", pos=pos, fillcolor=palette.FILLS["input"], width="0.6", **pill)

    pen = Pen(quantity(w) for *_, w in wires)
    for layer, i, j, w in wires:
        stroke = pen.stroke(quantity(w))
        graph.edge(f"n{layer - 1}_{i}", f"n{layer}_{j}", arrowhead="none", tooltip=text(w), **stroke)
        if widths[layer - 1] * widths[layer] <= MOST_LABELLED_EDGES and quantity(w) is not None:
            share = shares[layer - 1] if widths[layer - 1] <= widths[layer] else 1 - shares[layer - 1]
            offset = share * offsets[layer - 1][i] + (1 - share) * offsets[layer][j]
            pos = place(starts[layer] - share * lengths[layer - 1], offset)
            # The spaces keep the line from running into the number, where it would pass for a minus.
            graph.node(
                f"w{layer}_{i}_{j}", f" {text(w)} ", pos=pos, fontcolor=stroke["color"], fontsize="11", **CLEARING
            )
    return str(graph.source)


def _heading(layer: int, neurons: list[Neuron]) -> str:
    f = neurons[0].activation
    return f"<B>layer {layer}</B><BR/>{len(neurons):,} × {escape(getattr(f, '__name__', str(f)))}"
