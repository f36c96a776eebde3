"""Three ways to take the same training steps: eagerly, with a compiled gradient, or wholly in machine code."""

import math
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..compiler.descent import Descent, Gradient
from ..compiler.lower import Lowered
from ..compiler.machine import Evaluator
from ..compiler.shuffle import shuffle
from ..compiler.tape import Step
from ..core.numberlike import NO_GRAD
from ..core.value import Value
from ..nn.optim import is_stock_optimizer
from .task import Task


class Plan(NamedTuple):
    """Which rows each step takes. Steps count from 0 at the start of this call to `fit`."""

    n_rows: int
    batch: int
    epochs: int
    seed: int | None  # None leaves the rows in order
    steps_before: int  # taken by the optimiser in earlier calls

    @property
    def per_epoch(self) -> int:
        return -(-self.n_rows // self.batch)

    def batches(self, step: int) -> Iterator[list[int]]:
        """The rows of this step, and of each that follows."""
        order = list(range(self.n_rows))
        while True:
            place = step % self.per_epoch
            if self.seed is not None:
                shuffle(order, self.n_rows, self.seed, self.steps_before + step - place)
            for start in range(place * self.batch, self.n_rows, self.batch):
                yield order[start : start + self.batch]
            step += self.per_epoch - place


class Eager:
    """Builds a graph for each sample and calls `backward`."""

    name = "eager"

    def __init__(self, task: Task, optimizer: Any, leaves: list[Value], plan: Plan, step: int) -> None:
        self.task, self.optimizer, self.leaves, self.plan, self.step = task, optimizer, leaves, plan, step
        self._batches = plan.batches(step)

    def advance(self, limit: int) -> tuple[list[float], bool]:
        """Take one step or more, short of `limit`. Returns each epoch's total loss, and whether all is finite."""
        loss = self._differentiate(next(self._batches))
        with uninterrupted():
            if not (math.isfinite(loss) and self._update()):
                return [], False
            self.step += 1
        return [loss], True

    def losses(self, X: Array, y: Array) -> Array:
        return np.array([self.task.sample_loss(*sample).data for sample in zip(X, y, strict=True)])

    def publish(self) -> None:
        """Bring the model and the optimiser up to date."""

    def absorb(self) -> bool:
        """Take up changes to the model and the optimiser. False if the engine must be set up anew for them."""
        return True

    def _differentiate(self, rows: list[int]) -> float:
        if hasattr(self.optimizer, "zero_grad"):
            self.optimizer.zero_grad()
        for leaf in self.leaves:
            leaf.grad = NO_GRAD
        total = 0.0
        for row in rows:
            loss = self.task.sample_loss(self.task.X[row], self.task.y[row])
            (loss * (1 / len(rows))).backward()
            total += loss.data
        return total

    def _update(self) -> bool:
        if is_stock_optimizer(self.optimizer):
            columns = self.optimizer._propose()
            if finite := all(map(math.isfinite, chain(*columns))):
                self.optimizer._commit(*columns)
            return finite
        before = [leaf.data for leaf in self.leaves]
        if not all(math.isfinite(leaf.grad) for leaf in self.leaves):
            return False
        self.optimizer.step()
        if not (finite := all(math.isfinite(leaf.data) for leaf in self.leaves)):
            for leaf, data in zip(self.leaves, before, strict=True):
                leaf.data = data
        return finite


class Compiled(Eager):
    """Takes the gradient from the tape, and calls the optimiser's `step`."""

    name = "compiled"

    def __init__(
        self, task: Task, optimizer: Any, leaves: list[Value], plan: Plan, step: int, columns: int = 1
    ) -> None:
        super().__init__(task, optimizer, leaves, plan, step)
        self.lowered = Lowered(task.trace, task.unchecked)
        self._forward = self.lowered.finish(Step("output", (), self.lowered.outputs))
        self.gradient = Gradient(self.lowered, leaves, task.X, task.y, plan.batch, columns)

    def losses(self, X: Array, y: Array) -> Array:
        return self._evaluator(X, y)[:, 0]

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._forward, self.task.X.dtype)

    def _differentiate(self, rows: list[int]) -> float:
        loss, gradient = self.gradient(rows)
        self._show(gradient)
        return loss

    def _show(self, gradient: Sequence[float]) -> None:
        for leaf, g in zip(self.leaves, gradient, strict=True):
            leaf.grad = g


class Native(Compiled):
    """Runs SGD's or Adam's rule in machine code too. The model sees the result only on `publish`."""

    _published: int  # the step that the model and the optimiser stand at

    def __init__(self, task: Task, optimizer: Any, plan: Plan, step: int) -> None:
        self.optimizer = optimizer
        settings, columns = optimizer._settings(), self._columns()
        self._built_for = self._structure(columns)
        super().__init__(task, optimizer, list(optimizer.params), plan, step, 1 + len(columns))
        decayed, n = len(columns) > len(optimizer.state), 1 + len(settings)
        self.descent = Descent(
            self.gradient, lambda *args: optimizer._update(decayed, *args[:n])(*args[n:]), len(settings), plan.seed
        )
        self._load(settings, columns)

    def advance(self, limit: int) -> tuple[list[float], bool]:
        outcome = self.descent.advance(limit)
        self.step = self.descent.checkpoint[0]
        return outcome

    def publish(self) -> None:
        if self.descent.checkpoint[0] == self._published:
            return
        with uninterrupted():
            step, columns, gradient = self.descent.result()
            self.optimizer._commit(*columns[: 1 + len(self.optimizer.state)], steps=step - self._published)
            self._show(gradient)
            self._published = step

    def absorb(self) -> bool:
        settings, columns = self.optimizer._settings(), self._columns()
        if fits := self._structure(columns) == self._built_for and self.optimizer.params == self.leaves:
            self._load(settings, columns)
        return fits

    def _columns(self) -> list[Sequence[float]]:
        return [column for column in (*self.optimizer.state, self.optimizer._decays()) if column]

    def _structure(self, columns: list[Sequence[float]]) -> tuple[Any, ...]:
        return len(columns), len(self.optimizer.state), getattr(self.optimizer, "nesterov", False)

    def _load(self, settings: tuple[float, ...], columns: list[Sequence[float]]) -> None:
        self.descent.settings[:] = settings
        self._published = self.step
        self.descent.load(columns, self.step, self.optimizer.steps - self.step)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is done, so that no step is left half taken."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held: list[Any] = []
    signal.signal(signal.SIGINT, lambda *details: held.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
