"""Kernels that move and combine rows. compiler/steps.py says what each is for."""

import math
from collections.abc import Callable
from typing import Any

from ...core import ops
from ...core.hashing import DRAW_RANGE, draw_bits
from ..layout import Frame
from . import vecmath
from .code import DOUBLE, I32, I64, Int, Library, Pointer, Variable, Vec, cases, either, first_lanes, loop, while_
from .instruction import Instruction, kernel
from .transposing import copy_transposed


def write_rows(library: Library) -> None:
    _segments(library, "sum", 1, lambda so_far, x: so_far + x, start=-0.0)  # −0 + x is x, even for x = −0
    _segments(library, "dot", 2, lambda so_far, x, y: so_far + x * y)
    _segments(library, "chain_dot", 2, lambda so_far, x, y: so_far + vecmath.apply(ops.chain, x, y))
    _segments(library, "peak", 1, lambda so_far, x: (x > so_far).choose(x, so_far), -math.inf, _finite_or_zero)
    for write in (_fill, _take, _put, _load, _store, _draw, _seed):
        with kernel(library, write.__name__[1:]) as instruction:
            write(library, instruction)


def _finite_or_zero(x: Vec) -> Vec:
    return (abs(x) < math.inf).choose(x, 0.0)


def _segments(
    library: Library,
    name: str,
    n_factors: int,
    combine: Callable[..., Vec],
    start: float = 0.0,
    finish: Callable[[Vec], Vec] = lambda x: x,
) -> None:
    """The table comes in pieces. A piece has `count` runs of `length` neighbouring rows, each of `terms` terms."""
    vector = library.vector
    with kernel(library, name) as instruction:
        first, width = instruction.rows()
        bases = [instruction.start() for _ in range(n_factors)]
        n_pieces = instruction.word()
        out, table = Variable(first), Variable(instruction.next)

        def write(offset: Int | int, lanes: int, vectors: int, terms: Any) -> None:
            sums = [Variable(library.zeros(lanes).like(start)) for _ in range(vectors)]
            for term in range(terms) if isinstance(terms, int) else loop(0, terms):
                rows = [base + (table.now[term * n_factors + i] * width + offset) for i, base in enumerate(bases)]
                for j, so_far in enumerate(sums):
                    so_far.now = combine(so_far.now, *[(row + j * lanes).load(lanes) for row in rows])
            for j, so_far in enumerate(sums):
                (out.now + offset + j * lanes).store(finish(so_far.now))

        for _ in loop(0, n_pieces):
            count, span, n_terms = table.now[0], table.now[1] * width, table.now[2]
            table.now += 3
            for kind in cases(n_terms.equals(0), *[n_terms.equals(1)] * (name == "sum")):
                if kind == 0:
                    for j in loop(0, count * span, vector):
                        (out.now + j).store(library.zeros())
                    out.now += count * span
                    continue
                terms = 1 if (name, kind) == ("sum", 1) else n_terms
                for size in cases(span.equals(1), span <= vector):
                    for _ in loop(0, count):
                        if size < 2:
                            write(0, vector if size else 1, 1, terms)
                        else:
                            done = Variable(Int(I64(0)))
                            for _ in while_(lambda: done.now + 3 * vector < span):
                                write(done.now, vector, 4, terms)
                                done.now += 4 * vector
                            for j in loop(done.now, span, vector):
                                write(j, vector, 1, terms)
                        out.now += span
                        table.now += terms * n_factors
        instruction.next = table.now


def _fill(library: Library, instruction: Instruction) -> None:
    n, (out, lanes), source = instruction.word(), instruction.rows(), instruction.start()
    for is_single in either(lanes.equals(1)):
        for i in loop(0, n, library.vector if is_single else 1):
            if is_single:
                (out + i).store((source + i).load(library.vector))
                continue
            for lane in loop(0, lanes, library.vector):
                (out + (i * lanes + lane)).store(source[i].widened(library.vector))


def _each_entry(instruction: Instruction, visit: Callable[[Pointer, Pointer], None]) -> None:
    """Calls `visit` with each number of the rows, and with the entry of the table that its index picks."""
    (rows, lanes), n, indices = instruction.rows(), instruction.word(), instruction.start()
    (table, width), height, down = instruction.rows(), instruction.word(), instruction.word()
    columns, instruction.next = instruction.next, instruction.next + n
    last = (height - 1).splat(1, I64).cast("sitofp", DOUBLE)
    lane_step = width.equals(1).choose(0, 1)  # a shared table is the same for all samples
    for lane in loop(0, lanes):
        for i in loop(0, n):
            index = indices[i * lanes + lane].to_precision(DOUBLE)
            index = (index > 0.0).choose(index, 0.0)  # also for nan
            row = Int((index < last).choose(index, last).cast("fptosi", I64).scalar())
            visit(rows + (i * lanes + lane), table + ((row * down + columns[i]) * width + lane * lane_step))


def _take(library: Library, instruction: Instruction) -> None:
    _each_entry(instruction, lambda number, entry: number.store(entry[0]))


def _put(library: Library, instruction: Instruction) -> None:
    _each_entry(instruction, lambda number, entry: entry.store(entry[0] + number[0]))


def _load(library: Library, instruction: Instruction) -> None:
    n, (out, lanes) = instruction.word(), instruction.rows()
    rows = instruction.frame[instruction.word() + Frame.X_ROWS].pointer()
    copy_transposed(library, lambda lane: rows[lane].pointer(library.real), lambda i: out + i * lanes, lanes, n)


def _store(library: Library, instruction: Instruction) -> None:
    n, (source, lanes) = instruction.word(), instruction.rows()
    results, samples = instruction.frame[Frame.RESULTS].pointer(library.real), instruction.frame[Frame.SAMPLES]
    copy_transposed(library, lambda i: source + i * lanes, lambda lane: results + lane * n, n, samples)


def _draw(library: Library, instruction: Instruction) -> None:
    n, (out, lanes), vector = instruction.word(), instruction.rows(), library.vector
    keys = instruction.frame[Frame.KEYS].pointer(I32)
    for place in loop(0, n):
        for lane in loop(0, lanes, vector):
            bits = draw_bits((keys + lane).load(vector), place.splat(vector, I32))
            (out + (place * lanes + lane)).store(bits.cast("sitofp", library.real) * (1 / DRAW_RANGE))


def _seed(library: Library, instruction: Instruction) -> None:
    (out, lanes), losses, vector = instruction.rows(), instruction.start(), library.vector
    floats, samples = instruction.frame.of(DOUBLE), instruction.frame[Frame.SAMPLES]
    seed, total = floats[Frame.SEED].to_precision(library.real).widened(vector), Variable(library.zeros())
    for lane in loop(0, lanes, vector):
        counts = first_lanes(samples - lane, seed)
        (out + lane).store(counts.choose(seed, 0.0))
        total.now += counts.choose((losses + lane).load(vector), 0.0)
    floats[Frame.LOSS] += total.now.to_precision(DOUBLE).total()
