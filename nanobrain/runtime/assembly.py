"""From a program's steps to instructions: each array gets its place in memory, and each step its kernel."""

import struct
from collections import defaultdict
from itertools import chain, groupby, islice
from typing import Any

import numpy as np

from ..arguments import Array
from ..compiler.addresses import CONSTANTS, FROZEN, GRADIENT, ROW_BITS, TRAINED, array_of, first_row
from ..compiler.fusion import fuse
from ..compiler.program import Program
from ..compiler.steps import Draw, Map, Runs
from ..core.graph import collector_paused
from . import cache
from .layout import Space
from .target import vector_length

_PRODUCTS = ("product", "outer", "total")
_CAREFUL = {
    "product": (("products", True), "product"),
    "outer": (("products", True), "outer"),
    "dot": (("rows",), "chain_dot"),
}


class Code:
    """A program's instructions, for blocks whose lanes are a multiple of `grain`."""

    @collector_paused()
    def __init__(self, program: Program, itemsize: int, grain: int, samples: float) -> None:
        """It will be run on about this many samples in all."""
        fuse(program := program.fork(), samples)
        self._itemsize, vector = itemsize, vector_length(itemsize)
        self.constants = np.array(program.constants)
        self.draws = any(isinstance(step, Draw) for step in program.steps)
        self.cycles = 0.0  # roughly, for one sample
        self._chained: list[tuple[int, str]] = []  # the instructions that have a careful form
        self._places = _Places(program, vector, grain)
        words: list[int] = []
        for step in program.steps:
            self._places.before(step)
            (name, *variant), *arguments = step.encode()
            if variant == [True]:
                self._chained.append((len(words), name))
            library = (name, *variant) if name == "map" else ("products", False) if name in _PRODUCTS else ("rows",)
            words.append(cache.function(itemsize, library, name))
            for argument in arguments:
                if type(argument) is range:
                    words.append(self._places.word(argument.start))
                elif type(argument) is Runs:
                    words += self._runs(argument)
                else:
                    words.append(
                        argument if type(argument) is int else struct.unpack("q", struct.pack("d", argument))[0]
                    )
            if program.varies(step.out.start) or name in _PRODUCTS:
                self.cycles += _operations(step, name, arguments) / vector
            self._places.after(step)
        self.words: Array = np.array([*words, 0], np.int64)
        self.rows, self.shared_size = self._places.sizes[Space.LANES], self._places.sizes[Space.SHARED]
        del self._places
        if program.needs_care:
            self.take_care()

    @property
    def can_take_care(self) -> bool:
        return bool(self._chained)

    def take_care(self) -> bool:
        """From now on, zero times anything is zero in sums of products too. Returns whether that changes anything."""
        chained, self._chained = self._chained, []
        for at, name in chained:
            self.words[at] = cache.function(self._itemsize, *_CAREFUL[name])
        return bool(chained)

    def _runs(self, runs: Runs) -> list[int]:
        """The table that kernels/rows.py reads. A segment whose rows all follow the last one's joins its run."""
        terms = np.array(list(map(len, runs.factors[0])))  # of each segment
        rows = np.array([np.fromiter(chain.from_iterable(factor), np.int64) for factor in runs.factors]).T
        owners = np.arange(len(terms)).repeat(terms)  # of each term
        is_first = np.ones(len(terms), bool)  # of its run
        is_first[1:] = terms[1:] != terms[:-1]
        is_first[owners[(rows != rows[np.arange(len(rows)) - terms[owners]] + 1).any(axis=1)]] = True
        (firsts,) = is_first.nonzero()
        lengths = np.append(firsts[1:], len(terms)) - firsts

        places, kept = self._places, rows[is_first[owners]].ravel()
        starts = iter((kept + places.shifts[kept >> ROW_BITS]).tolist())
        shapes = zip(lengths.tolist(), terms[firsts].tolist(), strict=True)
        pieces = [(len(list(alike)), *shape) for shape, alike in groupby(shapes)]
        words = [places.word(row) & 3 for row in rows[0].tolist()] if len(rows) else [0] * len(runs.factors)
        words.append(len(pieces))
        for count, length, n_terms in pieces:
            words += count, length, n_terms, *islice(starts, count * n_terms * len(runs.factors))
        return words


def _operations(step: Any, name: str, arguments: list[Any]) -> float:
    """About how many cycles a step takes for a vector of samples."""
    if name in ("product", "outer"):
        return 0.6 * len(step.x if name == "product" else step.right) * step.matrix.height  # type: ignore[no-any-return]
    if isinstance(step, Map):
        return len(step.out) * (1 + sum(_SLOW.get(getattr(line[0], "name", ""), 0.3) for line in step.formula.lines))
    if type(arguments[-1]) is Runs:
        return len(step.out) + sum(map(len, arguments[-1].factors[0]))
    return 2.0 * len(getattr(step, "source", step.out) if name != "load" else step.out)


_SLOW = {"div": 4, "sqrt": 6, "exp": 12, "log": 16, "tanh": 16, "sin": 20, "cos": 20, "log1p": 20, "pow": 150}


class _Places:
    """An array gets its rows when it is first written, and gives them up after it is last read."""

    def __init__(self, program: Program, vector: int, grain: int) -> None:
        self._shapes, self._vector, self._grain = program.shapes, vector, grain
        self.sizes = {Space.LANES: 0, Space.SHARED: self._padded(len(program.constants), 1)}
        self._spaces = {
            TRAINED: Space.WEIGHTS,
            FROZEN: Space.WEIGHTS,
            GRADIENT: Space.GRADIENT,
            CONSTANTS: Space.SHARED,
        }
        self.shifts = -first_row(1) * np.arange(len(program.shapes), dtype=np.int64)  # from an address to a row
        self.shifts[FROZEN] += program.weights.sizes[TRAINED]
        self._free: dict[tuple[Space, int], list[int]] = defaultdict(list)  # by space and size
        self._sizes: dict[int, int] = {}
        last = {array: step for step in program.steps for array in (*step.reads(), *step.writes())}
        self._ends: dict[int, list[int]] = defaultdict(list)
        for array, step in last.items():
            if array > CONSTANTS:
                self._ends[id(step)].append(array)

    def word(self, address: int) -> int:
        array = array_of(address)
        return 4 * (address + self.shifts.item(array)) + self._spaces[array]

    def before(self, step: Any) -> None:
        for array in step.writes():
            if array not in self._spaces:
                rows, varies = self._shapes[array]
                space = self._spaces[array] = Space.LANES if varies else Space.SHARED
                size = self._sizes[array] = self._padded(rows, self._grain if varies else 1)
                if not self._free[space, size]:
                    self._free[space, size].append(self.sizes[space])
                    self.sizes[space] += size
                self.shifts[array] = self._free[space, size].pop() - first_row(array)

    def after(self, step: Any) -> None:
        for array in self._ends.get(id(step), ()):
            self._free[self._spaces[array], self._sizes[array]].append(self.shifts.item(array) + first_row(array))

    def _padded(self, rows: int, grain: int) -> int:
        """Room for a kernel's last vector, and for the next array to start on one."""
        step = self._vector // grain
        return (rows + 2 * (step - 1)) // step * step
