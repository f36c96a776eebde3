"""The engine that takes one step at a time in Python, and so suits any optimiser."""

import math
from collections.abc import Callable
from itertools import chain
from typing import Any

from ..core import bulk
from ..core.graph import next_serial, number_of
from ..nn.optim import is_stock_optimizer
from .choice import Interruption
from .engine import Outcome, uninterrupted
from .plan import Plan
from .task import Task

# Given a batch's rows and the step's number, it adds their mean gradient to `.grad`, and returns their total loss.
Gradient = Callable[[list[int], int], float]


class EagerGradient:
    """Builds a graph for each sample and calls `backward`."""

    def __init__(self, task: Task, searching: bool, begun: Interruption | None = None, loss: float = 0.0) -> None:
        """`searching` looks for new parameters behind every loss.

        If the next step has `begun`, one row's call has been made, and the rows before it are done, with this loss.
        """
        self._task, self._searching, self._begun, self._loss = task, searching, begun, loss
        self._has_searched = False

    def __call__(self, rows: list[int], step: int) -> float:
        begun, total = self._begun, self._loss
        self._begun, self._loss = None, 0.0
        for row in rows[begun.place if begun else 0 :]:
            if begun:
                start, loss, begun = begun.trace.start, begun.trace.outputs[0], None
            else:
                start, loss = next_serial(), self._task.training.call(row, step)
            if self._searching or not self._has_searched:
                self._task.find_leaves(loss, start)
                self._has_searched = True
            (loss * (1 / len(rows))).backward()
            total += number_of(loss)
        return total


class Stepwise:
    def __init__(self, name: str, task: Task, optimizer: Any, plan: Plan, step: int, gradient: Gradient) -> None:
        self.name, self.step = name, step
        self._task, self._optimizer, self._plan, self._gradient = task, optimizer, plan, gradient
        self._batches = plan.batches(step)

    def begin_step(self) -> None:
        if hasattr(self._optimizer, "zero_grad"):
            self._optimizer.zero_grad()
        bulk.clear_grads(self._task.leaves)

    def advance(self, limit: int) -> Outcome:
        loss = self._gradient(next(self._batches), self._plan.steps_before + self.step)
        with uninterrupted():
            if not (math.isfinite(loss) and self._update()):
                return Outcome([], False)
            self.step += 1
        return Outcome([loss], True)

    def publish(self) -> None:
        """The model and the optimiser are always up to date."""

    def absorb(self) -> bool:
        return True

    def _update(self) -> bool:
        """Take the optimiser's step, unless it gives inf or nan."""
        if is_stock_optimizer(self._optimizer):
            columns = self._optimizer.propose()
            if finite := all(map(math.isfinite, chain(*columns))):
                self._optimizer.commit(*columns)
            return finite
        leaves = self._task.leaves
        before = bulk.read_data(leaves)
        if not all(map(math.isfinite, bulk.read_grads(leaves))):
            return False
        self._optimizer.step()
        if not (finite := all(map(math.isfinite, bulk.read_data(leaves)))):
            bulk.write_data(leaves, before)
        return finite
