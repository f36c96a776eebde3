"""The error for a step that gave inf or nan."""

import numpy as np

from ..explanation.nonfinite import first_fault
from ..explanation.record import Record
from .engines import Eager
from .history import History

MOST_SUSPECTS = 16  # rows to go through eagerly, which for a large model is slow


class DivergenceError(ArithmeticError):
    """Training reached inf or nan. The model keeps its last finite weights, and `.history` the epochs so far."""

    history: History


def diagnose(engine: Eager, history: History) -> DivergenceError:
    """Go over the step that failed, eagerly, to name the op at fault."""
    task, plan = engine.task, engine.plan
    rows = np.array(next(plan.batches(engine.step)))
    worst_first = rows[np.argsort(np.abs(engine.losses(task.X[rows], task.y[rows])))[::-1]]  # nan sorts last
    cause = "Adding up the batch, or the optimiser's update, overflowed"
    for row in worst_first[:MOST_SUSPECTS]:
        record = Record(task.sample_loss(task.X[row], task.y[row]), "fit")
        if fault := first_fault(record, float(np.finfo(task.X.dtype).max)):
            cause = f"On row {row}, {fault}"
            break
    error = DivergenceError(
        f"training diverged at epoch {engine.step // plan.per_epoch + 1}. {cause}. The model keeps its last "
        "finite weights. Try a new model with a smaller lr, inputs and targets scaled to about 1, or Adam; "
        "and check that no log, root or division meets an argument outside its domain."
    )
    error.history = history
    return error
