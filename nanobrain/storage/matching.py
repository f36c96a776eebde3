"""Pairing each weight of a model with its number in a file."""

import re
from typing import Any

from ..core.ops import PARAMETER
from ..core.value import Value
from ..nn.holders import is_array
from ..nn.places import Place, name_of, place_of
from ..nn.search import Search
from .document import LoadError, ungroup

Pairs = list[tuple[Value, float]]


def match(what: str, ours: dict[Place, Value], numbers: dict[Place, float]) -> Pairs:
    """Each weight beside its saved number. The model and the file must have the same ones."""
    for problem, these, those in (("lacks", ours, numbers), ("has the unknown", numbers, ours)):
        if odd := [place for place in these if place not in those]:
            raise LoadError(f"it {problem} {what} {name_of(odd[0]):.200} ({len(odd)} such in all)")
    return [(p, numbers[place]) for place, p in ours.items()]


def match_frozen(found: Search, document: dict[str, Any], replaced: set[str]) -> tuple[Pairs, list[str]]:
    """As `match`, and the private attributes in which the model has no weights at all, such as an unfilled cache."""
    numbers = ungroup(document, "frozen", finite=False) if "frozen" in document else {}
    # A running mean starts as a frozen weight and goes on as a computed Value, so each may stand for the other.
    ours = {place: p for place, p in found.frozen.with_places() if replaced.isdisjoint((place[0], name_of(place)))}
    for member in found.members:
        if isinstance(member.item, Value) and member.item.op is not PARAMETER and place_of(member.path) in numbers:
            ours[place_of(member.path)] = member.item
    filled = {_private_part(path) for path, _ in ours}
    vacant = {path: None for path in dict.fromkeys(path for path, _ in numbers) if _private_part(path) not in filled}
    wanted = {place: number for place, number in numbers.items() if place[0] not in vacant}
    return match("frozen weight", ours, wanted), [_private_part(path)[:200] for path in vacant]


def _private_part(path: str) -> str:
    """`cell._base` of `cell._base.neurons[0].w`."""
    private = re.search(r"(^|\.)_\w*", path)
    return path[: private.end()] if private else path


def match_version_1(found: Search, numbers: dict[Place, float]) -> tuple[Pairs, list[str]]:
    """As `match`, and the names of what the model has but version 1 had no place for."""
    trained = list(found.trained.with_places())
    held = [place for place, _ in trained[found.n_direct :] if place not in numbers]
    ours = dict(trained)
    for place in held:
        del ours[place]
    absent = [path for path, _ in (*held, *found.frozen.places().values())]
    absent += [*found.hidden_weights(), *found.computed_weights()]
    absent += [m.path for m in found.members if is_array(type(m.item)) and id(m.item) not in found.entered]
    return match("parameter", ours, numbers), absent
