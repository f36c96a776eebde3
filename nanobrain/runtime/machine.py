"""The memory that programs run in, and the call into machine code."""

import ctypes
from typing import Any, Protocol

import numpy as np

from ..arguments import Array
from ..compiler.addresses import FROZEN, TRAINED, first_row
from ..compiler.weights import Weights
from ..core import bulk
from ..core.value import Value
from . import cache
from .assembly import Code
from .layout import LINE, MOST_LANES, SCRATCH_BYTES, Frame, Job
from .target import vector_length
from .threads import cores, run_together
from .values import speed_up_bulk

# A block of samples should keep its rows in the first-level cache if it can, else in the second.
SMALL_BLOCK, LARGE_BLOCK = 32 * 1024, 768 * 1024
ROW_BYTES = 768  # enough lanes for a matrix product, unless its weights come from beyond that cache
# Costs are rough counts of cycles. A thread must get this much between two barriers, and in all.
WORTH_A_BARRIER, WORTH_A_THREAD = 7_000, 600_000
BRIEF = 400_000_000  # a launch this short may hold up Ctrl-C
SLACK = 256  # numbers after the end of any memory, which a kernel may read and then ignore

_Work = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)  # a call through ctypes releases the GIL


class Data(Protocol):
    """Rows of numbers: a 2-D array, or a flat one with the index at which each row starts."""

    @property
    def numbers(self) -> Array: ...
    @property
    def starts(self) -> Array | None: ...


