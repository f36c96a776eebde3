"""One run of `fit`: it takes steps, and keeps the engine true to a program that may change on the way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..arguments import Array
from ..core.graph import assign
from ..core.numberlike import NO_GRAD
from ..core.value import Value
from ..nn.optim import SGD, is_stock_optimizer
from ..tracing.obstacle import NotReplayable, Obstacle, Place
from ..tracing.trace import Trace, collector_paused
from ..tracing.watch import Watch
from .choice import eager_seconds, fall_back, wants_compiling
from .divergence import DivergenceError, diagnose
from .engine import Engine
from .history import History
from .plan import Plan
from .progress import Progress
from .stepwise import EagerGradient, Stepwise
from .task import Samples, Task

DEFAULT_LR = 0.1
MOST_SUSPECTS = 16  # rows of a failed step to go through eagerly, which for a large model is slow
_UNRELATED = (
    "the loss does not depend on the optimiser's parameters. Make the optimiser from this model's "
    "parameters(), and compute the loss from Values, not from their .data"
)
_NO_PARAMETERS = "the model has no parameters: keep its weights as nb.Value attributes of an nb.Module"


class Training:
    """Until `engine.publish()`, the model may lag behind the run."""

    def __init__(self, task: Task, optimizer: Any, plan: Plan, asked: str) -> None:
        self.task, self.plan, self._asked = task, plan, asked
        self._searching = not is_stock_optimizer(optimizer)  # whether any leaf that turns up may be trained
        self.optimizer = self._default_optimizer() if optimizer is None else optimizer
        task.add_leaves(p for p in getattr(self.optimizer, "params", ()) if isinstance(p, Value))
        if self._searching:
            task.add_leaves(getattr(task.model, "parameters", list)())
        self.engine: Engine = self._eager(0)
        self.history = History(self.engine.name)
        self._undecided = asked != "eager"
        self._watch: Watch | None = None  # these two are kept for as long as the engine is a compiled one
        self._trace: Trace | None = None
        self._loss_so_far = 0.0
        self._learned = False

    def run(self, epochs: int, bar: Progress) -> None:
        """Train for this many more epochs."""
        per_epoch, losses = self.plan.per_epoch, self.history.loss
        limit = self.engine.step + epochs * per_epoch
        while self.engine.step < limit:
            self.engine.begin_step()
            if self._watch and not is_stock_optimizer(self.optimizer):  # its step may have changed anything
                self._undecided |= self._watch.is_stale()
            if self._undecided:
                self._choose_engine()
            totals, finite = self.engine.advance(limit)
            if totals:
                totals[0] += self._loss_so_far
                self._loss_so_far = totals.pop() if self.engine.step % per_epoch else 0.0
                losses += [total / self.plan.n_rows for total in totals]
            if not finite:
                self._recover()
            self._check_that_it_learns()
            bar.show(self.engine.step / per_epoch, losses)

    def validate(self) -> None:
        if (samples := self.task.validation) is not None:
            rows = np.arange(len(samples[0].numbers))
            stale = self._watch is not None and not is_stock_optimizer(self.optimizer) and self._watch.is_stale()
            losses = (self._eager(0) if stale else self.engine).losses(samples, rows)
            if self._watch and not stale and self._is_caught(samples, rows[np.isnan(losses)]):
                losses = self.engine.losses(samples, rows)
            self.history.val_loss.append(float(losses.mean(dtype=float)))

    def consult(self, on_epoch: Callable[[History], Any]) -> bool:
        """Call `on_epoch`, take up whatever it changed, and return whether it said to stop."""
        self.engine.publish()
        if on_epoch(self.history):
            return True
        if not self.engine.absorb():
            self.engine, self._trace, self._undecided = self._eager(self.engine.step), None, True
        elif self._watch:
            self._undecided = self._watch.is_stale()
        return False

    @contextmanager
    def undoing_on_bad_data(self) -> Iterator[None]:
        """A bad row shows when the model or the loss meets it, in the first epoch. Then nothing is left changed."""
        optimizer = self.optimizer
        progress = (optimizer.steps, optimizer.state) if is_stock_optimizer(optimizer) else None
        try:
            yield
        except DivergenceError:
            raise
        except Exception:
            history = self.history
            if not (history.val_loss if self.task.validation else history.loss):
                self.engine.publish()
                assign(self.task.leaves, self.task.first_numbers)
                if progress:
                    optimizer.steps, optimizer.state = progress
            raise

    def _default_optimizer(self) -> SGD:
        if hasattr(self.task.model, "parameters"):
            self._searching = False
            if not (params := self.task.model.parameters()):
                raise ValueError(_NO_PARAMETERS)
            return SGD(params, DEFAULT_LR)
        optimizer = SGD([Value(0.0)], DEFAULT_LR)
        optimizer.params = self.task.leaves  # a function's parameters join as the rows turn them up
        return optimizer

    def _eager(self, step: int, first: Trace | None = None) -> Engine:
        return Stepwise(self.task, self.optimizer, self.plan, step, EagerGradient(self.task, self._searching, first))

    @collector_paused()
    def _choose_engine(self) -> None:
        """Watch the step's first call. If the program proves pure, and the job is worth it, compile."""
        task, step, previous = self.task, self.engine.step, self._trace
        self._undecided, self._watch, self._trace = False, None, None
        if previous and is_stock_optimizer(self.optimizer):
            self._eager(step).begin_step()  # machine code leaves that out, and this call may be an eager one
        watch = Watch({"model": task.model, "loss": task.loss}, trusting=self._asked == "compiled")
        if watch.obstacle:
            return self._give_up(watch.obstacle)
        row = self.plan.first_row(step)
        trace = watch.trace(lambda: task.trace(task.training, row))
        if previous and step % self.plan.per_epoch and self._asked == "auto":
            advice = "change it in on_epoch instead"
            trace.obstacle = Obstacle(Place(""), "depends on something that the optimiser's step changes", advice)
        if trace.obstacle:
            return self._give_up(trace.obstacle, trace)
        # The rules of a user's op may read what has changed, and a graph does not show them.
        if previous and previous.is_like(trace) and all(node.op.is_builtin for node in trace.nodes):
            self._watch, self._trace = watch, trace
            return None
        seconds = 2 * self.plan.epochs * self.plan.n_rows * eager_seconds(trace)
        if not wants_compiling(seconds, self._asked, task.X.dtype):
            self.engine, self.history.engine = self._eager(step, trace), "eager"
            return None
        try:
            watch.confirm(trace, lambda: task.trace(task.training, (row + 1) % self.plan.n_rows))
            self.engine = self._compiled(trace)
        except NotReplayable as error:
            return self._give_up(error, trace)
        self._watch, self._trace, self.history.engine = watch, trace, self.engine.name
        return None

    def _compiled(self, trace: Trace) -> Engine:
        from .native import CompiledGradient, Native  # which load LLVM

        task, step = self.task, self.engine.step
        if self._searching:
            task.find_leaves(trace.outputs[0], trace.start)
        params = getattr(self.optimizer, "params", ())
        if params is task.leaves and not params:
            raise ValueError(_NO_PARAMETERS)
        if (trained := [p for p in params if isinstance(p, Value)]) and not trace.uses_any(trained):
            raise ValueError(_UNRELATED)
        self._learned = True
        if is_stock_optimizer(self.optimizer):
            return Native(task, trace, self.optimizer, self.plan, step)
        gradient = CompiledGradient(task, trace, task.leaves, self.plan.batch)
        return Stepwise(task, self.optimizer, self.plan, step, gradient)

    def _give_up(self, reason: Obstacle | NotReplayable, first: Trace | None = None) -> None:
        fall_back(reason, self._asked)
        self.engine, self.history.engine = self._eager(self.engine.step, first), "eager"
        self._watch = self._trace = None

    def _recover(self) -> None:
        """A step gave inf or nan. If the compiled engine only met a row that the program treats specially, go on."""
        self.engine.publish()
        rows = np.array(next(self.plan.batches(self.engine.step)))
        losses = self.engine.losses(self.task.training, rows)
        if not (self._watch and self._is_caught(self.task.training, rows[np.isnan(losses)])):
            worst_first = rows[np.argsort(np.abs(losses))[::-1]]  # nan sorts last
            raise diagnose(self.task, worst_first[:MOST_SUSPECTS].tolist(), self.history)

    def _is_caught(self, samples: Samples, rows: Array) -> bool:
        """Call the program on rows that gave nan. It may raise; if it catches the error, go on eagerly."""
        for row in rows.tolist() if self._trace and self._trace.ranges else ():
            if obstacle := self.task.trace(samples, row).obstacle:
                self._give_up(obstacle)
                return True
        return False

    def _check_that_it_learns(self) -> None:
        if not self._learned:
            params = getattr(self.optimizer, "params", self.task.leaves)
            self._learned = any(getattr(p, "grad", 0) is not NO_GRAD for p in params)
            if not self._learned and any(self.history.loss):
                raise ValueError(_UNRELATED if self.task.leaves else _NO_PARAMETERS)
