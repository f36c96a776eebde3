"""Which engine runs a job."""

import warnings
from pathlib import Path
from sys import _getframe

from ..compiler.trace import NotReplayable, Trace

# The eager engine spends about this long on a node and on each of its inputs, in the forward pass.
NODE_SECONDS, INPUT_SECONDS = 4e-7, 4e-8
LOAD_SECONDS = 0.1  # about what the compiled engine takes to load


class EagerWarning(UserWarning):
    """A program cannot be replayed, so it runs on the slower eager engine."""


def wants_compiling(trace: Trace, passes: int, engine: str, precision: str) -> bool:
    """The choice depends on the job alone, not on what is loaded, so that a script always gives the same bits."""
    if engine not in ("auto", "eager", "compiled"):
        raise ValueError(f'engine must be "auto", "eager" or "compiled", got {engine!r}')
    if engine != "auto":
        return engine == "compiled"
    if trace.obstacle or precision == "float32":  # go on to the warning; only machine code has float32
        return True
    budget = LOAD_SECONDS / passes
    for node in trace.inner:
        budget -= NODE_SECONDS + INPUT_SECONDS * len(node.inputs)
        if budget < 0:
            return True
    return False


def fall_back(error: NotReplayable, engine: str) -> None:
    """Raise if the compiled engine was demanded. Otherwise warn, at the line that called nanobrain."""
    if engine == "compiled":
        raise error
    level, package = 1, str(Path(__file__).parents[1])
    while _getframe(level - 1).f_code.co_filename.startswith(package):
        level += 1
    warnings.warn(f'{error} Running eagerly; engine="eager" silences this.', EagerWarning, stacklevel=level)
