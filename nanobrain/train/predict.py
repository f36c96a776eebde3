"""`predict`: a model's outputs for a table of rows."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..arguments import Array
from ..core.calls import CALL, Call
from ..core.graph import numbers_of
from ..core.sequences import flatten
from ..core.value import as_value
from ..nn.layers import MLP, Layer, Neuron, as_row
from ..tracing.obstacle import NotReplayable
from ..tracing.state import State
from ..tracing.trace import Trace, collector_paused
from ..tracing.watch import Watch
from .choice import check_engine, eager_seconds, fall_back, precision_of, wants_compiling
from .columns import in_fitted_order
from .data import as_table

Model = Callable[[Any], Any]

# A built-in model's compiled form serves its next call too, if nothing about the model but its weights has changed.
_recent: WeakKeyDictionary[Any, tuple[Any, State, float, Callable[[Array], Array]]] = WeakKeyDictionary()


def predict(model: Model, X: Any, *, engine: str = "auto", precision: str = "float64") -> Array:
    """The model's outputs as a NumPy array: shape (n,) for one output, (n, k) for several."""
    check_engine(engine)
    rows = as_table(in_fitted_order(model, X), "X", precision_of(precision)).numbers
    out = _eagerly(model, rows) if engine == "eager" else _watching(model, rows, engine)
    return out[:, 0] if out.shape[1] == 1 else out


def _watching(model: Model, rows: Array, engine: str) -> Array:
    is_stock, form = type(model) in (MLP, Layer, Neuron), (rows.shape[1], rows.dtype)
    if is_stock and model in _recent:
        known_form, state, seconds, run = _recent[model]
        if known_form == form and wants_compiling(seconds * len(rows), engine, rows.dtype) and state.change() is None:
            return run(rows)

    watch = Watch({"model": model}, trusting=engine == "compiled")
    if watch.obstacle:
        fall_back(watch.obstacle, engine)
        return _eagerly(model, rows)
    trace = watch.trace(lambda: _trace(model, rows[0]))
    seconds = eager_seconds(trace)
    if not trace.obstacle and not wants_compiling(seconds * len(rows), engine, rows.dtype):
        return _eagerly(model, rows, trace)
    try:
        watch.confirm(trace, lambda: _trace(model, rows[-1]))
        run = _compiled(trace, rows.dtype)
        out = run(rows)
        for row in rows[np.isnan(out[:, 0])] if trace.ranges else ():  # an argument out of range shows as nan
            if obstacle := _trace(model, row).obstacle:
                raise NotReplayable(str(obstacle))
    except NotReplayable as error:
        fall_back(error, engine)
        return _eagerly(model, rows, trace)
    if is_stock and not watch.has_user_code and not trace.ranges:
        _recent[model] = form, watch.state, seconds, run
    return out


def _trace(model: Model, row: Array) -> Trace:
    x = as_row(row)
    trace = Trace([x])
    trace.run(model, x)
    return trace


@collector_paused()
def _compiled(trace: Trace, dtype: np.dtype[Any]) -> Callable[[Array], Array]:
    from ..compiler.lower import Lowered
    from ..compiler.machine import Evaluator
    from ..compiler.tape import Step

    lowered = Lowered(trace)
    return Evaluator(lowered.finish(Step("output", (), lowered.outputs)), dtype)


def _eagerly(model: Model, rows: Array, first: Trace | None = None) -> Array:
    """`first` is the call on row 0, if that has been made."""
    out = [numbers_of(first.outputs)] if first else []
    token = CALL.set(Call())
    try:
        for row in rows[len(out) :]:
            out.append(numbers_of(map(as_value, flatten(model(as_row(row)), "what the model returns")[0])))
    finally:
        CALL.reset(token)
    if len(set(map(len, out))) > 1:
        raise ValueError("the model gave more outputs for some rows than for others")
    return np.array(out, rows.dtype)
