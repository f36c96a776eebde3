"""Kernels that are made from a formula: a step that goes row by row, and an optimiser's update."""

import numpy as np

from ...tracing.formula import Formula
from ..layout import Frame, Job
from . import vecmath
from .code import DOUBLE, Library, Variable, Vec, either, give, loop, when
from .instruction import kernel


def write_map(library: Library, formula: Formula, are_rows: tuple[bool, ...]) -> None:
    """Rows and their lanes lie end to end, so one loop runs over nodes and samples alike."""
    vector = library.vector
    with kernel(library, "map") as instruction:
        n, (first, width) = instruction.word(), instruction.rows()
        outs = [first, *(instruction.start() for _ in formula.results[1:])]
        operands = [instruction.start() if is_rows else instruction.number().widened(vector) for is_rows in are_rows]
        for i in loop(0, n * width, vector):
            args = [x if isinstance(x, Vec) else (x + i).load(vector) for x in operands]
            for out, result in zip(outs, formula.replay(args, vecmath.apply, library.zeros().like), strict=True):
                (out + i).store(result)


def write_update(library: Library, formula: Formula, taken: tuple[int, ...], n_shared: int, n_columns: int) -> None:
    """Moves the weights from `start` to `end`, and returns whether any came out inf or nan.

    The rule's arguments are the shared numbers, the gradient, the weight, and the other columns; the formula has those
    that are `taken`. Its results are the weight and the moments. The gradient is the sum of the shares', times `scale`.
    """
    vector, real = library.vector, library.real
    smallest = float(np.finfo(f"f{library.itemsize}").smallest_normal)
    with library.function("update", "wwwiii") as (job, settings, scale, start, end, clear):
        frames, shares = job[Job.FRAMES].pointer(), job[Job.SHARES]
        weights, gradient = (frames[0].pointer()[at].pointer(real) for at in (Frame.WEIGHTS_BASE, Frame.GRADIENT_BASE))
        columns = [weights, *(job[Job.MOMENTS].pointer(real) + job[Job.PLANE] * i for i in range(n_columns - 1))]
        floats = [scale.of(DOUBLE)[0], *(settings.of(DOUBLE)[i] for i in range(n_shared))]
        factor, *shared = (x.to_precision(real).widened(vector) for x in floats)
        plane, failed = job[Job.PLANE], Variable(library.zeros())
        for is_alone in either(shares.equals(1)):
            for i in loop(start, end, vector):
                g = Variable((gradient + i).load(vector))
                for share in () if is_alone else loop(1, shares):
                    g.now += (gradient + (share * plane + i)).load(vector)
                with when(clear.differs(0)):
                    for share in loop(0, 1 if is_alone else shares):
                        (gradient + (share * plane + i)).store(library.zeros())
                known = [*shared, g.now * factor, *((column + i).load(vector) for column in columns)]
                weight, *moments = formula.replay([known[j] for j in taken], vecmath.apply, library.zeros().like)
                (weights + i).store(weight)
                for column, moment in zip(columns[1:], moments, strict=False):
                    # A moment that decays into subnormal numbers is very slow to work on, on some processors.
                    (column + i).store((abs(moment) < smallest).choose(0.0, moment))
                # A first moment that is not finite spoils the weight; the last one may not.
                suspect = weight * 0.0 if not moments else weight.times_plus(0.0, moments[-1] * 0.0)
                failed.now = (failed.now.reinterpret() | suspect.reinterpret()).reinterpret()
        give(failed.now.is_nan().any().choose(1, 0))
