"""What the core knows about a call that `fit`, `predict` or `compile` is making to a user's program."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .value import Value


class Range(NamedTuple):
    """A demand that a Value lies from 0 to `top`. `meaning` opens the error message."""

    value: Value
    top: int
    whole: bool
    meaning: str


class OutOfRange(ValueError):
    serial: int  # that of the Value at fault


class Call:
    """One call, on one row of data. The compiler's subclass watches it; this class takes no notice of anything."""

    watched = False

    def obstruct(self, action: str, advice: str) -> None:
        """The program did something that replaying its arithmetic would not repeat."""

    def demand(self, demand: Range) -> None:
        """The program is only valid for rows that meet this demand."""


CALL: ContextVar[Call | None] = ContextVar("call", default=None)


def is_watched() -> bool:
    """Whether the graph that is being made may be replayed on other numbers, and so must suit them all."""
    call = CALL.get()
    return call is not None and call.watched


def obstruct(action: str, advice: str) -> None:
    if call := CALL.get():
        call.obstruct(action, advice)


def require(demand: Range) -> None:
    x = demand.value._data
    if x < 0 or x > demand.top or (demand.whole and not x.is_integer()):
        obstruct("catches an error that depends on the data", "choose with nb.where, on an argument that is valid")
        error = OutOfRange(f"{demand.meaning} from 0 to {demand.top}, got {x!r}")
        error.serial = demand.value.serial
        raise error
    if call := CALL.get():
        call.demand(demand)
