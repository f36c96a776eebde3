"""Where each leaf lies in the table of weights. Several programs may share one table."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..arguments import Array
from ..core.value import Value
from .addresses import FROZEN, TRAINED, first_row

_NOWHERE = -1


def serials_of(leaves: Sequence[Value]) -> Array:
    return np.fromiter([leaf.serial for leaf in leaves], np.int64, len(leaves))


class Weights:
    """The trained weights lie together, so that an update is one pass over them. All others are frozen."""

    def __init__(self, trained: Sequence[Value], vector: int) -> None:
        """The rows of a matrix start on a multiple of `vector`, where that wastes little."""
        self.trained, self.trained_serials, self._vector = list(trained), serials_of(trained), vector
        self.frozen: list[Value] = []
        self.sizes = {TRAINED: 0, FROZEN: 0}
        # There may be a million leaves, so these are arrays, in the order of the serials.
        self._serials = np.sort(self.trained_serials, kind="stable")
        self._is_trained = np.ones(len(trained), bool)
        self._addresses = np.full(len(trained), _NOWHERE, np.int64)
        self._is_sealed = False

    def addresses(self, serials: Array) -> Array:
        return self._addresses[self._serials.searchsorted(serials)]

    def place(self, matrices: Iterable[Array], leaves: Sequence[Value], serials: Array) -> None:
        """Give places to these leaves, which may repeat. A matrix of serials stays together if all of it is new."""
        self._freeze_the_unknown(leaves, serials)
        for matrix in matrices:
            if self.addresses(matrix[0, 0]) == _NOWHERE:
                self._place_matrix(self._serials.searchsorted(matrix))
        self._place_the_rest(FROZEN)
        if not self._is_sealed:  # from here on, the trained part keeps its size
            self._place_the_rest(TRAINED)
            self.sizes[TRAINED] += -self.sizes[TRAINED] % self._vector
            self._is_sealed = True

    def _freeze_the_unknown(self, leaves: Sequence[Value], serials: Array) -> None:
        (unknown,) = np.nonzero(np.append(self._serials, -1)[self._serials.searchsorted(serials)] != serials)
        if len(unknown):
            new, firsts = np.unique(serials[unknown], return_index=True)
            self.frozen += map(leaves.__getitem__, unknown[firsts].tolist())
            at = self._serials.searchsorted(new)
            self._serials = np.insert(self._serials, at, new)
            self._is_trained = np.insert(self._is_trained, at, False)
            self._addresses = np.insert(self._addresses, at, _NOWHERE)

    def _place_matrix(self, entries: Array) -> None:
        """Its entries are given by their places among the serials."""
        is_trained, has_repeats = self._is_trained[entries], not np.diff(np.sort(entries, None, "stable")).all()
        if has_repeats or is_trained.any() != is_trained.all() or self._addresses[entries].max() != _NOWHERE:
            return
        array, (height, width) = TRAINED if is_trained.all() else FROZEN, entries.shape
        gap = -width % self._vector if 4 * (-width % self._vector) <= width else 0
        gap += self._vector * ((width + gap) % 128 == 0)  # rows a power of two apart would crowd into few cache sets
        self.sizes[array] += -self.sizes[array] % self._vector
        self._addresses[entries] = self._take(array, height * (width + gap)).reshape(height, -1)[:, :width]

    def _place_the_rest(self, array: int) -> None:
        (rest,) = np.nonzero((self._addresses == _NOWHERE) & (self._is_trained == (array == TRAINED)))
        self._addresses[rest] = self._take(array, len(rest))

    def _take(self, array: int, count: int) -> Array:
        """The addresses of this many more rows."""
        self.sizes[array] += count
        return first_row(array) + np.arange(self.sizes[array] - count, self.sizes[array], dtype=np.int64)
