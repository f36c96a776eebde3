"""What the assembler and the native routine agree on: the instructions and the record that describes a job."""

import ctypes
from itertools import product

from ..core import ops
from .rules import NATIVE

# An instruction is five integers: an opcode and four operands.
WORDS = 5
END, INPUT, OUTPUT, PRODUCT, OUTER, FILL, SUM, FIRST_OP = range(8)

# A matrix product is plain, or is part of the chain rule, or is that and also adds to its target.
PLAIN, CHAINED, ADDED = range(3)

# A cheap op whose result is used once, by another cheap op, runs inside it: (outer, inner, which input).
# That saves a dispatch and a trip to memory, and a simulation runs 1.5 times as fast for it.
_ARITHMETIC = [ops.add, ops.sub, ops.mul, ops.chain]
PAIRS = [*product(_ARITHMETIC, [*_ARITHMETIC, ops.less], (0, 1))]
OPCODES = {kind: FIRST_OP + i for i, kind in enumerate([*NATIVE, *PAIRS])}

# Signals between threads, a cache line apart.
STOP, FAILED, ARRIVALS, SIGNALS = 0, 16, 32, 48


class Job(ctypes.Structure):
    """One call of the routine. Arrays are given by address; `[t]` marks one with a part for each thread."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("code", "tables"),
            *("lanes", "memory", "memory_size", "offsets"),  # samples in a block; registers [t]; scratch [t]
            *("weights", "gradients", "plane"),  # gradients [t]; the distance between arrays like these
            *("x", "y", "out", "n_rows"),  # the two data sources and the result
            *("threads", "signals", "yield_cpu"),
            *("order", "batch"),  # which rows to take, in turn [t], or 0 for all; how many make a step
            # Training only:
            *("update", "settings", "trained_size", "links", "n_links", "loss_slot"),
            *("replicas", "mail"),  # [t]: see kernels.train
            "matrices_end",  # if not 0, the weights up to here may be updated in the midst of a step
            *("first_step", "last_step", "steps_before", "seed"),  # a negative seed means no shuffling
            *("losses", "n_epochs"),  # the sum for each epoch that these steps touch [t]
        )
    )
