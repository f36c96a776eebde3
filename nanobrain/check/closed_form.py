"""`check_closed_form`: the engine's gradients beside those derived by hand."""

import math
from collections import defaultdict
from typing import Any

from ..core.ieee import is_real
from ..core.sequences import listed
from ..core.value import Value, as_value
from ..nn.layers import MLP, Layer, Neuron, neurons_by_layer
from ..nn.losses import mse
from . import formulas
from .report import Entry, Report, automatic, close

ABSOLUTE, RELATIVE = 1e-12, 1e-9


def check_closed_form(model: Neuron | Layer | MLP, x: Any, y: Any) -> Report:
    """Compare the gradients of `mse(model(x), y)`, for one sample, with the closed-form chain rule.

    For a Neuron the table shows the three factors. `.grad` is left as it was.
    """
    grid = neurons_by_layer(model)
    activations = [str(neurons[0].activation) for neurons in grid]
    if any(
        n.activation != f or f not in formulas.ACTIVATIONS for ns, f in zip(grid, activations, strict=True) for n in ns
    ):
        raise ValueError("closed forms need one built-in activation in each layer; use gradcheck for your own")
    row, targets = _numbers(x), _numbers(y)
    loss = mse(model(row), targets)

    headings: tuple[str, ...] = ("closed form", "automatic")
    if isinstance(model, Neuron):
        headings = ("dL/da", "da/dz", "dz/dw", *headings)
        factors = formulas.neuron_factors([w.data for w in model.w], model.b.data, activations[0], row, targets[0])
        by_hand = [math.prod(three) for three in factors]
    else:
        layers = [
            ([[w.data for w in n.w] for n in ns], [n.b.data for n in ns], f)
            for ns, f in zip(grid, activations, strict=True)
        ]
        by_hand = formulas.delta_rule(layers, row, targets)
        factors = [[]] * len(by_hand)

    uses: dict[Value, list[int]] = defaultdict(list)  # a weight that is tied has several
    for i, p in enumerate(p for neurons in grid for n in neurons for p in (*n.w, n.b)):
        uses[p].append(i)
    named = model.named_parameters()
    entries = []
    for (name, p), g in zip(named, automatic(loss, [p for _, p in named]), strict=True):
        expected = sum(by_hand[i] for i in uses[p])
        numbers = (*factors[uses[p][0] if uses[p] else 0], expected, g)
        entries.append(Entry(name, numbers, abs(g - expected), close(g, expected, ABSOLUTE, RELATIVE)))
    return Report(headings, entries)


def _numbers(x: Any) -> list[float]:
    return [as_value(v).data for v in ([x] if isinstance(x, Value) or is_real(x) else listed(x, "check_closed_form"))]
