"""Pairing each weight of a model with its number in a file."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..core.ops import PARAMETER
from ..core.value import Value
from ..nn.holders import is_array
from ..nn.places import Place, name_of, place_of
from ..nn.search import Search
from .document import LoadError, Table, has


class Matched(NamedTuple):
    """Weights, and the saved number of each."""

    weights: list[Value]
    numbers: list[float]


def match(what: str, ours: Iterable[tuple[Place, Value]], saved: Table) -> Matched:
    """The model and the file must have the same weights."""
    unused = {path: dict(row) for path, row in saved.items()}
    weights, numbers, lacking = [], [], []
    for (path, index), weight in ours:
        try:
            numbers.append(unused[path].pop(index))
            weights.append(weight)
        except KeyError:
            lacking.append((path, index))
    unknown = [(path, index) for path, row in unused.items() for index in row]
    for problem, odd in (("lacks", lacking), ("has the unknown", unknown)):
        if odd:
            raise LoadError(f"it {problem} {what} {name_of(odd[0]):.200} ({len(odd)} such in all)")
    return Matched(weights, numbers)


def match_frozen(found: Search, saved: Table, replaced: set[str]) -> tuple[Matched, list[str]]:
    """As `match`, and the private attributes in which the model has no weights at all, such as an unfilled cache."""
    # A running mean starts as a frozen weight and goes on as a computed Value, so each may stand for the other.
    ours = {place: p for place, p in found.frozen.with_places() if replaced.isdisjoint((place[0], name_of(place)))}
    for member in found.members:
        if isinstance(member.item, Value) and member.item.op is not PARAMETER and has(saved, place_of(member.path)):
            ours[place_of(member.path)] = member.item
    filled = set(map(_private_part, {path for path, _ in ours}))
    wanted = {path: row for path, row in saved.items() if _private_part(path) in filled}
    vacant = [_private_part(path)[:200] for path in saved if path not in wanted]
    return match("frozen weight", ours.items(), wanted), vacant


def _private_part(path: str) -> str:
    """`cell._base` of `cell._base.neurons[0].w`."""
    private = re.search(r"(^|\.)_\w*", path)
    return path[: private.end()] if private else path


def match_version_1(found: Search, saved: Table) -> tuple[Matched, list[str]]:
    """As `match`, and the names of what the model has but version 1 had no place for."""
    absent = []

    def expected() -> Iterator[tuple[Place, Value]]:
        for i, (place, weight) in enumerate(found.trained.with_places()):
            if i < found.n_direct or has(saved, place):
                yield place, weight
            else:
                absent.append(place[0])

    matched = match("parameter", expected(), saved)
    absent += [path for path, _ in found.frozen.places().values()]
    absent += [*found.hidden_weights(), *found.computed_weights()]
    absent += [m.path for m in found.members if is_array(type(m.item)) and id(m.item) not in found.entered]
    return matched, absent
