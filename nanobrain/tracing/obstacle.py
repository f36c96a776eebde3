"""Why a program cannot be replayed."""

from types import FunctionType
from typing import NamedTuple

DRAWS = ("draws random numbers", "use nb.uniform(), nb.normal() or nb.dropout(xs, p)")


class NotReplayable(ValueError):
    """The program does something that replaying its arithmetic would not repeat."""


class Place(NamedTuple):
    """Where a user's code names something."""

    name: str
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}," if self.file else "the program"


def definition_of(f: FunctionType) -> Place:
    return Place(f.__name__, f.__code__.co_filename, f.__code__.co_firstlineno)


class Obstacle(NamedTuple):
    """If it is not `certain`, it is only something that cannot be seen through, and the user may vouch for it."""

    place: Place
    action: str
    advice: str
    certain: bool = True

    def __str__(self) -> str:
        if self.certain:
            return f"{self.place} {self.action}, which cannot be replayed. To compile it, {self.advice}."
        return (
            f"{self.place} {self.action}, which nanobrain cannot see through. To compile it, {self.advice}; "
            'or pass engine="compiled", if every call does the same arithmetic and no more.'
        )
