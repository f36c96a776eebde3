"""Run a program on real numbers, keep its graph, and find out whether that graph can stand in for it."""

import gc
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from types import FrameType
from typing import Any

from ..core import ops
from ..core.calls import CALL, Call, Range
from ..core.graph import number_of
from ..core.ieee import is_real
from ..core.value import Value, as_value, topological_order
from .snapshot import LIBRARIES, Holder, Snapshot, differs

_RANDOM = ("draws random numbers", "draw them beforehand and pass them in with the data")
_STATEFUL = ("changes a number that it keeps", "keep the state in local variables, or change it in on_epoch")
_STALE = ("uses a Value that was computed before the call", "compute it inside the call, from leaf Values")
_FICKLE = ("computes something else each time it runs", "pass whatever varies in with the data")


class NotReplayable(ValueError):
    """The program does something that replaying its arithmetic would not repeat."""


class Trace(Call):
    """One run of `program(*rows)`, each row being a list of input Values."""

    watched = True

    def demand(self, demand: Range) -> None:
        self.ranges.append(demand)

    def __init__(self, program: Callable[..., Any], rows: Sequence[Sequence[float]]) -> None:
        self.ranges: list[Range] = []
        self.obstacle = ""  # why the program cannot be replayed, if it cannot
        self.start = as_value(0.0).serial
        self.rows = [[as_value(x, ops.INPUT) for x in row] for row in rows]
        token = CALL.set(self)
        try:
            result = program(*map(list, self.rows))
        finally:
            CALL.reset(token)
        self.outputs, self.shape = flatten(result)

    def obstruct(self, deed: str, cure: str, place: str = "") -> None:
        place = place or _user_line(sys._getframe())
        self.obstacle = self.obstacle or f"{place} {deed}, which cannot be replayed. To compile it, {cure}."

    @cached_property
    def roots(self) -> list[Value]:
        return [*self.outputs, *(demand.value for demand in self.ranges)]

    @cached_property
    def inner(self) -> list[Value]:
        return topological_order(*self.roots)

    def signature(self) -> list[Any]:
        """The graph, in a form that is equal for two runs exactly when they did the same arithmetic."""
        start = self.start
        names: dict[Value, Any] = {v: (i, j) for i, row in enumerate(self.rows) for j, v in enumerate(row)}
        names.update(zip(self.inner, count(-1, -1)))

        def name(v: Value) -> Any:
            return id(v) if v.serial < start else names.get(v) or number_of(v).hex()

        lines = [(v.op, *map(name, v.inputs)) for v in self.inner if v.serial > start]
        return [*lines, [*map(name, self.outputs)]]

    def first_use_of_the_past(self) -> Value | None:
        """The first node built on an inner node from before the call, if there is such a one."""
        if not self.inner or self.inner[0].serial >= self.start:
            return None
        old = {v for v in self.inner if v.serial < self.start}
        return next((v for v in self.inner if v not in old and not old.isdisjoint(v.inputs)), self.inner[0])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Graphs and tapes have no cycles, and searching them for some takes half the time of a large trace."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@collector_paused()
def trace(program: Callable[..., Any], rows: Sequence[Sequence[float]], suspects: Sequence[Any]) -> Trace:
    """Trace the program, leaving all as it was. `suspects` are its parts that are not nanobrain's own code."""
    if not suspects and (plain := Trace(program, rows)).first_use_of_the_past() is None:
        return plain
    before = Snapshot(suspects)
    try:
        first = Trace(program, rows)
        if not first.obstacle:
            _cross_examine(first, lambda: Trace(program, rows), suspects)
        return first
    finally:
        before.rewind()


def _cross_examine(first: Trace, run: Callable[[], Trace], suspects: Iterable[Any]) -> None:
    """Run the program again, and record an obstacle if it keeps state or does not repeat itself."""

    def notice_generators(frame: FrameType, event: str, arg: Any) -> None:
        # A generator that is made inside the call is out of a snapshot's reach, but its seeding shows here.
        if frame.f_globals.get("__name__") == "random":
            first.obstruct(*_RANDOM)

    settled = Snapshot(suspects)
    with _hook(notice_generators):
        second = run()
    first.obstacle = first.obstacle or second.obstacle
    one, two = first.signature(), second.signature()
    changes = settled.changes()
    if first.obstacle or not (changes or one != two or second.first_use_of_the_past() is not None):
        return

    # Something is amiss. Only now is it worth running line by line, to say where.
    watch = _LineWatch([holder for holder, _ in changes])
    with _hook(watch):
        third = run()
    if watch.culprit is not None:
        first.obstruct(*(_RANDOM if watch.culprit.is_generator else _STATEFUL), watch.lines[-1])
    elif (node := third.first_use_of_the_past()) is not None:
        first.obstruct(*_STALE, watch.line_that_made(node))
    elif one != two:
        index = next(i for i, (a, b) in enumerate(zip(one, two, strict=False)) if a != b)
        first.obstruct(*_FICKLE, watch.line_that_made([*third.inner, *third.outputs][min(index, len(third.inner))]))
    elif not all(holder.is_generator for holder, _ in changes):  # another thread may have used a generator
        first.obstruct(*_STATEFUL, watch.line_that_made(third.outputs[0]))


class _LineWatch:
    """A `sys.settrace` hook that notes which of the user's lines makes which nodes, or changes a holder."""

    def __init__(self, holders: list[Holder]) -> None:
        self.held = [(holder, holder.read()) for holder in holders]
        self.lines, self.serials = ["the program"], [-1]
        self.culprit: Holder | None = None

    def __call__(self, frame: FrameType, event: str, arg: Any) -> Any:
        if self.culprit is not None or in_library(frame):
            return None
        self.culprit = next((holder for holder, old in self.held if differs(holder, old)), None)
        if self.culprit is None:
            self.lines.append(_user_line(frame.f_back if event == "return" else frame))
            self.serials.append(as_value(0.0).serial)
        return self

    def line_that_made(self, node: Value) -> str:
        return self.lines[bisect_left(self.serials, node.serial) - 1]


@contextmanager
def _hook(function: Any) -> Iterator[None]:
    previous = sys.gettrace()
    sys.settrace(function)
    try:
        yield
    finally:
        sys.settrace(previous)


def in_library(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in LIBRARIES


def _user_line(frame: FrameType | None) -> str:
    while frame is not None and in_library(frame):
        frame = frame.f_back
    return "the program" if frame is None else f"{frame.f_code.co_filename}, line {frame.f_lineno},"


def flatten(result: Any) -> tuple[list[Value], tuple[int, ...]]:
    """The Values in a result, and its shape."""
    if isinstance(result, Value) or is_real(result):
        return [as_value(result)], ()
    if hasattr(result, "tolist"):
        return flatten(result.tolist())
    parts = [flatten(item) for item in result] if isinstance(result, list | tuple) else []
    if len({shape for _, shape in parts}) != 1:
        raise TypeError(f"the program must return a Value, or a list or array of Values; got {result!r:.80}")
    return [v for values, _ in parts for v in values], (len(parts), *parts[0][1])
