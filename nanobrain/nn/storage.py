"""Models as JSON. docs/reference.md describes the format."""

import json
import math
import warnings
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, overload

from ..core.value import Value
from ..files import PathLike, write_atomically
from .layers import ACTIVATIONS, MLP, Layer, Neuron, neurons_by_layer
from .module import Module, search
from .optim import SGD, Adam, is_stock_optimizer

VERSION = 1
_STOCK = {"Neuron": Neuron, "Layer": Layer, "MLP": MLP}
_OPTIMIZERS = {"SGD": (SGD, ("lr", "momentum", "nesterov")), "Adam": (Adam, ("lr", "betas", "eps"))}
M = TypeVar("M", bound=Module)


class LoadError(ValueError):
    """A file is not a whole nanobrain model, or does not fit the model it was to fill."""


def save(model: Module, path: PathLike, *, optimizer: SGD | Adam | None = None) -> None:
    """Write the model, and its optimiser if given, as JSON. A failure leaves any old file as it was."""
    if not isinstance(model, Module):
        raise TypeError(f"save(model, path) takes a Module first, got {type(model).__name__}")
    found, passed_over = search(model)
    for p in found:
        if not math.isfinite(p.data):
            raise ValueError(f"cannot save: the parameter {p.label or _name(*found[p])} is {p.data}")
    architecture = _describe(model)
    document = {
        "format": "nanobrain",
        "version": VERSION,
        "model": architecture,
        "parameters": _group((place, p.data) for p, place in found.items()),
    }
    if optimizer is not None:
        document["optimizer"] = _describe_optimizer(optimizer, found)
    write_atomically(path, (_dumps(document) + "\n").encode())

    if type(model) in _STOCK.values() and not _can_build(architecture):
        problem = "a custom activation or an altered structure is not saved"
        warnings.warn(f"{problem}; rebuild the model and use load(path, into=model)", stacklevel=2)
    if lost := [name for name, item in passed_over if _holds_numbers(item, found)]:
        problem = f"only parameters are saved, not {', '.join(lost[:5])}"
        warnings.warn(f"{problem}; the model that you pass to load(path, into=...) must bring them", stacklevel=2)


@overload
def load(path: PathLike) -> Any: ...
@overload
def load(path: PathLike, *, into: M) -> M: ...
def load(path: PathLike, *, into: Module | None = None) -> Any:
    """Read a model. A custom Module must be given as `into`, and is filled wholly or not at all."""
    if into is not None and not isinstance(into, Module):
        raise TypeError(f"into must be a Module, got {type(into).__name__}")
    with _reading(path) as document:
        architecture, numbers = _field(document, "model", dict), _ungroup(document, "parameters")
        model = _build(architecture, len(numbers)) if into is None else into
        if into is not None and "layers" in architecture and _describe(into).get("layers"):
            _require(_describe(into) == architecture, f"it holds {architecture}, but was to fill {_describe(into)}")
        named = dict(model.named_parameters())
        for problem, names in (("lacks", named.keys() - numbers), ("has the unknown", numbers.keys() - named)):
            _require(not names, f"it {problem} parameter {min(names, default='')} ({len(names)} such in all)")
    for name, p in named.items():
        p.data = numbers[name]
    return model


