"""The routine that runs any tape, in Numba.

Memory is a table with a row for each register and a lane for each sample in a block, so every instruction
is a vector loop along a row. Nothing here checks bounds: the assembler's tables are trusted.
"""

import math
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from ..isa import ADDED, ARRIVALS, END, FAILED, INPUT, OUTPUT, PLAIN, PRODUCT, STOP, WORDS, Job
from ..shuffle import mix, shuffle
from .intrinsics import (
    TILE_HEIGHT,
    TILE_WIDTH,
    apart,
    atomic_add,
    atomic_read,
    broadcast,
    call,
    call_update,
    combine_rows,
    dot,
    elementwise,
    multiply_tile,
    pointer_like,
    pointer_to,
    post,
    shift,
    transpose_tile,
    vector_width,
)
from .simd import I32, I64, REALS

F = TypeVar("F")


def kernel(function: F) -> F:
    """Let Numba compile the function, with no exceptions and no reference counting."""
    register_jitable(error_model="numpy", _nrt=False, no_cpython_wrapper=True)(function)
    return function


kernel(mix)
kernel(shuffle)
words, integers = pointer_to(types.int32, I32), pointer_to(types.int64, I64)
doubles = pointer_to(types.float64, REALS["float64"])
Pointer = Any
i64: Any = np.int64  # Numba would compile a function anew for each literal or narrower integer passed to it


@kernel
def multiply(mode: int, height: int, lanes: int, depth: int, a: Any, b: Any, c: Any) -> None:
    """C[i, :] = Σₖ A[i, k]·B[k, :], plus what C held if the mode says so.

    Each matrix is a pointer and a table of where its rows start. A also has the step along a row.
    """
    width = vector_width(c[0])
    vectors = (lanes + width - 1) // width
    i = 0
    while i < height:
        tall = TILE_HEIGHT
        while tall > height - i:
            tall >>= 1
        a_rows, c_rows, j = shift(a[1], i), shift(c[1], i), 0
        while j < vectors:
            wide = 2 if vectors - j == TILE_WIDTH + 1 else min(TILE_WIDTH, vectors - j)
            b_tile, c_tile = shift(b[0], j * width), shift(c[0], j * width)
            if not multiply_tile(tall, wide, mode, depth, a[0], a_rows, a[2], b_tile, b[1], c_tile, c_rows):
                multiply_with_care(
                    mode, tall, wide * width, depth, (a[0], a_rows, a[2]), (b_tile, b[1]), (c_tile, c_rows)
                )
            j += wide
        i += tall


@kernel
def multiply_with_care(mode: int, height: int, lanes: int, depth: int, a: Any, b: Any, c: Any) -> None:
    """The same for a tile that came out nan, with the chain rule's product: zero times anything is zero."""
    for i in range(height):
        for lane in range(lanes):
            total = c[0][c[1][i] + lane] if mode == ADDED else 0.0
            for k in range(depth):
                x, y = a[0][a[1][i] + k * a[2]], b[0][b[1][k] + lane]
                if x != 0 and y != 0:
                    total += x * y
            c[0][c[1][i] + lane] = total


@kernel
def transpose(
    source: Pointer, source_rows: Pointer, height: int, target: Pointer, target_rows: Pointer, width: int
) -> None:
    """target[j, i] = source[i, j]"""
    tiled_height, tiled_width = height & ~7, width & ~7
    for i in range(0, tiled_height, 8):
        for j in range(0, tiled_width, 8):
            transpose_tile(shift(source, j), shift(source_rows, i), shift(target, i), shift(target_rows, j))
    for j in range(tiled_width if tiled_height == height else 0, width):
        row = shift(target, target_rows[j])
        for i in range(tiled_height if j < tiled_width else 0, height):
            row[i] = source[source_rows[i] + j]


@kernel
def multiply_one(height: int, depth: int, w: Any, memory: Pointer, rows: Pointer, x: Pointer) -> bool:
    """W·x for a single sample, with vectors along the matrix since there are no lanes to fill.

    Returns whether the result is free of nan. `x` is scratch space.
    """
    matrix, down, across = w
    width = vector_width(x)
    result = shift(x, (depth + width) & -width)
    for k in range(depth):
        x[k] = memory[rows[height + k]]
    if across == 1:
        broadcast(shift(x, depth), memory)  # row 0 holds zeros
        for i in range(height):
            result[i] = dot(x, shift(matrix, i * down), depth)
    else:
        for i in range(0, height, 4 * width):
            combine_rows(x, depth, shift(matrix, i), across, shift(result, i))
    clean = True
    for i in range(height):
        broadcast(shift(memory, rows[i]), shift(result, i))
        clean &= result[i] == result[i]
    return clean


