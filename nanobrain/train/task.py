"""What is being learned: a model, a loss and data."""

from collections.abc import Callable, Iterable
from typing import Any

from ..core import bulk
from ..core.calls import Dice
from ..core.graph import by_age, next_serial
from ..core.ieee import is_real
from ..core.ops import PARAMETER
from ..core.value import Value, as_value, topological_order
from .columns import in_fitted_order, in_order_of, targets_in_fitted_order
from .data import Table, as_pair, as_table
from .samples import Samples


class Task:
    def __init__(
        self,
        model: Callable[[Any], Any],
        loss: Callable[..., Any],
        X: Any,
        y: Any,
        validation: Any,
        dtype: Any,
        dice: Dice,
    ) -> None:
        self.model, self.loss, self.may_change = model, loss, False
        self.parts = {"model": model} if y is None else {"model": model, "loss": loss}
        X, y = in_fitted_order(model, X), targets_in_fitted_order(model, y)
        self.training = Samples(self._loss_of, *_tables(X, y, "", dtype), dice, is_training=True)
        self.validation = None
        if validation is not None:
            if (
                not isinstance(validation, tuple | list)
                or len(validation) != 2
                or (validation[1] is None) != (y is None)
            ):
                raise TypeError(f"validation must be a pair, (X, {'None' if y is None else 'y'})")
            held_X = in_order_of(X, in_fitted_order(model, validation[0], "validation X"), "validation X")
            held_y = in_order_of(y, validation[1], "validation y")
            self.validation = Samples(
                self._loss_of, *_tables(held_X, held_y, "validation ", dtype), dice, is_training=False
            )
            self.validation.has_one_target &= self.training.has_one_target  # ragged targets are lists, even of one
            _require_same_columns(self.training.X, self.validation.X)
            _require_same_columns(self.training.y, self.validation.y)
        self.leaves: list[Value] = []  # those known so far that the loss may use, other than a row's own
        self.parameters: list[Value] | None = None  # if wanted, those of them that are no constants
        self._start = next_serial()
        self.first_numbers = bulk.read_data([])  # what they held when they became known
        self._serials: set[int] = set()

    @property
    def _known(self) -> set[int]:
        """The leaves' serials. Most runs never need them."""
        if len(self._serials) < len(self.leaves):
            self._serials.update(map(by_age, self.leaves[len(self._serials) :]))
        return self._serials

    def expect_changes(self) -> None:
        """A user's code will run between steps. Whether a table shares their array depends on its form, so copy it."""
        self.may_change = True
        for samples in filter(None, (self.training, self.validation)):
            samples.X = samples.X._replace(numbers=samples.X.numbers.copy())
            samples.y = samples.y and samples.y._replace(numbers=samples.y.numbers.copy())

    def add_leaves(self, leaves: Iterable[Value]) -> None:
        """No leaf may be given twice."""
        found = list(leaves)
        if found and (known := self._known):
            found = [leaf for leaf in found if leaf.serial not in known]
        self.leaves += found
        if self.parameters is not None:
            self.parameters += [leaf for leaf in found if leaf.op is PARAMETER]
        self.first_numbers += bulk.read_data(found)
        bulk.clear_grads(found)

    def find_leaves(self, loss: Value, start: int) -> None:
        """Add the leaves behind this loss, apart from any that its own call made."""
        known, groups = self._known, [(loss,), *(node.inputs for node in topological_order(loss))]
        new = [v for group in groups for v in group if v.serial < start and v.serial not in known and self.lasts(v)]
        self.add_leaves(sorted({v.serial: v for v in new}.values(), key=by_age))

    def lasts(self, v: Value) -> bool:
        """Whether it is a leaf whose `.grad` a user may read: a parameter, or a constant from before the job."""
        return v.op is PARAMETER or (not v.inputs and v.serial < self._start)

    def _loss_of(self, x: list[Value], *y: Any) -> Value:
        loss = self.loss(self.model(x), *y) if y else self.model(x)
        if not isinstance(loss, Value) and not is_real(loss):
            who = "the loss" if y else "with no targets, the model is the loss, so it"
            raise TypeError(f"{who} must return one Value, got {type(loss).__name__}")
        return as_value(loss)


def _tables(X: Any, y: Any, prefix: str, dtype: Any) -> tuple[Table, Table | None]:
    return (as_table(X, f"{prefix}X", dtype, ragged=True), None) if y is None else as_pair(X, y, prefix, dtype)


def _require_same_columns(ours: Table | None, theirs: Table | None) -> None:
    if ours and theirs and ours.columns and theirs.starts is None and len(ours.columns) != theirs.numbers.shape[1]:
        raise ValueError(f"{ours.name} has {len(ours.columns)} columns but {theirs.name} has {theirs.numbers.shape[1]}")
