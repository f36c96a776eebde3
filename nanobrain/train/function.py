"""`compile`: a Python function of Values as a fast function of numbers, with its derivatives."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arguments import Array
from ..compiler.lower import Lowered
from ..compiler.machine import Evaluator
from ..compiler.tape import Step, listing
from ..core.arrays import value_array
from ..nn.layers import as_row
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace, collector_paused
from ..tracing.watch import Watch
from .choice import precision_of
from .columns import in_fitted_order
from .data import as_points


def compile(f: Callable[[Any], Any], *, precision: str = "float64") -> "Compiled":
    """Compile f, which takes one sequence of Values and returns a Value or several.

    Leaf Values that f closes over are read afresh at each call. If anything else that it reaches has changed,
    it is traced again.
    """
    return Compiled(f, precision)


class Compiled:
    """A compiled function. Each method takes one point, or a 2-D batch with a point in each row."""

    def __init__(self, f: Callable[[Any], Any], precision: str) -> None:
        if not callable(f):
            raise TypeError(f"compile takes a function or a model, got {type(f).__name__}")
        self._f, self._dtype = f, precision_of(precision)
        self._watch: Watch | None = None
        self._lowered: dict[int, Lowered] = {}  # by the length of a point
        self._evaluators: dict[tuple[int, str], Evaluator] = {}
        self._lock = threading.Lock()

    def __call__(self, x: Any) -> Any:
        """f(x): a float or an array, with one more axis in front for a batch."""
        points, single = self._points(x)
        out = self._run("value", points)
        out = out.reshape(len(points), *self._lowered[points.shape[1]].trace.shape)
        return out if not single else out[0] if out.ndim > 1 else float(out[0])

    def value_and_grad(self, x: Any) -> tuple[Any, Array]:
        """f(x) and its gradient, as `scipy.optimize.minimize(..., jac=True)` wants them."""
        points, single = self._points(x)
        out = self._run("gradient", points)
        return (float(out[0, 0]), out[0, 1:]) if single else (out[:, 0], out[:, 1:])

    def jacobian(self, x: Any) -> Array:
        """The derivative of each output (first axes) by each input (last axis)."""
        points, single = self._points(x)
        evaluator, (count, n) = self._evaluator("jacobian", points), points.shape
        lowered = self._lowered[n]
        if lowered.checked:
            self._run("value", points)
        # Each sample carries one direction, so go forward if there are fewer inputs, else in reverse.
        directions = min(n, len(lowered.outputs))
        seeds = np.tile(np.eye(directions, dtype=self._dtype), (count, 1))
        out = evaluator(np.repeat(points, directions, axis=0), seeds)
        out = out.reshape(count, directions, -1)
        out = (out.transpose(0, 2, 1) if directions == n else out).reshape(count, *lowered.trace.shape, n)
        return out[0] if single else out

    def __repr__(self) -> str:
        title = f"compiled {getattr(self._f, '__name__', type(self._f).__name__)}"
        if not self._lowered:
            return f"{title}: call it once, so that it knows the length of x, to see its tape"
        lowered = [*self._lowered.values()][-1]
        steps = _steps(lowered, "value")
        return f"{title}: {len(steps):,} steps\n{listing(steps)}"

    def _points(self, x: Any) -> tuple[Array, bool]:
        if self._watch is None or self._watch.is_stale():
            self._watch, self._lowered, self._evaluators = Watch({"f": self._f}, trusting=True), {}, {}
        return as_points(in_fitted_order(self._f, x, "x"), self._dtype)

    def _run(self, mode: str, points: Array) -> Array:
        out = self._evaluator(mode, points)(points)
        if self._lowered[points.shape[1]].checked:
            for point in points[np.isnan(out[:, 0])]:  # an argument out of range shows as nan
                if obstacle := self._trace(point).obstacle:
                    raise NotReplayable(str(obstacle))
        return out

    def _trace(self, point: Array) -> Trace:
        """A model gets a list, as in `fit`. A function gets an array, as from SciPy."""
        trace = Trace([x := as_row(point)])
        trace.run(self._f, x if hasattr(self._f, "parameters") else value_array(x))
        return trace

    def _lower(self, points: Array) -> Lowered:
        n, watch = points.shape[1], self._watch
        assert watch is not None
        with self._lock, collector_paused():
            if n not in self._lowered:
                if watch.obstacle:
                    raise NotReplayable(str(watch.obstacle))
                trace = watch.trace(lambda: self._trace(points[0]))
                watch.confirm(trace, lambda: self._trace(points[-1]))
                self._lowered[n] = Lowered(trace)
            return self._lowered[n]

    def _evaluator(self, mode: str, points: Array) -> Evaluator:
        key = points.shape[1], mode
        if key not in self._evaluators:
            lowered = self._lower(points)
            with self._lock, collector_paused():
                self._evaluators[key] = Evaluator(_steps(lowered, mode), self._dtype)
        return self._evaluators[key]


def _steps(lowered: Lowered, mode: str) -> list[Step]:
    tape, xs, results = lowered.tape, lowered.trace.rows[0], lowered.outputs

    def gradient(seeds: Any) -> list[int]:
        grads = lowered.reverse(seeds, xs)
        return [grads.get(x, tape.number(0.0)) for x in xs]

    if mode == "gradient":
        if len(results) != 1:
            raise ValueError(f"value_and_grad needs one output, but f has {len(results)}; use jacobian")
        results = [*results, *gradient([tape.number(1.0)])]
    elif mode == "jacobian":
        seeds = tape.add("input", min(len(xs), len(results)), (), 1)
        results = lowered.forward_mode(seeds) if len(seeds) == len(xs) else gradient(seeds)
    return lowered.finish(Step("output", (), results))
