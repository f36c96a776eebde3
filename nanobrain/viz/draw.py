"""`draw`: choose the picture that suits a Value or a model."""

from ..core.graph import depending_on
from ..core.value import Value
from ..explanation.record import Record
from ..nn.layers import MLP, Layer, Neuron, neurons_by_layer
from ..nn.module import Module
from .graph import draw_nodes
from .grouped import Grouped, can_group
from .network import draw_network
from .picture import Picture
from .units import find_units

MOST_UNGROUPED = 40  # nodes in a network's graph


def draw(
    subject: Value | Module, *, direction: str = "LR", wrt: Value | None = None, edges: str = "weights"
) -> Picture:
    """Draw the graph behind a Value, or the layers of a Neuron, Layer or MLP.

    `direction` is "LR", "RL", "TB" or "BT". For a Value, `wrt=x` keeps only the paths from x to it.
    For a model, `edges` is "weights" or "gradients".
    """
    if isinstance(subject, Module):
        if not isinstance(subject, Neuron | Layer | MLP) or wrt is not None:
            raise TypeError("for a custom Module, or with wrt, draw an output or a loss: nb.draw(model(x))")
        return Picture(draw_network(neurons_by_layer(subject), edges, direction))

    record = Record(subject, "draw")
    record.require_one_value_each()
    nodes = record.nodes
    if wrt is not None:
        if not isinstance(wrt, Value) or wrt not in record.values:
            raise ValueError("wrt must be one of the Values that the output was computed from")
        on_path = depending_on([wrt], record.inner)
        nodes = [v for v in nodes if v.serial in on_path]
    if len(nodes) > MOST_UNGROUPED and can_group(owner := find_units(nodes)):
        return Picture(Grouped(record, nodes, owner, direction).graph.source)
    return Picture(draw_nodes(record, nodes, direction))
