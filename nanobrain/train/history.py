"""What `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(repr=False)
class History:
    """`loss` is each epoch's mean, as met along the way. `val_loss` is measured at each epoch's end."""

    engine: str
    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the loss curves, on `ax` or on a new figure."""
        from ..viz.plots import plot_losses

        return plot_losses(self.loss, self.val_loss, ax)

    def __repr__(self) -> str:
        last = [f", {name}={v[-1]:.4g}" for name, v in (("loss", self.loss), ("val_loss", self.val_loss)) if v]
        return f"History({len(self.loss)} epochs{''.join(last)}, engine={self.engine!r})"
