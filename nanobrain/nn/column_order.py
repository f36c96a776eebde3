"""The names of the columns that a model was fitted on, and putting a table or a row in their order."""

from collections.abc import Sequence
from types import MethodType
from typing import Any

from ..core.printing import first_few
from ..inspection import own_attributes

Columns = tuple[str, ...]
# The attributes for the columns of X and of y. They are on the model itself, so that pickles and copies have them too.
INPUTS, TARGETS = ATTRIBUTES = ("_fitted_columns", "_fitted_targets")


def fitted_columns(model: Any, which: str = INPUTS) -> Columns | None:
    columns: Columns | None = _attributes(model).get(which)
    return columns


def set_fitted_columns(model: Any, columns: Columns | None, which: str = INPUTS) -> None:
    if columns is None:
        _attributes(model).pop(which, None)
    else:
        _attributes(model)[which] = columns


def _attributes(model: Any) -> dict[str, Any]:
    """A bound method is a new object at each use, so it goes by the object that it belongs to."""
    attributes = own_attributes(model.__self__ if isinstance(model, MethodType) else model)
    return attributes if isinstance(attributes, dict) else {}  # those of a class are read-only


def column_labels(data: Any) -> list[Any] | None:
    """A table's column labels. The type is asked, since pandas makes an attribute of every label."""
    for attribute in ("column_names", "columns"):  # Arrow's `columns` are the data
        if hasattr(type(data), attribute):
            return list(getattr(data, attribute))
    return None


def is_series(data: Any) -> bool:
    return hasattr(type(data), "iloc") and data.ndim == 1


def are_positions(columns: Columns) -> bool:
    """Whether they are 0, 1, 2 and so on, which pandas gives to columns that have no names."""
    return all(name == str(i) for i, name in enumerate(columns))


def reordered(model: Any, data: Any, name: str = "the row") -> Any:
    """A table, or a Series that is one row, in the order of the model's columns. Anything else is left as it is."""
    if type(data) is list or (fitted := fitted_columns(model)) is None:
        return data
    return in_order(fitted, data, name)


def labels_of(data: Any) -> list[Any] | None:
    """Those of a table's columns, or of a Series that is one row."""
    return list(data.index) if is_series(data) else column_labels(data)


def in_order(fitted: Columns, data: Any, name: str) -> Any:
    # For a model of one input, a Series is a column, and its labels are those of rows.
    labels = labels_of(data) if len(fitted) > 1 else column_labels(data)
    if labels is None or (order := _order(fitted, tuple(map(str, labels)), name)) is None:
        return data
    if is_series(data):
        return data.iloc[order]
    return data.iloc[:, order] if hasattr(type(data), "iloc") else data.select([labels[i] for i in order])


def _order(fitted: Columns, given: Columns, name: str) -> list[int] | None:
    """Where each fitted column is among the given ones, or None if they are to be taken as they come."""
    if given == fitted:
        return None
    position = {column: i for i, column in enumerate(given)}
    known = set(fitted)
    if position.keys() == known and len(known) == len(fitted) == len(given):
        return [position[column] for column in fitted]
    if are_positions(given) or are_positions(fitted):
        return None
    missing = [column for column in fitted if column not in position]
    extra = [column for column in given if column not in known]
    problems = [f"{verb} {_some(columns)}" for verb, columns in (("lacks", missing), ("also has", extra)) if columns]
    problem = " and ".join(problems) or f"has {_some(given)}, and repeated names cannot be matched"
    raise ValueError(
        f"the model was fitted on the columns {_some(fitted)}, but {name} {problem}. "
        "Select or rename the columns to match, or pass .to_numpy() to go by position"
    )


def _some(columns: Sequence[str]) -> str:
    return first_few([f"{column!r:.60}" for column in columns])
