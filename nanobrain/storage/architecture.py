"""What a file says of a model apart from its numbers: the sizes and the activations."""

from types import FunctionType
from typing import Any

from ..core.op import Op
from ..nn.layers import ACTIVATIONS, MLP, Layer, Neuron, builtin_name, neurons_by_layer
from ..nn.module import Module
from ..nn.search import Search
from .document import LoadError, count, field, optional, require

STOCK = {"Neuron": Neuron, "Layer": Layer, "MLP": MLP}
_ADVICE = "make the model yourself and use load(path, into=model)"


def describe(model: Module, found: Search) -> dict[str, Any]:
    """The layers, if the model's constructor can make them again; otherwise just the activations."""
    if (layers := _stock_layers(model, found)) is not None:
        return {"type": type(model).__name__, "layers": layers}
    return {"type": "custom", "class": type(model).__name__, "activations": _activations(found)}


def _stock_layers(model: Module, found: Search) -> list[dict[str, Any]] | None:
    if type(model) not in STOCK.values() or found.frozen.values:
        return None
    grid = neurons_by_layer(model) if all(type(x) is Layer for x in getattr(model, "layers", ())) else []
    if not grid or not all(grid) or any(type(n) is not Neuron for neurons in grid for n in neurons):
        return None
    layers, width = [], len(grid[0][0].w)
    for neurons in grid:
        activation = neurons[0].activation
        if any(len(n.w) != width or n.activation != activation for n in neurons):
            return None
        layers.append({"inputs": width, "neurons": len(neurons), "activation": builtin_name(activation)})
        width = len(neurons)
    in_order = [id(p) for neurons in grid for n in neurons for p in (*n.w, n.b)]
    return layers if list(map(id, found.trained.values.values())) == in_order else None


def can_build(architecture: dict[str, Any]) -> bool:
    return "layers" in architecture and all(layer["activation"] for layer in architecture["layers"])


def build(architecture: dict[str, Any], n_parameters: int) -> Module:
    kind = field(architecture, "type", str)
    require(kind != "custom", f"it holds a custom {architecture.get('class')!s:.80}; {_ADVICE}")
    inputs, sizes, activations = _read_layers(architecture, n_parameters)
    require(None not in activations, f"it has a custom activation; {_ADVICE}")
    if kind == "Neuron":
        return Neuron(inputs, activations[0], seed=0)  # with no seed, loading would draw from `random`
    if kind == "Layer":
        return Layer(inputs, sizes[0], activations[0], seed=0)
    model = MLP(inputs, sizes, seed=0)
    for layer, activation in zip(model.layers, activations, strict=True):
        for neuron in layer.neurons:
            neuron.activation = activation
    return model


def _read_layers(architecture: dict[str, Any], n_parameters: int) -> tuple[int, list[int], list[Any]]:
    """The number of inputs, and each layer's size and activation."""
    kind, layers = field(architecture, "type", str), field(architecture, "layers", list)
    require(kind in STOCK, f"its model type {kind!r:.40} is unknown")
    inputs, sizes = ([count(layer, key) for layer in layers] for key in ("inputs", "neurons"))
    activations = [layer.get("activation") for layer in layers]
    for name in activations:
        require(name in (None, *ACTIVATIONS), f"its activation {name!r:.40} is unknown")
    require(bool(layers) and inputs[1:] == sizes[:-1], "its layers do not fit together")
    declared = sum((n + 1) * size for n, size in zip(inputs, sizes, strict=True))
    require(declared == n_parameters, f"its layers need {declared:,} parameters, but it holds {n_parameters:,}")
    if kind != "MLP":
        require(len(sizes) == 1 and (kind == "Layer" or sizes == [1]), f"its layers are not those of a {kind}")
    return inputs[0], sizes, activations


def require_same_activations(architecture: dict[str, Any], n_parameters: int, found: Search) -> None:
    if field(architecture, "type", str) == "custom":
        saved = optional(architecture, "activations")
    else:
        _, sizes, activations = _read_layers(architecture, n_parameters)
        prefix = {"Neuron": "", "Layer": "neurons[{j}].", "MLP": "layers[{i}].neurons[{j}]."}[architecture["type"]]
        saved = {
            prefix.format(i=i, j=j) + "activation": activations[i] for i, size in enumerate(sizes) for j in range(size)
        }
    for path, ours in _activations(found).items():
        if saved.get(path, ours) != ours:
            was, now = (f"{name or 'a function of your own'!s:.40}" for name in (saved[path], ours))
            raise LoadError(f"it was saved with {was} as {path}, but the model has {now}; make the model as it was")


def _activations(found: Search) -> dict[str, str | None]:
    """The functions that the model holds, by path: the name for one of nanobrain's, and None for any other."""
    return {
        member.path: activation_name(member.item)
        for member in found.members
        if activation_name(member.item)
        or type(member.item) is FunctionType
        or (isinstance(member.owner, Neuron) and member.key == "activation")
    }


def activation_name(item: Any) -> str | None:
    """The name, if the item is one of nanobrain's functions or names an activation."""
    if type(item) not in (str, FunctionType, Op):
        return None
    if type(item) is Op:
        return builtin_name(item) or item.name
    if type(item) is FunctionType and str(item.__module__).startswith("nanobrain."):
        return builtin_name(item) or item.__name__
    return builtin_name(item)
