"""`fit`: the training loop."""

import operator
import random
from collections.abc import Callable
from typing import Any

from ..arguments import positive
from ..compiler.machine import precision_of
from ..compiler.shuffle import MASK
from ..compiler.snapshot import Snapshot
from ..compiler.trace import NotReplayable, collector_paused
from ..core.numberlike import NO_GRAD
from ..core.value import Value
from ..nn.losses import mse
from ..nn.optim import SGD, is_stock_optimizer
from .choice import eager_seconds, fall_back, wants_compiling
from .divergence import diagnose
from .engines import Compiled, Eager, Native, Plan
from .history import History
from .progress import Progress
from .task import Task

DEFAULT_LR = 0.1
_UNRELATED = (
    "the loss does not depend on the optimiser's parameters. Make the optimiser from this model's "
    "parameters(), and compute the loss from Values, not from their .data"
)


def fit(
    model: Callable[[Any], Any],
    X: Any,
    y: Any,
    *,
    loss: Callable[[Any, Any], Value] = mse,
    optimizer: Any = None,
    epochs: int,
    batch_size: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    validation: tuple[Any, Any] | None = None,
    engine: str = "auto",
    precision: str = "float64",
    progress: bool | None = None,
    on_epoch: Callable[[History], Any] | None = None,
) -> History:
    """Train the model to lower the mean of `loss(model(row), target)` over each batch.

    The default optimiser is gradient descent at a rate of 0.1, and the default batch is the whole set.
    `validation` is a pair (X, y). `on_epoch(history)` sees the current weights, may change `optimizer.lr`,
    and stops training by returning true. `engine` is "auto", "eager" or "compiled".
    """
    task = Task(model, loss, X, y, validation, precision_of(precision))
    if optimizer is None:
        if not (params := model.parameters() if hasattr(model, "parameters") else task.leaves()):
            raise ValueError("the model has no parameters: keep its weights as nb.Value attributes of an nb.Module")
        optimizer = SGD(params, DEFAULT_LR)
    training = Training(task, optimizer, epochs, batch_size, shuffle, seed, engine)
    bar = Progress(progress, training.plan.epochs)
    try:
        at_a_time = training.plan.epochs if on_epoch is None and validation is None else 1
        for _ in range(training.plan.epochs // at_a_time):
            training.run(at_a_time, bar)
            training.validate()
            if on_epoch is not None and training.consult(on_epoch):
                break
    finally:
        training.engine.publish()
        bar.close()
    return training.history


class Training:
    """One run. Until `engine.publish()`, the model may lag behind it."""

    def __init__(
        self,
        task: Task,
        optimizer: Any,
        epochs: int,
        batch_size: int | None,
        shuffle: bool,
        seed: int | None,
        engine: str,
    ) -> None:
        if isinstance(optimizer, type) or not hasattr(optimizer, "step"):
            raise TypeError(f"optimizer must be an object such as nb.Adam(model.parameters()), got {optimizer!r}")
        n = len(task.X)
        batch = n if batch_size is None else min(n, positive("batch_size", batch_size))
        if not shuffle or batch == n:
            seed = None
        else:
            seed = random.getrandbits(63) if seed is None else operator.index(seed) & MASK
        taken = getattr(optimizer, "steps", 0)
        self.plan = Plan(n, batch, positive("epochs", epochs), seed, taken if isinstance(taken, int) else 0)
        self.task, self.optimizer, self._asked = task, optimizer, engine
        params = getattr(optimizer, "params", ())
        self._params = params if is_stock_optimizer(optimizer) else [p for p in params if isinstance(p, Value)]
        self.engine = self._set_up(0)
        self.history = History(self.engine.name)
        self._loss_so_far = 0.0
        self._learned = False

    def run(self, epochs: int, bar: Progress | None = None) -> None:
        """Train for this many more epochs."""
        engine, per_epoch, losses = self.engine, self.plan.per_epoch, self.history.loss
        limit = engine.step + epochs * per_epoch
        while engine.step < limit:
            totals, finite = engine.advance(limit)
            if totals:
                totals[0] += self._loss_so_far
                self._loss_so_far = totals.pop() if engine.step % per_epoch else 0.0
                losses += [total / self.plan.n_rows for total in totals]
            if not finite:
                engine.publish()
                raise diagnose(engine, self.history)
            if engine.name == "eager" and not self._learned:  # its trace may not have shown every path
                self._learned = any(leaf.grad is not NO_GRAD for leaf in self._params or engine.leaves)
                if not self._learned and any(losses):
                    raise ValueError(_UNRELATED)
            if bar is not None:
                bar.show(engine.step / per_epoch, losses)

    def validate(self) -> None:
        if self.task.validation is not None:
            self.engine.publish()
            X, y = (table.numbers for table in self.task.validation)
            losses = self.engine.losses(X, y)
            for row in (losses != losses).nonzero()[0] if self.task.unchecked else ():
                self.task.sample_loss(X[row], y[row])  # an argument out of range shows as nan, and raises here
            self.history.val_loss.append(float(losses.mean(dtype=float)))

    def consult(self, on_epoch: Callable[[History], Any]) -> bool:
        """Call `on_epoch`, take up whatever it changed, and return whether it said to stop."""
        self.engine.publish()
        if self.engine.name == "eager":
            return bool(on_epoch(self.history))
        before = Snapshot([self.task.model, self.task.loss])
        if on_epoch(self.history):
            return True
        if before.stale() or not self.engine.absorb():  # the tape may have frozen what has changed
            self.task.retrace()
            self.engine = self._set_up(self.engine.step)
            self.history.engine = self.engine.name
        return False

    @collector_paused()
    def _set_up(self, step: int) -> Eager:
        task, optimizer, plan = self.task, self.optimizer, self.plan
        if self._params and not task.trace.obstacle and not task.uses_any(self._params):
            raise ValueError(_UNRELATED)
        seconds = 2 * plan.epochs * plan.n_rows * eager_seconds(task.trace)
        if wants_compiling(seconds, self._asked, task.X.dtype.name):
            try:
                if is_stock_optimizer(optimizer):
                    return Native(task, optimizer, plan, step)
                return Compiled(task, optimizer, self._leaves(), plan, step)
            except NotReplayable as error:
                fall_back(error, self._asked)
        return Eager(task, optimizer, self._leaves(), plan, step)

    def _leaves(self) -> list[Value]:
        """Every leaf that a backward pass or an unknown optimiser might touch."""
        of_model: list[Value] = getattr(self.task.model, "parameters", list)()
        return list(dict.fromkeys([*self._params, *self.task.leaves(), *of_model]))
