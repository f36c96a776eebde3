"""One run of `fit`: it takes steps, and keeps the engine true to a program that may change on the way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import Array
from ..core import bulk
from ..core.graph import collector_paused, number_of
from ..core.numberlike import NO_GRAD
from ..core.ops import PARAMETER
from ..core.value import Value
from ..nn.module import Module
from ..nn.optim import SGD, is_stock_optimizer
from ..nn.search import weight_serials
from ..tracing.obstacle import NotReplayable, Obstacle, Place
from ..tracing.watch import Watch
from .choice import Interruption, eager_seconds, fall_back, wants_compiling
from .divergence import DivergenceError, diagnose
from .engine import Engine
from .history import History
from .plan import Plan
from .progress import Progress
from .samples import Samples
from .stepwise import EagerGradient, Stepwise
from .task import Task

if TYPE_CHECKING:
    from .replaying import Replaying

DEFAULT_LR = 0.1
_UNRELATED = (
    "the loss does not depend on the optimiser's parameters. Make the optimiser from this model's "
    "parameters(), and compute the loss from Values, not from their .data"
)
_NO_PARAMETERS = "the model has no parameters: keep its weights as nb.Value attributes of an nb.Module"
_STEP_CHANGES = Obstacle(Place(""), "depends on something that the optimiser's step changes", "change it in on_epoch")


class Training:
    """Until `engine.publish()`, the model may lag behind the run."""

    def __init__(self, task: Task, optimizer: Any, plan: Plan, asked: str) -> None:
        self.task, self.plan, self._asked = task, plan, asked
        self._searching = not is_stock_optimizer(optimizer)  # whether any leaf that turns up may be trained
        self._is_default = optimizer is None
        self.optimizer = self._default_optimizer() if optimizer is None else optimizer
        self._trained = _params_of(self.optimizer)
        task.add_leaves(self._trained)
        if self._searching:
            task.add_leaves(_distinct(getattr(task.model, "parameters", list)()))
        self.engine: Engine = self._eager(0)
        self.history = History(self.engine.name)
        self._undecided = asked != "eager"
        self._replaying: Replaying | None = None  # there is one for as long as the engine is a compiled one
        self._loss_so_far = 0.0
        self._learned = False
        self._n_checked = len(task.leaves)

    def run(self, epochs: int, bar: Progress) -> None:
        """Train for this many more epochs."""
        limit = self.engine.step + epochs * self.plan.per_epoch
        while self.engine.step < limit:
            self.engine.begin_step()
            if self._undecided or (self._replaying and self._replaying.was_changed_by_a_step()):
                self._choose_engine()
            if self._replaying and (stop := self._replaying.look_ahead(self.engine)):
                self._give_up(stop.reason, stop)
            while not self._advance(limit):
                self._recover()
            self._check_that_it_learns()
            bar.show(self.engine.step / self.plan.per_epoch, self.history.loss)

    def validate(self) -> None:
        if (samples := self.task.validation) is not None:
            self.engine.publish()
            losses, stop = self._losses(samples, None)
            if stop:
                self._give_up(stop.reason)
            self.history.val_loss.append(float(losses.mean(dtype=float)))

    def consult(self, on_epoch: Callable[[History], Any]) -> bool:
        """Call `on_epoch`, take up whatever it changed, and return whether it said to stop."""
        self.engine.publish()
        if on_epoch(self.history):
            return True
        if not self.engine.absorb():
            self.engine, self._replaying, self._undecided = self._eager(self.engine.step), None, True
        elif self._replaying:
            self._undecided = self._replaying.watch.is_stale()
        else:
            self.engine = self._eager(self.engine.step)  # which looks afresh for the parameters in use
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
            self.engine.publish()
            bulk.clear_grads(self.task.leaves)  # the engines would leave those of different rows
            if not (self.history.val_loss if self.task.validation else self.history.loss):
                bulk.write_data(self.task.leaves, self.task.first_numbers)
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
        optimizer.params = self.task.parameters = []  # a function's parameters join as the rows turn them up
        return optimizer

    def _eager(self, step: int, begun: Interruption | None = None, loss: float = 0.0) -> Engine:
        gradient = EagerGradient(self.task, self._searching, begun, loss)
        return Stepwise("eager", self.task, self.optimizer, self.plan, step, gradient)

    def _advance(self, limit: int) -> bool:
        totals, finite = self.engine.advance(limit)
        if totals:
            totals[0] += self._loss_so_far
            self._loss_so_far = totals.pop() if self.engine.step % self.plan.per_epoch else 0.0
            self.history.loss += [total / self.plan.n_rows for total in totals]
        return finite

    @collector_paused()
    def _choose_engine(self) -> None:
        """Watch the step's first call. If the program proves pure, and the job is worth it, compile."""
        samples, step, previous = self.task.training, self.engine.step, self._replaying
        self._undecided, self._replaying = False, None
        if step and is_stock_optimizer(self.optimizer):
            bulk.clear_grads(self.task.leaves)  # machine code leaves that out, and this call may be an eager one
        watch = Watch(self.task.parts, trusting=self._asked == "compiled")
        if watch.obstacle:
            return self._give_up(watch.obstacle)
        row, number = self.plan.first_row(step), self.plan.steps_before + step
        trace = watch.trace(lambda: samples.trace(row, number))
        if previous and step % self.plan.per_epoch and self._asked == "auto":
            trace.obstacle = _STEP_CHANGES
        if trace.obstacle:
            return self._give_up(trace.obstacle, Interruption(0, trace, trace.obstacle))
        if previous and previous.takes_over(watch, trace):
            self._replaying = previous
        elif not wants_compiling(samples, 2 * self.plan.epochs, eager_seconds(trace), self._asked):
            self.engine, self.history.engine = self._eager(step, Interruption(0, trace, "")), "eager"
        else:
            from .replaying import Replaying  # which loads LLVM

            try:
                watch.confirm(trace, lambda: samples.trace(samples.twin(row), number))
                if self._searching:
                    self.task.find_leaves(trace.outputs[0], trace.start)
                self._replaying = Replaying(self.task, self.optimizer, self.plan, watch, row, trace)
                self.engine = self._replaying.engine(step)
            except NotReplayable as error:
                self._replaying = None
                return self._give_up(error, Interruption(0, trace, error))
            trained = self._trained
            if (
                self.task.parameters == []
                or not self.task.leaves
                or (trained and not self._learned and not samples.is_ragged and not trace.uses_any(trained))
            ):
                raise ValueError(_UNRELATED if self.task.leaves else _NO_PARAMETERS)
            self.history.engine, self._learned = self.engine.name, True
        return None

    def _give_up(self, reason: object, begun: Interruption | None = None) -> None:
        """Go on eagerly. If the step has begun, the rows before the interruption are the compiled engine's last."""
        fall_back(reason, self._asked)
        step = self.engine.step
        loss = self._replaying.finish(step, begun.place) if self._replaying and begun and begun.place else 0.0
        self.engine, self.history.engine, self._replaying = self._eager(step, begun, loss), "eager", None

    def _losses(self, samples: Samples, rows: Array | None) -> tuple[Array, Interruption | None]:
        """The loss of each of these rows, or of all. If there is an interruption, only validation goes on past it."""
        number, indices = self.plan.steps_before + self.engine.step, np.arange(samples.n_rows) if rows is None else rows
        losses, done, stop = np.empty(len(indices)), 0, None
        if self._replaying and not self._replaying.was_changed_by_a_step():
            parts, stop = self._replaying.losses(samples, number, rows)
            for places, results in parts:
                losses[places] = results
            done = len(indices) if stop is None or samples.is_training else stop.place + 1
            if stop:
                losses[stop.place] = number_of(stop.trace.outputs[0])
        losses[done:] = [number_of(samples.call(row, number)) for row in indices[done:].tolist()]
        return losses, stop

    def _recover(self) -> None:
        """A step gave inf or nan. If the compiled engine only met a row that the program treats specially, go on."""
        self.engine.publish()
        if self._replaying:
            bulk.clear_grads(self.task.leaves)
        rows = np.array(next(self.plan.batches(self.engine.step)))
        losses, stop = self._losses(self.task.training, rows)
        if stop:
            return self._give_up(stop.reason, stop)
        if self._replaying:
            self._replaying.finish(self.engine.step, len(rows))  # `.grad` shows the step that failed
        worst_first = rows[np.argsort(np.abs(losses))[::-1]]  # nan sorts last
        raise diagnose(
            self.task.training, worst_first.tolist(), self.plan.steps_before + self.engine.step, self.history
        )

    def _check_that_it_learns(self) -> None:
        """A parameter must not stay as it is without a word."""
        task = self.task
        if not self._learned:
            params = getattr(self.optimizer, "params", task.leaves)
            self._learned = any(getattr(p, "grad", 0) is not NO_GRAD for p in params)
            if not self._learned and any(self.history.loss):
                raise ValueError(_UNRELATED if task.leaves else _NO_PARAMETERS)
        if self._is_default and isinstance(task.model, Module) and len(task.leaves) > self._n_checked:
            held, self._n_checked = weight_serials(task.model), len(task.leaves)
            for leaf in (leaf for leaf in task.leaves if leaf.serial not in held and leaf.op is PARAMETER):
                raise ValueError(
                    f"the loss uses {leaf!r}, which the model does not hold, so it would not be trained. Make it an "
                    "attribute of the model, or a plain number; or pass optimizer=nb.SGD(params, lr)"
                )


def _params_of(optimizer: Any) -> list[Value]:
    return list(optimizer.params) if is_stock_optimizer(optimizer) else _distinct(getattr(optimizer, "params", ()))


def _distinct(items: Iterable[Any]) -> list[Value]:
    return list({item.serial: item for item in items if isinstance(item, Value)}.values())
