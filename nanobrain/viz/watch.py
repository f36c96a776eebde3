"""`watch`: record a model as it trains, and replay that as a web page."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arguments import Array
from ..core import bulk, ops
from ..core.graph import number_of
from ..core.value import Value, as_value
from ..explanation.notation import printable
from ..explanation.parts import Part, models_behind, parts_in
from ..explanation.record import number
from ..files import PathLike, write_atomically
from ..nn.layers import MLP, Layer, Neuron
from ..nn.module import Module
from ..tracing.reach import Reach
from ..train.columns import in_fitted_order
from ..train.data import as_pair, as_table
from ..train.history import History
from .effects import Effects
from .live import LiveOutput
from .page import as_script, filled, page_in_notebook
from .probe import FAILURES, Probe
from .scenes import MOST_NEURONS, HeatMaps, Network, Plot, rounded

GROWTH = 1.05  # each frame is this much later than the last: a model changes fastest at first
MOST_BYTES = 1_700_000  # of frames in a page
LOSS_BUCKETS = 600


def watch(model: Callable[[Any], Any], X: Any, y: Any = None) -> "Recorder":
    """A recorder of the model's training. Pass it to `fit` as `on_epoch`, or call it with the loss in a loop."""
    return Recorder(model, X, y)


class Recorder:
    """`.save("x.html")` writes a page that replays the training, and a notebook displays it."""

    def __init__(self, model: Callable[[Any], Any], X: Any, y: Any) -> None:
        if not callable(model):
            raise TypeError(f"watch takes a Module or a function of one row, got {type(model).__name__}")
        X = in_fitted_order(model, X)
        self._X, targets = (as_table(X, "X", ragged=True), None) if y is None else as_pair(X, y, "", float)
        self._y = None if targets is None or targets.starts is not None else targets.numbers
        self._model = model

        owner = getattr(model, "__self__", model)  # a loss may be a method of the model
        parts = _parts(owner)
        self._weights = [w for part in parts for w in (*part.weights, *part.biases)]
        place = {w.serial: i for i, w in enumerate(self._weights)}
        self._inside = Network(owner, place) if Network.suits(owner) else HeatMaps(parts, place)

        self._plot: Plot | None = None
        self._effects: Effects | None = None  # kept until the plot is settled
        if self._X.starts is not None or self._X.numbers.shape[1] > 2:
            self._refusal = "There is a plot only for a model of one or two inputs."
        elif (effects := Effects(model)).is_open:
            self._effects, self._refusal = effects, "The plot starts after the first epoch."
        else:
            self._refusal = self._start_plot(effects)

        self._losses: list[float] = []
        self._val_losses: list[float] = []
        self._latest = self._numbers()
        self._frames: list[dict[str, Any]] = []
        self._frames.append(self._frame())
        self._live = LiveOutput(self, "watch.html", lambda: self._data([self._frame()]))

    def __call__(self, loss: History | Value | float | None = None) -> None:
        """Record one epoch. In a loop of your own, call it after the step and before the gradients are cleared."""
        if isinstance(loss, History):
            self._losses.append(loss.loss[-1])
            self._val_losses.append(loss.val_loss[-1] if loss.val_loss else math.nan)
        else:
            self._losses.append(math.nan if loss is None else number_of(as_value(loss)))
            self._val_losses.append(math.nan)
        self._latest = self._numbers()
        if self._effects:
            self._refusal = self._start_plot(self._effects)
            self._effects = None
            if self._plot:
                self._frames.clear()  # the first has no plot
        if not self._frames or len(self._losses) >= GROWTH * self._frames[-1]["epoch"]:
            self._frames.append(self._frame())
        self._live.refresh()

    def save(self, path: PathLike) -> None:
        """Write the page as one HTML file."""
        write_atomically(path, self._page().encode())

    def _repr_html_(self) -> str:
        return page_in_notebook(self._page(), self._summary())

    def __repr__(self) -> str:
        return f'<{len(self._losses):,} epochs recorded: display them in a notebook, or call .save("training.html")>'

    def _start_plot(self, effects: Effects) -> str:
        """Returns why there is no plot, if there is none."""
        try:
            if reason := effects.find(self._X):
                return f"There is no plot, since calling the model might change the training: {reason}."
            probe = Probe(self._model, self._X)
        except FAILURES as error:
            return f"There is no plot, since the model fails between the data points: {error}"
        is_stock = type(self._model) in (Neuron, Layer, MLP)  # a subclass may give its layers other inputs
        layers = getattr(self._model, "layers", [self._model]) if is_stock and Network.suits(self._model) else []
        self._plot = Plot(probe, self._X, self._y, layers)
        return ""

    def _numbers(self) -> tuple[Array, Array]:
        return np.asarray(bulk.read_data(self._weights)), np.asarray(bulk.read_grads(self._weights))

    def _frame(self) -> dict[str, Any]:
        """The latest epoch. A plot needs the model itself, so if that has moved on, the last plot serves again."""
        epoch, plot = len(self._losses), None
        if self._plot:
            has_moved_on = self._numbers()[0].tobytes() != self._latest[0].tobytes()
            plot = self._frames[-1]["plot"] if has_moved_on and self._frames else self._plot.frame(epoch)
        losses = rounded(self._losses[-1:] + self._val_losses[-1:], 4)
        return {"epoch": epoch, "losses": losses, "plot": plot, "inside": self._inside.frame(*self._latest)}

    def _page(self) -> str:
        """With as many frames as it has room for, from the first epoch to the last."""
        frames = list(self._frames)
        if frames[-1]["epoch"] < len(self._losses):  # nothing said at the time that it would be the last
            frames.append(self._frame())
        every = math.ceil(len(as_script(frames)) / MOST_BYTES)
        return filled("watch.html", self._data([*frames[:-1:every], frames[-1]]))

    def _data(self, frames: list[dict[str, Any]]) -> dict[str, Any]:
        return {
            "plot": self._plot and self._plot.layout,
            "refusal": printable(self._refusal),
            "inside": self._inside.layout,
            "curves": [_thinned(self._losses), _thinned(self._val_losses)],
            "frames": frames,
        }

    def _summary(self) -> str:
        known = [(epoch, loss) for epoch, loss in enumerate(self._losses, 1) if not math.isnan(loss)]
        some = [*known[: -1 : len(known) // 10 + 1], *known[-1:]]
        return "\n".join(f"epoch {epoch:,}: loss {number(loss)}" for epoch, loss in some) or repr(self)


def _parts(model: Any) -> list[Part]:
    """A Module's parts; or those of the Modules that a function reaches, and then its loose parameters."""
    if isinstance(model, Module):
        return parts_in([model])
    reached = {v.serial: v for v in Reach({"model": model}).values if v.op is ops.PARAMETER}
    leaves = [reached[serial] for serial in sorted(reached)]
    parts = parts_in(models_behind(leaves))
    held = {w.serial for part in parts for w in (*part.weights, *part.biases)}
    loose = [w for w in leaves if w.serial not in held]
    if len(loose) > MOST_NEURONS:
        return [*parts, Part("parameters", (len(loose),), loose)]
    return parts + [Part(str(w.label) or f"parameter {i}", (), [w]) for i, w in enumerate(loose, 1)]


def _thinned(losses: list[float]) -> list[tuple[int, float | None]]:
    """Pairs of an epoch and its loss. The least and the greatest of each stretch stay, so that no spike is lost."""
    epochs = [i for i, loss in enumerate(losses) if math.isfinite(loss)]
    step, kept = len(epochs) // LOSS_BUCKETS + 1, {*epochs[:1], *epochs[-1:]}
    for start in range(0, len(epochs), step):
        kept.update(pick(epochs[start : start + step], key=losses.__getitem__) for pick in (min, max))
    return [(i + 1, rounded([losses[i]], 4)[0]) for i in sorted(kept)]
