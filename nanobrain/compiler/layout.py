"""Where each weight and constant lies in one flat array. Gradients and moments use the same positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.value import Value
from .products import Matrix
from .tape import Step

Array = NDArray[Any]


def round_up(n: int, multiple: int) -> int:
    return -(-n // multiple) * multiple


class Layout:
    """The trained weights come first, so that an update is one pass over the front of the array.

    A weight that sits in two different matrices has a home and a copy, which `links` keeps in step.
    """

    def __init__(self, vector: int, trained: Sequence[Value] = (), steps: Sequence[Step] = ()) -> None:
        self.vector = vector
        self.size = 0
        self.links: list[tuple[int, int]] = []  # (copy, home)
        self.blocks: dict[Matrix, tuple[int, int, int]] = {}
        self._slots: dict[Any, int] = {}
        self._leaves: list[Value] = []
        self._positions: list[int] = []
        self._block_positions: list[tuple[Matrix, Array]] = []
        self._numbers: dict[int, float] = {}

        homeless = set(trained)
        for matrix in dict.fromkeys(step.detail for step in steps if step.kind == "outer"):
            own = homeless.intersection(matrix.weights)
            if len(own) == len(matrix.weights):
                homeless -= own
                self._slots.update(zip(matrix.weights, self._place(matrix).tolist(), strict=True))
        self.homes = np.array(
            [self._slots[v] if v not in homeless else self.slot(v) for v in trained], np.int64
        )
        self._trained = set(trained)
        self.size = self.trained_size = round_up(self.size, vector)
        self.loss = self.size  # the gradient array adds up the loss here
        self.size += 1

    def slot(self, leaf: Value | float) -> int:
        """The position of a leaf or a constant."""
        key = leaf if isinstance(leaf, Value) else leaf.hex()
        if key not in self._slots:
            self._slots[key] = self.size
            if isinstance(leaf, Value):
                self._leaves.append(leaf)
                self._positions.append(self.size)
            else:
                self._numbers[self.size] = leaf
            self.size += 1
        return self._slots[key]

    def block(self, matrix: Matrix) -> tuple[int, int, int]:
        """Where the matrix starts, how far apart its rows are, and how far apart its columns."""
        if matrix not in self.blocks:
            positions = self._place(matrix)
            if self._trained:
                pairs = zip(positions.tolist(), matrix.weights, strict=True)
                self.links += [(copy, self._slots[w]) for copy, w in pairs if w in self._trained]
        return self.blocks[matrix]

    def _place(self, matrix: Matrix) -> Array:
        # The gradient is computed a vector at a time along the contiguous side, which must be padded, and
        # whose registers must be transposed first. Choose the side for which the two cost less.
        height, width = matrix.height, matrix.width
        long_column, long_row = round_up(height, self.vector), round_up(width, self.vector)
        start = round_up(self.size, self.vector)
        if long_row * (height + 4) <= long_column * (width + 4):
            down, across, self.size = long_row, 1, start + long_row * height
        else:
            down, across, self.size = 1, long_column, start + long_column * width
        self.blocks[matrix] = start, down, across
        positions = np.add.outer(np.arange(height) * down + start, np.arange(width) * across).ravel()
        self._block_positions.append((matrix, positions))
        return positions

    def write_numbers(self, weights: Array) -> None:
        weights[list(self._numbers)] = list(self._numbers.values())

    def read_leaves(self, weights: Array) -> None:
        """Copy every leaf's present number into the array."""
        if self._leaves:
            weights[self._positions] = [v._data for v in self._leaves]
        for matrix, positions in self._block_positions:
            weights[positions] = np.fromiter([v._data for v in matrix.weights], float, len(positions))
