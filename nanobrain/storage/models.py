"""`save` and `load`."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, TypeVar, overload

from ..core.graph import assign, collector_paused, number_of
from ..core.printing import first_few, legible
from ..files import PathLike, write_atomically
from ..nn.column_order import TARGETS, Columns, fitted_columns, set_fitted_columns
from ..nn.module import Module
from ..nn.optim import SGD, Adam
from ..nn.places import name_of
from ..nn.search import Search
from .architecture import STOCK, build, can_build, describe, require_same_activations
from .attributes import describe_attributes, plan_changes
from .document import VERSION, dumps, field, group, optional, reading, require, size, spelled, ungroup
from .matching import Matched, match, match_frozen, match_version_1
from .optimizers import describe_optimizer, fits_version_1

M = TypeVar("M", bound=Module)


def save(model: Module, path: PathLike, *, optimizer: SGD | Adam | None = None) -> None:
    """Write the model, and its optimiser if given, as JSON. A failure leaves any old file as it was."""
    if not isinstance(model, Module):
        raise TypeError(f"save(model, path) takes a Module first, got {type(model).__name__}")
    with collector_paused():
        document, left_out = _document(model, optimizer)
        write_atomically(path, (dumps(document) + "\n").encode())

    if type(model) in STOCK.values() and not can_build(document["model"]):
        problem = "a custom activation or an altered structure is not saved"
        warnings.warn(f"{problem}; rebuild the model and use load(path, into=model)", stacklevel=2)
    if left_out:
        problem = f"a model file cannot hold {_some(left_out)}"
        warnings.warn(f"{problem}; keep such numbers in NumPy arrays, or pickle the model", stacklevel=2)


def _document(model: Module, optimizer: SGD | Adam | None) -> tuple[dict[str, Any], list[str]]:
    """What the file will hold, and the paths of what it cannot."""
    found = Search(model, whole=True).check()
    for p in found.trained.values.values():
        if not math.isfinite(number_of(p)):
            name = p.label or name_of(found.trained.places()[p.serial])
            raise ValueError(f"cannot save: the parameter {legible(name)} is {p.data}")
    architecture = describe(model, found)
    attributes, left_out = describe_attributes(found)
    extras = {
        "columns": list(fitted_columns(model) or ()),
        "targets": list(fitted_columns(model, TARGETS) or ()),
        "frozen": group((place, spelled(number_of(p))) for place, p in found.frozen.with_places()),
        "attributes": attributes,
    }
    document = {
        "format": "nanobrain",
        # Version 1 says all there is to say of a plain built-in model, and older releases can read it.
        "version": VERSION if any(extras.values()) or "layers" not in architecture else 1,
        "model": architecture,
        "parameters": group((place, number_of(p)) for place, p in found.trained.with_places()),
        **{key: entry for key, entry in extras.items() if entry},
    }
    if optimizer is not None:
        document["optimizer"] = describe_optimizer(optimizer, found.trained.places())
        if not fits_version_1(optimizer):
            document["version"] = VERSION
    return document, left_out


@overload
def load(path: PathLike) -> Any: ...
@overload
def load(path: PathLike, *, into: M) -> M: ...
def load(path: PathLike, *, into: Module | None = None) -> Any:
    """Read a model. A custom Module must be given as `into`, and is filled wholly or not at all."""
    if into is not None and not isinstance(into, Module):
        given = f"the class itself; write into={into.__name__}(…)" if isinstance(into, type) else type(into).__name__
        raise TypeError(f"into must be a Module, got {given}")
    with collector_paused(), reading(path) as document:
        architecture = field(document, "model", dict)
        saved = ungroup(field(document, "parameters", dict), "parameters")
        model = build(architecture, size(saved)) if into is None else into
        found = Search(model, whole=True)
        columns, targets = _columns(document, "columns"), _columns(document, "targets")
        changes, differences = plan_changes(model, found, optional(document, "attributes"))
        if document["version"] == 1:
            trained, absent = match_version_1(found, saved)
            frozen = Matched([], [])
        else:
            trained, absent = match("parameter", found.check().trained.with_places(), saved), []
            saved_frozen = ungroup(optional(document, "frozen"), "frozen", finite=False)
            frozen, vacant = match_frozen(found, saved_frozen, {change.member.path for change in changes})
            differences += vacant
        require_same_activations(architecture, size(saved), found)

    # A warning may be set to raise, so these come before any change.
    if absent:
        problem = f"{path} is a version 1 file, which does not hold {_some(absent)}"
        warnings.warn(f"{problem}; the model keeps its own. Set them as they were, and save again", stacklevel=2)
    if differences:
        problem = f"the model differs from the one in {path} in {_some(differences)}, which load does not set"
        warnings.warn(f"{problem}; for the same outputs, make the model as it was", stacklevel=2)
    assign(trained.weights, trained.numbers)
    assign(frozen.weights, frozen.numbers)
    for change in changes:
        change.make()
    set_fitted_columns(model, columns)
    set_fitted_columns(model, targets, TARGETS)
    return model


def _columns(document: dict[str, Any], key: str) -> Columns | None:
    if key not in document:
        return None
    columns = field(document, key, list)
    require(bool(columns) and all(isinstance(name, str) for name in columns), f"its {key!r} are not a list of names")
    return tuple(columns)


def _some(names: Iterable[str]) -> str:
    return first_few(list(dict.fromkeys(names)))
