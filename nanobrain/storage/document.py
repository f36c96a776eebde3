"""The JSON of a model file: writing it readably, and reading it without trusting it."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..files import PathLike
from ..nn.places import Place, name_of, place_of

VERSION = 2


class LoadError(ValueError):
    """A file is not a whole nanobrain model, or does not fit the model it was to fill."""


def dumps(item: Any, indent: str = "") -> str:
    """Indented JSON in which a list of numbers keeps to one line."""
    inner = indent + "  "
    if isinstance(item, dict) and item:
        lines = ",\n".join(f"{inner}{json.dumps(key)}: {dumps(value, inner)}" for key, value in item.items())
        return f"{{\n{lines}\n{indent}}}"
    if isinstance(item, list) and item and isinstance(item[0], dict):
        return f"[{', '.join(dumps(entry, indent) for entry in item)}]"
    return json.dumps(item, allow_nan=False, default=lambda x: x.tolist())


def spelled(number: float) -> float | str:
    """The number, or its text where JSON would not keep it: inf, nan and very large integers."""
    exact = abs(number) <= 2**53 if isinstance(number, int) else math.isfinite(number)
    return number if exact else str(number)


def group(entries: Iterable[tuple[Place, Any]]) -> dict[str, Any]:
    """Numbers by name, with `w[0]`, `w[1]` and so on gathered into a list under `w`."""
    groups: dict[str, Any] = {}
    for (path, index), number in entries:
        if index == 0 and path not in groups:
            groups[path] = [number]
        elif isinstance(groups.get(path), list) and index == len(groups[path]):
            groups[path].append(number)
        elif (name := name_of((path, index))) in groups:
            raise ValueError(f"cannot save: two weights have the name {name}; use text or integers as a dict's keys")
        else:
            groups[name] = number
    return groups


def ungroup(parent: dict[str, Any], key: str, finite: bool = True) -> dict[Place, float]:
    """Numbers by place. Writing out each one's name would let a long key over a long list fill the memory."""
    numbers: dict[Place, float] = {}
    for path, entry in field(parent, key, dict).items():
        entries = (
            (((path, i), x) for i, x in enumerate(entry)) if isinstance(entry, list) else [(place_of(path), entry)]
        )
        for place, number in entries:
            if not finite and number in ("inf", "-inf", "nan"):
                number = float(number)
            elif type(number) is not float or not math.isfinite(number):
                raise LoadError(f"in {key}, {name_of(place):.200} is {number!r:.40}, where one finite number should be")
            if place in numbers:
                raise LoadError(f"in {key}, it gives {name_of(place):.200} twice")
            numbers[place] = number
    return numbers


@contextmanager
def reading(path: PathLike) -> Iterator[dict[str, Any]]:
    """The file's content. A LoadError from inside the `with` block gains the file's name."""
    content = Path(path).read_bytes()
    try:
        try:  # other tools write 1.0 as 1 and -0.0 as -0, so read every number as a float
            document = json.loads(content, parse_int=float, object_pairs_hook=_without_repeats)
        except RecursionError:
            raise LoadError("it is nested too deeply to be a model") from None
        except (json.JSONDecodeError, UnicodeError) as error:
            raise LoadError(f"it is not JSON, or it was cut short ({error})") from None
        require(isinstance(document, dict) and document.get("format") == "nanobrain", "it is not a nanobrain file")
        version = count(document, "version")
        require(version <= VERSION, f"it has format version {version}, newer than {VERSION}; upgrade nanobrain")
        yield document
    except LoadError as error:
        raise LoadError(f"cannot load {path}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(entries := dict(pairs)) == len(pairs), "it gives one name twice")
    return entries


def field(parent: Any, key: str, kind: type) -> Any:
    require(isinstance(parent, dict) and isinstance(parent.get(key), kind), f"its {key!r} is missing or malformed")
    return parent[key]


def count(parent: Any, key: str, least: int = 1) -> int:
    number = field(parent, key, float)
    require(number.is_integer() and least <= number < 2**53, f"its {key!r} is {number:g}, which is no sane count")
    return int(number)


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise LoadError(problem)
