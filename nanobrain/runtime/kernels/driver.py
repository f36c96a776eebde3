"""The loop that every thread runs: over steps, over phases, over blocks of samples, and over instructions.

A phase has one task for each share. A thread takes its own, and then any that no other has taken, so nothing waits
for a thread that is asleep. What a task computes does not depend on who runs it, so the bits never depend on the load.
"""

import math
from collections.abc import Callable

import llvmlite.binding as llvm
from llvmlite import ir

from ...core.hashing import places, row_key, shuffle
from ...nn.optim import clip_factor
from ..layout import ALONE, CLAIMED, DONE, FAILED, LINE, POSITION, SCRATCH_BYTES, STOP, Entry, Frame, Job, Setting
from .code import (
    DOUBLE,
    I32,
    Int,
    Library,
    Pointer,
    Variable,
    Vec,
    as_int,
    builder,
    call,
    call_address,
    cases,
    constant,
    either,
    give,
    loop,
    rounded_up,
    when,
    while_,
)

SPINS = 4000  # after this many looks at another thread's task, Python is asked whether to go on waiting


def write_driver(library: Library) -> None:
    with library.function("run_programs", "wwii") as arguments:
        _run_programs(library, *arguments)
    with library.function("measure", "wwii") as arguments:
        _measure(library, *arguments)
    with library.function("move", "wwii") as arguments:
        _move(library, *arguments)
    with library.function("work", "wi") as (job, thread):
        _work(library, job, thread)
    with library.function("shuffle", "wiiiii") as (order, n, epochs, seed, steps, per_epoch):
        for epoch in loop(0, epochs):
            shuffle(order + epoch * n, loop(0, n), places(seed, steps + epoch * per_epoch))


def _read(word: Pointer) -> Int:
    return Int(builder().load_atomic(word.value, "acquire", 8))


def _write(word: Pointer, x: Int) -> None:
    builder().store_atomic(x.value, word.value, "release", 8)


