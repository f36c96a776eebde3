"""Which rows each training step takes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..core.hashing import places, shuffle


class Plan(NamedTuple):
    """Steps count from 0 at the start of this call to `fit`."""

    n_rows: int
    batch: int
    epochs: int
    seed: int | None  # None leaves the rows in order
    steps_before: int  # taken by the optimiser in earlier calls

    @property
    def per_epoch(self) -> int:
        return -(-self.n_rows // self.batch)

    def batches(self, step: int) -> Iterator[list[int]]:
        """The rows of this step, and of each that follows."""
        order = list(range(self.n_rows))
        while True:
            place = step % self.per_epoch
            if self.seed is not None:
                shuffle(order, range(self.n_rows), self._places(self.seed, step).tolist().__getitem__)
            for start in range(place * self.batch, self.n_rows, self.batch):
                yield order[start : start + self.batch]
            step += self.per_epoch - place

    def first_row(self, step: int) -> int:
        """The first of this step's rows. At the start of an epoch it is the last row to have taken place 0."""
        if self.seed is None:
            return step % self.per_epoch * self.batch
        if step % self.per_epoch:
            return next(self.batches(step))[0]
        return int(np.flatnonzero(self._places(self.seed, step) == 0)[-1])

    def _places(self, seed: int, step: int) -> Array:
        rows = np.arange(self.n_rows, dtype=np.int64)  # a browser's integers have 32 bits, too few for the hash
        return np.asarray(places(seed, self.steps_before + step - step % self.per_epoch)(rows))
