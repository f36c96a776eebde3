"""Training on a tape: the gradient of a batch, or whole steps of an update rule without leaving machine code."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arguments import Array
from ..core.value import Value
from . import isa
from .assemble import Program
from .layout import Layout, round_up
from .lower import Lowered
from .machine import SLACK, Machine, aligned, vector_of
from .native import cache
from .rules import Formula
from .tape import Step

# The cycles in one call, which are what Ctrl-C may discard and how often progress shows. Each call ends by
# copying the weights, so a large model takes longer ones.
CHUNK, CHUNK_PER_WEIGHT = 200_000_000, 5_000


class Gradient:
    """The gradient of a traced loss by the trained leaves, over rows of X and y."""

    def __init__(
        self, lowered: Lowered, trained: Sequence[Value], X: Array, y: Array, batch: int, columns: int = 1
    ) -> None:
        grads = lowered.reverse([lowered.tape.number(1.0)], trained)
        sums = [Step("sum", (), [r], v) for v, r in grads.items() if not v.inputs]
        tape = lowered.finish(*sums, Step("sum", (), lowered.outputs))
        self.layout = layout = Layout(vector_of(X.dtype), trained, tape)
        self.machine = machine = Machine(Program(tape, layout), X.dtype, batch, -(-len(X) // batch))
        self.links = np.array(layout.links, np.int64).reshape(-1, 2)

        # Arrays with the layout's shape are planes of one block, offset so as not to share cache sets.
        plane, threads = round_up(layout.size, 1024) + SLACK, machine.threads
        planes = aligned((columns + 3 * threads) * plane, X.dtype).reshape(-1, plane)
        self.columns, weights, self.gradients, mail = np.split(planes, columns + threads * np.arange(3))
        layout.write_numbers(planes[0])
        machine.bind(weights=planes[0], gradients=self.gradients, x=X, y=y, mail=mail, replicas=weights)
        if batch == 1 and _each_matrix_has_one_gradient(tape, layout):
            machine.job.matrices_end = layout.matrices_end
        machine.job.plane, machine.job.n_rows, machine.job.batch = plane, len(X), batch

    def __call__(self, rows: Sequence[int]) -> tuple[float, list[float]]:
        """The total loss of these rows and their mean gradient, at the leaves' present values."""
        self.layout.read_leaves(self.columns[0])
        self.gradients[:] = 0
        self.machine.bind(order=np.array(rows, np.int64))
        self.machine.job.batch = len(rows)
        self.machine.launch(self.machine.cost(len(rows)))
        with np.errstate(all="ignore"):
            total = self.gradients.sum(axis=0)
            np.add.at(total, self.links[:, 1], total[self.links[:, 0]])
        return float(total[self.layout.loss]), (total[self.layout.homes] / len(rows)).tolist()


def _each_matrix_has_one_gradient(tape: list[Step], layout: Layout) -> bool:
    """Whether a single `outer` step gives the whole gradient of each trained matrix."""
    outers = Counter(step.detail for step in tape if step.kind == "outer")
    scalars = [step.detail for step in tape if step.kind == "sum" and step.detail is not None]
    return (
        not layout.links
        and max(outers.values(), default=1) == 1
        and all(layout.slot(v) >= layout.matrices_end for v in scalars)
    )


class Descent:
    """Whole training steps. A column is one number for each trained leaf: weights, a moment, or decays."""

    def __init__(self, gradient: Gradient, rule: Callable[..., Any], n_settings: int, seed: int | None) -> None:
        """`rule(t, *settings, w, g, *other_columns)` gives the new weight and moments."""
        self.gradient, self.machine, self.job = gradient, gradient.machine, gradient.machine.job
        job, layout, n_columns = self.job, gradient.layout, len(gradient.columns)
        formula = Formula(rule, 2 + n_settings + n_columns, "update")
        job.update = cache.update(formula, n_settings, n_columns, gradient.columns.dtype.name)
        job.trained_size, job.loss_slot, job.n_links = layout.trained_size, layout.loss, len(gradient.links)
        job.seed = -1 if seed is None else seed
        self.settings = np.zeros(n_settings)
        self.machine.bind(settings=self.settings, links=gradient.links)
        if seed is not None:
            self.machine.bind(order=np.full((job.threads, job.n_rows + 1), -1, np.int64))
        self.per_epoch = -(-job.n_rows // job.batch)
        self.step_cost = self.machine.cost(job.batch) + 4 * n_columns * layout.trained_size // layout.vector + 200
        self.step_cost += 4 * job.n_links

    def load(self, other_columns: Sequence[Sequence[float]], step: int, steps_before: int) -> None:
        """Read the leaves and the other columns, as they stand before this step of the run."""
        columns, layout = self.gradient.columns, self.gradient.layout
        layout.read_leaves(columns[0])
        for column, numbers in zip(columns[1:], other_columns, strict=True):
            column[layout.homes] = numbers
        self.job.steps_before = steps_before
        # What is known to be whole: one tuple, replaced in one assignment, so Ctrl-C cannot split it.
        self.checkpoint: tuple[int, Array, Array] = (step, columns.copy(), self.gradient.gradients)

    def advance(self, limit: int) -> tuple[list[float], bool]:
        """Take some steps, up to step `limit`. Returns each touched epoch's total loss, and whether all is well.

        A step that gives inf or nan is undone, by going back to the checkpoint and repeating those before it.
        """
        first, columns, _ = self.checkpoint
        last = min(limit, first + max(1, max(CHUNK, CHUNK_PER_WEIGHT * self.job.trained_size) // self.step_cost))
        losses = self._run(first, last)
        if failed := int(self.machine.signals[isa.FAILED]):
            self.gradient.columns[:] = columns
            if self.job.matrices_end:  # that shortcut takes 0 × inf for nan, so the fault may be its own
                self.job.matrices_end = 0
                return self.advance(limit)
            last = failed - 1
            if last == first:
                return [], False
            losses = self._run(first, last)
        self.checkpoint = (last, self.gradient.columns.copy(), self.gradient.gradients.copy())
        return losses, not failed

    def result(self) -> tuple[int, list[Sequence[float]], Sequence[float]]:
        """The steps taken, the columns after them, and the last batch's mean gradient."""
        step, columns, gradients = self.checkpoint
        homes, job = self.gradient.layout.homes, self.job
        rows = min(job.batch, job.n_rows - (step - 1) % self.per_epoch * job.batch)
        *after, mean = (
            array("d", plane.take(homes).astype(float, copy=False).tobytes())  # far quicker to make than a list
            for plane in (*columns, gradients.sum(axis=0) / rows)
        )
        return step, [*after], mean

    def penalty(self) -> float:
        """½·Σ decay·w², the term whose gradient weight decay adds. The decays are the last column."""
        weights, *_, decays = self.gradient.columns[:, : self.job.trained_size]
        return 0.5 * float(np.einsum("i,i,i->", weights, weights, decays))

    def _run(self, first: int, last: int) -> list[float]:
        job = self.job
        job.first_step, job.last_step = first, last
        job.n_epochs = n_epochs = (last - 1) // self.per_epoch - first // self.per_epoch + 1
        losses = np.zeros((job.threads, n_epochs))
        self.machine.bind(losses=losses)
        self.gradient.gradients[:] = 0
        self.machine.launch(self.step_cost * (last - first))
        totals: list[float] = (losses[0] if job.threads == 1 else losses.sum(axis=0)).tolist()
        return totals
