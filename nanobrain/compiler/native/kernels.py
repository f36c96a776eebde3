"""The routine that runs any tape, in Numba.

Memory is a table with a row for each register and a lane for each sample in a block, so every instruction
is a vector loop along a row. Nothing here checks bounds: the assembler's tables are trusted.
"""

import math
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from ..isa import ADDED, ARRIVALS, FAILED, FILL, INPUT, OUTPUT, PRODUCT, STOP, WORDS, Job
from ..shuffle import mix, shuffle
from .intrinsics import (
    TILE_HEIGHT,
    TILE_WIDTH,
    atomic_add,
    atomic_read,
    call,
    call_update,
    elementwise,
    multiply_tile,
    pointer_to,
    shift,
    transpose_tile,
    vector_width,
)
from .simd import I32, I64, REALS

OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cpython_wrapper": True}
kernel: Any = register_jitable(**OPTIONS)
kernel(mix)
kernel(shuffle)
words, integers = pointer_to(types.int32, I32), pointer_to(types.int64, I64)
doubles = pointer_to(types.float64, REALS["float64"])
Pointer = Any


@kernel
def multiply(mode: int, height: int, lanes: int, depth: int, a: Any, b: Any, c: Any, bias: Pointer) -> None:
    """C[i, :] = Σₖ A[i, k]·B[k, :], plus a bias or what C held, as the mode says.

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
            if not multiply_tile(
                tall, wide, mode, depth, a[0], a_rows, a[2], b_tile, b[1], c_tile, c_rows, shift(bias, i)
            ):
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
def run_block(job: Any, arrays: Any, order: Pointer, first: int, n: int) -> None:
    """Run every instruction on the n samples from `first` on."""
    memory, weights, gradients, x, y, out, offsets = arrays
    code, scratch_rows = words(job.code), integers(job.tables)
    tables = shift(scratch_rows, job.lanes)
    grain = max(8, vector_width(memory))
    padded = (n + grain - 1) & -grain
    for pc in range(job.n_instructions):
        instruction = shift(code, pc * WORDS)
        opcode = instruction[0]
        if opcode >= FILL:
            elementwise(instruction, memory, weights, gradients, n)
            continue
        rows, height, detail = (
            shift(tables, instruction[1]),
            np.int64(instruction[2]),
            np.int64(instruction[3]),
        )
        if opcode == INPUT:
            for i in range(padded):  # spare lanes repeat the last sample, so that they hold sane numbers
                sample = first + min(i, n - 1)
                offsets[i] = (order[sample] if job.order else sample) * height
            transpose(y if detail else x, offsets, padded, memory, rows, height)
        elif opcode == OUTPUT:
            for i in range(n):
                offsets[i] = (first + i) * height
            transpose(memory, rows, height, out, offsets, n)
        elif opcode == PRODUCT:  # tables: outputs, inputs, step along a row of weights, its rows, biases
            inputs, a_step = shift(rows, height), rows[height + detail]
            a_rows = shift(inputs, detail + 1)
            a, mode = (weights, a_rows, a_step), np.int64(instruction[4])
            multiply(mode, height, n, detail, a, (memory, inputs), (memory, rows), shift(a_rows, height))
        else:  # OUTER. Its sum runs over samples, so one operand is first turned to have a row for each.
            transpose(memory, shift(rows, height), detail, memory, scratch_rows, (n + 7) & ~7)
            a, c = (memory, rows, np.int64(1)), (gradients, shift(rows, height + detail))
            multiply(np.int64(ADDED), height, detail, n, a, (memory, scratch_rows), c, rows)


@kernel
def part(total: int, grain: int, thread: int, threads: int) -> tuple[int, int]:
    """This thread's even share of range(total), cut at multiples of the grain, a power of two."""
    if threads == 1:
        return 0, total
    size = ((total + threads - 1) // threads + grain - 1) & -grain
    return min(total, thread * size), min(total, (thread + 1) * size)


@kernel
def run_batch(job: Any, thread: int, arrays: Any, order: Pointer, first: int, n: int) -> None:
    start, stop = part(n, vector_width(arrays[0]), thread, job.threads)
    while start < stop and not atomic_read(integers(job.signals), STOP):
        run_block(job, arrays, order, first + start, min(job.lanes, stop - start))
        start += job.lanes


@kernel
def meet(job: Any, meetings: int) -> int:
    """Wait until every thread has come this far."""
    if job.threads > 1:
        signals, spins = integers(job.signals), 0
        atomic_add(signals, ARRIVALS, 1)
        while atomic_read(signals, ARRIVALS) < (meetings + 1) * job.threads and not atomic_read(
            signals, STOP
        ):
            spins += 1
            if spins > 4000:  # the others may be waiting for this very processor
                call(job.yield_cpu)
    return meetings + 1


@kernel
def train(job: Any, thread: int, arrays: Any, order: Pointer, all_gradients: Pointer) -> None:
    """Take the job's steps. After one that gives inf or nan, stop and signal its number plus one."""
    weights, gradients = arrays[1], arrays[2]
    signals, links, losses = integers(job.signals), integers(job.links), doubles(job.losses)
    start, stop = part(job.trained_size, vector_width(weights), thread, job.threads)
    per_epoch = (job.n_rows + job.batch - 1) // job.batch
    epoch, place, meetings = thread * job.n_epochs, job.first_step % per_epoch, np.int64(0)

    for step in range(job.first_step, job.last_step):
        epoch_began = job.steps_before + step - place
        if job.seed >= 0 and order[job.n_rows] != epoch_began:  # the entry after the last row says when
            shuffle(order, job.n_rows, job.seed, epoch_began)
            order[job.n_rows] = epoch_began
        n = min(job.batch, job.n_rows - place * job.batch)
        run_batch(job, thread, arrays, order, place * job.batch, n)
        for i in range(job.n_links):
            gradients[links[2 * i + 1]] += gradients[links[2 * i]]
            gradients[links[2 * i]] = 0
        loss = gradients[job.loss_slot]
        gradients[job.loss_slot] = 0
        losses[epoch] += loss

        meetings = meet(job, meetings)
        failed = not abs(loss) < math.inf
        if start < stop:
            t, last = job.steps_before + step + 1, np.int64(step + 1 == job.last_step)
            planes = weights, all_gradients, doubles(job.settings), job.plane
            failed |= call_update(job.update, *planes, job.threads, start, stop, t, n, last) != 0
        if failed:
            signals[FAILED] = step + 1
        meetings = meet(job, meetings)
        if atomic_read(signals, FAILED) or atomic_read(signals, STOP):
            return
        if job.n_links:
            for i in range(*part(job.n_links, np.int64(1), thread, job.threads)):
                weights[links[2 * i]] = weights[links[2 * i + 1]]
            meetings = meet(job, meetings)
        place += 1
        if place == per_epoch:
            epoch, place = epoch + 1, 0


def build_routine(precision: str) -> tuple[str, str]:
    """The routine's LLVM source, and the name of its entry point."""
    reals = pointer_to(getattr(types, precision), REALS[precision])

    def routine(job: Any, thread: int) -> None:
        memory = shift(reals(job.memory), thread * job.memory_size)
        gradients = shift(reals(job.gradients), thread * job.plane)
        offsets = shift(integers(job.offsets), thread * job.lanes)
        arrays = memory, reals(job.weights), gradients, reals(job.x), reals(job.y), reals(job.out), offsets
        if job.update:
            train(
                job,
                thread,
                arrays,
                shift(integers(job.order), thread * (job.n_rows + 1)),
                reals(job.gradients),
            )
        else:
            run_batch(job, thread, arrays, integers(job.order), np.int64(0), job.batch)

    record = numba.from_dtype(np.dtype(Job))
    compiled = numba.cfunc(types.void(record, types.int64), error_model="numpy", _nrt=False)(routine)
    return compiled.inspect_llvm(), compiled.native_name
