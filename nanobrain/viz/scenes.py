"""What the page of `watch` shows. A scene has a `layout` that stays, and gives a `frame` for the model as it is now."""

import base64
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..arguments import Array
from ..explanation.notation import printable
from ..explanation.parts import Part
from ..labels import subscript
from ..nn.layers import neurons_by_layer
from ..train.data import Table
from . import palette
from .heatmap import MOST_PARTS, as_map, largest, shape_text
from .network import is_network
from .probe import FAILURES, Probe
from .surface import leaning, winners

MOST_POINTS, MOST_CURVES = 500, 4
MOST_NEURONS, MOST_LAYERS = 8, 6  # shown of each layer; a network with more layers or inputs is shown as heat maps
THUMBNAIL = 12  # points along the side of a neuron's picture


class Plot:
    """The data, under the model's curve or boundary; and what each neuron of these layers makes of the inputs."""

    def __init__(self, probe: Probe, X: Table, y: Array | None, layers: Sequence[Any]) -> None:
        self._probe, self._layers = probe, layers
        self._ends: tuple[float, float] | None = None  # of the colours. With no targets, each frame has its own.
        every = math.ceil(X.n_rows / MOST_POINTS)
        rows = np.sort(np.random.default_rng(0).permutation(X.n_rows)[::every])
        names = X.columns or ["x₁", "x₂"]
        self.layout: dict[str, Any] = {
            "names": [printable(str(name)) for name in names],
            "ranges": probe.axes[:, [0, -1]].tolist(),
            "side": probe.axes.shape[1],
            "points": X.numbers[rows].tolist(),
            "colours": palette.CLASSES,
        }
        is_labels = y is not None and y.shape[1] == 1 and set(y[:, 0]) <= set(range(probe.n_outputs))
        if probe.n_outputs > 1 and is_labels and len(probe.axes) == 2:
            self._kind, targets = "classes", y
        elif len(probe.axes) == 1:  # class labels would make no sense on the axis of their scores
            self._kind, targets = "curve", y if y is not None and y.shape[1] == probe.n_outputs else None
        elif y is None:
            self._kind, targets = "surface", None
        else:
            low, high = float(y[:, 0].min()), float(y[:, 0].max())
            self._ends = (low, high) if low < high else (low - 1, high + 1)
            self._kind, targets = "surface", leaning(y[:, :1], *self._ends)
            self.layout["boundary"] = len(set(y[:, 0])) == 2
        self.layout |= {"kind": self._kind, "outputs": probe.n_outputs}
        self.layout["targets"] = None if targets is None else targets[rows, :MOST_CURVES].tolist()

    def frame(self, epoch: int) -> dict[str, Any]:
        outputs = self._probe.surface()
        frame: dict[str, Any] = {"epoch": epoch, "neurons": self._thumbnails()}
        if self._kind == "curve":
            return frame | {"curves": [rounded(column, 5) for column in outputs.T[:MOST_CURVES]]}
        if self._kind == "classes":
            return frame | {"cells": _bytes(winners(outputs) % len(palette.CLASSES))}
        size = largest(outputs[:, 0])
        ends = self._ends or (-size, size)
        return frame | {"cells": packed(leaning(outputs[:, 0], *ends), 1.0), "ends": rounded(ends)}

    def _thumbnails(self) -> list[str]:
        axes = [np.linspace(axis[0], axis[-1], THUMBNAIL) for axis in self._probe.axes]
        signal, pictures = np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)]), []
        with suppress(*FAILURES):
            for layer in self._layers:
                signal = self._probe.outputs(layer, signal)
                pictures += [packed(column, largest(column)) for column in signal.T[:MOST_NEURONS]]
        return pictures


class Network:
    """A built-in model's first few neurons in each layer."""

    def __init__(self, model: Any, place: dict[int, int]) -> None:
        grid = neurons_by_layer(model)
        shown = [[[*neuron.w[:MOST_NEURONS], neuron.b] for neuron in layer[:MOST_NEURONS]] for layer in grid]
        self._places = [place[w.serial] for layer in shown for neuron in layer for w in neuron]
        self.layout = {
            "widths": [len(grid[0][0].w), *map(len, grid)],
            "activations": [f if isinstance(f := layer[0].activation, str) else "custom" for layer in grid],
            "most": MOST_NEURONS,
            "inputs": [f"x{subscript(i + 1)}" for i in range(MOST_NEURONS)],
            "side": THUMBNAIL,
        }

    @staticmethod
    def suits(model: Any) -> bool:
        if not is_network(model):
            return False
        grid = neurons_by_layer(model)
        return len(grid) <= MOST_LAYERS and len(grid[0][0].w) <= MOST_NEURONS

    def frame(self, weights: Array, grads: Array) -> Any:
        return {"weights": rounded(weights[self._places]), "gradients": rounded(grads[self._places])}


class HeatMaps:
    """Any other model's parts."""

    def __init__(self, parts: Sequence[Part], place: dict[int, int]) -> None:
        self._parts = [(part.shape, np.array([place[w.serial] for w in part.weights])) for part in parts[:MOST_PARTS]]
        self.layout = {
            "parts": [
                {"name": printable(part.name), "shape": shape_text(part), "columns": as_map(places, shape).shape[1]}
                for part, (shape, places) in zip(parts, self._parts, strict=False)
            ],
            "more": len(parts) - len(self._parts),
            "patches": any(as_map(places, shape).size < len(places) for shape, places in self._parts),
        }

    def frame(self, weights: Array, grads: Array) -> Any:
        def maps(numbers: Array) -> list[Any]:
            matrices = [as_map(numbers[places], shape) for shape, places in self._parts]
            return [{"cells": packed(m, largest(m)), "largest": rounded([np.abs(m).max()], 4)[0]} for m in matrices]

        return {"weights": maps(weights), "gradients": maps(grads)}


def rounded(numbers: Sequence[float] | Array, digits: int = 3) -> list[float | None]:
    """For JSON, which has no nan or inf."""
    return [x if math.isfinite(x) else None for x in (float(f"{x:.{digits}g}") for x in numbers)]


def packed(numbers: Array, scale: float) -> str:
    """A byte for each, from −127 at −scale to 127 at scale. −128 is nan."""
    return _bytes(np.nan_to_num(np.round(127 * np.clip(numbers / (scale or 1), -1, 1)), nan=-128))


def _bytes(numbers: Array) -> str:
    return base64.b64encode(numbers.astype(np.int8).tobytes()).decode()
