"""`gradcheck`: the engine's gradients beside finite differences, and beside a student's answer."""

import inspect
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import value_array
from ..core.calls import Dice
from ..core.draws import same_draws
from ..core.ieee import is_real
from ..core.sequences import listed
from ..core.value import Value, as_value
from ..explanation.record import Record
from .report import Entry, Report, automatic, close
from .slips import TRANSPOSED, likely_slip, share_a_factor

ABSOLUTE, RELATIVE = 1e-8, 1e-5


def gradcheck(f: Callable[[Any], Any], at: Any, expected: Callable[[Any], Any] | None = None) -> Report:
    """Compare f's automatic gradient with finite differences and, if given, with `expected(at)`.

    If `at` is a number, f takes one Value; if it is a sequence, f takes a sequence of Values. `at` may also
    hold Values, such as `model.parameters()`, which f may then use directly. They are left as they were.
    If just one number of `expected(at)` is wrong, `expected` is called again nearby, to tell what the slip is.
    """
    single = isinstance(at, Value) or is_real(at)
    given = [at] if single else listed(at, "gradcheck")
    name = _argument_name(f)
    labels = [name] if single else [f"{name}[{i}]" for i in range(len(given))]
    xs = [x if isinstance(x, Value) else Value(x, label=label) for x, label in zip(given, labels, strict=True)]
    if any(x.inputs for x in xs):
        raise ValueError("gradcheck varies leaves only; pass v.data for a Value that was computed")

    dice = Dice()

    def run() -> Value:
        with same_draws(dice):  # a difference means nothing if dropout picks anew on each side
            y = f(xs[0] if single else list(xs) if hasattr(f, "parameters") else value_array(xs))
        outputs = np.ravel(np.array(y, object))
        if len(outputs) != 1:
            raise ValueError(f"gradcheck needs one output, but f gave {len(outputs)}; sum them or pick one")
        return as_value(outputs[0])

    y = run()
    names = [x.label or label for x, label in zip(xs, labels, strict=True)]
    gradients = automatic(y, xs)
    measured = [_measure(run, x, y.data) for x in xs]
    entries = list(map(_judge, names, gradients, measured))
    if expected is None:
        return Report(("automatic", "finite difference"), entries)

    answer = _numbers(expected(at))
    claims = answer.ravel().tolist()
    if len(claims) != len(xs):
        raise ValueError(f"expected(at) gave {len(claims)} numbers for {len(xs)} inputs")

    def is_right(i: int, claim: float) -> bool:
        return close(claim, gradients[i], ABSOLUTE, RELATIVE) or measured[i].spans(claim)

    wrong = [i for i, claim in enumerate(claims) if not is_right(i, claim)]
    transposed = all(is_right(i, claim) for i, claim in enumerate(answer.T.ravel().tolist()))
    pairs = [(claims[i], gradients[i]) for i in wrong]
    if len(wrong) == 1:  # any one number is some factor times another, so look for the same factor elsewhere
        pairs.append(_nearby(run, xs, at, expected, wrong[0]))
    factor = share_a_factor(pairs)

    record, named = Record(y, "gradcheck"), dict(zip(xs, names, strict=True))
    for i, (entry, g, claim) in enumerate(zip(entries, gradients, claims, strict=True)):
        right, note = is_right(i, claim), entry.note
        if entry.ok and not right:
            note = TRANSPOSED if transposed else likely_slip(record, named, xs[i], g, claim, factor)
        error = entry.error if right and measured[i].kink else float(np.max([entry.error, abs(claim - g)]))
        entries[i] = Entry(entry.name, (*entry.numbers, claim), error, entry.ok and right, note)
    return Report(("automatic", "finite difference", "your answer"), entries)


def _argument_name(f: Callable[[Any], Any]) -> str:
    """What f calls its argument, so that the report speaks of w to a student who wrote `lambda w:`."""
    names = inspect.getargs(f.__code__).args if inspect.isfunction(f) else []
    return names[0] if names and names[0] not in ("_", "self") else "x"


