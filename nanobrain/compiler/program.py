"""A program under construction: its arrays, and its steps in order."""

import copy
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ..arguments import Array
from .addresses import CONSTANTS, FROZEN, GRADIENT, TRAINED, Grid, array_of, arrays_of, as_grid, as_range, first_row
from .steps import Dot, Fill, Segments, Step, Sum
from .weights import Weights

LONG_SUM, PARTIAL_SUMS = 64, 32  # a long sum is taken in parts, so that each addition need not wait for the last


class Shape(NamedTuple):
    rows: int
    varies: bool  # from sample to sample


class Program:
    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.shapes = [Shape(0, False)] * (CONSTANTS + 1)  # of each array
        self.constants: list[float] = []
        self.steps: list[Step] = []
        self.inputs: list[range] = []
        self.outputs: list[int] = []
        self.guard: int | None = None  # a row that is nan for a sample that breaks a demand
        self.needs_care = False  # whether a nan from 0 × inf in a matrix product might go unseen
        self._gathered: dict[tuple[tuple[int, ...], bool], range] = {}

    def fork(self) -> "Program":
        """A copy, to be extended in another way."""
        twin = copy.copy(self)
        twin.shapes, twin.constants, twin.steps = list(self.shapes), list(self.constants), list(self.steps)
        twin._gathered = dict(self._gathered)
        return twin

    def new(self, rows: int, varies: bool) -> range:
        start = first_row(len(self.shapes))
        self.shapes.append(Shape(rows, varies))
        return range(start, start + rows)

    def emit(self, step: Step) -> range:
        self.steps.append(step)
        return step.out

    def varies(self, address: int) -> bool:
        return self.shapes[array_of(address)].varies

    def numbers(self, numbers: Sequence[float]) -> range:
        start = first_row(CONSTANTS) + len(self.constants)
        self.constants += numbers
        return range(start, start + len(numbers))

    def zeros(self, rows: int, varies: bool) -> range:
        return self.emit(Sum(self.new(rows, varies), [()] * rows, set()))

    def gather(self, rows: Sequence[int], varies: bool) -> range:
        """The rows side by side. If they are so already, and of that kind, this takes no step."""
        run = as_range(rows)
        if run is not None and self.varies(run.start) == varies:
            return run
        key = tuple(rows), varies
        if key not in self._gathered:
            if run is not None:
                self._gathered[key] = self.emit(Fill(self.new(len(run), True), run))
            else:
                self._gathered[key] = self.sum(list(zip(rows, strict=True)), varies)
        return self._gathered[key]

    def grid(self, rows: Array, varies: bool) -> Grid:
        """The rows as a matrix, in place if they lie as one."""
        grid = as_grid(rows)
        if grid is not None and self.varies(grid.start) == varies:
            return grid
        return Grid(self.gather(rows.ravel().tolist(), varies).start, len(rows), len(rows[0]), len(rows[0]), 1)

    def sum(self, segments: Segments, varies: bool) -> range:
        """Row i of the result is the sum of the rows that segment i lists."""
        segments, arrays = self.together(segments, varies)
        if set(map(len, segments)) == {1} and (run := as_range(list(chain.from_iterable(segments)))):
            return run
        if _is_long(segments):
            return self._add_up(self.sum(_in_parts(segments), varies), varies)
        return self.emit(Sum(self.new(len(segments), varies), segments, arrays))

    def dot(self, lefts: Segments, rights: Segments, chained: bool, varies: bool) -> range:
        """Row i of the result is Σ left·right over the rows that segments i list."""
        if _is_long(lefts):
            return self._add_up(self.dot(_in_parts(lefts), _in_parts(rights), chained, varies), varies)
        (lefts, some), (rights, more) = self.together(lefts, varies), self.together(rights, varies)
        return self.emit(Dot(self.new(len(lefts), varies), lefts, rights, chained, some | more))

    def together(self, segments: Segments, varies: bool) -> tuple[Segments, set[int]]:
        """The same segments with all their rows in one kind of memory, by copying if need be, and their arrays."""
        arrays = arrays_of(segments)
        if varies:
            strays = {array for array in arrays if not self.shapes[array].varies}
        else:
            strays = arrays & {TRAINED, FROZEN} if arrays - {TRAINED, FROZEN} else set()
        if not strays:
            return segments, arrays
        rows = sorted({row for row in chain.from_iterable(segments) if array_of(row) in strays})
        if varies:
            copies = self.gather(self.gather(rows, False), True)
        else:
            copies = self.emit(Sum(self.new(len(rows), False), [(row,) for row in rows], strays))
        moved = dict(zip(rows, copies, strict=True))
        return [tuple(map(moved.get, segment, segment)) for segment in segments], arrays - strays | {
            array_of(copies.start)
        }

    def prune(self) -> None:
        """Drop the steps that no result needs."""
        needed, kept = {GRADIENT}, []
        for step in reversed(self.steps):
            if step.is_result or array_of(step.out.start) in needed:
                needed.update(step.reads())
                kept.append(step)
        self.steps = kept[::-1]

    def _add_up(self, parts: range, varies: bool) -> range:
        segments = [tuple(parts[i : i + PARTIAL_SUMS]) for i in range(0, len(parts), PARTIAL_SUMS)]
        return self.emit(Sum(self.new(len(segments), varies), segments, {array_of(parts.start)}))


def _is_long(segments: Segments) -> bool:
    return len(segments) <= 4 and min(map(len, segments)) >= LONG_SUM


def _in_parts(segments: Segments) -> Segments:
    return [segment[i::PARTIAL_SUMS] for segment in segments for i in range(PARTIAL_SUMS)]
