"""Asking a model, while it trains, what it makes of a grid of inputs."""

import copy
import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import MappingProxyType
from typing import Any

import numpy as np

from ..arguments import Array
from ..core.calls import Dice
from ..tracing.obstacle import NotReplayable
from ..tracing.reach import Reach
from ..tracing.watch import Watch
from ..train.data import Table
from ..train.predict import predict
from ..train.samples import Samples
from .surface import axes_around

SIDE, EAGER_SIDE, CURVE = 48, 12, 96  # points along each axis of the grid
FAILURES = (ValueError, ArithmeticError, LookupError)  # between the data points, as where an input is an index
MUTATORS = {name for kind in (list, dict, set, deque) for name in dir(kind) if name[0] != "_"} - {
    name for kind in (tuple, MappingProxyType, frozenset) for name in dir(kind)
}  # append, pop and their kin
HAS_EFFECTS = "The model is not plotted, since calling it might change the training."


class Probe:
    """`refusal` says why the model is not to be called, if it is not. Otherwise `axes` and `grid` are set."""

    def __init__(self, model: Callable[[Any], Any], X: Table) -> None:
        self._model, self._X = model, X
        self.refusal = self._look()

    def surface(self) -> Array:
        """The outputs at each point of the grid. A failure out there is no reason to end the training."""
        try:
            return self.outputs(self._model, self.grid)
        except FAILURES:
            return np.full((len(self.grid), self.n_outputs), np.nan)

    def outputs(self, model: Callable[[Any], Any], rows: Array) -> Array:
        """A row for each row, from the model or one of its layers."""
        with _keeping_random():
            return np.reshape(predict(model, rows, engine=self._engine), (len(rows), -1))

    def _look(self) -> str:
        if self._X.starts is not None or self._X.numbers.shape[1] > 2:
            return "A model is plotted if it has one or two inputs."
        if not self._is_harmless():
            return HAS_EFFECTS
        try:
            try:
                self._lay_grid("compiled", SIDE)
            except (NotReplayable, ImportError):  # it branches on its inputs, say, or there is no compiler here
                self._lay_grid("eager", EAGER_SIDE)
        except FAILURES as error:
            return f"The model is not plotted, since it fails between the data points: {error}"
        return ""

    def _lay_grid(self, engine: str, side: int) -> None:
        points, self._engine = self._X.numbers, engine
        self.axes = axes_around(points, CURVE, margin=0.05) if points.shape[1] == 1 else axes_around(points, side)
        self.grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*self.axes)])
        self.n_outputs = self.outputs(self._model, self.grid).shape[1]

    def _is_harmless(self) -> bool:
        """Whether calls have no effects. If the code leaves that open, a copy is tried."""
        model, reach = self._model, Reach({"model": self._model})
        if reach.obstacles or reach.generators:
            return False
        may_change = reach.writes or reach.reflection or not MUTATORS.isdisjoint(reach.names)
        if may_change:
            with suppress(TypeError):  # it holds something that cannot be copied
                model = copy.deepcopy(model)
            if model is self._model:  # a function is its own copy
                return False
        watch = Watch({"model": model}, trusting=False)
        trace = watch.trace(lambda: Samples(model, self._X, None, Dice(0), is_training=False).trace(0, 0))
        return not watch.is_stale() and not (trace.obstacle and may_change)  # another branch might have effects


@contextmanager
def _keeping_random() -> Iterator[None]:
    """The model's draws come from a seed of their own, and the program's generator is left as it was."""
    state = random.getstate()
    random.seed(0)
    try:
        yield
    finally:
        random.setstate(state)
