"""What a program can reach, as it stood at one moment. It is only ever read."""

from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from operator import call, is_
from typing import Any

import numpy as np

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
        self._containers = [container for container, _ in self.containers]
        self._readers = [read for read, _ in self.variables]
        self._lengths = list(map(len, self._containers))
        self._objects = list(self._current())
        self._digests = [read() for read, _ in self.digests]

    def change(self) -> Place | None:
        """The place that names the first thing to differ from the record, if anything does."""
        for (read, place), digest in zip(self.digests, self._digests, strict=True):
            if read() != digest:
                return place
        if list(map(len, self._containers)) == self._lengths and all(map(is_, self._current(), self._objects)):
            return None  # the usual case, found without a loop in Python
        for now, before, place in self._holders():
            if len(now) != len(before) or not all(map(_same, now, before)):
                if len(now) > len(before) and place.name.endswith("__dict__"):
                    return Place(str(now[-1]))  # a new attribute
                return place
        return None

    def holder_of(self, item: Any) -> Place | None:
        return next((place for _, before, place in self._holders() if any(x is item for x in before)), None)

    def _current(self) -> Iterator[Any]:
        return chain(chain.from_iterable(self._containers), map(call, self._readers))

    def _holders(self) -> Iterator[tuple[list[Any], list[Any], Place]]:
        objects = iter(self._objects)
        for (container, place), length in zip(self.containers, self._lengths, strict=True):
            yield list(container), list(islice(objects, length)), place
        for read, place in self.variables:
            yield [read()], [next(objects)], place


def _same(a: Any, b: Any) -> bool:
    """One object, or two that nothing can tell apart."""
    return a is b or (type(a) is type(b) and type(a) in (int, float, str, np.float64) and repr(a) == repr(b))
