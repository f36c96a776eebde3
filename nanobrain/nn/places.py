"""Where in a model a Value is, as in `layers[0].neurons[1].w[2]`."""

import re
from collections.abc import Iterator, Sequence

from ..core.value import Value

Place = tuple[str, int | None]  # ("w", 2) is w[2], and ("b", None) is b

_INDEX = re.compile(r"(0|[1-9][0-9]{0,17})\]")


def name_of(place: Place) -> str:
    path, index = place
    return path if index is None else f"{path}[{index}]"


def place_of(name: str) -> Place:
    path, _, last = name.rpartition("[")
    return (path, int(last[:-1])) if _INDEX.fullmatch(last) else (name, None)


class Found:
    """Values, each once, in the order of finding. Most callers want no names, so those are made on demand."""

    def __init__(self) -> None:
        self.values: dict[int, Value] = {}  # by serial
        self._sightings: list[tuple[str, Value | Sequence[Value]]] = []

    def add(self, path: str, value: Value) -> None:
        self.values[value.serial] = value
        self._sightings.append((path, value))

    def add_list(self, path: str, values: Sequence[Value]) -> None:
        found = self.values
        for value in values:
            found[value.serial] = value
        self._sightings.append((path, values))

    def discard(self, other: "Found") -> None:
        for serial in [serial for serial in self.values if serial in other.values]:
            del self.values[serial]

    def with_places(self) -> Iterator[tuple[Place, Value]]:
        """Each Value beside the place where it was first seen."""
        left = dict(self.values)
        for path, seen in self._sightings:
            if not isinstance(seen, Value):
                for index, value in enumerate(seen):
                    if left.pop(value.serial, None) is not None:
                        yield (path, index), value
            elif left.pop(seen.serial, None) is not None:
                yield place_of(path), seen

    def places(self) -> dict[int, Place]:
        return {value.serial: place for place, value in self.with_places()}
