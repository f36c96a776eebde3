"""`predict`: a model's outputs for a table of rows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..arguments import Array
from ..core.calls import Dice
from ..core.graph import numbers_of
from ..core.sequences import flatten
from ..core.value import Value, as_value
from ..nn.layers import MLP, Layer, Neuron
from ..tracing.state import State
from ..tracing.trace import Trace
from ..tracing.watch import Watch
from .choice import check_engine, eager_seconds, fall_back, precision_of, wants_compiling
from .columns import in_fitted_order
from .data import as_table
from .samples import Samples

if TYPE_CHECKING:
    from .replays import Replays


class _Kept(NamedTuple):
    form: tuple[Any, ...]
    state: State
    seconds: float
    replays: "Replays"


# A built-in model's compiled form serves its next call too, if nothing about the model but its weights has changed.
_recent: WeakKeyDictionary[Any, _Kept] = WeakKeyDictionary()


def predict(model: Callable[[Any], Any], X: Any, *, engine: str = "auto", precision: str = "float64") -> Any:
    """The model's outputs as a NumPy array: shape (n,) for one output, (n, k) for several, and so on for nested lists.

    If rows of different lengths give outputs of different shapes, the result is a list with an array for each row.
    """
    check_engine(engine)
    table = as_table(in_fitted_order(model, X), "X", precision_of(precision), ragged=True)
    samples = Samples(model, table, None, Dice(), is_training=False)
    out = _together(samples, []) if engine == "eager" else _watching(samples, engine)
    return out[:, 0] if isinstance(out, np.ndarray) and out.shape[1:] == (1,) else out


def _watching(samples: Samples, engine: str) -> Any:
    model, form = samples.program, (samples.X.numbers.shape[1:], samples.dtype)
    is_stock = type(model) in (MLP, Layer, Neuron) and not samples.is_ragged
    kept = _recent.get(model) if is_stock else None
    if kept and kept.form == form and wants_compiling(samples, 1, kept.seconds, engine) and not kept.state.change():
        return kept.replays.run(samples, None, 0)[0][0].results

    watch = Watch({"model": model}, trusting=engine == "compiled")
    if watch.obstacle:
        fall_back(watch.obstacle, engine)
        return _together(samples, [])
    trace = watch.trace(lambda: samples.trace(0, 0))
    seconds = eager_seconds(trace)
    if trace.obstacle:
        fall_back(trace.obstacle, engine)
    if trace.obstacle or not wants_compiling(samples, 1, seconds, engine):
        return _together(samples, [_result(trace)])

    from .replays import Replays  # which loads LLVM

    replays = Replays(samples)
    parts, stop = replays.run(samples, watch, 0, first=trace)
    if stop is None and len({part.results.shape[1:] for part in parts}) == 1:
        if is_stock and not watch.has_user_code and not replays.is_guarded:
            _recent[model] = _Kept(form, watch.state, seconds, replays)
        if len(parts) == 1:
            return np.ascontiguousarray(parts[0].results)
        out = np.empty((samples.n_rows, *parts[0].results.shape[1:]), samples.dtype)
        for places, results in parts:
            out[places] = results
        return out
    rows = {
        row: result
        for places, results in parts
        for row, result in zip(np.arange(samples.n_rows)[places].tolist(), results, strict=True)
    }
    if stop is None:
        return [rows[row] for row in range(samples.n_rows)]
    fall_back(stop.reason, engine)
    return _together(samples, [*map(rows.__getitem__, range(stop.place)), _result(stop.trace)])


def _result(trace: Trace) -> Array:
    return _numbers(trace.outputs, trace.shape)


def _numbers(outputs: list[Value], shape: tuple[int, ...]) -> Array:
    return np.array(numbers_of(map(as_value, outputs))).reshape(shape)


def _together(samples: Samples, results: list[Array]) -> Any:
    """These results, and then those of the other rows, from the eager engine."""
    for row in range(len(results), samples.n_rows):
        results.append(_numbers(*flatten(samples.call(row, 0), "what the program returns")))
    if len({result.shape for result in results}) > 1:
        return [result.astype(samples.dtype) for result in results]
    return np.array(results, samples.dtype)
