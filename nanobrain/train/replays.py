"""A pure program's results for many rows, from its compiled forms: one for each length of row."""

from typing import NamedTuple

import numpy as np

from ..arguments import Array
from ..compiler import goals
from ..core.graph import collector_paused
from ..runtime.evaluator import Evaluator
from ..runtime.machine import Table
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace
from ..tracing.watch import Watch
from .choice import Interruption
from .lengths import Lengths
from .samples import Samples

_ROUNDED = "a computed index or target is valid in Python, but rounds to one that is not when it is compiled."


class Part(NamedTuple):
    """The results for some rows, which stand at these places among those that were asked for."""

    places: Array | slice
    results: Array


class _Form(NamedTuple):
    evaluator: Evaluator
    shape: tuple[int, ...]
    is_guarded: bool


class Replays:
    def __init__(self, samples: Samples) -> None:
        self._lengths = Lengths([], samples.dtype)
        self._table: Table | None = None
        self._forms: dict[int, _Form] = {}

    def run(
        self, samples: Samples, watch: Watch | None, step: int, rows: Array | None = None, first: Trace | None = None
    ) -> tuple[list[Part], Interruption | None]:
        """The results for these rows, or for all. `first` is the call on the first of them, if that has been made.

        A row of a new length, or one that breaks a demand, is called for real. If that call cannot be replayed, it is
        the interruption, and only the results before it count.
        """
        if self._table:
            self._table.read()
        parts, stop = [], None
        for shape, places in _by_shape(samples, rows):
            chosen = rows if isinstance(places, slice) else places if rows is None else rows[places]
            if shape not in self._forms:
                assert watch is not None
                place = 0 if isinstance(places, slice) else int(places[0])
                if stop := self._learn(samples, watch, step, place, 0 if chosen is None else int(chosen[0]), first):
                    break
            first, form = None, self._forms[shape]
            out = form.evaluator(samples.X, samples.y, chosen, lambda: samples.dice.key(step))
            parts.append((places, out, form))
        broken = [
            np.arange(len(out) if isinstance(places, slice) else places[-1] + 1)[places][np.isnan(out[:, -1])]
            for places, out, form in parts
            if form.is_guarded
        ]
        for place in np.sort(np.concatenate(broken)).tolist() if broken else ():
            if stop is None or place < stop.place:
                trace = samples.trace(place if rows is None else int(rows[place]), step)  # this may raise
                stop = Interruption(place, trace, trace.obstacle or _ROUNDED)
        return [
            Part(places, out[:, : out.shape[1] - form.is_guarded].reshape(len(out), *form.shape))
            for places, out, form in parts
        ], stop

    @property
    def is_guarded(self) -> bool:
        return any(form.is_guarded for form in self._forms.values())

    @collector_paused()
    def _learn(
        self, samples: Samples, watch: Watch, step: int, place: int, row: int, trace: Trace | None
    ) -> Interruption | None:
        trace = trace or watch.trace(lambda: samples.trace(row, step))
        try:
            watch.confirm(trace, None if self._forms else lambda: samples.trace(samples.twin(row), step))
            program = goals.values(self._lengths.lower(trace))
        except NotReplayable as error:
            return Interruption(place, trace, error)
        self._table = self._table or Table(program.weights, samples.dtype)
        self._table.grow()
        self._forms[int(samples.shapes[row])] = _Form(
            Evaluator(program, self._table), trace.shape, program.guard is not None
        )
        return None


def _by_shape(samples: Samples, rows: Array | None) -> list[tuple[int, Array | slice]]:
    """The places of the rows of each shape, in the order that the shapes first turn up."""
    if not samples.is_ragged:
        return [(0, slice(None))]
    shapes = samples.shapes if rows is None else samples.shapes[rows]
    order = np.argsort(shapes, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(shapes[order])) + 1)
    return [(int(shapes[places[0]]), places) for places in sorted(groups, key=lambda places: places[0])]
