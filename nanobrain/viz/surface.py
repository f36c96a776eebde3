"""A model's outputs over a grid of inputs, as `plot_boundary` and `watch` read them."""

import numpy as np

from ..arguments import Array

DECIMALS = 6  # smaller differences are noise, from which no boundary should be drawn


def axes_around(points: Array, n: int, margin: float = 0.15) -> Array:
    """For each column, n even steps over its range and a little more."""
    room = margin * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1.0)
    return np.linspace(points.min(axis=0) - room, points.max(axis=0) + room, n).T


def leaning(outputs: Array, low: float, high: float) -> Array:
    """−1 at the low target, 1 at the high one, and 0 on the boundary."""
    return np.asarray(np.round((2 * outputs - low - high) / ((high - low) or 1), DECIMALS))


def winners(scores: Array) -> Array:
    """The class with the highest score in each row, or the first of those that tie."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.round(scores - scores.max(axis=1, keepdims=True), DECIMALS).argmax(axis=1))
