"""The pieces of the routine that need explicit vectors, pointers or atomics, which Numba has no words for."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .. import isa
from ..rules import NATIVE
from . import update, vecmath
from .cache import vector_bytes
from .simd import I64, Vec, at, cases, constant, load, loop, splat

# A tile of a matrix product stays in registers: 8×3 vectors fit in 32 registers, and 4×3 in 16.
TILE_HEIGHT, TILE_WIDTH = 8 if vector_bytes() == 64 else 4, 3


def native(result: Any = types.void) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)` callable from Numba as `emit(*arguments)`. All integers are 64-bit."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def typer(typing_context: Any, *given: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                args = [builder.extract_value(packed[0], i) for i in range(len(given))]
                args = [builder.sext(x, I64) if isinstance(x.type, ir.IntType) else x for x in args]
                value = emit(builder, *args)
                return context.get_dummy_value() if value is None else value

            return (result(*given) if not isinstance(result, types.Type) else result)(
                types.StarArgTuple.from_types(given)
            ), generate

        return intrinsic(typer)

    return decorate


def _lanes(pointer: Any) -> int:
    return vector_bytes() // (8 if pointer.type.pointee == ir.DoubleType() else 4)


def _lookup(b: Any, base: Any, table: Any, i: Any) -> Any:
    """base + table[i]"""
    return at(b, base, b.load(at(b, table, i)))


def pointer_to(element: Any, llvm_element: Any) -> Any:
    """The function that turns an address into a pointer to such elements."""
    return native(types.CPointer(element))(lambda b, address: b.inttoptr(address, llvm_element.as_pointer()))


@native(lambda pointer, offset: pointer)
def shift(b: Any, pointer: Any, offset: Any) -> Any:
    return at(b, pointer, offset)


@native(types.int64)
def vector_width(b: Any, pointer: Any) -> Any:
    return I64(_lanes(pointer))


@native()
def elementwise(b: Any, instruction: Any, memory: Any, weights: Any, gradients: Any, n: Any) -> None:
    """Run one instruction that works lane by lane, on the first n lanes."""
    width = _lanes(memory)
    opcode, *operands = [b.sext(b.load(at(b, instruction, i)), I64) for i in range(isa.WORDS)]
    target, *sources = [at(b, memory, operand) for operand in operands]
    for kind in cases(b, opcode, {"fill": isa.FILL, "sum": isa.SUM, **isa.OPCODES}):
        if kind == "sum":
            _add_lanes(b, target, at(b, gradients, operands[1]), n)
            continue
        filling = splat(b, b.load(at(b, weights, operands[1])), width) if kind == "fill" else None
        with loop(b, I64(0), n, width) as lane:
            xs = [
                load(b, at(b, source, lane), width)
                for source in sources[: NATIVE.get(kind, 3)]
                if not filling
            ]
            if isinstance(kind, tuple):
                outer, inner, side = kind
                xs = [vecmath.apply(inner, *xs[:2]), xs[2]]
                result = vecmath.apply(outer, *(xs[::-1] if side else xs))
            else:
                result = filling or vecmath.apply(kind, *xs)
            result.store(at(b, target, lane))


def _add_lanes(b: Any, row: Any, target: Any, n: Any) -> None:
    width = _lanes(row)
    index, total = (
        constant(b, ir.IntType(32), list(range(width))),
        [constant(b, row.type.pointee, [0.0] * width)],
    )
    with loop(b, I64(0), n, width, total) as lane:
        real = index < splat(b, b.trunc(b.sub(n, lane), index.element), width)  # the rest is padding
        total[0] += real.choose(load(b, at(b, row, lane), width), 0.0)
    b.store(b.fadd(b.load(target), total[0].total()), target)


@native(types.boolean)
def multiply_tile(b: Any, height: Any, vectors: Any, mode: Any, depth: Any, *operands: Any) -> Any:
    """One tile of C = A·B; see `kernels.multiply`. Where a gradient comes out nan it gives up, with False."""
    a, a_rows, a_step, bb, b_rows, c, c_rows, bias = operands
    width, heights = _lanes(c), [h for h in (1, 2, 4, 8) if h <= TILE_HEIGHT]
    shapes = {(h, v): h * 4 + v for h in heights for v in range(1, TILE_WIDTH + 1)}
    with b.goto_block(b.function.entry_basic_block):
        b.position_at_start(b.block)
        done = b.alloca(ir.IntType(1))
    b.store(done.type.pointee(1), done)

    for h, v in cases(b, b.add(b.shl(height, I64(2)), vectors), shapes):
        rows = [_lookup(b, a, a_rows, i) for i in range(h)]
        sums = [constant(b, c.type.pointee, [0.0] * width)] * (h * v)
        with loop(b, I64(0), depth, 1, sums) as k:
            b_row, column = _lookup(b, bb, b_rows, k), b.mul(k, a_step)
            xs = [load(b, at(b, b_row, j * width), width) for j in range(v)]
            for i in range(h):
                factor = splat(b, b.load(at(b, rows[i], column)), width)
                for j in range(v):
                    sums[i * v + j] = factor.times_plus(xs[j], sums[i * v + j])

        for how in cases(b, mode, {m: m for m in (isa.BIASED, isa.FRESH, isa.ADDED)}):
            if how != isa.BIASED:
                b.store(b.not_(_has_nan(sums)), done)
            with b.if_then(b.load(done), likely=True):
                for i in range(h):
                    row = _lookup(b, c, c_rows, i)
                    offset = splat(b, b.load(_lookup(b, a, bias, i)), width) if how == isa.BIASED else None
                    for j in range(v):
                        target = at(b, row, j * width)
                        start = load(b, target, width) if how == isa.ADDED else offset
                        (sums[i * v + j] + start if start else sums[i * v + j]).store(target)
    return b.load(done)


def _has_nan(vectors: list[Vec]) -> Any:
    return reduce(add, [reduce(add, vectors[i::4]) for i in range(min(4, len(vectors)))]).is_nan().any()


@native()
def transpose_tile(b: Any, source: Any, source_rows: Any, target: Any, target_rows: Any) -> None:
    """An 8×8 tile, by swapping the off-diagonal blocks of size 1, then 2, then 4."""
    rows = [load(b, _lookup(b, source, source_rows, i), 8) for i in range(8)]
    for size in (1, 2, 4):
        low = [lane + 8 - size if lane & size else lane for lane in range(8)]
        for i in range(8):
            if not i & size:
                upper, lower = rows[i], rows[i + size]
                rows[i], rows[i + size] = upper.pick(low, lower), upper.pick([x + size for x in low], lower)
    for i, row in enumerate(rows):
        row.store(_lookup(b, target, target_rows, i))


@native(types.int64)
def call_update(b: Any, address: Any, *args: Any) -> Any:
    return b.call(b.inttoptr(address, update.signature(args[0].type.pointee).as_pointer()), args)


@native()
def call(b: Any, address: Any) -> None:
    b.call(b.inttoptr(address, ir.FunctionType(ir.VoidType(), []).as_pointer()), [])


@native(types.int64)
def atomic_read(b: Any, pointer: Any, i: Any) -> Any:
    return b.load_atomic(at(b, pointer, i), "acquire", 8)


@native()
def atomic_add(b: Any, pointer: Any, i: Any, amount: Any) -> None:
    b.atomic_rmw("add", at(b, pointer, i), amount, "acq_rel")
