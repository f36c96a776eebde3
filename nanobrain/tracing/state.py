"""What a program can reach, as it stood at one moment. It is only ever read."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from operator import call
from typing import Any

import numpy as np

from ..core.graph import next_serial
from ..core.value import Value
from .obstacle import Place

Reader = Callable[[], Any]


class State:
    """Three kinds of holder. Each is kept beside the place that names it."""

    def __init__(self) -> None:
        self.containers: list[tuple[Collection[Any], Place]] = []  # lists, sets, and a dict's keys or values
        self.variables: list[tuple[Reader, Place]] = []  # each gives the object that a name stands for
        self.digests: list[tuple[Reader, Place]] = []  # each gives something to compare with ==

    def record(self) -> None:
        """Note what everything holds now."""
        weights = [(items, place) for items, place in self.containers if _holds_only_values(items)]
        self._weights, self._copies = [items for items, _ in weights], [list(items) for items, _ in weights]
        self._weight_places = [place for _, place in weights]
        apart = set(map(id, self._weights))
        self.containers = [entry for entry in self.containers if id(entry[0]) not in apart]
        self._containers = [container for container, _ in self.containers]
        self._readers = [read for read, _ in self.variables]
        self._lengths = list(map(len, self._containers))
        self._objects = list(self._current())
        self._addresses = self._addresses_of(self._objects)
        self._digests = [read() for read, _ in self.digests]

    def change(self) -> Place | None:
        """The place that names the first thing to differ from the record, if anything does."""
        for (read, place), digest in zip(self.digests, self._digests, strict=True):
            if read() != digest:
                return place
        has_lengths = list(map(len, self._containers)) == self._lengths
        if has_lengths and self._addresses_of(self._current()) == self._addresses and self._has_the_same_weights():
            return None  # the usual case, found without a loop in Python
        for now, before, place in self._holders():
            if len(now) != len(before) or not all(map(_same, now, before)):
                if len(now) > len(before) and place.name.endswith("__dict__"):
                    return Place(str(now[-1]))  # a new attribute
                return place
        return None

    def holder_of(self, item: Any) -> Place | None:
        return next((place for _, before, place in self._holders() if any(x is item for x in before)), None)

    def _has_the_same_weights(self) -> bool:
        """Lists compare by identity first, ten times as fast as `map` does. Any other comparison makes a node."""
        mark = next_serial()
        with suppress(TypeError, ValueError):
            return self._copies == self._weights and next_serial() == mark + 1
        return False

    def _addresses_of(self, objects: Iterable[Any]) -> bytes:
        """The recorded objects are kept alive, so no other can have the address of one."""
        return np.fromiter(objects, object, len(self._objects)).tobytes()

    def _current(self) -> Iterator[Any]:
        return chain(chain.from_iterable(self._containers), map(call, self._readers))

    def _holders(self) -> Iterator[tuple[list[Any], list[Any], Place]]:
        yield from zip(map(list, self._weights), self._copies, self._weight_places, strict=True)
        objects = iter(self._objects)
        for (container, place), length in zip(self.containers, self._lengths, strict=True):
            yield list(container), list(islice(objects, length)), place
        for read, place in self.variables:
            yield [read()], [next(objects)], place


def _holds_only_values(items: Collection[Any]) -> bool:
    return type(items) is list and len(items) > 4 and type(items[0]) is Value and set(map(type, items)) == {Value}


def _same(a: Any, b: Any) -> bool:
    """One object, or two that nothing can tell apart."""
    return a is b or (type(a) is type(b) and type(a) in (int, float, str, np.float64) and repr(a) == repr(b))