def _numbers(answer: Any) -> NDArray[np.float64]:
    """A student's answer as floats, in the shape that it was given."""
    items = np.array(answer, object)
    if any(g is None for g in items.flat):
        raise TypeError("expected(at) gave None in place of a derivative for each input; does it lack a return?")
    return np.array([as_value(g).data for g in items.flat]).reshape(items.shape)


def _nearby(
    run: Callable[[], Value], xs: list[Value], at: Any, expected: Callable[[Any], Any], i: int
) -> tuple[float, float]:
    """The student's answer for input i, and its gradient, at a second point. They are nan if there is none."""
    before = [x.data for x in xs]
    try:
        for k, x in enumerate(xs):  # each moves by a different share, as x/y would not feel the same one
            x.data = x.data * (1 - 0.1 / (k + 1)) if x.data else 0.1 / (k + 1)
        if isinstance(at, Value) or is_real(at):
            point: Any = at if isinstance(at, Value) else xs[0].data
        else:
            moved = [x if x is old else x.data for x, old in zip(xs, at, strict=True)]
            point = np.array(moved) if isinstance(at, np.ndarray) else moved
        return float(_numbers(expected(point)).flat[i]), automatic(run(), xs)[i]
    except Exception:  # nobody promised that either function works there, and only a hint depends on it
        return math.nan, math.nan
    finally:
        for x, data in zip(xs, before, strict=True):
            x.data = data


class Measurement(NamedTuple):
    doubt: float  # how far off the slope may be
    slope: float
    kink: tuple[float, ...] = ()  # the slopes on the left and the right, where they differ

    def spans(self, g: float) -> bool:
        """Whether there is a kink, and g lies between its slopes."""
        margin = ABSOLUTE + RELATIVE * abs(g)
        return bool(self.kink) and min(self.kink) - margin <= g <= max(self.kink) + margin


def _judge(name: str, g: float, measured: Measurement) -> Entry:
    numbers, error = (g, measured.slope), abs(g - measured.slope)
    if measured.kink:
        note = "a kink, with slope {:.4g} on the left and {:.4g} on the right".format(*measured.kink)
        return Entry(name, numbers, 0.0 if measured.spans(g) else error, measured.spans(g), note)
    ok = close(g, measured.slope, ABSOLUTE, RELATIVE)
    unsure = not ok and error <= measured.doubt < math.inf
    return Entry(
        name, numbers, error, ok, "it may be right, as rounding hides the slope from finite differences" * unsure
    )


def _measure(run: Callable[[], Value], x: Value, y: float) -> Measurement:
    """dy/dx by central differences, with the step that leaves the least doubt."""
    x0 = x.data

    def probe(h: float) -> tuple[Measurement, float]:
        # Differences over h and h/2 combine to cancel their leading error (Richardson).
        sides = []
        for step in (-h, h, -h / 2, h / 2):
            x.data = x0 + step
            sides.append((run().data - y) / (x.data - x0) if x.data != x0 else math.nan)
        wide, narrow = (sides[0] + sides[1]) / 2, (sides[2] + sides[3]) / 2
        left, right = 2 * sides[2] - sides[0], 2 * sides[3] - sides[1]
        doubt = abs(wide - narrow) + 4 * sys.float_info.epsilon * abs(y) / h
        return Measurement(doubt, (4 * narrow - wide) / 3, (left, right)), abs(right - left)

    best = Measurement(math.inf, math.nan)
    scale = max(abs(x0), 1.0)
    steps = [scale * 10.0**-k for k in (4, 6, 8, 2, 10, 12)] + [abs(x0) * 1e-4] * (1e-300 < abs(x0) < 1)
    kinks = []
    try:
        for h in steps:
            found, jump = probe(h)
            if found.doubt + jump < best.doubt:
                best = Measurement(found.doubt + jump, found.slope)
            if best.doubt < (ABSOLUTE + RELATIVE * abs(best.slope)) / 10:
                return best
            if jump > 100 * found.doubt and jump > ABSOLUTE:  # a curve's jump shrinks with h; a kink's stays
                kinks.append((h, found))
    finally:
        x.data = x0
    sharp = [found for h, found in kinks if h <= scale * 1e-6]
    return sharp[0] if sharp and best.doubt > ABSOLUTE + RELATIVE * abs(best.slope) else best
