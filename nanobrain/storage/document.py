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

# Numbers by place: table["w"][2] is w[2], and table["b"][None] is b. Writing out each one's name would be slow, and
# would let a long key over a long list fill the memory.
Table = dict[str, dict[int | None, float]]

_as_json = json.JSONEncoder(allow_nan=False, default=lambda x: x.tolist()).encode


class LoadError(ValueError):
    """A file is not a whole nanobrain model, or does not fit the model it was to fill."""


def dumps(item: Any, indent: str = "") -> str:
    """Indented JSON in which a list of numbers keeps to one line."""
    inner = indent + "  "
    if isinstance(item, dict) and item:
        lines = ",\n".join(f"{inner}{_as_json(key)}: {dumps(value, inner)}" for key, value in item.items())
        return f"{{\n{lines}\n{indent}}}"
    if isinstance(item, list) and item and isinstance(item[0], dict):
        return f"[{', '.join(dumps(entry, indent) for entry in item)}]"
    return _as_json(item)


def spelled(number: float) -> float | str:
    """The number, or its text where JSON would not keep it: inf, nan and very large integers."""
    exact = abs(number) <= 2**53 if isinstance(number, int) else math.isfinite(number)
    return number if exact else str(number)


def group(entries: Iterable[tuple[Place, Any]]) -> dict[str, Any]:
    """Numbers by name, with `w[0]`, `w[1]` and so on gathered into a list under `w`."""
    groups: dict[str, Any] = {}
    for (path, index), number in entries:
        row = groups.get(path)
        if type(row) is list and index == len(row):
            row.append(number)
        elif row is None and index == 0:
            groups[path] = [number]
        elif (name := name_of((path, index))) in groups:
            raise ValueError(f"cannot save: two weights have the name {name}; use text or integers as a dict's keys")
        else:
            groups[name] = number
    return groups


def ungroup(groups: dict[str, Any], key: str, finite: bool = True) -> Table:
    """The numbers that `group` gathered. `key` is the file's name for them."""
    table: Table = {}
    for name, entry in groups.items():
        path, only = (name, None) if isinstance(entry, list) else place_of(name)
        row = table.setdefault(path, {})
        for index, number in enumerate(entry) if isinstance(entry, list) else [(only, entry)]:
            if not finite and number in ("inf", "-inf", "nan"):
                number = float(number)
            elif type(number) is not float or not math.isfinite(number):
                problem = f"is {number!r:.40}, where one finite number should be"
                raise LoadError(f"in {key}, {name_of((path, index)):.200} {problem}")
            if index in row:
                raise LoadError(f"in {key}, it gives {name_of((path, index)):.200} twice")
            row[index] = number
    return {path: row for path, row in table.items() if row}


def has(table: Table, place: Place) -> bool:
    path, index = place
    return index in table.get(path, ())


def size(table: Table) -> int:
    return sum(map(len, table.values()))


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


def optional(parent: dict[str, Any], key: str) -> dict[str, Any]:
    """An entry that is left out of the file when it is empty."""
    entry: dict[str, Any] = field(parent, key, dict) if key in parent else {}
    return entry


def count(parent: Any, key: str, least: int = 1) -> int:
    number = field(parent, key, float)
    require(number.is_integer() and least <= number < 2**53, f"its {key!r} is {number:g}, which is no sane count")
    return int(number)


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise LoadError(problem)
