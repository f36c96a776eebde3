"""What is being learned: a model, a loss and data, checked before any weight changes."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from ..arguments import Array
from ..compiler.trace import Trace, trace
from ..core.calls import Range
from ..core.graph import ancestors
from ..core.ieee import is_real
from ..core.ops import INPUT, PARAMETER
from ..core.value import Value, as_value
from ..nn.layers import as_row, is_stock
from ..nn.losses import binary_cross_entropy, cross_entropy, mse
from .data import Table, as_pair


class Task:
    """Holds the checked tables and a trace of one sample's loss."""

    def __init__(
        self,
        model: Callable[[Any], Any],
        loss: Callable[..., Any],
        X: Any,
        y: Any,
        validation: Any,
        dtype: Any,
        trusted: bool = False,
    ) -> None:
        """A `trusted` loss is nanobrain's own, and need not be watched for what cannot be replayed."""
        self.model, self.loss = model, loss
        self.training = as_pair(X, y, "", dtype)
        self.X, self.y = (table.numbers for table in self.training)
        self.validation = None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise TypeError("validation must be a pair, (X, y)")
            self.validation = as_pair(validation[0], validation[1], "validation ", dtype)
            for ours, theirs in zip(self.training, self.validation, strict=True):
                _require_same_columns(ours, theirs)
        own_loss = trusted or loss in (mse, binary_cross_entropy, cross_entropy)
        self.suspects = [] if own_loss and is_stock(model) else [model, loss]
        self.trace = self.retrace()

    def retrace(self) -> Trace:
        self.trace = trace(self._loss_of, [self.X[0].tolist(), self.y[0].tolist()], self.suspects)
        self.unchecked = [demand for demand in self.trace.ranges if not self._check_in_advance(demand)]
        return self.trace

    def leaves(self) -> list[Value]:
        """The parameters that the loss was seen to use."""
        return [v for v in ancestors(*self.trace.roots) if v.op is PARAMETER and v.serial < self.trace.start]

    def uses_any(self, leaves: list[Value]) -> bool:
        """Whether the loss was seen to use one of these. The last is tried first: it usually settles it."""
        groups = [self.trace.outputs, *(node.inputs for node in reversed(self.trace.inner))]
        return any(not set(some).isdisjoint(chain(*groups)) for some in (leaves[-1:], leaves))

    def sample_loss(self, x: Array, y: Array) -> Value:
        """One sample's loss, on the eager engine."""
        targets = [as_value(y.item(), INPUT, "y")] if len(y) == 1 else list(as_row(y, "y"))
        return self._loss_of(list(as_row(x)), targets)

    def _loss_of(self, row: list[Value], targets: list[Value]) -> Value:
        loss = self.loss(self.model(row), targets[0] if len(targets) == 1 else targets)
        if not isinstance(loss, Value) and not is_real(loss):
            raise TypeError(f"the loss must return one Value, got {type(loss).__name__}")
        return as_value(loss)

    def _check_in_advance(self, demand: Range) -> bool:
        """If the demand is on a column of targets, test the whole column now."""
        if demand.value not in self.trace.rows[1]:
            return False
        column = self.trace.rows[1].index(demand.value)
        for rows, targets in filter(None, (self.training, self.validation)):
            y = targets.numbers[:, column]
            bad = (y < 0) | (y > demand.top) | (demand.whole & (y != np.floor(y)))
            if bad.any():
                row = int(bad.argmax())
                try:  # the loss itself has the words, and the last word: it may skip such rows
                    self.sample_loss(rows.numbers[row], targets.numbers[row])
                except ValueError as error:
                    raise ValueError(f"{targets.cell(row, column)}: {error}") from None
        return True


def _require_same_columns(ours: Table, theirs: Table) -> None:
    widths = ours.numbers.shape[1], theirs.numbers.shape[1]
    if widths[0] != widths[1]:
        raise ValueError(f"{ours.name} has {widths[0]} columns but {theirs.name} has {widths[1]}")
    if ours.columns and theirs.columns and ours.columns != theirs.columns:
        raise ValueError(f"{ours.name} has the columns {ours.columns} but {theirs.name} has {theirs.columns}")
