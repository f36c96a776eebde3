"""The compiled forms of a task's loss, which give the gradient of any batch: one form for each length of row."""

import numpy as np

from ..arguments import Array
from ..compiler import goals
from ..core import bulk
from ..core.graph import collector_paused
from ..core.value import Value
from ..runtime.trainer import Batches, Trainer, shuffled
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace
from ..tracing.watch import Watch
from .choice import Interruption
from .lengths import Lengths
from .plan import Plan
from .samples import Samples

MOST_PLACES = 2**17  # of rows to put in order at a time, unless one epoch has more


class CompiledLoss:
    def __init__(
        self, samples: Samples, plan: Plan, leaves: list[Value], row: int, trace: Trace, is_stepwise: bool
    ) -> None:
        """It differentiates by the `leaves`. The trace is that of this row, and has been confirmed."""
        self._lengths = Lengths(leaves, samples.dtype)
        self.samples, self.plan, self.leaves = samples, plan, self._lengths.weights.trained
        program = goals.training(self._lengths.lower(trace))
        self.trainer = Trainer(program, samples.dtype, plan.batch, self._visits(row), samples.is_ragged, is_stepwise)
        self._kinds = np.where(samples.shapes == samples.shapes[row], 0, -1) if samples.is_ragged else None
        self.is_complete = self._kinds is None or self._kinds.min() == 0  # whether every row has a form
        self.trainer.use(samples.X, samples.y, samples.n_rows, self._kinds)
        self._order: tuple[int, Array] = (0, np.zeros(0, np.int64))  # the first epoch that it covers, and the rows

    @property
    def untrained(self) -> list[Value]:
        """The other leaves that the loss uses."""
        return self._lengths.weights.frozen

    @collector_paused()
    def learn(self, watch: Watch, step: int) -> Interruption | None:
        """Compile for the lengths that are new in this step's rows, watching the very calls that eager would make."""
        samples, kinds, number = self.samples, self._kinds, self.plan.steps_before + step
        assert kinds is not None
        for place, row in enumerate(self.rows(step).tolist()):
            if kinds[row] >= 0:
                continue
            trace = watch.trace(lambda row=row: samples.trace(row, number))  # type: ignore[misc]
            try:
                watch.confirm(trace, None)
                self.trainer.add(goals.training(self._lengths.lower(trace)), self._visits(row))
            except NotReplayable as error:
                return Interruption(place, trace, error)
            kinds[samples.shapes == samples.shapes[row]] = len(self.trainer.machine.codes) - 1
        self.is_complete = kinds.min() == 0
        return None

    def _visits(self, row: int) -> int:
        """How often the run will meet rows of this one's lengths."""
        samples = self.samples
        alike = np.count_nonzero(samples.shapes == samples.shapes[row]) if samples.is_ragged else samples.n_rows
        return int(alike) * self.plan.epochs

    def knows(self, step: int) -> bool:
        return self.is_complete or self.ready_until(step, step + 1) > step

    def ready_until(self, first: int, last: int) -> int:
        """The first of these steps that has a row of a new length, or else `last`."""
        if self._kinds is None or self.is_complete:
            return last
        order, bounds, _ = self.batches(first, last)
        places = np.arange(bounds[0], bounds[-1])
        unknown = places[self._kinds[places % len(self._kinds) if order is None else order[places]] < 0]
        return first + int(np.searchsorted(bounds, unknown[0], "right")) - 1 if len(unknown) else last

    def add_gradient(self, rows: Array | list[int], number: int, batch: int) -> float:
        """Add these rows' part of a batch's mean gradient to `.grad`, at the table's weights. Returns their loss."""
        keys = lambda: np.array([self.samples.dice.key(number)], np.int64)  # noqa: E731
        batches = Batches(np.asarray(rows, np.int64), np.array([0, len(rows)], np.int64), keys)
        loss = self.trainer.differentiate(batches, 1 / batch)
        bulk.add_to_grads(self.leaves, self.trainer.gradient())
        return loss

    def gradient(self, rows: list[int], number: int) -> float:
        """The same for a whole batch, at the present weights."""
        self.trainer.table.read()
        return self.add_gradient(rows, number, len(rows))

    def rows(self, step: int) -> Array:
        order, (start, end), _ = self.batches(step, step + 1)
        return np.arange(start, end) if order is None else order[start:end]

    def batches(self, first: int, last: int) -> Batches:
        plan, per_epoch = self.plan, self.plan.per_epoch
        steps, epoch, order = np.arange(first, last + 1, dtype=np.int64), first // per_epoch, None
        if plan.seed is not None:
            (start, order), end = self._order, (last - 1) // per_epoch + 1
            if not start <= epoch < end <= start + len(order) // plan.n_rows:
                start, taken = epoch, plan.steps_before + epoch * per_epoch
                order = shuffled(plan.n_rows, end - epoch, plan.seed, taken, per_epoch, self.samples.dtype.itemsize)
                self._order = start, order
            epoch = start
        epochs, places = np.divmod(steps, per_epoch)
        bounds = (epochs - epoch) * plan.n_rows + places * plan.batch
        return Batches(order, bounds, lambda: self.samples.dice.key(plan.steps_before + steps))
