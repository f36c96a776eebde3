"""Which engine runs a job."""

import math
import warnings
from sys import _getframe

from ..compiler.trace import NotReplayable, Trace, in_library

# In a forward pass the eager engine spends about this long on a sample, a node, and each input of a node.
SAMPLE_SECONDS, NODE_SECONDS, INPUT_SECONDS = 4e-6, 5e-7, 5e-8
LOAD_SECONDS = 0.05  # about what the compiled engine takes to load


class EagerWarning(UserWarning):
    """A program cannot be replayed, so it runs on the slower eager engine."""


def pass_seconds(nodes: int, inputs: int) -> float:
    return SAMPLE_SECONDS + NODE_SECONDS * nodes + INPUT_SECONDS * inputs


def eager_seconds(trace: Trace) -> float:
    """The time for one sample. A program with an obstacle counts as slow, so that its author is told."""
    return math.inf if trace.obstacle else pass_seconds(len(trace.inner), sum(len(v.inputs) for v in trace.inner))


def wants_compiling(seconds: float, engine: str, precision: str) -> bool:
    """The choice depends on the job alone, not on what is loaded, so a script always gives the same bits."""
    if engine not in ("auto", "eager", "compiled"):
        raise ValueError(f'engine must be "auto", "eager" or "compiled", got {engine!r}')
    return seconds > LOAD_SECONDS or precision == "float32" if engine == "auto" else engine == "compiled"


def fall_back(error: NotReplayable, engine: str) -> None:
    """Raise if the compiled engine was demanded. Otherwise warn, at the line that called nanobrain."""
    if engine == "compiled":
        raise error
    level = 1
    while (frame := _getframe(level - 1)).f_back and in_library(frame):
        level += 1
    warnings.warn(f'{error} Running eagerly; engine="eager" silences this.', EagerWarning, stacklevel=level)
