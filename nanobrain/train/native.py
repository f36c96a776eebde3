"""The engine that takes whole steps in machine code. The model sees the result only on `publish`."""

from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..core import bulk, ops
from ..nn.optim import SGD, Optimizer, is_stock_optimizer
from ..tracing.watch import Watch
from .compiled import MOST_PLACES, CompiledLoss
from .engine import Outcome, uninterrupted

# The cycles in one launch, which are what Ctrl-C may discard and how often progress shows. Each launch ends by
# copying the weights, so a large model takes longer ones.
CHUNK, CHUNK_PER_WEIGHT, MOST_STEPS = 200_000_000, 2_000, 8192


class _Checkpoint(NamedTuple):
    """What is known to be whole. It is replaced in one assignment, so Ctrl-C cannot split it."""

    step: int
    weights: Array
    columns: Array
    gradient: Array | None


class Native:
    """Steps run in place. After one that gives inf or nan, those before it are taken again from the checkpoint."""

    name = "compiled"

    def __init__(self, loss: CompiledLoss, optimizer: Optimizer, step: int, before_last: Callable[[], None]) -> None:
        """`before_last` is called just before the last step of each call to `advance` that reaches its limit."""
        self._loss, self._trainer, self._optimizer, self._before_last = loss, loss.trainer, optimizer, before_last
        self._checkpoint = _Checkpoint(step, np.zeros(0), np.zeros(0), None)
        self._published = step  # that which the model and the optimiser stand at
        self._gradient: Array | None = None
        optimizer.check()
        self._built_for, decay = self._form(), optimizer.decay()
        n_shared, n_moments = len(optimizer.coefficients(0.0, 1.0)), len(optimizer.state)

        def rule(*numbers: Any) -> Any:
            *shared, one_decay = numbers[: n_shared + 1]
            g, w, *columns = numbers[n_shared + 1 :]
            own = columns[-1] if isinstance(decay, array) else None if decay is None else one_decay
            return optimizer.rule(ops.sqrt, shared, own, w, g, *columns[:n_moments])

        self._trainer.set_rule(rule, n_shared + 1, n_moments + isinstance(decay, array))
        self._is_plain = type(optimizer) is SGD and not n_moments and decay is None and optimizer.clip is None
        self._load()

    @property
    def step(self) -> int:
        return self._checkpoint.step

    def begin_step(self) -> None:
        """Machine code clears its own gradients."""

    def advance(self, limit: int) -> Outcome:
        first, plan, trainer = self.step, self._loss.plan, self._trainer
        cycles = max(CHUNK, CHUNK_PER_WEIGHT * trainer.table.n_trained)
        most = min(
            MOST_STEPS,
            int(cycles // trainer.cycles(plan.batch)),
            MOST_PLACES // plan.batch if plan.seed is not None or self._loss.samples.is_ragged else MOST_STEPS,
        )
        last = self._loss.ready_until(first, min(limit, first + max(1, most)))
        if last == limit and self._loss.untrained:
            if last - first > 1:
                last -= 1
            else:
                self._before_last()
        try:
            shared = self._shared(first, last)
        except Exception:  # the schedule fails at one of these steps. Take those before it, as the eager engine does.
            if last - first == 1:
                raise
            return self.advance((first + last) // 2)
        if self._is_plain and trainer.can_descend_directly:
            if (losses := self._descend_directly(first, last, shared[:, 0])) is not None:
                return self._keep(losses, finite=True)
            self._is_plain = False
            self._restore()
        losses, failed = trainer.descend(self._loss.batches(first, last), shared, self._optimizer.clip)
        if failed is not None and trainer.machine.take_care():  # the nan may have come from 0 × inf
            self._restore()
            losses, failed = trainer.descend(self._loss.batches(first, last), shared, self._optimizer.clip)
        if failed is None:
            self._gradient = trainer.gradient()
            return self._keep(losses, finite=True)
        self._restore()
        if not failed:
            return Outcome([], False)
        losses, _ = trainer.descend(self._loss.batches(first, first + failed), shared[:failed], self._optimizer.clip)
        self._gradient = trainer.gradient()
        return self._keep(losses, finite=False)

    def publish(self) -> None:
        step, weights, columns, gradient = self._checkpoint
        if step != self._published:
            at, moments = self._trainer.table.trained_at, columns[: len(self._optimizer.state)]
            with uninterrupted():
                numbers = [array("d", np.asarray(column.take(at), float).tobytes()) for column in (weights, *moments)]
                self._optimizer.commit(*numbers, steps=step - self._published)
                bulk.write_grads(self._loss.leaves, gradient)
                self._published = step

    def absorb(self) -> bool:
        if not (is_stock_optimizer(self._optimizer) and has_pure_schedule(self._optimizer)):
            return False
        self._optimizer.check()
        if fits := self._form() == self._built_for and self._optimizer.params == self._loss.leaves:
            self._load()
        return fits

    def _form(self) -> tuple[Any, ...]:
        """All that the update's machine code depends on."""
        optimizer = self._optimizer
        has_decay = bool(optimizer.weight_decay) if np.isscalar(optimizer.weight_decay) else None
        options = (
            has_decay,
            getattr(optimizer, "nesterov", False),
            optimizer.clip is None,
            optimizer.lr if callable(optimizer.lr) else None,
        )
        return type(optimizer), len(optimizer.state), *options

    def _load(self) -> None:
        """Take the optimiser's numbers as they stand."""
        optimizer, trainer, decay = self._optimizer, self._trainer, self._optimizer.decay()
        trainer.table.read()
        self._decay = decay if isinstance(decay, float) else 0.0
        columns = [*optimizer.state, *([decay] if isinstance(decay, array) else [])]
        for column, numbers in zip(trainer.columns, columns, strict=True):
            column[trainer.table.trained_at] = numbers
        self._published, self._steps_ahead = self.step, optimizer.steps - self.step
        self._keep(np.zeros(0), finite=True)

    def _shared(self, first: int, last: int) -> Array:
        """For each step, the optimiser's coefficients and its weight decay."""
        optimizer, taken = self._optimizer, range(first + self._steps_ahead, last + self._steps_ahead)
        rates = np.array(list(map(optimizer.rate, taken))) if callable(optimizer.lr) else optimizer.rate(0)
        numbers = *optimizer.coefficients(rates, np.arange(taken.start + 1.0, taken.stop + 1.0)), self._decay
        shared = np.empty((len(taken), len(numbers)))
        for i, column in enumerate(numbers):
            shared[:, i] = column
        return shared

    def _descend_directly(self, first: int, last: int, rates: Array) -> Array | None:
        """That way keeps no gradient, so the last one is worked out on its own, for `.grad`."""
        trainer, batches = self._trainer, self._loss.batches
        losses = trainer.descend_directly(batches(first, last - 1), rates[:-1]) if last - first > 1 else np.zeros(0)
        if losses is None:
            return None
        final = batches(last - 1, last)
        trainer.differentiate(final, 1 / int(final.bounds[1] - final.bounds[0]))
        self._gradient, loss = trainer.gradient(), trainer.descend_directly(final, rates[-1:])
        return None if loss is None else np.concatenate([losses, loss])

    def _keep(self, losses: Array, finite: bool) -> Outcome:
        """Make a checkpoint after steps with these losses."""
        first, per_epoch, trainer = self.step, self._loss.plan.per_epoch, self._trainer
        weights = trainer.table.numbers[: trainer.table.n_trained].copy()
        starts = np.maximum(np.arange(-(first % per_epoch), len(losses), per_epoch), 0)
        totals = np.add.reduceat(losses, starts).tolist() if len(losses) else []
        self._checkpoint = _Checkpoint(first + len(losses), weights, trainer.columns.copy(), self._gradient)
        return Outcome(totals, finite)

    def _restore(self) -> None:
        self._trainer.table.numbers[: self._trainer.table.n_trained] = self._checkpoint.weights
        self._trainer.columns[:] = self._checkpoint.columns


def has_pure_schedule(optimizer: Any) -> bool:
    """Machine code needs the rates of many steps in advance. A schedule with effects is called step by step."""
    if not callable(optimizer.lr):
        return True
    return not Watch({"lr": optimizer.lr}, trusting=False).may_have_effects()
