"""From a tape to instructions: fuse pairs of steps, and give every register a row of memory."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from . import isa
from .layout import Layout, round_up
from .tape import Step

_ZEROS = 0  # the row that pads a transposed operand


class Program:
    """Instructions whose operands are row numbers. `encode` turns those into offsets for a given row size."""

    def __init__(self, steps: Sequence[Step], layout: Layout) -> None:
        self.layout = layout
        self.rows = 1
        self.scratch_width = self.longest = 0  # the widest transposed operand; the longest side of a matrix
        self.weights = self.cost = 0  # the largest matrix; roughly the cycles for one vector of samples
        self._code: list[int] = []
        self._tables: list[int] = []
        self._row_tables: list[slice] = []

        steps = _fuse(steps)
        last_use = {r: i for i, step in enumerate(steps) for r in step.ins}
        row_of: dict[int, int] = {}
        free: list[int] = []  # last freed, first reused: that row is still in the cache
        for i, step in enumerate(steps):
            ins = [row_of[r] for r in step.ins]
            dying = [row_of.pop(r) for r in step.ins if last_use[r] == i and r in row_of]
            in_place = not isinstance(step.kind, str)
            if in_place:
                free += dying
            outs = []
            for r in step.outs:
                if not free:
                    free.append(self.rows)
                    self.rows += 1
                outs.append(row := free.pop())
                row_of[r] = row
            if in_place:
                self._code += (isa.OPCODES[step.kind], *outs, *ins, 0, 0)[: isa.WORDS]
            else:
                self._code += (*self._special(step, outs, ins), 0, 0, 0)[: isa.WORDS]
                free += dying + [row_of.pop(r) for r in step.outs if r not in last_use]
        self.cost += 4 * len(steps)

    def encode(self, stride: int, lanes: int) -> tuple[np.ndarray, np.ndarray]:
        """The code and its tables, for rows that lie `stride` numbers apart.

        The tables start with the offsets of the scratch area's rows, which come after the registers.
        """
        code = np.array(self._code + [isa.END] * isa.WORDS, np.int64).reshape(-1, isa.WORDS)
        code[code[:, 0] >= isa.FIRST_OP, 2:] *= stride
        code[code[:, 0] >= isa.FILL, 1] *= stride
        tables = np.array(self._tables, np.int64)
        for rows in self._row_tables:
            tables[rows] *= stride
        scratch = self.rows * stride + self.scratch_stride * np.arange(lanes)
        return code.astype(np.int32), np.concatenate([scratch, tables])

    @property
    def scratch_stride(self) -> int:
        return self.scratch_width and spaced(self.scratch_width, self.layout.vector)

    def _special(self, step: Step, outs: list[int], ins: list[int]) -> tuple[int, ...]:
        kind, detail, layout = step.kind, step.detail, self.layout
        if kind == "fill":
            return isa.FILL, outs[0], layout.slot(detail)
        if kind == "sum":
            return isa.SUM, ins[0], layout.loss if detail is None else layout.slot(detail)
        if kind in ("input", "output"):
            self.cost += 2 * len(outs or ins)
            return isa.INPUT if outs else isa.OUTPUT, self._rows(outs or ins), len(outs or ins), detail or 0

        start, down, across = layout.block(detail)
        height, width, pitch = detail.height, detail.width, max(down, across)
        self.cost += height * width // 2
        self.weights = max(self.weights, height * width)
        self.longest = max(self.longest, height, width)
        if kind == "outer":
            tall, flat = (ins[:height], ins[height:]) if across == 1 else (ins[height:], ins[:height])
            self.scratch_width = max(self.scratch_width, pitch)
            table = self._rows(tall + flat + [_ZEROS] * (pitch - len(flat)))
            self._tables += range(start, start + len(tall) * pitch, pitch)
            return isa.OUTER, table, len(tall), pitch
        if kind == "pullback":
            down, across = across, down
        table = self._rows(outs + ins)
        self._tables += (down, across, *range(start, start + len(outs) * down, down))
        return isa.PRODUCT, table, len(outs), len(ins), isa.PLAIN if kind == "product" else isa.CHAINED

    def _rows(self, rows: list[int]) -> int:
        start = len(self._tables)
        self._tables += rows
        self._row_tables.append(slice(start, len(self._tables)))
        return start


def spaced(n: int, vector: int) -> int:
    """An odd number of vectors that holds n. Rows a power of two apart would evict each other from the cache."""
    return (round_up(n, vector) // vector | 1) * vector


def _fuse(steps: Sequence[Step]) -> list[Step]:
    uses = Counter(chain.from_iterable(step.ins for step in steps))
    waiting: dict[int, int] = {}  # a register that is used once -> the index of the step that makes it
    fused: list[Step | None] = list(steps)
    for i, step in enumerate(steps):
        if isinstance(step.kind, str) or len(step.ins) != 2:
            continue
        for side in (1, 0):
            j = waiting.get(step.ins[side])
            if j is not None and (pair := (step.kind, steps[j].kind, side)) in isa.OPCODES:
                fused[i], fused[j] = Step(pair, step.outs, (*steps[j].ins, step.ins[1 - side])), None
                break
        else:
            if uses[step.outs[0]] == 1:
                waiting[step.outs[0]] = i
    return [step for step in fused if step is not None]
