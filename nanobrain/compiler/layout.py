"""Where each weight and constant lies in one flat array. Gradients and moments use the same positions."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import numpy as np

from ..arguments import Array
from ..core.graph import number_of
from ..core.value import Value
from .products import Matrix
from .tape import Step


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
        self.homes = np.full(len(trained), -1)
        self._index = dict(zip(trained, range(len(trained)), strict=True))
        self._slots: dict[Any, int] = {}
        self._placed: list[tuple[Sequence[Value], Any]] = []  # leaves and their positions
        self._numbers: dict[int, float] = {}

        for matrix in dict.fromkeys(step.detail for step in steps if step.kind == "outer"):
            indices = self._indices(matrix)
            if indices.min() >= 0 and self.homes[indices].max() < 0 and np.bincount(indices - indices.min()).max() == 1:
                self.homes[indices] = self._place(matrix)
        self.matrices_end = self.size
        (loose,) = np.nonzero(self.homes < 0)
        self.homes[loose] = self.size + np.arange(len(loose))
        self._placed.append(([trained[i] for i in loose.tolist()], self.homes[loose]))
        self.size = self.trained_size = round_up(self.size + len(loose), vector)
        self.loss = self.size  # the gradient array adds up the loss here
        self.size += 1
        self._singles: tuple[list[Value], list[int]] = [], []
        self._placed.append(self._singles)

    def slot(self, leaf: Value | float) -> int:
        """The position of a leaf or a constant."""
        if isinstance(leaf, Value) and leaf in self._index:
            return int(self.homes[self._index[leaf]])
        key = leaf if isinstance(leaf, Value) else leaf.hex()
        if key not in self._slots:
            self._slots[key] = self.size
            if isinstance(leaf, Value):
                self._singles[0].append(leaf)
                self._singles[1].append(self.size)
            else:
                self._numbers[self.size] = leaf
            self.size += 1
        return self._slots[key]

    def block(self, matrix: Matrix) -> tuple[int, int, int]:
        """Where the matrix starts, how far apart its rows are, and how far apart its columns."""
        if matrix not in self.blocks:
            positions = self._place(matrix)
            if self._index:
                indices = self._indices(matrix)
                copies, homes = positions[indices >= 0], self.homes[indices[indices >= 0]]
                self.links += zip(copies.tolist(), homes.tolist(), strict=True)
        return self.blocks[matrix]

    def _indices(self, matrix: Matrix) -> Array:
        """Each weight's place among the trained leaves, or -1."""
        return np.fromiter(map(self._index.get, matrix.weights, repeat(-1)), np.int64, len(matrix.weights))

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
        self._placed.append((matrix.weights, positions))
        return positions

    def write_numbers(self, weights: Array) -> None:
        weights[list(self._numbers)] = list(self._numbers.values())

    def read_leaves(self, weights: Array) -> None:
        """Copy every leaf's present number into the array."""
        for leaves, positions in self._placed:
            if leaves:
                weights[positions] = np.fromiter([number_of(v) for v in leaves], float, len(leaves))
