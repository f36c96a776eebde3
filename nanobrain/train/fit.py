"""`fit`: the training loop."""

import operator
import random
from collections.abc import Callable
from typing import Any

from ..arguments import positive
from ..core.calls import Dice
from ..core.hashing import MASK
from ..core.value import Value
from ..nn.losses import mse
from ..nn.optim import is_stock_optimizer
from .choice import check_engine, precision_of
from .columns import remember_columns, remember_targets
from .history import History
from .plan import Plan
from .progress import Progress
from .task import Task
from .training import Training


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

    If y is None, what the model returns is the loss. Rows may differ in length, where the model allows it.
    The default optimiser is gradient descent at a rate of 0.1, and the default batch is the whole set.
    `validation` is a pair (X, y). `on_epoch(history)` sees the current weights, may change `optimizer.lr`,
    and stops training by returning true. `engine` is "auto", "eager" or "compiled".
    """
    check_engine(engine)
    if optimizer is not None and (isinstance(optimizer, type) or not hasattr(optimizer, "step")):
        raise TypeError(f"optimizer must be an object such as nb.Adam(model.parameters()), got {optimizer!r}")
    seed = None if seed is None else operator.index(seed) & MASK
    task = Task(model, loss, X, y, validation, precision_of(precision), Dice(seed))
    if on_epoch is not None or not (optimizer is None or is_stock_optimizer(optimizer)):
        task.expect_changes()
    plan = _plan(task.training.n_rows, batch_size, epochs, shuffle, seed, optimizer)
    training, bar = Training(task, optimizer, plan, engine), Progress(progress, plan.epochs)
    remember_columns(model, X)
    remember_targets(model, y)
    at_a_time = plan.epochs if on_epoch is None and validation is None else 1
    try:
        with training.undoing_on_bad_data():
            for _ in range(plan.epochs // at_a_time):
                training.run(at_a_time, bar)
                training.validate()
                if on_epoch is not None and training.consult(on_epoch):
                    break
    finally:
        training.engine.publish()
        bar.close()
    return training.history


def _plan(n: int, batch_size: int | None, epochs: int, shuffle: bool, seed: int | None, optimizer: Any) -> Plan:
    batch = n if batch_size is None else min(n, positive("batch_size", batch_size))
    if not shuffle or batch == n:
        seed = None
    elif seed is None:
        seed = random.getrandbits(63)
    taken = getattr(optimizer, "steps", 0)
    return Plan(n, batch, positive("epochs", epochs), seed, taken if isinstance(taken, int) else 0)
