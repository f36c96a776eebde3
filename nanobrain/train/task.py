"""What is being learned: a model, a loss and data."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core.calls import CALL, Call, OutOfRange
from ..core.graph import by_age, numbers_of
from ..core.ieee import is_real
from ..core.numberlike import NO_GRAD
from ..core.ops import INPUT, PARAMETER
from ..core.value import Value, as_value, topological_order
from ..nn.layers import as_row
from ..tracing.trace import Trace
from .columns import in_fitted_order, in_order_of
from .data import Table, as_pair

Samples = tuple[Table, Table]


class Task:
    """Holds the checked tables, and makes every call to the user's model and loss."""

    def __init__(
        self, model: Callable[[Any], Any], loss: Callable[..., Any], X: Any, y: Any, validation: Any, dtype: Any
    ) -> None:
        self.model, self.loss = model, loss
        X = in_fitted_order(model, X)
        self.training = as_pair(X, y, "", dtype)
        self.validation: Samples | None = None
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise TypeError("validation must be a pair, (X, y)")
            held_X = in_order_of(X, in_fitted_order(model, validation[0], "validation X"), "validation X")
            self.validation = as_pair(held_X, in_order_of(y, validation[1], "validation y"), "validation ", dtype)
            for ours, theirs in zip(self.training, self.validation, strict=True):
                _require_same_columns(ours, theirs)
        self.X, self.y = (table.numbers for table in self.training)
        self.leaves: list[Value] = []  # the parameters that are known so far
        self.first_numbers: list[float] = []  # what they held when they became known
        self._known: set[int] = set()

    def copy_data(self) -> None:
        """A table may share the user's array or not, by its form. After this, editing the original changes nothing."""
        self.training = _copied(self.training)
        self.validation = self.validation and _copied(self.validation)
        self.X, self.y = (table.numbers for table in self.training)

    def sample_loss(self, samples: Samples, row: int) -> Value:
        """One sample's loss, with nothing watching."""
        x, y = _wrapped(samples, row)
        token = CALL.set(Call())
        try:
            with _naming_the_row(samples, row, y):
                return self._loss_of(x, y)
        finally:
            CALL.reset(token)

    def trace(self, samples: Samples, row: int) -> Trace:
        """The same call, watched."""
        x, y = _wrapped(samples, row)
        trace = Trace([x, y])
        with _naming_the_row(samples, row, y):
            trace.run(self._loss_of, x, y)
        return trace

    def add_leaves(self, leaves: Iterable[Value]) -> None:
        new = {leaf.serial: leaf for leaf in leaves if leaf.serial not in self._known}
        self._known.update(new)
        self.leaves += new.values()
        self.first_numbers += numbers_of(new.values())
        for leaf in new.values():
            leaf.grad = NO_GRAD

    def find_leaves(self, loss: Value, start: int) -> None:
        """Add the parameters behind this loss, apart from any that its own call made."""
        used = (v for node in topological_order(loss) for v in node.inputs)
        new = [v for v in (*used, loss) if v.serial not in self._known and v.op is PARAMETER and v.serial < start]
        self.add_leaves(sorted(new, key=by_age))

    def _loss_of(self, x: list[Value], y: list[Value]) -> Value:
        loss = self.loss(self.model(x), y[0] if len(y) == 1 else y)
        if not isinstance(loss, Value) and not is_real(loss):
            raise TypeError(f"the loss must return one Value, got {type(loss).__name__}")
        return as_value(loss)


def _copied(samples: Samples) -> Samples:
    X, y = (table._replace(numbers=table.numbers.copy()) for table in samples)
    return X, y


def _wrapped(samples: Samples, row: int) -> tuple[list[Value], list[Value]]:
    x, y = (table.numbers[row].tolist() for table in samples)
    return as_row(x), [as_value(y[0], INPUT, "y")] if len(y) == 1 else as_row(y, "y")


@contextmanager
def _naming_the_row(samples: Samples, row: int, targets: list[Value]) -> Iterator[None]:
    serials = list(map(by_age, targets))
    try:
        yield
    except Exception as error:
        if isinstance(error, OutOfRange) and error.serial in serials:
            raise ValueError(f"{samples[1].cell(row, serials.index(error.serial))}: {error}") from None
        error.add_note(f"This happened on row {row} of {samples[0].name}.")
        raise


def _require_same_columns(ours: Table, theirs: Table) -> None:
    widths = ours.numbers.shape[1], theirs.numbers.shape[1]
    if widths[0] != widths[1]:
        raise ValueError(f"{ours.name} has {widths[0]} columns but {theirs.name} has {widths[1]}")