def load_optimizer(path: PathLike, model: Module) -> SGD | Adam:
    """The optimiser that was saved with a model, attached to that model as `load` returned it."""
    named = dict(model.named_parameters())
    with _reading(path) as document:
        _require("optimizer" in document, "it holds no optimiser; use save(model, path, optimizer=...)")
        entry = _field(document, "optimizer", dict)
        _require(_field(entry, "type", str) in _OPTIMIZERS, f"its optimiser type {entry['type']!r} is unknown")
        kind, settings = _OPTIMIZERS[entry["type"]]
        decays = _ungroup(entry, "weight_decay")
        _require(decays.keys() <= named.keys(), "its optimiser has parameters that the model lacks")
        names = [name for name in named if name in decays]
        moments = [_ungroup({"moments": moment}, "moments") for moment in _field(entry, "moments", list)]
        _require(all(moment.keys() == decays.keys() for moment in moments), "its moments do not match")
        decay = [decays[name] for name in names]
        try:
            options = {name: tuple(v) if isinstance(v := entry[name], list) else v for name in settings}
            optimizer: SGD | Adam = kind(
                [named[name] for name in names], weight_decay=decay if len(set(decay)) != 1 else decay[0], **options
            )
        except (KeyError, TypeError, ValueError) as error:
            raise LoadError(f"its optimiser has a missing or bad setting: {error}") from None
        _require(len(moments) in {len(optimizer.state), 1 if kind is SGD else 2}, "it has the wrong moments")
        optimizer.steps = _count(entry, "steps", least=0)
        optimizer.state = [array("d", [moment[name] for name in names]) for moment in moments]
        return optimizer


def _describe(model: Module) -> dict[str, Any]:
    """The architecture, if the model's constructor can make it again. An activation of your own is null."""
    custom = {"type": "custom", "class": type(model).__name__}
    if type(model) not in _STOCK.values():
        return custom
    grid = neurons_by_layer(model) if all(type(x) is Layer for x in getattr(model, "layers", ())) else []
    if not grid or not all(grid) or any(type(n) is not Neuron for neurons in grid for n in neurons):
        return custom
    layers, width = [], len(grid[0][0].w)
    for neurons in grid:
        activation = neurons[0].activation
        if any(len(n.w) != width or n.activation != activation for n in neurons):
            return custom
        layers.append(
            {"inputs": width, "neurons": len(neurons), "activation": None if callable(activation) else activation}
        )
        width = len(neurons)
    in_order = [p for neurons in grid for n in neurons for p in (*n.w, n.b)]
    return {"type": type(model).__name__, "layers": layers} if model.parameters() == in_order else custom


def _can_build(architecture: dict[str, Any]) -> bool:
    return "layers" in architecture and all(layer["activation"] for layer in architecture["layers"])


def _build(architecture: dict[str, Any], n_parameters: int) -> Module:
    kind, advice = _field(architecture, "type", str), "make the model yourself and use load(path, into=model)"
    _require(kind != "custom", f"it holds a custom {architecture.get('class')}; {advice}")
    _require(kind in _STOCK, f"its model type {kind!r} is unknown")
    layers = _field(architecture, "layers", list)
    inputs, sizes = ([_count(layer, key) for layer in layers] for key in ("inputs", "neurons"))
    activations = [layer.get("activation") for layer in layers]
    _require(None not in activations, f"it has a custom activation; {advice}")
    for name in activations:
        _require(isinstance(name, str) and name in ACTIVATIONS, f"its activation {name!r:.40} is unknown")
    _require(bool(layers) and inputs[1:] == sizes[:-1], "its layers do not fit together")
    declared = sum((n + 1) * size for n, size in zip(inputs, sizes, strict=True))
    _require(declared == n_parameters, f"its layers need {declared:,} parameters, but it holds {n_parameters:,}")
    if kind != "MLP":
        _require(len(sizes) == 1 and (kind == "Layer" or sizes == [1]), f"its layers are not those of a {kind}")
        n, f = inputs[0], activations[0]
        return Neuron(n, f, seed=0) if kind == "Neuron" else Layer(n, sizes[0], f, seed=0)
    model = MLP(inputs[0], sizes, seed=0)  # with no seed, loading would draw from `random`
    for layer, activation in zip(model.layers, activations, strict=True):
        for neuron in layer.neurons:
            neuron.activation = activation
    return model


