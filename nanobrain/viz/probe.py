"""Asking a model, while it trains, what it makes of a grid of inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arguments import Array
from ..core.calls import Dice
from ..core.graph import numbers_of
from ..core.sequences import flatten
from ..core.value import as_value
from ..runtime.target import load_llvm
from ..tracing.obstacle import NotReplayable
from ..tracing.watch import Watch
from ..train.data import Table, as_table
from ..train.samples import Samples
from .surface import axes_around

SIDE, EAGER_SIDE, CURVE = 48, 12, 96  # points along each axis of the grid
FAILURES = (ValueError, ArithmeticError, LookupError)  # between the data points, as where an input is an index


class Probe:
    """For a model of one or two inputs whose calls have no effects. It raises if the model fails on the grid.

    `predict` would do, but for a model's draws: it takes their seed from `random`, which is the user's.
    """

    def __init__(self, model: Callable[[Any], Any], X: Table) -> None:
        self._model = model
        self._compiled: dict[int, tuple[Watch, Any]] = {}  # by the id of the model, or of one of its layers
        try:
            load_llvm()
            self._lay_grid(X.numbers, SIDE, self._run_compiled)
        except (NotReplayable, ImportError):  # it branches on its inputs, say, or there is no compiler here
            self._lay_grid(X.numbers, EAGER_SIDE, _run_eagerly)

    def surface(self) -> Array:
        """The outputs at each point of the grid. A failure out there is no reason to end the training."""
        try:
            return self.outputs(self._model, self.grid)
        except FAILURES:
            return np.full((len(self.grid), self.n_outputs), np.nan)

    def outputs(self, model: Callable[[Any], Any], rows: Array) -> Array:
        """A row for each row, from the model or one of its layers."""
        samples = Samples(model, as_table(rows, "the grid"), None, Dice(0), is_training=False)
        return np.reshape(self._run(samples), (len(rows), -1))

    def _lay_grid(self, points: Array, side: int, run: Callable[[Samples], Any]) -> None:
        self._run = run
        self.axes = axes_around(points, CURVE, margin=0.05) if points.shape[1] == 1 else axes_around(points, side)
        self.grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*self.axes)])
        self.n_outputs = self.outputs(self._model, self.grid).shape[1]

    def _run_compiled(self, samples: Samples) -> Array:
        from ..train.replays import Replays  # which loads LLVM

        key = id(samples.program)
        if key not in self._compiled or self._compiled[key][0].is_stale():
            self._compiled[key] = Watch({"model": samples.program}, trusting=False), Replays(samples)
        watch, replays = self._compiled[key]
        parts, stop = replays.run(samples, watch, 0)
        if stop:
            raise NotReplayable(str(stop.reason))
        return np.asarray(parts[0].results)


def _run_eagerly(samples: Samples) -> list[Any]:
    results = (flatten(samples.call(row, 0), "what the model returns")[0] for row in range(samples.n_rows))
    return [numbers_of(map(as_value, outputs)) for outputs in results]
