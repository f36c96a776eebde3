"""The pieces of the routine that need explicit vectors, pointers or atomics, which Numba has no words for."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

from llvmlite import ir
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import intrinsic

from .. import isa
from ..rules import NATIVE
from . import update, vecmath
from .cache import vector_bytes
from .simd import I32, I64, Vec, at, cases, constant, load, loop, splat

# A tile of a matrix product stays in registers: 8×3 vectors fit in 32 registers, and 4×3 in 16.
TILE_HEIGHT, TILE_WIDTH = 8 if vector_bytes() == 64 else 4, 3


# Numba optimises a function afresh inside each of its callers. Keeping the two large pieces in a module of
# their own, which is linked in at the end, takes the build from 7 seconds to 4.
apart = ir.Module()


def native(result: Any = types.void, large: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)` callable from Numba as `emit(*arguments)`. All integers are 64-bit.

    `result` is the Numba type of what it returns, or a function from the arguments' types to that.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            args = [builder.extract_value(packed[0], i) for i in range(len(signature.args[0]))]
            args = [builder.sext(x, I64) if isinstance(x.type, ir.IntType) else x for x in args]
            if large:
                return _call_apart(builder, emit, context.get_value_type(signature.return_type), args)
            value = emit(builder, *args)
            return context.get_dummy_value() if value is None else value

        def typer(typing_context: Any, *given: Any) -> Any:
            returned = result if isinstance(result, types.Type) else result(*given)
            return returned(types.StarArgTuple.from_types(given)), generate

        return intrinsic(typer)

    return decorate


def _call_apart(builder: Any, emit: Callable[..., Any], result: Any, args: list[Any]) -> Any:
    signature = ir.FunctionType(result, [x.type for x in args])
    name = f"nanobrain.{emit.__name__}.{64 if 'double' in str(signature) else 32}"
    if name not in apart.globals:
        function = ir.Function(apart, signature, name)
        body = ir.IRBuilder(function.append_basic_block())
        body.ret(emit(body, *function.args))
        add_symbol(name, 1)  # Numba insists on linking its own copy of the routine, which never runs
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, signature, name), args)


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


@native(lambda pointer, address: pointer)
def pointer_like(b: Any, pointer: Any, address: Any) -> Any:
    return b.inttoptr(address, pointer.type)


@native(types.int64)
def vector_width(b: Any, pointer: Any) -> Any:
    return I64(_lanes(pointer))


@native(lambda instruction, *others: instruction, large=True)
def elementwise(b: Any, first: Any, memory: Any, weights: Any, gradients: Any, n: Any) -> Any:
    """Run instructions that work lane by lane, on n lanes. Returns the first instruction of another kind."""
    counter = _variable(b, first)
    dispatch, done = b.append_basic_block(), b.append_basic_block()
    opcodes = {"fill": isa.FILL, "sum": isa.SUM, **isa.OPCODES}
    b.branch(dispatch)
    b.position_at_end(dispatch)
    for kind in cases(b, b.load(b.load(counter)), opcodes, otherwise=done):
        again, instruction = b.block, b.load(counter)
        operands = [b.sext(b.load(at(b, instruction, i)), I64) for i in range(1, isa.WORDS)]
        target, *sources = [at(b, memory, operand) for operand in operands]
        if kind == "sum":
            _add_lanes(b, target, at(b, gradients, operands[1]), n)
        else:
            _map_lanes(b, kind, target, [at(b, weights, operands[1])] if kind == "fill" else sources, n)
        b.store(following := at(b, instruction, isa.WORDS), counter)
        with b.if_then(b.icmp_signed("==", b.load(following), I32(opcodes[kind]))):  # as along a layer
            b.branch(again)
    b.branch(dispatch)
    b.position_at_end(done)
    return b.load(counter)


def _map_lanes(b: Any, kind: Any, target: Any, sources: list[Any], n: Any) -> None:
    width = _lanes(target)
    with loop(b, I64(0), n, width) as lane:
        if kind == "fill":
            result = splat(b, b.load(sources[0]), width)
        else:
            xs = [load(b, at(b, source, lane), width) for source in sources[: NATIVE.get(kind, 3)]]
            if isinstance(kind, tuple):
                kind, inner, side = kind
                xs = [vecmath.apply(inner, *xs[:2]), xs[2]][:: -1 if side else 1]
            result = vecmath.apply(kind, *xs)
        result.store(at(b, target, lane))


def _variable(b: Any, initial: Any) -> Any:
    with b.goto_block(b.function.entry_basic_block):
        b.position_at_start(b.block)
        variable = b.alloca(initial.type)
    b.store(initial, variable)
    return variable


def _add_lanes(b: Any, row: Any, target: Any, n: Any) -> None:
    width = _lanes(row)
    index, total = (constant(b, ir.IntType(32), list(range(width))), [constant(b, row.type.pointee, [0.0] * width)])
    with loop(b, I64(0), n, width, total) as lane:
        real = index < splat(b, b.trunc(b.sub(n, lane), index.element), width)  # the rest is padding
        total[0] += real.choose(load(b, at(b, row, lane), width), 0.0)
    b.store(b.fadd(b.load(target), total[0].total()), target)


@native(types.boolean, large=True)
def multiply_tile(b: Any, height: Any, vectors: Any, mode: Any, depth: Any, *operands: Any) -> Any:
    """One tile of C = A·B; see `kernels.multiply`. Where a gradient comes out nan it gives up, with False."""
    a, a_rows, a_step, bb, b_rows, c, c_rows = operands
    width, heights = _lanes(c), [h for h in (1, 2, 4, 8) if h <= TILE_HEIGHT]
    shapes = {(h, v): h * 4 + v for h in heights for v in range(1, TILE_WIDTH + 1)}
    done = _variable(b, ir.IntType(1)(1))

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

        for how in cases(b, mode, {m: m for m in (isa.PLAIN, isa.CHAINED, isa.ADDED)}):
            if how != isa.PLAIN:
                b.store(b.not_(_has_nan(sums)), done)
            with b.if_then(b.load(done), likely=True):
                for i in range(h):
                    row = _lookup(b, c, c_rows, i)
                    for j, total in enumerate(sums[i * v : i * v + v]):
                        target = at(b, row, j * width)
                        (total + load(b, target, width) if how == isa.ADDED else total).store(target)
    return b.load(done)


def _has_nan(vectors: list[Vec]) -> Any:
    return reduce(add, [reduce(add, vectors[i::4]) for i in range(min(4, len(vectors)))]).is_nan().any()


@native()
def combine_rows(b: Any, x: Any, depth: Any, matrix: Any, step: Any, out: Any) -> None:
    """out[:] = Σₖ x[k]·matrix[k, :], for four vectors' worth of columns."""
    width = _lanes(x)
    sums = [constant(b, x.type.pointee, [0.0] * width)] * 4
    with loop(b, I64(0), depth, 1, sums) as k:
        factor, row = splat(b, b.load(at(b, x, k)), width), at(b, matrix, b.mul(k, step))
        sums[:] = [factor.times_plus(load(b, at(b, row, j * width), width), s) for j, s in enumerate(sums)]
    for j, total in enumerate(sums):
        total.store(at(b, out, j * width))


@native(lambda x, *others: x.dtype)
def dot(b: Any, x: Any, y: Any, length: Any) -> Any:
    """x·y, where both are padded with zeros to whole vectors."""
    width = _lanes(x)
    total = [constant(b, x.type.pointee, [0.0] * width)]
    with loop(b, I64(0), length, width, total) as k:
        total[0] = load(b, at(b, x, k), width).times_plus(load(b, at(b, y, k), width), total[0])
    return total[0].total()


@native()
def broadcast(b: Any, target: Any, source: Any) -> None:
    """Fill one vector with the number at source."""
    splat(b, b.load(source), _lanes(target)).store(target)


@native()
def post(b: Any, source: Any, target: Any, n: Any) -> None:
    """Copy past the caches. Another core then reads it three times as fast as it could from this one's."""
    with loop(b, I64(0), n, _lanes(source)) as i:
        vector = load(b, at(b, source, i), _lanes(source)).value
        store = b.store(vector, b.bitcast(at(b, target, i), vector.type.as_pointer()), align=vector_bytes())
        store.set_metadata("nontemporal", b.module.add_metadata([I32(1)]))
    b.fence("seq_cst")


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
