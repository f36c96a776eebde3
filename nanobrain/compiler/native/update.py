"""An optimiser's rule as one fused loop over the weights, with a lane for each."""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from llvmlite import ir

from ...core.op import Op
from ..rules import Formula
from . import vecmath
from .cache import vector_bytes
from .simd import I64, REALS, Vec, at, constant, load, loop, splat

DOUBLE = REALS["float64"]


def signature(real: Any) -> Any:
    """update(weights, columns, plane, settings, t, factors, factor_rows, height, gradients, length, keep)

    It moves `height` rows of `length` weights, and returns whether any came out inf or nan. Row i has the
    gradient factors[factor_rows[i]] × gradients[:], and those are then cleared unless it is told to keep them.
    Moments and decays lie in planes 1, 2, … of `columns`.
    """
    reals, integers = real.as_pointer(), I64.as_pointer()
    return ir.FunctionType(I64, [reals, reals, I64, DOUBLE.as_pointer(), I64, reals, integers, I64, reals, I64, I64])


def build_update(rule: Formula, n_settings: int, n_columns: int, precision: str) -> tuple[str, str]:
    """The rule's arguments are t, the settings, w, g and the other columns; its results are w and moments."""
    real, width = REALS[precision], vector_bytes() // np.dtype(precision).itemsize
    function = ir.Function(ir.Module(), signature(real), "update")
    weights, columns, plane, settings, t, factors, factor_rows, height, gradients, length, keep = function.args
    prologue, main = ir.IRBuilder(function.append_basic_block()), function.append_basic_block()
    b = ir.IRBuilder(main)

    # Whatever is the same for every weight is a one-lane float64, and is worked out before the loop.
    def widen(x: Vec) -> Vec:
        return x if x.builder is b else Vec(b, x.to_precision(real).pick([0] * width).value)

    def apply(op: Op, *xs: Vec) -> Vec:
        return vecmath.apply(op, *(map(widen, xs) if any(x.builder is b for x in xs) else xs))

    def number(x: float) -> Vec:
        return constant(prologue, DOUBLE, [x])

    scalars = [splat(prologue, prologue.sitofp(t, DOUBLE), 1)]
    scalars += [load(prologue, at(prologue, settings, i), 1) for i in range(n_settings)]

    def move(i: Any, g: Vec) -> Vec:
        """Update the vector at i. The result has bits set where something is not finite."""
        pointers = [at(b, columns if c else weights, b.add(b.mul(plane, I64(c)), i)) for c in range(n_columns)]
        w, *others = [load(b, pointer, width) for pointer in pointers]
        results = rule.replay([*scalars, w, g, *others], apply, number)
        for c, (result, pointer) in enumerate(zip(results, pointers, strict=False)):
            # A moment that decays into subnormal numbers is very slow to work on, on some processors.
            tiny = abs(result) < float(np.finfo(precision).smallest_normal)
            (tiny.choose(0.0, result) if c else result).store(pointer)
        return reduce(or_, [(result - result).reinterpret() for result in results])

    failed = [constant(b, ir.IntType(8 * vector_bytes() // width), [0] * width)]
    with loop(b, I64(0), height, 1, failed) as count:
        row = b.sub(b.sub(height, I64(1)), count)  # backwards: the forward pass left the last rows in the cache
        factor = splat(b, b.load(at(b, factors, b.load(at(b, factor_rows, row)))), width)
        with loop(b, I64(0), length, width, failed) as i:
            g = load(b, at(b, gradients, i), width)
            with b.if_then(b.icmp_signed("==", keep, I64(0))):
                g.like(0.0).store(at(b, gradients, i))
            failed[0] |= move(b.add(b.mul(row, length), i), factor * g)
    b.ret(b.zext((failed[0].equals(0) ^ 1).any(), I64))
    prologue.branch(main)
    return function.name, str(function.module)
