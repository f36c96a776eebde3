"""Training in machine code: the gradient of a batch, or whole steps of an optimiser's rule."""

import ctypes
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..compiler.primitives import formula_of
from ..compiler.program import Program
from . import cache
from .assembly import Code
from .evaluator import Rows
from .layout import FAILED, Frame, Job, Setting
from .machine import Data, Machine, Table, address, aligned, count_shares, grain_for
from .target import vector_length

MANY_STEPS = 10**6  # the shares must not depend on a run's length, or a resumed run would round in another way
_Shuffle = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *[ctypes.c_int64] * 5)


class Batches(NamedTuple):
    """Step i takes the rows order[bounds[i] : bounds[i + 1]]. With no order, the rows go round in their own."""

    order: Array | None
    bounds: Array
    keys: Callable[[], Array]  # what each step's draws are made from


def shuffled(n_rows: int, epochs: int, seed: int, steps: int, per_epoch: int, itemsize: int) -> Array:
    """The orders of several epochs, end to end, the first of which begins after this many steps."""
    order = np.zeros(n_rows * epochs, np.int64)
    _Shuffle(cache.function(itemsize, ("driver",), "shuffle"))(address(order), n_rows, epochs, seed, steps, per_epoch)
    return order


class Trainer:
    """Programs for one or more shapes of row, which add to one gradient."""

    def __init__(
        self, first: Program, dtype: np.dtype[Any], batch: int, samples: float, is_ragged: bool, is_stepwise: bool
    ) -> None:
        """It will see about this many samples in all. If it `is_stepwise`, each launch is one batch."""
        self.table, vector = Table(first.weights, dtype), vector_length(dtype.itemsize)
        grain = 1 if is_ragged else grain_for(batch, vector)
        code = Code(first, dtype.itemsize, grain, samples)
        shares = count_shares(
            code.cycles, batch, 1 if is_stepwise else MANY_STEPS, vector, self.table.n_trained * dtype.itemsize
        )
        self.machine = machine = Machine(self.table, batch, shares, grain)
        machine.add(code)
        self._is_single_block = machine.shares == 1 and (batch == 1 or not is_ragged)
        self._plane = -(-self.table.n_trained // 1024) * 1024 + 80  # an odd distance, so as not to share cache sets
        self._gradients = aligned(machine.shares * self._plane, dtype).reshape(machine.shares, -1)
        self._kinds: Array | None = None
        self._lengths: Array | None = None
        self._prepared_for: tuple[int, float] | None = None
        self.columns = np.zeros((0, 0))
        machine.job[Job.PLANE] = self._plane
        self._point_at_gradient(is_direct=False)

    def add(self, program: Program, samples: float) -> None:
        self.machine.add(Code(program, self.table.dtype.itemsize, self.machine.grain, samples))

    def use(self, x: Data, y: Data | None, n_rows: int, kinds: Array | None = None) -> None:
        """`kinds` has each row's program, and may be filled in later."""
        self.machine.bind_data(Job.X, x)
        self.machine.bind_data(Job.Y, y)
        self.machine.bind(Job.KINDS, kinds)
        self.machine.job[Job.N_ROWS], self._kinds = n_rows, kinds
        self._lengths = None if x.starts is None else np.diff(x.starts)
        if kinds is not None:  # programs are numbered as their rows turn up, which is otherwise in a resumed run
            lengths = [np.diff(data.starts) for data in (x, y) if data is not None and data.starts is not None]
            self._ranks = np.unique(lengths[0] << 32 | lengths[-1], return_inverse=True)[1]

    def cycles(self, rows: int) -> float:
        """About how long a step takes."""
        machine = self.machine
        return max(code.cycles for code in machine.codes) * max(rows, 2) + self.table.n_trained + 300

    def differentiate(self, batches: Batches, seed: float) -> float:
        """For one batch, work out `seed` times the gradient of the total loss, and return that loss."""
        self._prepare(batches, np.array([[seed]]), phases=1)
        return self._gradient_launch()

    def differentiate_rows(self, rows: Array, seed: float, key: Callable[[], int]) -> float:
        """The same for all the rows of an array."""
        machine = self.machine
        if self._prepared_for != (len(rows), seed) or machine.codes[0].draws:
            self.use(Rows(rows), None, len(rows))
            batches = Batches(None, np.array([0, len(rows)]), lambda: np.array([key()], np.int64))
            self._prepare(batches, np.array([[seed]]), phases=1)
            self._prepared_for = len(rows), seed
        machine.bind(Job.X, rows)
        loss = self._gradient_launch()
        machine.forget(Job.X)
        return loss

    def _gradient_launch(self) -> float:
        loss = float(self._launch()[0])
        is_suspect = self.machine.can_take_care and math.isnan(loss + self._gradients.max())
        return self._gradient_launch() if is_suspect and self.machine.take_care() else loss

    def gradient(self) -> Array:
        """The latest one, for each trained leaf."""
        total = self._gradients[0] if len(self._gradients) == 1 else self._gradients.sum(axis=0)
        return np.asarray(total.take(self.table.trained_at), float)

    def set_rule(self, rule: Callable[..., Any], n_shared: int, n_columns: int) -> None:
        """`rule(*shared, g, w, *columns)` gives the new weight and the first of the columns, which are moments."""
        formula, taken = formula_of(rule, n_shared + 2 + n_columns)
        library = ("update", formula, tuple(taken), n_shared, 1 + n_columns)
        self.machine.job[Job.UPDATE] = cache.function(self.table.dtype.itemsize, library, "update")
        self.columns = aligned(n_columns * self._plane, self.table.dtype).reshape(n_columns, self._plane)
        self.machine.bind(Job.MOMENTS, self.columns)

    def descend(self, batches: Batches, shared: Array, clip: float | None) -> tuple[Array, int | None]:
        """Take steps. `shared` has a row for each. Returns their total losses, and the first that gave inf or nan."""
        settings = np.empty((len(shared), Setting.RULE + shared.shape[1]))
        settings[:, Setting.SEED], settings[:, Setting.CLIP] = 1 / np.diff(batches.bounds), clip or 0
        settings[:, Setting.RULE :] = shared
        self._prepare(batches, settings, phases=2 if clip is None else 3)
        losses = self._launch()
        failed = int(self.machine.signals[FAILED])
        return losses, failed - 1 if failed else None

    @property
    def can_descend_directly(self) -> bool:
        return self._is_single_block and self.machine.whole_batch_fits

    def descend_directly(self, batches: Batches, rates: Array) -> Array | None:
        """Steps of plain gradient descent. Returns their total losses, or None if anything gave inf or nan.

        A program adds to the gradient only after it has read all the weights. So with the weights in the gradient's
        place, and −lr as the gradient of the loss, the backward pass is the update.
        """
        self._prepare(batches, (-rates / np.diff(batches.bounds))[:, None], phases=1)
        self._point_at_gradient(is_direct=True)
        try:
            losses = self._launch()
        finally:
            self._point_at_gradient(is_direct=False)
        is_finite = not self.machine.signals[FAILED] and np.isfinite(self.table.numbers[: self.table.n_trained]).all()
        return losses if is_finite else None

    def _point_at_gradient(self, is_direct: bool) -> None:
        gradients = [self.table.numbers] if is_direct else self._gradients
        self.machine.frames[:, Frame.GRADIENT_BASE] = list(map(address, gradients))
        self.machine.job[Job.TRAINED] = 0 if is_direct else self.table.n_trained

    def _prepare(self, batches: Batches, settings: Array, phases: int) -> None:
        machine, steps = self.machine, len(settings)
        order, cuts = self._share_out(batches)
        self._losses = losses = np.zeros((machine.shares, steps))
        for field, array in ((Job.ORDER, order), (Job.CUTS, cuts), (Job.SETTINGS, settings), (Job.LOSSES, losses)):
            machine.bind(field, array)
        if any(code.draws for code in machine.codes):
            machine.bind(Job.DRAW_KEYS, batches.keys())
        job = machine.job
        job[Job.STEPS], job[Job.PHASES], job[Job.N_SETTINGS] = steps, phases, settings.shape[1]
        machine.frames[:, Frame.IS_CLEAN] = 0
        self._cycles = steps * self.cycles(int(batches.bounds[1] - batches.bounds[0]))

    def _launch(self) -> Array:
        """Returns each step's total loss."""
        self.machine.launch(self._cycles)
        return self._losses[0] if self.machine.shares == 1 else self._losses.sum(axis=0)  # type: ignore[no-any-return]

    def _share_out(self, batches: Batches) -> tuple[Array | None, Array]:
        """Bring each batch's rows of one length together, and cut it into shares of about equal work."""
        order, bounds, shares = batches.order, batches.bounds, self.machine.shares
        if self._kinds is not None:
            places = np.arange(bounds[0], bounds[-1])
            rows = places % len(self._kinds) if order is None else order[places]
            step_of = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
            order = rows[np.argsort(step_of * len(self._ranks) + self._ranks[rows], kind="stable")]
            bounds = bounds - bounds[0]
        if shares == 1:
            return order, bounds
        fractions = np.arange(shares) / shares
        if self._lengths is None or order is None:
            grain = self.machine.grain
            offsets = (np.diff(bounds)[:, None] * fractions / grain + 0.5).astype(np.int64) * grain
            cuts = np.minimum(bounds[:-1, None] + offsets, bounds[1:, None])
        else:
            work = np.concatenate([[0], np.cumsum(self._lengths[order])])
            middles = (work[:-1] + work[1:]) / 2
            cuts = np.searchsorted(middles, work[bounds[:-1], None] + np.diff(work[bounds])[:, None] * fractions)
        return order, np.append(cuts, bounds[-1]).astype(np.int64)
