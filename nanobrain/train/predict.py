"""`predict`: a model's outputs for a table of rows."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..arguments import Array
from ..compiler.lower import Lowered
from ..compiler.machine import Evaluator, precision_of
from ..compiler.tape import Step
from ..compiler.trace import NotReplayable, Trace, collector_paused, flatten, trace
from ..nn.layers import as_row, is_stock, neurons_by_layer
from .choice import eager_seconds, fall_back, pass_seconds, wants_compiling
from .data import as_table

# Tracing a stock model again would give the same tape, so long as its parts are the same objects.
_recent: WeakKeyDictionary[Any, tuple[list[Any], Evaluator]] = WeakKeyDictionary()


def predict(model: Callable[[Any], Any], X: Any, *, engine: str = "auto", precision: str = "float64") -> Array:
    """The model's outputs as a NumPy array: shape (n,) for one output, (n, k) for several."""
    rows = as_table(X, "X", precision_of(precision)).numbers
    out = (_predict_stock if is_stock(model) else _predict_any)(model, rows, engine)
    return out[:, 0] if out.shape[1] == 1 else out


def _predict_stock(model: Any, rows: Array, engine: str) -> Array:
    grid = neurons_by_layer(model)
    seconds = pass_seconds(3 * sum(map(len, grid)), sum(2 * len(n.w) for neurons in grid for n in neurons))
    if not wants_compiling(seconds * len(rows), engine, rows.dtype.name):
        return _eagerly(model, rows)
    parts = [rows.shape[1], rows.dtype, [[(n.activation, n.b, *n.w) for n in neurons] for neurons in grid]]
    known = _recent.get(model)
    if known is None or known[0] != parts:
        if (traced := trace(model, [rows[0].tolist()], [])).obstacle:
            return _predict_any(model, rows, engine)
        known = _recent[model] = parts, _evaluator(traced, rows)
    return known[1](rows)


def _predict_any(model: Callable[[Any], Any], rows: Array, engine: str) -> Array:
    traced = trace(model, [rows[0].tolist()], [model])
    if not wants_compiling(eager_seconds(traced) * len(rows), engine, rows.dtype.name):
        return _eagerly(model, rows)
    try:
        out = _evaluator(traced, rows)(rows)
    except NotReplayable as error:
        fall_back(error, engine)
        return _eagerly(model, rows)
    if traced.ranges:
        _eagerly(model, rows[np.isnan(out[:, 0])])  # an argument out of range shows as nan, and raises here
    return out


@collector_paused()
def _evaluator(traced: Trace, rows: Array) -> Evaluator:
    lowered = Lowered(traced)
    return Evaluator(lowered.finish(Step("output", (), lowered.outputs)), rows.dtype)


def _eagerly(model: Callable[[Any], Any], rows: Array) -> Array:
    return np.array([[v.data for v in flatten(model(list(as_row(row))))[0]] for row in rows], rows.dtype)
