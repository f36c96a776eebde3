"""The records that Python and the machine code share. Each is a row of 64-bit words, named here."""

from enum import IntEnum, auto


class _Words(IntEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[int]) -> int:
        return count


class Space(_Words):
    """Kinds of memory. In an instruction, an address is 4 × its row + its space."""

    LANES = auto()  # a row has a number for each sample of the block
    SHARED = auto()  # a program's constants, and what it computes from the weights alone
    WEIGHTS = auto()
    GRADIENT = auto()


class Frame(_Words):
    """One share of the work, and the block of samples that it is at."""

    LANES_BASE, SHARED_BASE, WEIGHTS_BASE, GRADIENT_BASE = auto(), auto(), auto(), auto()  # by Space
    LANES, SHARED_WIDTH, WEIGHTS_WIDTH, GRADIENT_WIDTH = auto(), auto(), auto(), auto()  # the length of a row there
    SAMPLES = auto()  # any further lanes repeat the last sample, and count for nothing
    X_ROWS, Y_ROWS = auto(), auto()  # for each lane, the address of its row of data
    KEYS = auto()  # for each lane, what its draws are made from
    RESULTS = auto()
    SCRATCH = auto()
    SEED, LOSS, NORM = auto(), auto(), auto()  # these three are floats
    IS_CLEAN = auto()  # whether the gradient is all zeros


class Entry(_Words):
    """One program. After these words come the addresses of its SHARED memory, one for each share."""

    CODE, MOST_LANES, SHARED = auto(), auto(), auto()


class Job(_Words):
    """One launch: some steps, each of some phases, each of a task for every share."""

    STEPS, SHARES, FRAMES, SIGNALS = auto(), auto(), auto(), auto()
    PHASES = auto()  # 1: run the programs. 2: and update the weights. 3: and between these, measure the gradient.
    CUTS = auto()  # task i runs the rows from place CUTS[i] up to CUTS[i + 1]
    ORDER, N_ROWS = auto(), auto()  # the row at each place; with no ORDER, the rows go round in their own
    PROGRAMS = auto()  # the addresses of Entries
    KINDS = auto()  # each row's program, or no table if all take the first
    GRAIN = auto()  # a block's lanes are a multiple of this
    X, X_WIDTH, X_STARTS = auto(), auto(), auto()  # rows have either one width, or a table of where each starts
    Y, Y_WIDTH, Y_STARTS = auto(), auto(), auto()
    RESULTS, RESULTS_WIDTH = auto(), auto()
    DRAW_KEYS = auto()  # for each step, if the programs draw
    SETTINGS, N_SETTINGS = auto(), auto()  # a row of floats for each step
    LOSSES = auto()  # by share and step
    TRAINED = auto()  # how many weights; none if no gradient is to be cleared
    UPDATE = auto()  # the address of the optimiser's kernel
    MOMENTS, PLANE = auto(), auto()  # each moment, and then the decays, lie this far apart


class Setting(_Words):
    SEED = auto()  # the gradient of a sample's loss
    CLIP = auto()
    RULE = auto()  # the update rule's own numbers start here


LINE = 16  # words. Signals that different threads write lie this far apart, on cache lines of their own.
STOP, FAILED, ALONE = 0, 1, 2  # the first line of signals. FAILED is 1 + the step that gave inf or nan.
CLAIMED, DONE = 0, 1  # a line for each share: the latest phase whose task has been taken, and finished
POSITION = 0  # a line for each thread: the phase that it is at

SCRATCH_BYTES = 256 * 1024  # for the packed operand of a matrix product: half of a second-level cache
MOST_LANES = 256
MOST_SPARES = 2**15  # floats that are kept for reuse: a megabyte of them
