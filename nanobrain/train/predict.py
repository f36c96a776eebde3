"""`predict`: a model's outputs for a table of rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..compiler.layout import Array
from ..compiler.lower import Lowered
from ..compiler.machine import Evaluator, precision_of
from ..compiler.tape import Step
from ..compiler.trace import NotReplayable, flatten, trace
from ..nn.layers import as_row, is_stock
from .choice import fall_back, wants_compiling
from .data import as_table


def predict(
    model: Callable[[Any], Any], X: Any, *, engine: str = "auto", precision: str = "float64"
) -> Array:
    """The model's outputs as a NumPy array: shape (n,) for one output, (n, k) for several."""
    dtype = precision_of(precision)
    rows = as_table(X, "X", dtype).numbers

    def eagerly(row: Array) -> list[float]:
        return [v._data for v in flatten(model(list(as_row(row))))[0]]

    traced = trace(model, [rows[0].tolist()], [] if is_stock(model) else [model])
    out = None
    if wants_compiling(traced, len(rows), engine, precision):
        try:
            lowered = Lowered(traced)
            out = Evaluator(lowered.finish(Step("output", (), lowered.outputs)), dtype)(rows)
        except NotReplayable as error:
            fall_back(error, engine)
    if out is None:
        out = np.array([eagerly(row) for row in rows], dtype)
    elif traced.ranges:
        for row in rows[np.isnan(out[:, 0])]:  # an argument out of range shows as nan, and raises here
            eagerly(row)
    return out[:, 0] if out.shape[1] == 1 else out