@kernel
def gather(
    source: Pointer, width: int, samples: Pointer, n: int, memory: Pointer, rows: Pointer, offsets: Pointer
) -> None:
    """Load these samples, one to a lane. Spare lanes repeat the last, so that they hold sane numbers."""
    if n == 1:
        for j in range(width):
            broadcast(shift(memory, rows[j]), shift(source, samples[0] * width + j))
        return
    grain = max(8, vector_width(memory))
    padded = (n + grain - 1) & -grain
    if width < 8:
        for j in range(width):
            row = shift(memory, rows[j])
            broadcast(shift(row, (n - 1) & -vector_width(memory)), shift(source, samples[n - 1] * width + j))
            for i in range(n):
                row[i] = source[samples[i] * width + j]
        return
    for i in range(padded):
        offsets[i] = samples[min(i, n - 1)] * width
    transpose(source, offsets, padded, memory, rows, width)


@kernel
def update(job: Any, t: int, weights: Pointer, start: int, factors: Any, gradients: Any) -> None:
    """Apply the optimiser's rule from `start` on; see update.py."""
    planes = shift(weights, start), shift(pointer_like(weights, job.weights), start), job.plane
    if call_update(job.update, *planes, doubles(job.settings), t, *factors, *gradients):
        integers(job.signals)[FAILED] = t - job.steps_before


@kernel
def run_block(job: Any, arrays: Any, order: Pointer, first: int, n: int, t: int) -> None:
    """Run every instruction on the n samples from `first` on.

    If t is not 0, this one sample is the whole of step t, and each matrix is updated at once: never
    storing its gradient saves up to a quarter of the time.
    """
    memory, weights, gradients, x, y, out, offsets = arrays
    instruction, scratch_rows = words(job.code), integers(job.tables)
    tables, samples = shift(scratch_rows, job.lanes), shift(order, first)
    if not job.order:
        samples = shift(offsets, job.lanes)
        for i in range(n):
            samples[i] = first + i
    while True:
        instruction = elementwise(instruction, memory, weights, gradients, n)
        opcode, rows = instruction[0], shift(tables, instruction[1])
        height, detail, mode = i64(instruction[2]), i64(instruction[3]), i64(instruction[4])
        instruction = shift(instruction, WORDS)
        if opcode == END:
            return
        if opcode == INPUT:
            gather(y if detail else x, height, samples, n, memory, rows, offsets)
        elif opcode == OUTPUT:
            for i in range(n):
                offsets[i] = (first + i) * height
            transpose(memory, rows, height, out, offsets, n)
        elif opcode == PRODUCT:  # its table: outputs, inputs, the weights' two strides, their rows
            down, across, a_rows = (rows[height + detail], rows[height + detail + 1], shift(rows, height + detail + 2))
            if n == 1:
                w, scratch = (shift(weights, a_rows[0]), down, across), shift(memory, scratch_rows[0])
                if multiply_one(height, detail, w, memory, rows, scratch) or mode == PLAIN:
                    continue
            multiply(mode, height, n, detail, (weights, a_rows, across), (memory, shift(rows, height)), (memory, rows))
        else:  # OUTER. Its sum runs over samples, so one operand is first turned to have a row for each.
            transpose(memory, shift(rows, height), detail, memory, scratch_rows, n if n == 1 else (n + 7) & ~7)
            a, c = (memory, rows, i64(1)), (gradients, shift(rows, height + detail))
            if t:
                row = shift(memory, scratch_rows[0])
                update(job, t, weights, c[1][0], (memory, rows, height), (row, detail, i64(1)))
            else:
                multiply(i64(ADDED), height, detail, n, a, (memory, scratch_rows), c)