def aligned(size: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, and have slack after them."""
    raw = np.zeros(size + 64 + SLACK, dtype)
    start = -address(raw) % 64 // raw.itemsize
    return raw[start : start + size]


def address(array: Array) -> int:
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))  # a third of the time of the way below
    except (TypeError, ValueError):  # it is read-only or empty
        return int(array.ctypes.data)


def count_shares(cycles: float, batch: int, steps: int, vector: int, trained_bytes: int = 0) -> int:
    """Into how many parts to cut each batch, given the cycles for one sample. Shares must exchange their gradients."""
    exchange = WORTH_A_BARRIER + trained_bytes / 8
    shares = int(min(cycles * batch // exchange, cycles * batch * steps // WORTH_A_THREAD, batch // vector))
    return min(shares, cores()) if shares > 1 else 1


class Table:
    """The numbers of a table of weights."""

    def __init__(self, weights: Weights, dtype: np.dtype[Any]) -> None:
        speed_up_bulk()
        self.weights, self.dtype = weights, dtype
        self.n_trained = weights.sizes[TRAINED]
        self.trained_at = self._rows(weights.trained_serials)
        self.numbers = aligned(self.n_trained, dtype)
        self._n_frozen = -1
        self.grow()

    def grow(self) -> None:
        """Make room for the frozen weights that later programs have brought."""
        if self._n_frozen != len(self.weights.frozen):
            self._n_frozen = len(self.weights.frozen)
            self._frozen_at = self.n_trained + self._rows([leaf.serial for leaf in self.weights.frozen])
            trained = self.numbers[: self.n_trained]
            self.numbers = aligned(self.n_trained + self.weights.sizes[FROZEN], self.dtype)
            self.numbers[: self.n_trained] = trained
            self._read(self.weights.frozen, self._frozen_at)

    def read(self) -> None:
        self._read(self.weights.trained, self.trained_at)
        self._read(self.weights.frozen, self._frozen_at)

    def _read(self, leaves: list[Value], rows: Array) -> None:
        if leaves:
            numbers = np.frombuffer(bulk.read_data(leaves))
            if self.dtype.itemsize == 8:
                self.numbers[rows] = numbers
            else:
                with np.errstate(over="ignore"):
                    self.numbers[rows] = numbers.astype(self.dtype)  # twice as fast as casting one by one

    def _rows(self, serials: list[int]) -> Array:
        return np.fromiter(map(self.weights.addresses.__getitem__, serials), np.int64, len(serials)) % first_row(1)


class Machine:
    """Runs programs on batches of up to `batch` rows, in `shares` parts. `job` says on what: see layout.py."""

    def __init__(self, table: Table, batch: int, shares: int, grain: int) -> None:
        self.table, self.shares, self.grain, self.dtype = table, shares, grain, table.dtype
        self.codes: list[Code] = []
        self._share = -(-batch // shares)
        self.whole_batch_fits = True  # in one block
        self._work = _Work(cache.function(self.dtype.itemsize, ("driver",), "work"))
        self._arrays: dict[Job, Array | None] = {}
        self._entries: list[Array] = []
        self._kept: list[Array] = []
        self._lanes_size = -1
        self._weights: Array | None = None

        self.job = np.zeros(len(Job), np.int64)
        self._job_address = address(self.job)
        self.job[[Job.SHARES, Job.PHASES, Job.GRAIN]] = shares, 1, grain
        self.signals = aligned((1 + 2 * shares) * LINE, np.int64)
        self.frames = aligned(shares * 2 * LINE, np.int64).reshape(shares, -1)
        self.frames[:, Frame.SHARED_WIDTH : Frame.GRADIENT_WIDTH + 1] = 1
        for field in (Frame.X_ROWS, Frame.Y_ROWS, Frame.KEYS):
            self.frames[:, field] = self._for_each_share(MOST_LANES, np.int64)
        self.frames[:, Frame.SCRATCH] = self._for_each_share(SCRATCH_BYTES // self.dtype.itemsize + SLACK, self.dtype)
        self.bind(Job.SIGNALS, self.signals)
        self.bind(Job.FRAMES, np.array([address(frame) for frame in self.frames], np.int64))

    def add(self, code: Code) -> None:
        """The program gets the next number."""
        lanes = self._lanes_for(code)
        self.whole_batch_fits &= lanes >= self._share
        if code.rows * lanes > self._lanes_size:
            self._lanes_size = code.rows * lanes
            self._lanes = [aligned(self._lanes_size + 8 * lanes, self.dtype) for _ in range(self.shares)]
            self.frames[:, Frame.LANES_BASE] = list(map(address, self._lanes))
        shared = self._for_each_share(code.shared_size, self.dtype)
        with np.errstate(over="ignore"):
            for memory in self._kept[-self.shares :]:
                memory[: len(code.constants)] = code.constants
        self.codes.append(code)
        self._entries.append(np.array([address(code.words), lanes, *shared], np.int64))
        self.bind(Job.PROGRAMS, np.array(list(map(address, self._entries)), np.int64))
        self.table.grow()

    def bind(self, field: Job, array: Array | None) -> None:
        """Point the job at an array, which must be contiguous, and keep that alive."""
        if self._arrays.get(field) is not array:
            self.job[field] = 0 if array is None else address(array)
            self._arrays[field] = array

    def bind_data(self, field: Job, data: Data | None) -> None:
        self.bind(field, None if data is None else data.numbers)
        if data is not None:
            self.job[field + 1] = data.numbers.shape[-1]
            self.bind(Job(field + 2), data.starts)

    def launch(self, cycles: float) -> None:
        if self._weights is not self.table.numbers:
            self._weights = self.table.numbers
            self.frames[:, Frame.WEIGHTS_BASE] = address(self.table.numbers)
        self.signals.fill(0)
        if self.shares == 1 and cycles < BRIEF:
            self._work(self._job_address, 0)
        else:
            threads = self.shares if cycles >= 2 * WORTH_A_THREAD else 1  # one thread can do all the shares
            run_together(lambda thread: self._work(self._job_address, thread), threads, self.signals, cycles < BRIEF)

    def forget(self, *fields: Job) -> None:
        """Let go of a user's arrays."""
        for field in fields:
            self._arrays.pop(field, None)

    @property
    def can_take_care(self) -> bool:
        return any(code.can_take_care for code in self.codes)

    def take_care(self) -> bool:
        return any([code.take_care() for code in self.codes])  # noqa: C419  (every one must be called)

    def _for_each_share(self, size: int, dtype: Any) -> list[int]:
        self._kept += [aligned(size, dtype) for _ in range(self.shares)]
        return list(map(address, self._kept[-self.shares :]))

    def _lanes_for(self, code: Code) -> int:
        """How many samples make a block. Few keep the rows in the cache; many make good use of each weight."""
        vector, per_lane = vector_length(self.dtype.itemsize), max(1, code.rows * self.dtype.itemsize)
        weights = sum(self.table.weights.sizes.values()) * self.dtype.itemsize
        most = MOST_LANES if weights > LARGE_BLOCK // 2 else ROW_BYTES // self.dtype.itemsize
        fitting = max(LARGE_BLOCK // per_lane, vector if per_lane > LARGE_BLOCK // 8 else 4 * vector)
        blocks = -(-self._share // min(max(SMALL_BLOCK // per_lane, min(fitting, most)), MOST_LANES))
        lanes = -(-self._share // blocks)
        multiple = self.grain if blocks == 1 else 2 * vector if lanes > 2 * vector else vector
        return lanes + -lanes % multiple


def grain_for(batch: int, vector: int) -> int:
    """Whole vectors of samples need no padding between arrays, and are quicker, if that adds few idle lanes."""
    return vector if 4 * (-batch % vector) <= batch else 1
