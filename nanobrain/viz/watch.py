"""`watch`: record a model as it trains, and replay that as a web page."""

import json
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
from ..nn.layers import MLP, Layer, Neuron, neurons_by_layer
from ..nn.module import Module
from ..tracing.reach import Reach
from ..train.columns import in_fitted_order
from ..train.data import as_pair, as_table
from ..train.history import History
from .live import LiveOutput
from .network import is_network
from .page import filled, in_notebook
from .probe import Probe
from .scenes import MOST_LAYERS, MOST_NEURONS, HeatMaps, Network, Plot, rounded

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
        rows, targets = (as_table(X, "X", ragged=True), None) if y is None else as_pair(X, y, "", float)
        probe = Probe(model, rows)
        labels = None if targets is None or targets.starts is not None else targets.numbers
        self._plot = None if probe.refusal else Plot(probe, rows, labels)

        owner = getattr(model, "__self__", model)  # a loss may be a method of the model
        parts = _parts(owner)
        self._weights = [w for part in parts for w in (*part.weights, *part.biases)]
        place = {w.serial: i for i, w in enumerate(self._weights)}
        self._inside: Network | HeatMaps = HeatMaps(parts, place)
        if (
            is_network(owner)
            and len(grid := neurons_by_layer(owner)) <= MOST_LAYERS
            and len(grid[0][0].w) <= MOST_NEURONS
        ):
            is_stock = type(model) in (Neuron, Layer, MLP)  # a subclass may give its layers other inputs
            self._inside = Network(owner, probe if is_stock and not probe.refusal else None, place)
        self._layout = {
            "plot": self._plot and self._plot.layout,
            "refusal": printable(probe.refusal),
            "inside": self._inside.layout,
        }

        self._losses: list[float] = []
        self._val_losses: list[float] = []
        self._latest = self._numbers()
        self._frames = [self._frame()]
        self._live = LiveOutput(self, lambda: in_notebook(self._page([self._frame()]), self._summary()))

    def __call__(self, loss: History | Value | float | None = None) -> None:
        """Record one epoch. In a loop of your own, call it after `backward()` and before the gradients are cleared."""
        if isinstance(loss, History):
            self._losses.append(loss.loss[-1])
            self._val_losses.append(loss.val_loss[-1] if loss.val_loss else math.nan)
        else:
            self._losses.append(math.nan if loss is None else number_of(as_value(loss)))
            self._val_losses.append(math.nan)
        self._latest = self._numbers()
        if len(self._losses) >= GROWTH * self._frames[-1]["epoch"]:
            self._frames.append(self._frame())
        self._live.refresh()

    def save(self, path: PathLike) -> None:
        """Write the page as one HTML file."""
        write_atomically(path, self._page(self._replay()).encode())

    def _repr_html_(self) -> str:
        return in_notebook(self._page(self._replay()), self._summary())

    def __repr__(self) -> str:
        return f'<{len(self._losses):,} epochs recorded: display them in a notebook, or call .save("training.html")>'

    def _numbers(self) -> tuple[Array, Array]:
        return np.asarray(bulk.read_data(self._weights)), np.asarray(bulk.read_grads(self._weights))

    def _frame(self) -> dict[str, Any]:
        epoch = len(self._losses)
        return {
            "epoch": epoch,
            "losses": rounded(self._losses[-1:] + self._val_losses[-1:], 4),
            "plot": self._plot and self._plot.frame(),
            "inside": self._inside.frame(*self._latest),
        }

    def _replay(self) -> list[dict[str, Any]]:
        """As many frames as a page has room for, from the first epoch to the last."""
        frames = list(self._frames)
        if frames[-1]["epoch"] < len(self._losses):  # nothing said at the time that it would be the last
            now = bulk.read_data(self._weights)
            try:
                bulk.write_data(self._weights, self._latest[0])
                frames.append(self._frame())
            finally:
                bulk.write_data(self._weights, now)
        every = math.ceil(len(json.dumps(frames, separators=(",", ":"))) / MOST_BYTES)
        return [*frames[:-1:every], frames[-1]]

    def _page(self, frames: list[dict[str, Any]]) -> str:
        curves = [_thinned(self._losses), _thinned(self._val_losses)]
        return filled("watch.html", self._layout | {"curves": curves, "frames": frames})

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
