"""A model that is fitted on named columns takes them by name from then on."""

import warnings
from typing import Any

from ..nn.column_order import (
    TARGETS,
    are_positions,
    column_labels,
    fitted_columns,
    in_order,
    is_series,
    labels_of,
    reordered,
    set_fitted_columns,
)
from ..tracing.reach import Reach


def in_fitted_order(model: Any, data: Any, name: str = "X") -> Any:
    """The data with its columns in the order of fitting, or an error that names them. Unnamed data passes through."""
    if type(data) is list and data and type(data[0]) is not float and is_series(data[0]):
        _require_order_of_parts(model, data[0], name)
        return [reordered(model, row, f"row {i} of {name}") for i, row in enumerate(data)]
    if type(data) is not list:
        _require_order_of_parts(model, data, name)
    return reordered(model, data, name)


def _require_order_of_parts(model: Any, data: Any, name: str) -> None:
    """In `lambda x: net(x)`, only `net` has names. The function may rearrange a row, so to reorder is to guess."""
    if (labels := labels_of(data)) is None or fitted_columns(model) is not None:
        return
    given = tuple(map(str, labels))
    for part, place in Reach({"model": model}).objects:
        fitted = fitted_columns(part)
        if fitted and fitted != given and sorted(fitted) == sorted(given):
            raise ValueError(
                f"`{place.name}` was fitted on the columns of {name} in another order, and the model that calls it "
                f"passes them on by position. Pass {name}[{list(fitted)!r:.200}], or .to_numpy() to go by position"
            )


def targets_in_fitted_order(model: Any, y: Any) -> Any:
    """A model may go on to learn targets of other names, but a name that it knows must not move to another output."""
    labels, fitted = column_labels(y), fitted_columns(model, TARGETS)
    if labels is None or fitted is None:
        return y
    has_moved = any(name in fitted and fitted[i : i + 1] != (name,) for i, name in enumerate(map(str, labels)))
    return in_order(fitted, y, "y") if has_moved else y


def remember_targets(model: Any, y: Any) -> None:
    names = tuple(map(str, column_labels(targets_in_fitted_order(model, y)) or ()))
    if len(names) > 1 and not are_positions(names):
        set_fitted_columns(model, names, TARGETS)


def in_order_of(training: Any, data: Any, name: str) -> Any:
    """Likewise for validation data, which comes before the model has remembered anything."""
    labels = column_labels(training)
    return data if labels is None or is_series(data) else in_order(tuple(map(str, labels)), data, name)


def remember_columns(model: Any, data: Any) -> None:
    """Note the columns of data that has been through `in_fitted_order`. Names that the model has are kept."""
    labels, known = column_labels(data), fitted_columns(model)
    if labels is None or (known is not None and not are_positions(known)):
        return
    columns = tuple(map(str, labels))  # as text they go into a file, whatever they were
    set_fitted_columns(model, columns)
    if fitted_columns(model) is None and not are_positions(columns):
        warnings.warn(
            f"a {type(model).__name__} takes no new attributes, so it cannot remember the names of its columns, and "
            "will take them by position. Make it a subclass of nb.Module",
            stacklevel=3,
        )
