"""The compiled engine, as a source of gradients and as whole steps in machine code."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ..arguments import Array
from ..compiler.descent import Descent, Gradient
from ..compiler.lower import Lowered
from ..compiler.machine import Evaluator
from ..compiler.tape import Step
from ..core.value import Value
from ..tracing.trace import Trace
from .engine import Outcome, uninterrupted
from .plan import Plan
from .task import Samples, Task


class CompiledGradient:
    name = "compiled"

    def __init__(self, task: Task, trace: Trace, leaves: list[Value], batch: int, columns: int = 1) -> None:
        self.leaves, self._dtype = list(leaves), task.X.dtype
        lowered = Lowered(trace)
        self._forward = lowered.finish(Step("output", (), lowered.outputs))
        self.gradient = Gradient(lowered, leaves, task.X, task.y, batch, columns)

    def __call__(self, rows: list[int]) -> float:
        loss, gradient = self.gradient(rows)
        self.show(gradient)
        return loss

    def losses(self, samples: Samples, rows: Array) -> Array:
        return self._evaluator(*(table.numbers[rows] for table in samples))[:, 0]

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._forward, self._dtype)

    def show(self, gradient: Sequence[float]) -> None:
        for leaf, g in zip(self.leaves, gradient, strict=True):
            leaf.grad = g


class Native:
    """Runs the optimiser's rule in machine code too. The model sees the result only on `publish`."""

    name = "compiled"

    def __init__(self, task: Task, trace: Trace, optimizer: Any, plan: Plan, step: int) -> None:
        self.optimizer, self.step = optimizer, step
        self._published = step
        settings, columns = optimizer._settings(), self._columns()
        self._built_for = self._structure(columns)
        self._gradient = CompiledGradient(task, trace, optimizer.params, plan.batch, 1 + len(columns))
        decayed, n = len(columns) > len(optimizer.state), 1 + len(settings)
        self.descent = Descent(
            self._gradient.gradient,
            lambda *args: optimizer._update(decayed, *args[:n])(*args[n:]),
            len(settings),
            plan.seed,
        )
        self._load(settings, columns)

    def begin_step(self) -> None:
        """Machine code clears its own gradients."""

    def advance(self, limit: int) -> Outcome:
        outcome = self.descent.advance(limit)
        self.step = self.descent.checkpoint[0]
        return Outcome(*outcome)

    def losses(self, samples: Samples, rows: Array) -> Array:
        self.publish()
        return self._gradient.losses(samples, rows)

    def publish(self) -> None:
        if self.descent.checkpoint[0] == self._published:
            return
        with uninterrupted():
            step, columns, gradient = self.descent.result()
            self.optimizer._commit(*columns[: 1 + len(self.optimizer.state)], steps=step - self._published)
            self._gradient.show(gradient)
            self._published = step

    def absorb(self) -> bool:
        settings, columns = self.optimizer._settings(), self._columns()
        if fits := self._structure(columns) == self._built_for and self.optimizer.params == self._gradient.leaves:
            self._load(settings, columns)
        return fits

    def _columns(self) -> list[Sequence[float]]:
        return [column for column in (*self.optimizer.state, self.optimizer._decays()) if column]

    def _structure(self, columns: list[Sequence[float]]) -> tuple[Any, ...]:
        return (
            len(columns),
            len(self.optimizer.state),
            getattr(self.optimizer, "nesterov", False),
            "step" in vars(self.optimizer),
        )

    def _load(self, settings: tuple[float, ...], columns: list[Sequence[float]]) -> None:
        self.descent.settings[:] = settings
        self._published = self.step
        self.descent.load(columns, self.step, self.optimizer.steps - self.step)
