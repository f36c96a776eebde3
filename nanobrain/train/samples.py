"""Calling a user's program on rows of data. Every such call is made here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import Array
from ..core.calls import CALL, Call, Dice, Occasion, OutOfRange
from ..core.graph import by_age
from ..core.ops import INPUT
from ..core.value import Value, as_value
from ..nn.layers import as_row
from ..tracing.trace import Trace
from .data import Table


class Samples:
    """`program(x)`, or `program(x, y)`, for each row of these tables."""

    def __init__(self, program: Callable[..., Any], X: Table, y: Table | None, dice: Dice, is_training: bool) -> None:
        self.program, self.X, self.y, self.dice, self.is_training = program, X, y, dice, is_training
        self.n_rows, self.dtype = X.n_rows, X.numbers.dtype
        self.is_ragged = X.starts is not None or (y is not None and y.starts is not None)

    def call(self, row: int, step: int) -> Any:
        """The result, with nothing watching. The draws depend on the step."""
        args = self._wrapped(row)
        token = CALL.set(Call(Occasion(self.dice, step, row, self.is_training)))
        try:
            with self._naming(row, args):
                return self._call(*args)
        finally:
            CALL.reset(token)

    def trace(self, row: int, step: int) -> Trace:
        """The same call, watched."""
        args = self._wrapped(row)
        trace = Trace(args, Occasion(self.dice, step, row, self.is_training))
        with self._naming(row, args):
            trace.run(self._call, *args)
        return trace

    @cached_property
    def shapes(self) -> Array:
        """For each row, a number that is the same for rows of the same lengths."""
        if not self.is_ragged:
            return np.broadcast_to(0, self.n_rows)
        return self.X.lengths() if self.y is None else self.X.lengths() << 32 | self.y.lengths()

    def twin(self, row: int) -> int:
        """Another row of the same lengths, if there is one."""
        if not self.is_ragged:
            return (row + 1) % self.n_rows
        alike = np.flatnonzero(self.shapes == self.shapes[row])
        return int(alike[-1] if alike[-1] != row else alike[0])

    def _wrapped(self, row: int) -> list[list[Value]]:
        x = as_row(self.X.row(row))
        if self.y is None:
            return [x]
        y = self.y.row(row)
        return [x, [as_value(y[0], INPUT, "y")] if self.has_one_target else as_row(y, "y")]

    def _call(self, x: list[Value], *targets: list[Value]) -> Any:
        return self.program(x, *[y[0] if self.has_one_target else y for y in targets])

    @cached_property
    def has_one_target(self) -> bool:
        return self.y is not None and self.y.starts is None and self.y.numbers.shape[1] == 1

    @contextmanager
    def _naming(self, row: int, args: list[list[Value]]) -> Iterator[None]:
        """Make an error say which row it came from."""
        serials = [list(map(by_age, values)) for values in args]
        try:
            yield
        except Exception as error:
            for table, cells in zip((self.X, self.y), serials, strict=False):
                if isinstance(error, OutOfRange) and table and error.serial in cells:
                    raise ValueError(f"{table.cell(row, cells.index(error.serial))}: {error}") from None
            usual, length = len(self.X.row(0)), len(serials[0])
            ragged = f", where row 0 has {usual} items and row {row} has {length}" * (length != usual)
            error.add_note(f"This was on row {row} of {self.X.name}{ragged}.")
            raise
