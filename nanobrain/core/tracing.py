"""What the core tells the compiler while it watches a program run. Otherwise nothing here is active."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from .value import Value


class Range(NamedTuple):
    """A loss's demand that a Value lies from 0 to `top`, which a replay must enforce too."""

    value: Value
    top: int
    whole: bool
    meaning: str


class Tracer(Protocol):
    ranges: list[Range]

    def obstruct(self, deed: str, cure: str) -> None:
        """Note that the program did something that a replay would not repeat."""


TRACER: ContextVar[Tracer | None] = ContextVar("tracer", default=None)
