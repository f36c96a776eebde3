"""Neuron, Layer and MLP."""

import math
import operator
import random
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from ..arguments import positive
from ..core import functions, ops, wide
from ..core.calls import obstruct
from ..core.graph import collector_paused
from ..core.row import Row
from ..core.sequences import listed
from ..core.value import Value, as_value
from ..labels import subscript, superscript
from .column_order import reordered
from .module import Module

Activation = str | Callable[[Value], Value]
Seed = int | random.Random | None

MOST_WEIGHTS = 20_000_000  # each is a Python object of some 300 bytes
NEURON_LABELS = ("_z_label", "_a_label")  # the attributes in which a Neuron keeps the names for its nodes

ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "linear": operator.pos,
    "sigmoid": Value.sigmoid,
    "tanh": Value.tanh,
    "relu": Value.relu,
    "leaky_relu": Value.leaky_relu,
    "softplus": Value.softplus,
}


class Neuron(Module):
    """a = activation(z), where z = Σ wᵢxᵢ + b. The activation is a name or a function of one Value."""

    def __init__(
        self, n_inputs: int, activation: Activation = "sigmoid", *, seed: Seed = None, _place: tuple[int, int] = (0, 0)
    ) -> None:
        _require_room([positive("n_inputs", n_inputs), 1])
        self.activation = _resolve(activation)
        layer, position = _place  # counted from 1; 0 for a neuron or layer that stands alone
        index = subscript(position) if position else ""
        level = f"⁽{superscript(layer)}⁾" if layer else ""
        self._z_label, self._a_label = f"z{index}{level}", f"a{index}{level}"

        # Uniform weights whose variance keeps the signal's size from layer to layer: 2/n where the
        # activation discards half of it (He), otherwise 1/n (LeCun).
        gain = 2 if self.activation in ("relu", "leaky_relu", "softplus") else 1
        limit = math.sqrt(3 * gain / n_inputs)
        draw, stem = _generator(seed).random, f"w{index}," if index else "w"
        self.w = [Value(limit * (2 * draw() - 1), label=f"{stem}{i}{level}") for i in _subscripts(n_inputs)]
        self.b = Value(0.0, label=f"b{index}{level}")

    def __call__(self, x: Iterable[Value | float]) -> Value:
        row = x if type(x) is Row else as_row(reordered(self, x))
        if len(row) != len(self.w):
            hint = "; a table of one row is written [[x1, x2]]" if len(row) == 1 else ""
            raise ValueError(f"this neuron takes {len(self.w)} inputs, but the row has {len(row)}{hint}")
        z = wide.dot_node(self.w, row) + self.b
        activate = ACTIVATIONS[self.activation] if isinstance(self.activation, str) else self.activation
        a = activate(z)
        if not isinstance(a, Value):
            a = as_value(a)
        if a.serial > z.serial and not a.label:
            a.label = self._a_label
        z.label = self._z_label
        return a

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, {self.activation!r})"


class Layer(Module):
    """Neurons that share their inputs. It always returns a list."""

    def __init__(
        self, n_inputs: int, n_neurons: int, activation: Activation = "relu", *, seed: Seed = None, _depth: int = 0
    ) -> None:
        _require_room([positive("n_inputs", n_inputs), positive("n_neurons", n_neurons)])
        generator = _generator(seed)
        with collector_paused():
            self.neurons = [
                Neuron(n_inputs, activation, seed=generator, _place=(_depth, j + 1)) for j in range(n_neurons)
            ]

    def __call__(self, x: Iterable[Value | float]) -> list[Value]:
        row = x if type(x) is Row else as_row(reordered(self, x))
        return Row([neuron(row) for neuron in self.neurons])

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, {first.activation!r})"


class MLP(Module):
    """Layers of the given sizes. One output comes back as a Value, several as a list."""

    def __init__(
        self,
        n_inputs: int,
        sizes: Sequence[int],
        activation: Activation = "relu",
        output: Activation = "linear",
        *,
        seed: Seed = None,
    ) -> None:
        widths = [positive("n_inputs", n_inputs), *(positive("each size", n) for n in listed(sizes, "MLP's sizes"))]
        _require_room(widths)
        activations = [_resolve(activation)] * (len(widths) - 2) + [output]
        generator = _generator(seed)
        self.layers = [
            Layer(widths[i], widths[i + 1], f, seed=generator, _depth=i + 1) for i, f in enumerate(activations)
        ]

    def __call__(self, x: Iterable[Value | float]) -> Any:
        signal = reordered(self, x)
        for layer in self.layers:
            signal = layer(signal)
        return signal[0] if len(signal) == 1 else signal

    def __repr__(self) -> str:
        return f"MLP({', '.join(map(repr, self.layers))})"


def neurons_by_layer(model: Any) -> list[list[Neuron]]:
    """The neurons of a Neuron, a Layer or an MLP."""
    if isinstance(model, MLP):
        return [layer.neurons for layer in model.layers]
    if isinstance(model, Layer):
        return [model.neurons]
    if isinstance(model, Neuron):
        return [[model]]
    raise TypeError(f"expected a Neuron, a Layer or an MLP, got {type(model).__name__}")


def as_row(x: Any, name: str = "x") -> list[Value]:
    """The items of x as Values. Numbers become inputs labelled x₁, x₂ and so on."""
    items = listed(x, "a model")
    if isinstance(items[0], list | tuple):
        raise TypeError("a model takes one row at a time; for several, use nb.predict(model, X)")
    try:
        return Row([as_value(v, ops.INPUT, name + i) for v, i in zip(items, _subscripts(len(items)), strict=True)])
    except TypeError:
        for i, item in enumerate(items):
            if is_gap(item):
                raise TypeError(f"{name}[{i}] is missing; fill it in or drop the row") from None
        raise


def is_gap(item: Any) -> bool:
    """Whether it is None, or the mark that NumPy or pandas puts in place of a missing number."""
    return item is None or type(item).__name__ in ("MaskedConstant", "NAType", "NaTType")


def _require_room(widths: list[int]) -> None:
    if sum((n_inputs + 1) * n_neurons for n_inputs, n_neurons in pairwise(widths)) > MOST_WEIGHTS:
        raise ValueError(
            f"these sizes need more than the limit of {MOST_WEIGHTS:,} weights, each of which is a Python object. "
            "Use fewer inputs or neurons"
        )


@lru_cache(maxsize=32)
def _subscripts(n: int) -> list[str]:
    return [subscript(i + 1) for i in range(n)]


def _generator(seed: Seed) -> random.Random:
    if isinstance(seed, random.Random):
        return seed
    if seed is None:
        obstruct("draws random weights", "make the layer beforehand")
    return random.Random(random.getrandbits(64) if seed is None else operator.index(seed))


def _resolve(activation: Activation) -> Activation:
    """The activation's name if it is a built-in one, so that `nb.tanh` saves like "tanh"."""
    name = builtin_name(activation)
    if name is None and not callable(activation):
        raise ValueError(f"unknown activation {activation!r}; use a function or one of {list(ACTIVATIONS)}")
    return name or activation


def builtin_name(activation: Activation) -> str | None:
    if isinstance(activation, str):
        return activation if activation in ACTIVATIONS else None
    for name, method in ACTIVATIONS.items():
        if callable(activation) and activation in (method, getattr(ops, name, None), getattr(functions, name, None)):
            return name
    return None
