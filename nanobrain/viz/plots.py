"""Plots. Each draws on the `Axes` that it is given, or on a new figure, and returns the `Axes`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap

from ..core.numberlike import NO_GRAD
from ..explanation.parts import parts_of
from ..nn.layers import neurons_by_layer
from ..nn.module import Module
from ..train.columns import in_fitted_order
from ..train.data import as_table, require_same_row_order
from ..train.predict import predict
from . import palette
from .network import is_network
from .surface import axes_around, leaning, winners

MARKERS = "os^Dv<>PX*h"  # so that classes stay apart in print too
GRID = 200


def plot_boundary(model: Callable[[Any], Any], X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The samples, by class, over the regions that a model with two inputs assigns.

    Several outputs are read as a score for each class. One output is cut halfway between the two targets.
    """
    require_same_row_order(X, y)
    table, labels = as_table(in_fitted_order(model, X), "X"), np.ravel(y)
    points, classes = table.numbers, np.unique(labels)
    if points.shape[1] != 2 or len(labels) != len(points):
        raise ValueError(f"plot_boundary needs X of shape (n, 2) and n labels; got {points.shape} and {len(labels)}")
    if len(classes) > len(palette.CLASSES) * 2:
        raise ValueError(
            f"y has {len(classes)} different values; plot_boundary is for up to {len(palette.CLASSES) * 2} classes"
        )
    xs, ys = np.meshgrid(*axes_around(points, GRID))
    outputs = predict(model, np.column_stack([xs.ravel(), ys.ravel()]))
    numeric = classes.dtype.kind in "biuf"

    ax = ax or _new_axes()
    colours, numbers = palette.CLASSES * 2, list(range(len(classes)))
    if outputs.ndim == 1:
        if len(classes) > 2:
            raise ValueError(f"the model has one output, which cannot tell {len(classes)} classes apart")
        low, high = map(float, classes) if numeric and len(classes) == 2 else (0.0, 1.0)
        shades = LinearSegmentedColormap.from_list("", [colours[0], "white", colours[1]])
        surface = leaning(outputs, low, high).reshape(xs.shape)
        ax.contourf(xs, ys, surface, np.linspace(-1, 1, 12), cmap=shades, alpha=0.35, extend="both")
        if (surface < 0).any() and (surface > 0).any():
            ax.contour(xs, ys, surface, [0], colors="black", linewidths=1.2)
    else:
        k = outputs.shape[1]
        if numeric and set(classes) <= set(range(k)):  # a class that y lacks keeps its colour
            numbers = classes.astype(int).tolist()
        tints = ListedColormap([colours[i % len(colours)] for i in range(k)])
        ax.pcolormesh(
            xs, ys, winners(outputs).reshape(xs.shape), cmap=tints, vmin=-0.5, vmax=k - 0.5, alpha=0.25, rasterized=True
        )
    dots = [
        ax.scatter(
            points[labels == c, 0],
            points[labels == c, 1],
            c=colours[i % len(colours)],
            marker=MARKERS[i % len(MARKERS)],
            edgecolors="white",
            linewidths=0.5,
        )
        for i, c in zip(numbers, classes, strict=True)
    ]
    legend = ax.legend(dots, [str(c) for c in classes], title="class", loc="upper left", bbox_to_anchor=(1, 1))
    names = table.columns or ["x₁", "x₂"]
    for text in (*legend.get_texts(), ax.set_xlabel(str(names[0])), ax.set_ylabel(str(names[1]))):
        text.set_parse_math(False)
    return ax


def plot_gradients(model: Module, ax: Axes | None = None) -> Axes:
    """The size of the weights' gradients by layer or part, on a log scale: the way to see them vanish or explode."""
    if not isinstance(model, Module):
        raise TypeError(f"plot_gradients takes a Module, got {type(model).__name__}")
    if is_network(model):
        names, layers = [], [[w.grad for neuron in neurons for w in neuron.w] for neurons in neurons_by_layer(model)]
    else:
        parts = parts_of(model)
        names, layers = [part.name for part in parts], [[w.grad for w in part.weights] for part in parts]
    if all(g is NO_GRAD for layer in layers for g in layer):
        raise ValueError("there are no gradients yet: call backward() on a loss, or fit, first")
    sizes, places = [np.abs(layer) for layer in layers], range(1, len(layers) + 1)
    ax = ax or _new_axes()
    ax.plot(places, [size.max() for size in sizes], "^" if names else "^--", color=palette.ORANGE, label="largest")
    ax.plot(places, [size.mean() for size in sizes], "o" if names else "o-", color=palette.BLUE, label="mean")
    ax.set(xlabel="layer", ylabel="|dL/dw|", yscale="log" if any(size.any() for size in sizes) else "linear")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if names:  # no line joins them, since the order of a model's attributes need not be that of the flow
        ax.set_xticks(places, names, rotation=30, ha="right", parse_math=False)
        ax.set_xlabel("part")
    ax.legend()
    return ax


def plot_losses(training: Sequence[float], validation: Sequence[float], ax: Axes | None = None) -> Axes:
    """The loss at each epoch."""
    ax = ax or _new_axes()
    for losses, label, colour in ((training, "training", palette.BLUE), (validation, "validation", palette.ORANGE)):
        if losses:
            ax.plot(range(1, len(losses) + 1), losses, "-" if len(losses) > 1 else "o", label=label, color=colour)
    both = [*training, *validation]
    ax.set(xlabel="epoch", ylabel="loss", yscale="log" if both and 0 < 10 * min(both) < max(both) else "linear")
    ax.locator_params(axis="x", integer=True)
    if validation:
        ax.legend()
    return ax


def _new_axes() -> Axes:
    import matplotlib.pyplot as plt  # which picks a window system, so it waits until it is needed

    return plt.subplots(layout="constrained")[1]
