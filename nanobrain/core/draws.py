"""Random numbers that both engines can draw alike."""

import math
import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from . import ops
from .calls import CALL, Call, Dice, Occasion
from .ieee import is_real
from .op import Op
from .ops import cos, div, log1p, sqrt, where
from .row import Row
from .sequences import listed
from .value import Value, as_value

# fmt: off
# Box and Muller's way from two uniform draws to a normal one.
normal_op = Op("normal", lambda u, v: sqrt(-2 * log1p(-u)) * cos(2 * math.pi * v), lambda out, u, v: (0.0, 0.0))
dropout_op = Op("dropout", lambda x, u, keep: where(u < keep, div(x, keep), 0.0),
                lambda out, x, u, keep: (where(u < keep, div(1.0, keep), 0.0), 0.0, -div(out, keep)))
# fmt: on

_REPEATING: ContextVar[Call | None] = ContextVar("repeating", default=None)


def uniform() -> Value:
    """A fresh draw from 0 to below 1. In `fit` it follows that call's seed, and elsewhere `random.seed`."""
    source = CALL.get() or _REPEATING.get()
    return as_value(random.random(), ops.DRAW) if source is None else source.draw()


def normal() -> Value:
    """A fresh draw with mean 0 and variance 1. In `fit` it follows that call's seed, and elsewhere `random.seed`."""
    return normal_op(uniform(), uniform())


def dropout(xs: Iterable[Value | float], p: float) -> list[Value]:
    """Each x is 0 with probability p, and otherwise x / (1 − p). In `predict` and in validation, the xs unchanged."""
    if not is_real(p) or not 0 <= p <= 1:
        raise ValueError(f"dropout's p must be a plain number from 0 to 1, got {p!r}")
    values, call = [as_value(x) for x in listed(xs, "dropout")], CALL.get()
    if p == 0 or (call is not None and not call.is_training):
        return Row(values)
    keep = as_value(1 - p)
    return Row([dropout_op.node((x, uniform(), keep)) for x in values])


@contextmanager
def same_draws(dice: Dice) -> Iterator[None]:
    """Each block with these dice gets the same sequence of draws."""
    token = _REPEATING.set(Call(Occasion(dice, 0, 0, is_training=True)))
    try:
        yield
    finally:
        _REPEATING.reset(token)
