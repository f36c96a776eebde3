"""Where each leaf lies in the table of weights. Several programs may share one table."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, filterfalse

from ..core.value import Value
from .addresses import FROZEN, TRAINED, first_row
from .graph import Vector


class Weights:
    """The trained weights lie together, so that an update is one pass over them. All others are frozen."""

    def __init__(self, trained: Sequence[Value], vector: int) -> None:
        """The rows of a matrix start on a multiple of `vector`, where that wastes little."""
        self.trained, self._vector = list(trained), vector
        self.frozen: list[Value] = []
        self.addresses: dict[int, int] = {}  # by serial
        self.sizes = {TRAINED: 0, FROZEN: 0}
        self.trained_serials = [leaf.serial for leaf in trained]
        self._is_trained = set(self.trained_serials)
        self._is_sealed = False

    def place(self, matrices: Iterable[Sequence[Vector]], leaves: Mapping[int, Value]) -> None:
        """Give these leaves their places. A matrix stays together if all of it is new."""
        for rows in matrices:
            if rows[0][0] in self.addresses or rows[0][0] not in leaves:
                continue
            serials = set(chain.from_iterable(rows))
            is_new = len(serials) == len(rows) * len(rows[0]) and self.addresses.keys().isdisjoint(serials)
            if is_new and serials <= self._is_trained:
                self._place_matrix(TRAINED, rows)
            elif is_new and serials.isdisjoint(self._is_trained) and leaves.keys() >= serials:
                self._place_matrix(FROZEN, rows)
                self.frozen += map(leaves.__getitem__, chain.from_iterable(rows))
        if not self._is_sealed:  # from here on, the trained part keeps its size
            self._place_row(TRAINED, sorted(self._is_trained.difference(self.addresses)))
            self.sizes[TRAINED] += -self.sizes[TRAINED] % self._vector
            self._is_sealed = True
        rest = sorted(filterfalse(self.addresses.__contains__, leaves))
        self._place_row(FROZEN, rest)
        self.frozen += map(leaves.__getitem__, rest)

    def _place_matrix(self, array: int, rows: Sequence[Vector]) -> None:
        width = len(rows[0])
        gap = -width % self._vector if 4 * (-width % self._vector) <= width else 0
        gap += self._vector * ((width + gap) % 128 == 0)  # rows a power of two apart would crowd into few cache sets
        self.sizes[array] += -self.sizes[array] % self._vector
        for row in rows:
            self._place_row(array, row)
            self.sizes[array] += gap

    def _place_row(self, array: int, serials: Sequence[int]) -> None:
        start = first_row(array) + self.sizes[array]
        self.addresses.update(zip(serials, range(start, start + len(serials)), strict=True))
        self.sizes[array] += len(serials)
