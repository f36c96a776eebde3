"""The error for a step that gave inf or nan."""

import numpy as np

from ..core.printing import legible
from ..explanation.nonfinite import first_fault
from ..explanation.record import Record
from .history import History
from .samples import Samples

MOST_SUSPECTS = 16  # rows to go through eagerly, which for a large model is slow


class DivergenceError(ArithmeticError):
    """Training reached inf or nan. The model keeps its last finite weights, and `.history` the epochs so far."""

    history: History

    def __str__(self) -> str:
        return legible(super().__str__())


def diagnose(samples: Samples, rows: list[int], step: int, history: History) -> DivergenceError:
    """Go over these rows of the step that failed, eagerly, to name the op at fault."""
    cause = "Adding up the batch, or the optimiser's update, overflowed"
    for row in rows[:MOST_SUSPECTS]:
        record = Record(samples.call(row, step), "fit")
        if fault := first_fault(record, float(np.finfo(samples.dtype).max)):
            cause = f"On row {row}, {fault}"
            break
    error = DivergenceError(
        f"training diverged at epoch {len(history.loss) + 1}. {cause}. The model keeps its last "
        "finite weights. Try a new model with a smaller lr, inputs and targets scaled to about 1, or Adam; "
        "and check that no log, root or division meets an argument outside its domain."
    )
    error.history = history
    return error
