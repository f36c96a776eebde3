"""Running a program: its memory, its threads, and the call into machine code."""

import ctypes
import threading
from typing import Any

import numpy as np

from ..arguments import Array
from . import isa
from .assemble import Program, spaced
from .layout import Layout, round_up
from .native import cache
from .tape import Step
from .threads import cores, run_together

# A block of samples should keep its registers in the first-level cache if it can, else in the second.
SMALL_BLOCK, LARGE_BLOCK, MOST_LANES = 40 * 1024, 640 * 1024, 256
# Costs are rough counts of cycles. A thread must get this much between two meetings, and in all.
WORTH_A_MEETING, WORTH_A_THREAD = 20_000, 600_000
SLACK = 80  # numbers after the last weight, which a product may read and then ignore
BRIEF = 30_000_000  # a call this short may hold up Ctrl-C


def vector_of(dtype: np.dtype[Any]) -> int:
    """How many numbers fit in one of the processor's vectors."""
    return cache.vector_bytes() // dtype.itemsize


def aligned(size: int, dtype: Any) -> Array:
    """Zeros that start on a cache line."""
    raw = np.zeros(size + 64, dtype)
    start = -address(raw) % 64 // raw.itemsize
    return raw[start : start + size]


def address(array: Array) -> int:
    return int(array.ctypes.data)


class Machine:
    """A program with the memory to run it on batches of up to `batch` rows, `repeats` times in a call."""

    def __init__(self, program: Program, dtype: np.dtype[Any], batch: int, repeats: int = 1) -> None:
        self.routine = cache.routine(dtype.name)
        self.vector = vector = program.layout.vector
        self.cost_per_vector = program.cost
        cost = self.cost(batch)
        shares = min(cost // WORTH_A_MEETING, cost * repeats // WORTH_A_THREAD, batch // (2 * vector))
        self.threads = min(shares, cores()) if shares > 1 else 1

        grain = max(vector, 8)  # transposing works on 8×8 tiles
        per_lane = (program.rows + program.scratch_width) * dtype.itemsize
        lanes = SMALL_BLOCK // per_lane
        if lanes < 6 * vector or program.weights * dtype.itemsize > SMALL_BLOCK:
            lanes = max(LARGE_BLOCK // per_lane, 4 * vector)
        share = -(-batch // self.threads)
        blocks = -(-share // min(lanes, MOST_LANES))
        lanes = round_up(-(-share // blocks), grain)

        stride = spaced(lanes, vector)
        scratch = max(lanes * program.scratch_stride, 2 * program.longest + 128)
        memory_size = round_up(program.rows * stride + scratch, 64)
        if memory_size >= 2**31:
            raise MemoryError(f"this program keeps {program.rows:,} numbers per sample, too many to compile")
        code, tables = program.encode(stride, lanes)
        self.signals = np.zeros(isa.SIGNALS, np.int64)
        self.job = isa.Job(lanes=lanes, memory_size=memory_size, threads=self.threads)
        self._arrays: dict[str, Array] = {}
        memory, offsets = (aligned(self.threads * memory_size, dtype), aligned(2 * self.threads * lanes, np.int64))
        self.bind(code=code, tables=tables, memory=memory, offsets=offsets, signals=self.signals)
        self.job.yield_cpu = cache.yield_cpu()

    def cost(self, rows: int) -> int:
        return self.cost_per_vector * -(-rows // self.vector)

    def bind(self, **arrays: Array) -> None:
        """Point the job at these arrays, which must be contiguous, and keep them alive."""
        for name, array in arrays.items():
            if self._arrays.get(name) is not array:
                setattr(self.job, name, address(array))
                self._arrays[name] = array

    def release(self, *names: str) -> None:
        for name in names:
            self._arrays.pop(name, None)

    def launch(self, cost: int) -> None:
        self.signals[:] = 0
        run_together(self._work, self.threads, cost < BRIEF, self._stop)

    def _work(self, thread: int) -> None:
        self.routine(ctypes.addressof(self.job), thread)

    def _stop(self) -> None:
        self.signals[isa.STOP] = 1


class Evaluator:
    """Runs steps that end in an `output` step on rows of data. Threads may share one."""

    def __init__(self, steps: list[Step], dtype: np.dtype[Any]) -> None:
        self.dtype, self.width = dtype, len(steps[-1].ins)
        self.layout = Layout(vector_of(dtype))
        self.program = Program(steps, self.layout)
        self.weights = aligned(self.layout.size + SLACK, dtype)
        self.layout.write_numbers(self.weights)
        self._machine: tuple[int, Machine] | None = None
        self._lock = threading.Lock()

    def __call__(self, x: Array, y: Array | None = None) -> Array:
        n = len(x)
        out = np.empty((n, self.width), self.dtype)
        with self._lock:
            if self._machine is None or self._machine[0] != n:
                self._machine = n, Machine(self.program, self.dtype, n)
            machine = self._machine[1]
            self.layout.read_leaves(self.weights)
            machine.bind(weights=self.weights, x=x, out=out, **({} if y is None else {"y": y}))
            machine.job.n_rows = machine.job.batch = n
            machine.launch(machine.cost(n))
            machine.release("x", "y", "out")
        return out
