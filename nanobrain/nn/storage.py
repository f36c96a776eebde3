"""Saving and loading a model. docs/files.md describes the format."""

import math
import re
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar, overload

from ..core.graph import assign, number_of
from ..core.ops import PARAMETER
from ..core.value import Value
from ..files import PathLike, write_atomically
from .architecture import STOCK, build, can_build, describe, require_same_activations
from .attributes import describe_attributes, plan_changes
from .column_order import Columns, fitted_columns, set_fitted_columns
from .document import VERSION, LoadError, dumps, field, group, reading, require, spelled, ungroup
from .holders import is_array
from .module import Module
from .optim import SGD, Adam
from .optimizer_storage import describe_optimizer, load_optimizer
from .search import Place, Search, name_of, place_of

__all__ = ["LoadError", "load", "load_optimizer", "save"]

M = TypeVar("M", bound=Module)


def save(model: Module, path: PathLike, *, optimizer: SGD | Adam | None = None) -> None:
    """Write the model, and its optimiser if given, as JSON. A failure leaves any old file as it was."""
    if not isinstance(model, Module):
        raise TypeError(f"save(model, path) takes a Module first, got {type(model).__name__}")
    found = Search(model, whole=True).check()
    parameters = list(found.trained.with_places())
    for place, p in parameters:
        if not math.isfinite(p.data):
            raise ValueError(f"cannot save: the parameter {p.label or name_of(place)} is {p.data}")
    architecture = describe(model, found)
    attributes, left_out = describe_attributes(found)
    extras = {
        "columns": list(fitted_columns(model) or ()),
        "frozen": group((place, spelled(number_of(p))) for place, p in found.frozen.with_places()),
        "attributes": attributes,
    }
    document = {
        "format": "nanobrain",
        # Version 1 says all there is to say of a plain built-in model, and older releases can read it.
        "version": VERSION if any(extras.values()) or "layers" not in architecture else 1,
        "model": architecture,
        "parameters": group((place, number_of(p)) for place, p in parameters),
        **{key: entry for key, entry in extras.items() if entry},
    }
    if optimizer is not None:
        document["optimizer"] = describe_optimizer(optimizer, found.trained.places())
    write_atomically(path, (dumps(document) + "\n").encode())

    if type(model) in STOCK.values() and not can_build(architecture):
        problem = "a custom activation or an altered structure is not saved"
        warnings.warn(f"{problem}; rebuild the model and use load(path, into=model)", stacklevel=2)
    if left_out:
        problem = f"a model file cannot hold {_some(left_out)}"
        warnings.warn(f"{problem}; keep such numbers in NumPy arrays, or pickle the model", stacklevel=2)


@overload
def load(path: PathLike) -> Any: ...
@overload
def load(path: PathLike, *, into: M) -> M: ...
def load(path: PathLike, *, into: Module | None = None) -> Any:
    """Read a model. A custom Module must be given as `into`, and is filled wholly or not at all."""
    if into is not None and not isinstance(into, Module):
        raise TypeError(f"into must be a Module, got {type(into).__name__}")
    with reading(path) as document:
        architecture, numbers = field(document, "model", dict), ungroup(document, "parameters")
        model = build(architecture, len(numbers)) if into is None else into
        found = Search(model, whole=True)
        columns = _columns(document)
        attributes = field(document, "attributes", dict) if "attributes" in document else {}
        changes, differences = plan_changes(model, found, attributes)
        if document["version"] == 1:
            weights, absent = _match_version_1(found, numbers)
        else:
            weights, absent = _match("parameter", dict(found.check().trained.with_places()), numbers), []
            frozen, vacant = _match_frozen(found, document, {change.member.path for change in changes})
            weights += frozen
            differences += vacant
        require_same_activations(architecture, len(numbers), found)

    # A warning may be set to raise, so these come before any change.
    if absent:
        problem = f"{path} is a version 1 file, which does not hold {_some(absent)}"
        warnings.warn(f"{problem}; the model keeps its own. Set them as they were, and save again", stacklevel=2)
    if differences:
        problem = f"the model differs from the one in {path} in {_some(differences)}, which load does not set"
        warnings.warn(f"{problem}; for the same outputs, make the model as it was", stacklevel=2)
    assign([p for p, _ in weights], [number for _, number in weights])
    for change in changes:
        change.make()
    set_fitted_columns(model, columns)
    return model


def _match(what: str, ours: dict[Place, Value], numbers: dict[Place, float]) -> list[tuple[Value, float]]:
    """Each weight beside its saved number. The model and the file must have the same ones."""
    for problem, these, those in (("lacks", ours, numbers), ("has the unknown", numbers, ours)):
        if odd := [place for place in these if place not in those]:
            raise LoadError(f"it {problem} {what} {name_of(odd[0]):.200} ({len(odd)} such in all)")
    return [(p, numbers[place]) for place, p in ours.items()]


def _match_frozen(
    found: Search, document: dict[str, Any], replaced: set[str]
) -> tuple[list[tuple[Value, float]], list[str]]:
    """As `_match`, and the private attributes in which the model has no weights at all, such as an unfilled cache."""
    numbers = ungroup(document, "frozen", finite=False) if "frozen" in document else {}
    # A running mean starts as a frozen weight and goes on as a computed Value, so each may stand for the other.
    ours = {place: p for place, p in found.frozen.with_places() if replaced.isdisjoint((place[0], name_of(place)))}
    for member in found.members:
        if isinstance(member.item, Value) and member.item.op is not PARAMETER and place_of(member.path) in numbers:
            ours[place_of(member.path)] = member.item
    filled = {_private_part(path) for path, _ in ours}
    vacant = {path: None for path in dict.fromkeys(path for path, _ in numbers) if _private_part(path) not in filled}
    wanted = {place: number for place, number in numbers.items() if place[0] not in vacant}
    return _match("frozen weight", ours, wanted), [_private_part(path)[:200] for path in vacant]


def _private_part(path: str) -> str:
    """`cell._base` of `cell._base.neurons[0].w`."""
    private = re.search(r"(^|\.)_\w*", path)
    return path[: private.end()] if private else path


def _match_version_1(found: Search, numbers: dict[Place, float]) -> tuple[list[tuple[Value, float]], list[str]]:
    """As `_match`, and the names of what the model has but version 1 had no place for."""
    trained = list(found.trained.with_places())
    held = [place for place, _ in trained[found.n_direct :] if place not in numbers]
    ours = dict(trained)
    for place in held:
        del ours[place]
    absent = [path for path, _ in (*held, *found.frozen.places().values())]
    absent += [*found.hidden_weights(), *found.computed_weights()]
    absent += [m.path for m in found.members if is_array(type(m.item)) and id(m.item) not in found.entered]
    return _match("parameter", ours, numbers), absent


def _columns(document: dict[str, Any]) -> Columns | None:
    if "columns" not in document:
        return None
    columns = field(document, "columns", list)
    require(bool(columns) and all(isinstance(name, str) for name in columns), "its 'columns' are not a list of names")
    return tuple(columns)


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:8]) + (f" and {len(distinct) - 8:,} more" if len(distinct) > 8 else "")
