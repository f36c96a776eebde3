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
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        for losses, label, colour in ((self.loss, "training", "#0072B2"), (self.val_loss, "validation", "#D55E00")):
            if losses:
                ax.plot(range(1, len(losses) + 1), losses, "-" if len(losses) > 1 else "o", label=label, color=colour)
        both = self.loss + self.val_loss
        ax.set(xlabel="epoch", ylabel="loss", yscale="log" if both and 0 < 10 * min(both) < max(both) else "linear")
        ax.locator_params(axis="x", integer=True)
        if self.val_loss:
            ax.legend()
        return ax

    def __repr__(self) -> str:
        last = [f", {name}={v[-1]:.4g}" for name, v in (("loss", self.loss), ("val_loss", self.val_loss)) if v]
        return f"History({len(self.loss)} epochs{''.join(last)}, engine={self.engine!r})"
