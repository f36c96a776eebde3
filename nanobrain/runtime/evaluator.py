"""Running a program that stores results, on rows of data."""

import threading
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..compiler.program import Program
from .assembly import Code
from .layout import Job
from .machine import Data, Machine, Table, count_shares, grain_for
from .target import vector_length


class Rows(NamedTuple):
    numbers: Array
    starts: Array | None = None


class Evaluator:
    """Threads may share one. It runs on the numbers in the table, so `table.read()` first if weights have changed."""

    def __init__(self, program: Program, table: Table, repeats: int = 1) -> None:
        """It will be called about this often."""
        self._repeats = repeats
        self.table, self._program, self.width = table, program, len(program.steps[-1].out)
        self._codes: dict[int, Code] = {}  # by grain
        self._n = 0
        self._lock = threading.Lock()

    def __call__(self, x: Data, y: Data | None = None, rows: Array | None = None, key: Any = None) -> Array:
        """A row of results for each of these rows, or for all. `key()` gives what the draws are made from."""
        n = len(x.numbers if rows is None else rows)
        out = np.empty((n, self.width), self.table.dtype)
        with self._lock:
            if n != self._n:
                self._prepare(n)
            machine, code = self._machine, self._machine.codes[0]
            machine.bind_data(Job.X, x)
            machine.bind_data(Job.Y, y)
            machine.bind(Job.ORDER, rows)
            machine.bind(Job.RESULTS, out)
            if code.draws:
                machine.bind(Job.DRAW_KEYS, np.array([key()], np.int64))
            machine.launch(code.cycles * n)
            if code.can_take_care and np.isnan(out).any() and code.take_care():
                machine.launch(code.cycles * n)
            machine.forget(Job.X, Job.Y, Job.RESULTS)
        return out

    def _prepare(self, n: int) -> None:
        itemsize = self.table.dtype.itemsize
        grain = grain_for(n, vector_length(itemsize))
        if grain not in self._codes:
            self._codes[grain] = Code(self._program, itemsize, grain, n * self._repeats)
        shares = count_shares(self._codes[grain].cycles, n, 1, vector_length(itemsize))
        self._n, self._machine = n, Machine(self.table, n, shares, grain)
        self._machine.add(self._codes[grain])
        self._machine.job[[Job.STEPS, Job.N_ROWS, Job.RESULTS_WIDTH]] = 1, n, self.width
        self._machine.bind(Job.CUTS, np.arange(shares + 1, dtype=np.int64) * n // shares)
        self._machine.bind(Job.SETTINGS, np.zeros(1))
        self._machine.bind(Job.LOSSES, np.zeros(shares))
