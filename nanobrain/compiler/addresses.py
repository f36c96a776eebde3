"""How a program names its numbers.

A program has numbered arrays, each a list of rows. A row holds one number for each sample, or, in a shared array, one
number for all of them. An address is an integer that gives both the array and the row, so that a list of addresses
can pick rows from anywhere, and neighbouring rows are a `range`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..arguments import Array

ROW_BITS = 32
TRAINED, FROZEN, GRADIENT, CONSTANTS = range(4)  # the arrays that every program has. GRADIENT mirrors TRAINED.


def first_row(array: int) -> int:
    return array << ROW_BITS


def array_of(address: int) -> int:
    return address >> ROW_BITS


def arrays_of(segments: Iterable[Iterable[int]]) -> set[int]:
    return {address >> ROW_BITS for segment in segments for address in segment}


def row_of(address: int) -> int:
    return address & ((1 << ROW_BITS) - 1)


def as_range(rows: Sequence[int]) -> range | None:
    """The same rows as a range, if they are neighbours."""
    if type(rows) is range:
        return rows
    run = range(rows[0], rows[0] + len(rows))
    return run if rows[-1] == run[-1] and (len(rows) < 3 or list(rows) == list(run)) else None


class Grid(NamedTuple):
    """Rows of one array, seen as a matrix: entry (i, j) is at start + i·down + j·across."""

    start: int
    height: int
    width: int
    down: int
    across: int

    @property
    def transposed(self) -> "Grid":
        return Grid(self.start, self.width, self.height, self.across, self.down)

    @property
    def span(self) -> range:
        return range(self.start, self.start + (self.height - 1) * self.down + (self.width - 1) * self.across + 1)

    def row(self, i: int) -> range:
        return range(self.start + i * self.down, self.start + i * self.down + self.width * self.across, self.across)


def as_grid(rows: Array) -> Grid | None:
    """These addresses as a Grid, if they lie as a matrix or its transpose does."""
    start, (height, width) = int(rows[0, 0]), rows.shape
    across = int(rows[0, 1]) - start if width > 1 else 1
    down = int(rows[1, 0]) - start if height > 1 else width if across == 1 else 1
    grid = Grid(start, height, width, down, across)
    if not ((across == 1 and down >= width) or (down == 1 and across >= height)):
        return None
    is_within = array_of(grid.span[-1]) == array_of(start)
    is_even = (rows == start + down * np.arange(height)[:, None] + across * np.arange(width)).all()
    return grid if is_within and is_even else None
