"""Merging steps that go row by row, so that what passes between them stays in registers.

It changes no bits. Each merged formula is a kernel of its own, which takes some hundredths of a second to build the
first time, so only those that save enough are kept.
"""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from ..tracing.formula import Formula
from .addresses import array_of
from .primitives import Writer
from .program import Program
from .steps import Map, Operand, Step

MOST_LINES, MOST_OPERANDS, MOST_RESULTS = 40, 9, 4  # a kernel past these runs out of registers
MOST_KERNELS = 24
STEP_ROWS = 8  # starting a step costs about as much as this many rows do
WORTH_A_KERNEL = 20_000_000  # rows saved, over all the samples


class _Merged(NamedTuple):
    step: Map
    parts: list[int]  # the places of the steps that it stands for


def fuse(program: Program, samples: float) -> None:
    """`samples` is about how many the program will be run on."""
    steps = program.steps
    if sum(len(step.out) + STEP_ROWS for step in steps if type(step) is Map) * samples < WORTH_A_KERNEL:
        return
    readers: dict[int, list[int]] = {}  # by array
    for place, step in enumerate(steps):
        for array in step.reads():
            readers.setdefault(array, []).append(place)
    merged: dict[int, _Merged] = {}  # by the place of its last part
    makers: dict[range, int] = {}
    for place, step in enumerate(steps):
        if type(step) is not Map:
            continue
        whole = _Merged(step, [place])
        for source in dict.fromkeys(makers.get(x) for x in step.operands if type(x) is range):
            if source in merged and (both := _merge(merged[source], whole, place, readers)):
                del merged[source]
                whole = both
        merged[place] = whole
        makers.update(dict.fromkeys((whole.step.out, *whole.step.more), place))

    savings = Counter[Formula]()
    for step, parts in merged.values():
        savings[step.formula] += (len(parts) - 1) * (len(step.out) + STEP_ROWS)
    kept = {formula for formula, rows in savings.most_common(MOST_KERNELS) if rows * samples >= WORTH_A_KERNEL}
    replaced: dict[int, Step | None] = {}
    for place, (step, parts) in merged.items():
        if len(parts) > 1 and step.formula in kept:
            replaced |= dict.fromkeys(parts) | {place: step}
    program.steps = [new for place, old in enumerate(steps) if (new := replaced.get(place, old))]


def _merge(first: _Merged, second: _Merged, place: int, readers: dict[int, list[int]]) -> _Merged | None:
    """One step at this place that does the work of both, unless the first's results are needed before then."""
    a, b, parts = first.step, second.step, first.parts + second.parts
    made, outs = [a.out, *a.more], [b.out, *b.more]
    needed = []
    for i, rows in enumerate(made):
        array = array_of(rows.start)
        others = [reader for reader in readers.get(array, ()) if reader not in parts]
        if others and others[0] < place:
            return None
        needed += [i] * bool(others)
        if any(type(x) is range and x != rows and array_of(x.start) == array for x in b.operands):
            return None
    operands: list[Operand] = []

    def number(x: Operand) -> int:
        if type(x) is not range or x not in operands:
            operands.append(x)
            return len(operands) - 1
        return operands.index(x)

    a_terms = tuple(map(number, a.operands))
    b_terms = tuple(-1 - made.index(x) if x in made else number(x) for x in b.operands)
    formula, taken = _compose(a.formula, a_terms, b.formula, b_terms, tuple(needed))
    if len(formula.lines) > MOST_LINES or len(taken) > MOST_OPERANDS or len(formula.results) > MOST_RESULTS:
        return None
    return _Merged(
        Map(outs[0], formula, [operands[i] for i in taken], more=outs[1:] + [made[i] for i in needed]), parts
    )


@lru_cache(maxsize=4096)
def _compose(
    a: Formula, a_terms: tuple[int, ...], b: Formula, b_terms: tuple[int, ...], needed: tuple[int, ...]
) -> tuple[Formula, list[int]]:
    """b's results and the needed ones of a's. A negative term, −1 − i, is a's result number i."""
    writer = Writer(1 + max((-1, *a_terms, *b_terms)))
    made = a.replay(a_terms, writer.apply, writer.number)
    results = b.replay([made[-1 - i] if i < 0 else i for i in b_terms], writer.apply, writer.number)
    return writer.finish(*results, *[made[i] for i in needed])
