"""Which engine runs a job."""

import warnings
from sys import _getframe
from typing import Any, NamedTuple

import numpy as np

from ..runtime.target import load_llvm
from ..tracing.obstacle import NotReplayable
from ..tracing.trace import Trace, in_library
from .samples import Samples

# In a forward pass the eager engine spends about this long on a sample, a node, and each input of a node.
SAMPLE_SECONDS, NODE_SECONDS, INPUT_SECONDS = 4e-6, 5e-7, 5e-8
LOAD_SECONDS = 0.05  # about what the compiled engine takes to load
PASSES_TO_COMPILE = 30  # compiling for one more length of row takes about as long as this many forward passes


class Interruption(NamedTuple):
    """A call that has been made, on the row at this place in a batch, and that showed why to go on eagerly."""

    place: int
    trace: Trace
    reason: object


class EagerWarning(UserWarning):
    """A program cannot be replayed, or LLVM does not load, so it runs on the slower eager engine."""


def precision_of(name: Any) -> np.dtype[Any]:
    if name not in ("float64", "float32"):
        raise ValueError(f'precision must be "float64" or "float32", got {name!r}')
    return np.dtype(str(name))


def check_engine(engine: Any) -> None:
    if engine not in ("auto", "eager", "compiled"):
        raise ValueError(f'engine must be "auto", "eager" or "compiled", got {engine!r}')


def eager_seconds(trace: Trace) -> float:
    """About how long the eager engine takes over one forward pass."""
    inputs = sum(len(node.inputs) for node in trace.nodes)
    return SAMPLE_SECONDS + NODE_SECONDS * len(trace.nodes) + INPUT_SECONDS * inputs


def wants_compiling(samples: Samples, passes: int, seconds: float, engine: str) -> bool:
    """For this many passes over the samples, each row of which takes the eager engine about this long.

    The choice depends on the job alone, not on what is loaded, so a script always gives the same bits.
    """
    calls, lengths = passes * samples.n_rows, len(np.unique(samples.shapes)) if samples.is_ragged else 1
    is_needed = engine == "compiled" or (samples.dtype == np.float32 and lengths == 1)
    pays = seconds * (calls - PASSES_TO_COMPILE * (lengths - 1)) > LOAD_SECONDS
    return (is_needed or pays) and _llvm_loads(engine)


def _llvm_loads(engine: str) -> bool:
    try:
        load_llvm()
    except ImportError as error:
        if engine == "compiled":
            raise
        fall_back(error, engine)
        return False
    return True


def fall_back(reason: object, engine: str) -> None:
    """Raise if the compiled engine was demanded. Otherwise warn, at the line that called nanobrain."""
    if engine == "compiled":
        raise NotReplayable(str(reason))
    level = 1
    while (frame := _getframe(level - 1)).f_back and in_library(frame):
        level += 1
    warnings.warn(f'{reason} Running eagerly; engine="eager" silences this.', EagerWarning, stacklevel=level)