def _describe_optimizer(optimizer: Any, found: dict[Value, tuple[str, Any]]) -> dict[str, Any]:
    if not is_stock_optimizer(optimizer):
        raise TypeError(f"only SGD and Adam can be saved; pickle a {type(optimizer).__name__} with its model")
    if not all(p in found for p in optimizer.params):
        raise ValueError("the optimiser has parameters that the model does not")
    optimizer._settings()
    kind, places = type(optimizer).__name__, [found[p] for p in optimizer.params]
    return {
        "type": kind,
        **{name: getattr(optimizer, name) for name in _OPTIMIZERS[kind][1]},
        "steps": optimizer.steps,
        "weight_decay": _group(zip(places, optimizer._decays() or [0.0] * len(places), strict=True)),
        "moments": [_group(zip(places, moment, strict=True)) for moment in optimizer.state],
    }


def _holds_numbers(item: Any, saved: dict[Value, Any]) -> bool:
    if isinstance(item, Value):
        return item not in saved and not item.inputs
    found, passed_over = search(item)
    return not saved.keys() >= found.keys() or any(hasattr(x, "dtype") for _, x in passed_over)


def _name(path: str, key: Any) -> str:
    return path if key is None else f"{path}[{key!r}]"


def _group(entries: Iterable[tuple[tuple[str, Any], float]]) -> dict[str, Any]:
    """Numbers by name, with `w[0]`, `w[1]` and so on gathered into a list under `w`."""
    groups: dict[str, Any] = {}
    for (path, key), number in entries:
        if type(key) is int and key == len(groups.get(path, ())):
            groups.setdefault(path, []).append(number)
        else:
            groups[_name(path, key)] = number
    return groups


def _ungroup(parent: dict[str, Any], key: str) -> dict[str, float]:
    numbers = {}
    for path, group in _field(parent, key, dict).items():
        for i, number in enumerate(group) if isinstance(group, list) else [(None, group)]:
            name = _name(path, i)
            if type(number) is not float or not math.isfinite(number) or name in numbers:
                raise LoadError(f"in {key}, {name} is {number!r:.40}, where one finite number should be")
            numbers[name] = number
    return numbers


def _dumps(item: Any, indent: str = "") -> str:
    """Indented JSON in which a list of numbers keeps to one line."""
    inner = indent + "  "
    if isinstance(item, dict) and item:
        lines = ",\n".join(f"{inner}{json.dumps(key)}: {_dumps(value, inner)}" for key, value in item.items())
        return f"{{\n{lines}\n{indent}}}"
    if isinstance(item, list) and item and isinstance(item[0], dict):
        return f"[{', '.join(_dumps(entry, indent) for entry in item)}]"
    return json.dumps(item, allow_nan=False, default=lambda x: x.tolist())


@contextmanager
def _reading(path: PathLike) -> Iterator[dict[str, Any]]:
    content = Path(path).read_bytes()
    try:
        try:  # other tools write 1.0 as 1 and -0.0 as -0, so read every number as a float
            document = json.loads(content, parse_int=float, object_pairs_hook=_without_repeats)
        except RecursionError:
            raise LoadError("it is nested too deeply to be a model") from None
        except (json.JSONDecodeError, UnicodeError) as error:
            raise LoadError(f"it is not JSON, or it was cut short ({error})") from None
        _require(isinstance(document, dict) and document.get("format") == "nanobrain", "it is not a nanobrain file")
        version = _count(document, "version")
        _require(version <= VERSION, f"it has format version {version}, newer than {VERSION}; upgrade nanobrain")
        yield document
    except LoadError as error:
        raise LoadError(f"cannot load {path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    _require(len(entries := dict(pairs)) == len(pairs), "it gives one name twice")
    return entries


def _field(parent: Any, key: str, kind: type) -> Any:
    _require(isinstance(parent, dict) and isinstance(parent.get(key), kind), f"its {key!r} is missing or malformed")
    return parent[key]


def _count(parent: Any, key: str, least: int = 1) -> int:
    number = _field(parent, key, float)
    _require(number.is_integer() and least <= number < 2**53, f"its {key!r} is {number:g}, which is no sane count")
    return int(number)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise LoadError(problem)
