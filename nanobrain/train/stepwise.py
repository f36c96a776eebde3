"""The engine that takes one step at a time in Python, and so suits any optimiser."""

import math
from itertools import chain
from typing import Any, Protocol

import numpy as np

from ..arguments import Array
from ..core.graph import assign, next_serial, number_of, numbers_of
from ..core.numberlike import NO_GRAD
from ..nn.optim import is_stock_optimizer
from ..tracing.trace import Trace
from .engine import Outcome, uninterrupted
from .plan import Plan
from .task import Samples, Task


class Gradient(Protocol):
    """Where a step's gradient comes from."""

    name: str

    def __call__(self, rows: list[int]) -> float:
        """Give each leaf the mean gradient over these rows, and return their total loss."""

    def losses(self, samples: Samples, rows: Array) -> Array: ...


class EagerGradient:
    """Builds a graph for each sample and calls `backward`."""

    name = "eager"

    def __init__(self, task: Task, searching: bool, first: Trace | None = None) -> None:
        """`searching` looks for new parameters behind every loss. `first` is the next sample's call, already made."""
        self.task, self._searching, self._first = task, searching, first
        self._has_searched = False

    def __call__(self, rows: list[int]) -> float:
        total = 0.0
        for row in rows:
            if self._first is None:
                start, loss = next_serial(), self.task.sample_loss(self.task.training, row)
            else:
                start, loss, self._first = self._first.start, self._first.outputs[0], None
            if self._searching or not self._has_searched:
                self.task.find_leaves(loss, start)
                self._has_searched = True
            (loss * (1 / len(rows))).backward()
            total += number_of(loss)
        return total

    def losses(self, samples: Samples, rows: Array) -> Array:
        return np.array([number_of(self.task.sample_loss(samples, row)) for row in rows.tolist()])


class Stepwise:
    def __init__(self, task: Task, optimizer: Any, plan: Plan, step: int, gradient: Gradient) -> None:
        self.task, self.optimizer, self.step, self.gradient = task, optimizer, step, gradient
        self.name = gradient.name
        self._batches = plan.batches(step)

    def begin_step(self) -> None:
        if hasattr(self.optimizer, "zero_grad"):
            self.optimizer.zero_grad()
        for leaf in self.task.leaves:
            leaf.grad = NO_GRAD

    def advance(self, limit: int) -> Outcome:
        loss = self.gradient(next(self._batches))
        with uninterrupted():
            if not (math.isfinite(loss) and self._update()):
                return Outcome([], False)
            self.step += 1
        return Outcome([loss], True)

    def losses(self, samples: Samples, rows: Array) -> Array:
        return self.gradient.losses(samples, rows)

    def publish(self) -> None:
        """The model and the optimiser are always up to date."""

    def absorb(self) -> bool:
        return True

    def _update(self) -> bool:
        """Take the optimiser's step, unless it gives inf or nan."""
        if is_stock_optimizer(self.optimizer):
            columns = self.optimizer._propose()
            if finite := all(map(math.isfinite, chain(*columns))) and columns:
                self.optimizer._commit(*columns)
            return bool(finite) or not columns
        leaves = self.task.leaves
        before = numbers_of(leaves)
        if not all(math.isfinite(leaf.grad) for leaf in leaves):
            return False
        self.optimizer.step()
        if not (finite := all(map(math.isfinite, numbers_of(leaves)))):
            assign(leaves, before)
        return finite
