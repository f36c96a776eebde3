"""From data as people hold it to one kind of array, or to an error that gives the row and the column."""

import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..core.ieee import is_real, real


class Table(NamedTuple):
    """Finite numbers in C order, with a row for each sample."""

    numbers: Array
    name: str
    columns: list[Any] | None  # their names, if it came from pandas

    def cell(self, row: int, column: int) -> str:
        return f"{self.name}, row {row}, column {column if self.columns is None else repr(self.columns[column])}"


def as_table(data: Any, name: str, dtype: Any = float) -> Table:
    """Flat data becomes one column."""
    columns = list(data.columns) if hasattr(data, "columns") else None
    given = _as_array(data, name)
    if given.ndim > 2:
        raise ValueError(f"{name} has shape {given.shape}; make each sample one row: {name}.reshape(len({name}), -1)")
    if not given.size:
        raise ValueError(f"{name} is empty: it has shape {given.shape}")
    table = Table(given.reshape(len(given), -1), name, columns)
    numbers = table.numbers if given.dtype.kind in "biuf" else _cell_by_cell(table)
    with np.errstate(all="ignore"):
        numbers = np.require(numbers, dtype, ["C", "A", "E"])
        if not math.isfinite(np.einsum("ij->", numbers)) and len(bad := np.argwhere(~np.isfinite(numbers))):
            raise _refusal(table, *bad[0])
    return table._replace(numbers=numbers)


def as_pair(X: Any, y: Any, prefix: str, dtype: Any) -> tuple[Table, Table]:
    rows, targets = as_table(X, f"{prefix}X", dtype), as_table(y, f"{prefix}y", dtype)
    if len(rows.numbers) != len(targets.numbers):
        raise ValueError(
            f"{rows.name} has {len(rows.numbers)} rows but {targets.name} has {len(targets.numbers)}; "
            "give one target for each row"
        )
    return rows, targets


def _as_array(data: Any, name: str) -> Array:
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    if hasattr(data, "filled"):
        return np.asarray(data.astype(float).filled(math.nan))  # a masked array
    if isinstance(data, Iterator):
        data = list(data)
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


def _cell_by_cell(table: Table) -> Array:
    cells = table.numbers
    if cells.dtype != object:
        raise _refusal(table, 0, 0)
    if set(map(type, cells.flat)) <= {float, int, bool}:  # as from a DataFrame with columns of several types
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
    elif str(cell).lower() in ("none", "nan", "<na>", "nat"):
        problem = "is missing; fill it in or drop the row"
    elif is_real(cell):
        problem = f"is {cell}, which is not a finite number at this precision"
    else:
        problem = f"is {cell!r:.60}, which is not a plain real number"
    return ValueError(f"{table.cell(row, column)} {problem}")
