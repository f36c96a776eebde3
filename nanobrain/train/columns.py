"""A model that is fitted on named columns takes them by name from then on."""

import warnings
from typing import Any

from ..nn.column_order import (
    are_positions,
    column_labels,
    fitted_columns,
    in_order,
    is_series,
    reordered,
    set_fitted_columns,
)


def in_fitted_order(model: Any, data: Any, name: str = "X") -> Any:
    """The data with its columns in the order of fitting, or an error that names them. Unnamed data passes through."""
    if type(data) is list and data and type(data[0]) is not float and is_series(data[0]):
        return [reordered(model, row, f"row {i} of {name}") for i, row in enumerate(data)]
    return reordered(model, data, name)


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