def _work(library: Library, job: Pointer, thread: Int) -> None:
    """Returns 1 if it has waited long and should be called again, and 0 when it has nothing more to do."""
    signals, shares, phases = job[Job.SIGNALS].pointer(), job[Job.SHARES], job[Job.PHASES]
    mine = signals + (1 + shares + thread) * LINE
    step, phase = Variable(mine[POSITION] // phases), Variable(mine[POSITION] % phases)
    for _ in while_(lambda: step.now < job[Job.STEPS]):
        failed = _read(signals + FAILED)
        has_failed = failed.differs(0) & (failed <= step.now)
        with when(
            _read(signals + STOP).differs(0) | has_failed | (thread.differs(0) & _read(signals + ALONE).differs(0))
        ):
            give(0)
        position = mine[POSITION]
        for i in loop(0, shares):
            share = (thread + i >= shares).choose(thread + i - shares, thread + i)
            line, frame = signals + (1 + share) * LINE, job[Job.FRAMES].pointer()[share].pointer()
            with when(_read(line + CLAIMED).equals(position)):
                swap = builder().cmpxchg(
                    (line + CLAIMED).value, position.value, (position + 1).value, "acq_rel", "acquire"
                )
                with when(Int(builder().extract_value(swap, 1))):
                    for case in cases(phase.now.equals(0), phase.now.equals(phases - 1)):
                        library.call(("run_programs", "move", "measure")[case], job, frame, step.now, share)
                    _write(line + DONE, position + 1)
        spins = Variable(as_int(0))
        for share in loop(0, shares):
            for _ in while_(lambda: _read(signals + (1 + share) * LINE + DONE) <= position):
                _pause()
                spins.now += 1
                with when(spins.now > SPINS):
                    give(1)
        mine[POSITION] = position + 1
        is_last = (phase.now + 1).equals(phases)
        step.now, phase.now = is_last.choose(step.now + 1, step.now), is_last.choose(0, phase.now + 1)


def _pause() -> None:
    """Tell the processor that this is a spin loop."""
    if llvm.get_process_triple().startswith("x86"):
        call("llvm.x86.sse2.pause", ir.VoidType(), [])
    elif llvm.get_process_triple().startswith(("aarch64", "arm64")):
        call("llvm.aarch64.isb", ir.VoidType(), [I32(15)])


def _settings(job: Pointer, step: Int) -> Pointer:
    return job[Job.SETTINGS].pointer(DOUBLE) + step * job[Job.N_SETTINGS]  # type: ignore[no-any-return]


def _run_programs(library: Library, job: Pointer, frame: Pointer, step: Int, share: Int) -> None:
    floats, signals = frame.of(DOUBLE), job[Job.SIGNALS].pointer()
    gradient = frame[Frame.GRADIENT_BASE].pointer(library.real)
    for i in loop(0, frame[Frame.IS_CLEAN].equals(0).choose(job[Job.TRAINED], 0), library.vector):
        (gradient + i).store(library.zeros())
    frame[Frame.IS_CLEAN] = 0
    floats[Frame.LOSS], floats[Frame.SEED] = constant(DOUBLE, [0.0]), _settings(job, step)[Setting.SEED]

    cuts = job[Job.CUTS].pointer() + (step * job[Job.SHARES] + share)
    place, end, order, kinds = Variable(cuts[0]), cuts[1], job[Job.ORDER], job[Job.KINDS]
    lap = Variable(as_int(0))
    with when(order.equals(0)):
        lap.now = cuts[0] - cuts[0] % job[Job.N_ROWS]

    def look_up(table: Int, i: Int, otherwise: Int) -> Int:
        found: Variable[Int] = Variable(otherwise)
        with when(table.differs(0)):
            found.now = table.pointer()[i]
        return as_int(found.now)

    def row_at(i: Int) -> Int:
        return look_up(order, i, i - lap.now)

    for _ in while_(lambda: (place.now < end) & _read(signals + STOP).equals(0)):
        first = place.now
        kind = look_up(kinds, row_at(first), as_int(0))
        entry = job[Job.PROGRAMS].pointer()[kind].pointer()
        samples = Variable((end - first).at_most(entry[Entry.MOST_LANES]))
        with when(kinds.differs(0)):  # a block ends where rows of another length begin
            most, samples.now = samples.now, as_int(1)
            for _ in while_(
                lambda: (
                    (samples.now < most) & kinds.pointer()[row_at(first + samples.now.at_most(most - 1))].equals(kind)
                )
            ):
                samples.now += 1
        lanes = (samples.now + job[Job.GRAIN] - 1) & (0 - job[Job.GRAIN])
        frame[Frame.SAMPLES], frame[Frame.LANES] = samples.now, lanes
        frame[Frame.SHARED_BASE] = entry[share + Entry.SHARED]
        frame[Frame.RESULTS] = job[Job.RESULTS] + first * job[Job.RESULTS_WIDTH] * library.itemsize
        tables = [(job[data], job[data + 1], job[data + 2], frame[at].pointer()) for data, at in _TABLES]
        for is_simple in either(
            order.differs(0) & (job[Job.X_STARTS] | job[Job.Y_STARTS]).equals(0)
        ):  # the usual case has no branch in its loop
            for lane in loop(0, lanes):
                at = first + lane.at_most(samples.now - 1)
                row = order.pointer()[at] if is_simple else row_at(at)
                for base, width, starts, addresses in tables:
                    start = row * width if is_simple else look_up(starts, row, row * width)
                    addresses[lane] = base + start * library.itemsize
        with when(job[Job.DRAW_KEYS].differs(0)):
            for lane in loop(0, lanes):
                key = row_key(job[Job.DRAW_KEYS].pointer()[step], row_at(first + lane.at_most(samples.now - 1)))
                (frame[Frame.KEYS].pointer(I32) + lane).store(key.splat(1, I32))

        instruction = Variable(entry[Entry.CODE].pointer())
        for _ in while_(lambda: instruction.now[0].differs(0)):
            instruction.now = call_address(instruction.now[0], instruction.now + 1, frame).pointer()
        place.now += samples.now

    loss = floats[Frame.LOSS]
    job[Job.LOSSES].pointer(DOUBLE)[share * job[Job.STEPS] + step] = loss
    with when((loss * 0.0).is_nan().any()):
        _write(signals + FAILED, step + 1)


_TABLES = ((Job.X, Frame.X_ROWS), (Job.Y, Frame.Y_ROWS))


def _slice(library: Library, job: Pointer, share: Int) -> tuple[Int, Int]:
    """The weights that a share looks after. They start on a cache line."""
    trained, size = job[Job.TRAINED], Variable(job[Job.TRAINED])
    with when(job[Job.SHARES] > 1):
        size.now = rounded_up(trained // job[Job.SHARES] + 1, 16)
    return (share * size.now).at_most(trained), ((share + 1) * size.now).at_most(trained)


def _measure(library: Library, job: Pointer, frame: Pointer, step: Int, share: Int) -> None:
    """The norm of this share's slice of the whole gradient."""
    gradient = job[Job.FRAMES].pointer()[0].pointer()[Frame.GRADIENT_BASE].pointer(library.real)
    vector, plane = library.vector, job[Job.PLANE]

    def squares(scale: float) -> Vec:
        total = Variable(library.zeros().to_precision(DOUBLE))
        for is_alone in either(job[Job.SHARES].equals(1)):
            for i in loop(*_slice(library, job, share), vector):
                g = Variable((gradient + i).load(vector))
                for other in () if is_alone else loop(1, job[Job.SHARES]):
                    g.now += (gradient + (other * plane + i)).load(vector)
                wide = g.now.to_precision(DOUBLE) * scale
                total.now += wide * wide
        return total.now.total()

    frame.of(DOUBLE)[Frame.NORM] = _norm(squares)


def _norm(squares: Callable[[float], Vec]) -> Vec:
    """`squares(scale)` is the sum of the squares of some numbers, each times the scale. That may overflow."""
    norm = Variable(squares(1.0).call("sqrt"))
    with when(norm.now.equals(math.inf).any(), likely=False):
        norm.now = squares(2.0**-600).call("sqrt") * 2.0**600
    return norm.now


def _move(library: Library, job: Pointer, frame: Pointer, step: Int, share: Int) -> None:
    settings, scale = _settings(job, step), frame.of(DOUBLE) + Frame.SEED
    scale[0] = constant(DOUBLE, [1.0])
    with when(job[Job.PHASES].equals(3)):

        def squares(factor: float) -> Vec:
            total = Variable(constant(DOUBLE, [0.0]))
            for other in loop(0, job[Job.SHARES]):
                norm = job[Job.FRAMES].pointer()[other].pointer(DOUBLE)[Frame.NORM] * factor
                total.now += norm * norm
            return total.now

        scale[0] = clip_factor(_norm(squares), settings[Setting.CLIP], lambda x, y: (x > y).choose(y, x))
    # The update clears the gradients on its way, unless they are small enough to stay in their own cores' caches.
    # Those of the last step stay, for `.grad`.
    is_quicker = job[Job.SHARES].equals(1) | (job[Job.TRAINED] * library.itemsize > SCRATCH_BYTES)
    clears = (is_quicker & (step + 1 < job[Job.STEPS])).choose(1, 0)
    frame[Frame.IS_CLEAN] = clears
    words = [floats.of(job.element) for floats in (settings + Setting.RULE, scale)]
    with when(call_address(job[Job.UPDATE], job, *words, *_slice(library, job, share), clears).differs(0)):
        _write(job[Job.SIGNALS].pointer() + FAILED, step + 1)
