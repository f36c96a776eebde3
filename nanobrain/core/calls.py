"""What the core knows about a call that `fit`, `predict` or `compile` is making to a user's program."""

from __future__ import annotations

import random
from contextvars import ContextVar
from typing import Any, NamedTuple

from . import op, ops, value
from .hashing import DRAW_RANGE, draw_bits, draw_key, row_key


class Range(NamedTuple):
    """A demand that a Value lies from 0 to `top`. `meaning` opens the error message."""

    node: value.Value
    top: int
    whole: bool
    meaning: str


class OutOfRange(ValueError):
    serial: int  # that of the Value at fault


class Dice:
    """The seed of one job's draws. If none was given, it is taken from `random` when the first draw needs it."""

    def __init__(self, seed: int | None = None) -> None:
        self._seed = seed

    def key(self, step: Any) -> Any:
        if self._seed is None:
            self._seed = random.getrandbits(63)
        return draw_key(self._seed, step)


class Occasion(NamedTuple):
    """What a call's draws depend on."""

    dice: Dice
    step: int
    row: int
    is_training: bool


class Call:
    """One call, on one row of data. A subclass in tracing/ watches it; this class takes no notice of anything."""

    watched = False
    is_rule = False  # whether it is an op's rule, which must do on Values just what it does on floats

    def __init__(self, occasion: Occasion) -> None:
        self.occasion, self.is_training = occasion, occasion.is_training
        self.draws: list[value.Value] = []

    def draw(self) -> value.Value:
        dice, step, row, _ = self.occasion
        bits = draw_bits(row_key(dice.key(step), row), len(self.draws))
        self.draws.append(value.as_value(bits / DRAW_RANGE, ops.DRAW))
        return self.draws[-1]

    def obstruct(self, action: str, advice: str) -> None:
        """The program did something that replaying its arithmetic would not repeat."""

    def applies(self, own: op.Op) -> None:
        """The program is about to use an op of the user's."""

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
    x = demand.node._data
    if x < 0 or x > demand.top or (demand.whole and not x.is_integer()):
        obstruct("catches an error that depends on the data", "choose with nb.where, on an argument that is valid")
        error = OutOfRange(f"{demand.meaning} from 0 to {demand.top}, got {x!r}")
        error.serial = demand.node.serial
        raise error
    if call := CALL.get():
        call.demand(demand)