@kernel
def part(total: int, grain: int, thread: int, threads: int) -> tuple[int, int]:
    """This thread's even share of range(total), cut at multiples of the grain, a power of two."""
    if threads == 1:
        return 0, total
    size = ((total + threads - 1) // threads + grain - 1) & -grain
    return min(total, thread * size), min(total, (thread + 1) * size)


@kernel
def run_batch(job: Any, thread: int, arrays: Any, order: Pointer, first: int, n: int, t: int) -> None:
    start, stop = part(n, vector_width(arrays[0]), thread, job.threads)
    while start < stop and not atomic_read(integers(job.signals), STOP):
        run_block(job, arrays, order, first + start, min(job.lanes, stop - start), t)
        start += job.lanes


@kernel
def meet(job: Any, meetings: int) -> int:
    """Wait until every thread has come this far."""
    signals, spins = integers(job.signals), 0
    atomic_add(signals, ARRIVALS, 1)
    while atomic_read(signals, ARRIVALS) < (meetings + 1) * job.threads and not atomic_read(signals, STOP):
        spins += 1
        if spins > 4000:  # the others may be waiting for this very processor
            call(job.yield_cpu)
    return meetings + 1


@kernel
def send(job: Any, thread: int, array: Pointer, mail: Pointer, is_gradient: int) -> None:
    """Post the others their shares of this thread's gradient, or this thread's share of the weights."""
    for owner in range(job.threads):
        start, stop = part(job.trained_size, vector_width(array), owner, job.threads)
        if start < stop and (owner != thread) == is_gradient:
            post(shift(array, start), shift(mail, thread * job.plane + start), stop - start)
            for i in range(start, stop if is_gradient else start):
                array[i] = 0


@kernel
def receive(job: Any, thread: int, array: Pointer, mail: Pointer, is_gradient: int) -> None:
    """Add what the others posted to this thread's share of the gradient, or copy their shares of the weights."""
    for sender in range(job.threads):
        if sender != thread:
            start, stop = part(job.trained_size, vector_width(array), thread if is_gradient else sender, job.threads)
            letter = shift(mail, sender * job.plane)
            for i in range(start, stop):
                array[i] = array[i] + letter[i] if is_gradient else letter[i]


@kernel
def train(job: Any, thread: int, arrays: Any, columns: Pointer, mail: Pointer) -> None:
    """Take the job's steps. After one that gives inf or nan, stop and signal its number plus one.

    Each thread takes a share of the batch, with its own weights and gradient, and updates a share of the
    weights. They exchange numbers only by mail: cores can be slow to reach into each other's caches.
    """
    memory, weights, gradients, scratch_rows = arrays[0], arrays[1], arrays[2], integers(job.tables)
    signals, links, losses = integers(job.signals), integers(job.links), doubles(job.losses)
    order = shift(integers(job.order), thread * (job.n_rows + 1))
    start, stop = part(job.trained_size, vector_width(weights), thread, job.threads)
    per_epoch = (job.n_rows + job.batch - 1) // job.batch
    epoch, place, meetings = thread * job.n_epochs, job.first_step % per_epoch, i64(0)
    for i in range(job.plane if thread else 0):
        weights[i] = columns[i]

    for step in range(job.first_step, job.last_step):
        epoch_began = job.steps_before + step - place
        if job.seed >= 0 and order[job.n_rows] != epoch_began:  # the entry after the last row says when
            shuffle(order, job.n_rows, job.seed, epoch_began)
            order[job.n_rows] = epoch_began
        n = min(job.batch, job.n_rows - place * job.batch)
        t, last = job.steps_before + step + 1, i64(step + 1 == job.last_step)
        at_once = job.matrices_end > 0 and not last  # the last step keeps its gradient, for `.grad`
        run_batch(job, thread, arrays, order, place * job.batch, n, t if at_once else 0)
        for i in range(job.n_links):
            gradients[links[2 * i + 1]] += gradients[links[2 * i]]
            gradients[links[2 * i]] = 0
        loss = gradients[job.loss_slot]
        gradients[job.loss_slot] = 0
        losses[epoch] += loss

        if job.threads > 1:
            send(job, thread, gradients, mail, i64(1))
            meetings = meet(job, meetings)
            receive(job, thread, gradients, mail, i64(1))
        if not abs(loss) < math.inf:
            signals[FAILED] = step + 1
        first = job.matrices_end if at_once else start
        if first < stop:
            memory[scratch_rows[0]] = 1 / n
            update(
                job, t, weights, first, (memory, scratch_rows, i64(1)), (shift(gradients, first), stop - first, last)
            )
        if job.threads > 1:
            send(job, thread, weights, mail, i64(0))
            meetings = meet(job, meetings)
            receive(job, thread, weights, mail, i64(0))
        if atomic_read(signals, FAILED) or atomic_read(signals, STOP):
            return
        for i in range(job.n_links):
            weights[links[2 * i]] = weights[links[2 * i + 1]]
        place += 1
        if place == per_epoch:
            epoch, place = epoch + 1, 0


def build_routine(precision: str) -> tuple[str, ...]:
    """The name of the routine's entry point, and its modules of LLVM source."""
    reals = pointer_to(getattr(types, precision), REALS[precision])

    def routine(job: Any, thread: int) -> None:
        memory = shift(reals(job.memory), thread * job.memory_size)
        gradients = shift(reals(job.gradients), thread * job.plane)
        weights = shift(reals(job.replicas), thread * job.plane) if job.update and thread else reals(job.weights)
        offsets = shift(integers(job.offsets), 2 * thread * job.lanes)
        arrays = memory, weights, gradients, reals(job.x), reals(job.y), reals(job.out), offsets
        if job.update:
            train(job, thread, arrays, reals(job.weights), reals(job.mail))
        else:
            run_batch(job, thread, arrays, integers(job.order), i64(0), job.batch, i64(0))

    record = numba.from_dtype(np.dtype(Job))
    compiled = numba.cfunc(types.void(record, types.int64), error_model="numpy", _nrt=False)(routine)
    return compiled.native_name, compiled.inspect_llvm(), str(apart)
