"""`draw`: choose the picture that suits a Value or a model."""

from ..core.graph import depending_on
from ..core.value import Value
from ..explanation.parts import models_behind, parts_in, parts_of
from ..explanation.record import Record
from ..explanation.units import find_units
from ..nn.layers import neurons_by_layer
from ..nn.module import Module
from .graph import draw_nodes, fits_whole
from .grouped import Grouped, can_group
from .heatmap import draw_parts
from .network import draw_network, is_network
from .picture import Picture
from .stages import draw_stages

MOST_UNGROUPED = 40  # nodes in a network's graph
MOST_COLUMNS = 8  # a deeper graph would be tiny if it ran across a window


def draw(
    subject: Value | Module, *, direction: str | None = None, wrt: Value | None = None, edges: str = "weights"
) -> Picture:
    """Draw the graph behind a Value, or the layers or parts of a Module.

    `direction` is "LR", "RL", "TB" or "BT"; by default a deep graph runs downwards. For a Value,
    `wrt=x` keeps only the paths from x to it.
    For a model, `edges` is "weights" or "gradients".
    """
    across, down = ("LR", "TB") if direction is None else (direction, direction)
    if isinstance(subject, Module):
        if wrt is not None:
            raise TypeError("with wrt, draw an output or a loss: nb.draw(model(x), wrt=w)")
        if edges not in ("weights", "gradients"):
            raise ValueError(f'edges must be "weights" or "gradients", got {edges!r}')
        if is_network(subject):
            return Picture(draw_network(neurons_by_layer(subject), edges, across))
        return Picture(draw_parts(type(subject).__name__, parts_of(subject), edges, across))

    record = Record(subject, "draw")
    record.require_one_value_each()
    nodes = record.nodes
    if wrt is not None:
        if not isinstance(wrt, Value) or wrt not in record.values:
            raise ValueError("wrt must be one of the Values that the output was computed from")
        on_path = depending_on([wrt], record.inner)
        nodes = [v for v in nodes if v.serial in on_path]
    if len(nodes) > MOST_UNGROUPED:
        owner = find_units(nodes)
        if not fits_whole(nodes):
            models = models_behind(record.nodes)
            # A loss that holds a derivative uses the weights outside their neurons too.
            strays = [v for node in nodes if node not in owner for v in node.inputs if v in owner and not v.inputs]
            is_plain = len(models) == 1 and is_network(models[0]) and can_group(owner) and not strays
            if not is_plain and (parts := parts_in(models)):
                return Picture(draw_stages(record, nodes, parts, down))
        if can_group(owner):
            return Picture(Grouped(record, nodes, owner, across).graph.source)
    return Picture(draw_nodes(record, nodes, down if _depth(nodes) > MOST_COLUMNS else across))


def _depth(nodes: list[Value]) -> int:
    depths: dict[int, int] = {}
    for node in nodes:
        depths[node.serial] = 1 + max((depths.get(v.serial, 0) for v in node.inputs), default=0)
    return max(depths.values())
