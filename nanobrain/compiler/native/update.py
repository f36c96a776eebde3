"""An optimiser's rule as one fused loop over the weights, with a lane for each."""

import math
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
    """update(weights, gradients, settings, plane, threads, start, stop, t, batch, keep) -> failed

    It adds up the threads' gradients, clears them unless told to keep them, and moves the weights from
    start to stop. Moments and decays lie in the planes after the weights.
    """
    return ir.FunctionType(I64, [real.as_pointer()] * 2 + [DOUBLE.as_pointer()] + [I64] * 7)


def build_update(rule: Formula, n_settings: int, n_columns: int, precision: str) -> tuple[str, str]:
    """The rule's arguments are t, the settings, w, g and the other columns; its results are w and moments."""
    real, width = REALS[precision], vector_bytes() // np.dtype(precision).itemsize
    function = ir.Function(ir.Module(), signature(real), "update")
    weights, gradients, settings, plane, threads, start, stop, t, batch, keep = function.args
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
    mean = widen(number(1.0) / splat(prologue, prologue.sitofp(batch, DOUBLE), 1))
    keeping = splat(b, b.icmp_signed("!=", keep, I64(0)), width)

    def take_gradient(thread: Any, i: Any) -> Vec:
        pointer = at(b, gradients, b.add(b.mul(thread, plane), i))
        g = load(b, pointer, width)
        keeping.choose(g, 0.0).store(pointer)
        return g

    failed = [constant(b, ir.IntType(1), [0] * width)]
    with loop(b, start, stop, width, failed) as i:
        g = [mean.like(-0.0)]
        with loop(b, I64(0), threads, 1, g) as thread:
            g[0] += take_gradient(thread, i)
        pointers = [at(b, weights, b.add(b.mul(plane, I64(c)), i)) for c in range(n_columns)]
        w, *others = [load(b, pointer, width) for pointer in pointers]
        results = rule.replay([*scalars, w, g[0] * mean, *others], apply, number)
        for c, (result, pointer) in enumerate(zip(results, pointers, strict=False)):
            failed[0] |= (abs(result) < math.inf) ^ 1
            # A moment that decays into subnormal numbers would slow some processors a hundredfold.
            tiny = abs(result) < float(np.finfo(precision).smallest_normal)
            (tiny.choose(0.0, result) if c else result).store(pointer)
    b.ret(b.zext(failed[0].any(), I64))
    prologue.branch(main)
    return str(function.module), function.name
