"""All that a run of `fit` keeps for as long as its program stays pure and unchanged."""

from typing import Any

from ..arguments import Array
from ..core import bulk
from ..nn.optim import is_stock_optimizer
from ..tracing.trace import Trace
from ..tracing.watch import Watch
from .choice import Interruption
from .compiled import CompiledLoss
from .engine import Engine
from .native import Native, has_pure_schedule
from .plan import Plan
from .replays import Part, Replays
from .samples import Samples
from .stepwise import Stepwise
from .task import Task


class Replaying:
    def __init__(self, task: Task, optimizer: Any, plan: Plan, watch: Watch, row: int, trace: Trace) -> None:
        self.watch, self._task, self._optimizer, self._plan = watch, task, optimizer, plan
        # A large graph takes much memory, and the collector's time, so it is kept only to compare with a later one.
        self._row, self._trace = row, trace if task.may_change else None
        self._is_native = is_stock_optimizer(optimizer) and has_pure_schedule(optimizer)
        if self._is_native and optimizer.params is task.parameters and task.training.is_ragged:
            self._is_native = False  # a new length may bring new parameters, and machine code trains a fixed set
        leaves = optimizer.params if self._is_native else task.leaves
        self._loss = CompiledLoss(task.training, plan, leaves, row, trace, is_stepwise=not self._is_native)
        self._everything: CompiledLoss | None = None  # differentiates by the untrained parameters too
        self._replays: dict[Samples, Replays] = {}
        task.add_leaves(self._loss.untrained)

    def engine(self, step: int) -> Engine:
        if self._is_native:
            self._engine: Engine = Native(self._loss, self._optimizer, step, self._differentiate_the_rest)
        else:
            self._engine = Stepwise("compiled", self._task, self._optimizer, self._plan, step, self._gradient)
        return self._engine

    def was_changed_by_a_step(self) -> bool:
        """A step that is taken in Python may change anything."""
        return not self._is_native and self.watch.is_stale()

    def takes_over(self, watch: Watch, trace: Trace) -> bool:
        """Something has changed. Returns whether the program is the same all the same, and then goes by this watch."""
        # One graph says nothing of other lengths, nor of what the rules of a user's op read.
        is_same = not self._task.training.is_ragged and all(node.op.is_builtin for node in trace.nodes)
        if is_same := is_same and self._trace is not None and self._trace.is_like(trace):
            self.watch, self._replays = watch, {}
        return is_same

    def look_ahead(self, engine: Engine) -> Interruption | None:
        """Compile for any new lengths in the next step's rows."""
        if self._loss.knows(engine.step):
            return None
        engine.publish()
        bulk.clear_grads(self._task.leaves)  # the calls may prove to be eager ones
        if not self._is_native:
            self._loss.trainer.table.read()
        stop = self._loss.learn(self.watch, engine.step)
        self._task.add_leaves(self._loss.untrained)
        return stop

    def finish(self, step: int, count: int) -> float:
        """Add the gradient of the step's first rows to `.grad`, and return their loss."""
        rows = self._loss.rows(step)
        return self._loss.add_gradient(rows[:count], self._plan.steps_before + step, len(rows))

    def losses(self, samples: Samples, number: int, rows: Array | None) -> tuple[list[Part], Interruption | None]:
        if samples not in self._replays:
            self._replays[samples] = Replays(samples)
        return self._replays[samples].run(samples, self.watch, number, rows)

    def _gradient(self, rows: list[int], number: int) -> float:
        loss = self._with_every_leaf() if self._loss.untrained else self._loss
        return loss.gradient(rows, number)

    def _differentiate_the_rest(self) -> None:
        """After the eager engine, a parameter that is not trained has the last batch's gradient too."""
        step = self._engine.step
        self._engine.publish()
        bulk.clear_grads(self._task.leaves)
        self._with_every_leaf().gradient(self._loss.rows(step).tolist(), self._plan.steps_before + step)

    def _with_every_leaf(self) -> CompiledLoss:
        task = self._task
        if self._everything is None or len(self._everything.leaves) < len(task.leaves):
            trace = self._trace or task.training.trace(self._row, 0)  # the program is pure, so this call does no harm
            self._everything = CompiledLoss(task.training, self._plan, task.leaves, self._row, trace, is_stepwise=True)
        if not self._everything.knows(self._engine.step):
            self._everything.learn(self.watch, self._engine.step)
        return self._everything
