"""From data as people hold it to one kind of array, or to an error that gives the row and the column."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..core.ieee import is_real, real
from ..nn.column_order import column_labels
from ..nn.layers import is_gap

_PYTHON_NUMBERS = frozenset((float, int, bool))


class Table(NamedTuple):
    """Finite numbers in C order, with a row for each sample."""

    numbers: Array
    name: str
    columns: list[Any] | None  # their names, if it came from pandas
    starts: Array | None = None  # if the rows differ in length, they lie end to end, and these are their bounds

    @property
    def n_rows(self) -> int:
        return len(self.numbers) if self.starts is None else len(self.starts) - 1

    def row(self, i: int) -> list[float]:
        numbers = self.numbers[i] if self.starts is None else self.numbers[self.starts[i] : self.starts[i + 1]]
        return numbers.tolist()  # type: ignore[no-any-return]

    def lengths(self) -> Array:
        return np.full(self.n_rows, self.numbers.shape[1], np.int64) if self.starts is None else np.diff(self.starts)

    def cell(self, row: int, column: int) -> str:
        if self.starts is not None and self.numbers.ndim == 2:  # while it is checked, such a table is one column
            place, row = row, int(np.searchsorted(self.starts, row, "right")) - 1
            column = place - self.starts[row]
        return f"{self.name}, row {row}, column {column if self.columns is None else repr(self.columns[column])}"


def as_table(data: Any, name: str, dtype: Any = float, ragged: bool = False) -> Table:
    """Flat data becomes one column. Only if it may be `ragged` can the rows differ in length."""
    columns = column_labels(data)
    data, starts = _end_to_end(data, name) if ragged else (data, None)
    given = _as_array(data, name)
    if given.ndim > 2:
        raise ValueError(f"{name} has shape {given.shape}; make each sample one row: {name}.reshape(len({name}), -1)")
    if not given.size:
        raise ValueError(f"{name} is empty: it has shape {given.shape}")
    table = Table(given.reshape(len(given), -1), name, columns, starts)
    numbers = table.numbers if given.dtype.kind in "biuf" else _cell_by_cell(table)
    with np.errstate(all="ignore"):
        numbers = np.require(numbers, dtype, ["C", "A", "E"])
        if not math.isfinite(np.einsum("ij->", numbers)) and len(bad := np.argwhere(~np.isfinite(numbers))):
            raise _refusal(table, *bad[0])
    return table._replace(numbers=numbers if starts is None else numbers.ravel())


def _end_to_end(data: Any, name: str) -> tuple[Any, Array | None]:
    """Rows of different lengths as one list, and their bounds. Any other data comes back as it is, or as a list."""
    is_column_of_rows = getattr(data, "ndim", 0) == 1 and getattr(data, "dtype", None) == object  # noqa: E721
    data = list(data) if isinstance(data, Iterator) or is_column_of_rows else data
    if not isinstance(data, list | tuple) or not all(map(_is_row, set(map(type, data)))):
        return data, None
    lengths = [len(row) if getattr(row, "ndim", 1) else -1 for row in data]
    if len(set(lengths)) < 2 or min(lengths) < 0:
        return data, None
    if 0 in lengths:
        raise ValueError(f"{name}, row {lengths.index(0)} is empty; drop the row")
    cells = list(chain.from_iterable(row.tolist() if hasattr(row, "tolist") else row for row in data))
    if any(map(_is_row, set(map(type, cells)))):
        raise ValueError(f"{name} has lists within its rows; make each sample one flat row")
    return cells, np.cumsum([0, *lengths], dtype=np.int64)


def _is_row(kind: type) -> bool:
    return issubclass(kind, list | tuple | range | np.ndarray)


def as_pair(X: Any, y: Any, prefix: str, dtype: Any) -> tuple[Table, Table]:
    rows, targets = as_table(X, f"{prefix}X", dtype, ragged=True), as_table(y, f"{prefix}y", dtype, ragged=True)
    if rows.n_rows != targets.n_rows:
        raise ValueError(
            f"{rows.name} has {rows.n_rows} rows but {targets.name} has {targets.n_rows}; give one target for each row"
        )
    require_same_row_order(X, y, prefix)
    return rows, targets


def require_same_row_order(X: Any, y: Any, prefix: str = "") -> None:
    """Refuse pandas objects with the same row labels in two orders. Either could be the one that was meant."""
    if not (hasattr(type(X), "iloc") and hasattr(type(y), "iloc")) or X.index.equals(y.index):
        return
    ours, theirs = X.index.tolist(), y.index.tolist()
    if ours != theirs and set(ours) == set(theirs):
        row = next(i for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b)
        raise ValueError(
            f"{prefix}X and {prefix}y have the same index in different orders: row {row} is {ours[row]!r} in X but "
            f"{theirs[row]!r} in y. Pass y.loc[X.index] to pair them by label, or y.to_numpy() to pair them by position"
        )


def as_points(x: Any, dtype: Any) -> tuple[Array, bool]:
    """The argument of a compiled function as a 2-D array in C order, and whether it was one point. nan is allowed."""
    # An optimiser calls in a tight loop, so an array or a flat list of floats takes no other step.
    is_plain = type(x) is np.ndarray or (type(x) is list and _PYTHON_NUMBERS.issuperset(map(type, x)))
    given = np.asarray(x) if is_plain else _as_array_of_points(x)
    if given.ndim not in (1, 2) or not given.size:
        raise _not_points(f"got {type(x).__name__} of shape {given.shape}")
    if given.dtype.kind not in "biuf":
        try:
            given = _cell_by_cell(Table(np.atleast_2d(given), "x", column_labels(x))).reshape(given.shape)
        except ValueError as error:
            raise _not_points(str(error)) from None
    points = np.ascontiguousarray(given, dtype)
    return (points[None], True) if given.ndim == 1 else (points, False)


def _as_array_of_points(x: Any) -> Array:
    try:
        return _as_array(x, "x")
    except (TypeError, ValueError) as error:
        raise _not_points(str(error)) from None


def _not_points(problem: str) -> ValueError:
    return ValueError(f"a compiled function takes a sequence of plain numbers, or a 2-D batch of them; {problem}")


def _as_array(data: Any, name: str) -> Array:
    """An array in which every gap is nan or None."""
    if hasattr(type(data), "toarray"):  # the type is asked, since pandas makes an attribute of every column
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    if isinstance(data, Iterator):
        data = list(data)
    data = _with_gaps_shown(data)
    try:
        array = np.asarray(data)
    except ValueError:
        widths = [len(row) if hasattr(row, "__len__") else "no list of" for row in data]
        odd = next((i for i, width in enumerate(widths) if width != widths[0]), None)
        if odd is None:
            return np.array(data, object)
        raise ValueError(
            f"{name} is ragged: row 0 has {widths[0]} items and row {odd} has {widths[odd]} items"
        ) from None
    if not array.ndim:
        raise TypeError(f"{name} must be a list, an array or a pandas object, got {type(data).__name__}")
    # Beside one piece of text NumPy makes every number text too, which would hide the culprit.
    return np.array(data, object) if array.dtype.kind in "US" else array


def _with_gaps_shown(data: Any) -> Any:
    """The data with None for each gap that `np.asarray` would fill with some number."""
    if hasattr(type(data), "iloc") and data.ndim == 2:
        # Beside integers, pandas casts a category's gap to an integer too.
        has_gap = any(kind.name == "category" and data.iloc[:, i].hasnans for i, kind in enumerate(data.dtypes))
        return data.astype(object) if has_gap else data
    if "numpy.ma" not in sys.modules:  # then nothing is masked, and a long list need not be searched
        return data
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), None, data.data) if np.ma.is_masked(data) else data.data  # type: ignore[call-overload]
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        kinds = set(map(type, data))
        if kinds <= {list, tuple}:
            kinds = set(map(type, chain.from_iterable(data)))
        elif not kinds.isdisjoint((list, tuple)):
            kinds.update(type(cell) for row in data if type(row) in (list, tuple) for cell in row)
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            return [None if item is np.ma.masked else _with_gaps_shown(item) for item in data]
    return data


def _cell_by_cell(table: Table) -> Array:
    cells = table.numbers
    if cells.dtype != object:
        raise _refusal(table, 0, 0)
    if set(map(type, cells.flat)) <= _PYTHON_NUMBERS:  # as from a DataFrame with columns of several types
        with suppress(OverflowError):  # `real` makes inf of an integer that is too large
            return cells.astype(float)
    numbers = np.empty(cells.shape)
    for (row, column), cell in np.ndenumerate(cells):
        if not is_real(cell) and not isinstance(cell, Decimal):
            raise _refusal(table, row, column)
        numbers[row, column] = float(cell) if isinstance(cell, Decimal) else real(cell)
    return numbers


def _refusal(table: Table, row: int, column: int) -> ValueError:
    cell = table.numbers[row, column]
    if isinstance(cell, str | bytes):
        problem = f"is the text {cell!r}; encode it as numbers, with pandas.get_dummies or pandas.factorize"
    elif isinstance(cell, Rational) and math.isinf(real(cell)):  # it may have too many digits to print
        problem = "is too large for a float, whose limit is 1.8e308; scale the column"
    elif is_gap(cell) or str(cell).lower() in ("nan", "nat"):
        problem = "is missing; fill it in or drop the row"
    elif is_real(cell) or isinstance(cell, Decimal):
        problem = f"is {cell}, which is not a finite number at this precision"
    else:
        problem = f"is {cell!r:.60}, which is not a plain real number"
    return ValueError(f"{table.cell(row, column)} {problem}")
