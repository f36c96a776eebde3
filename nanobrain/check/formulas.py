"""Gradients derived by hand. This file imports nothing from nanobrain, so it cannot share the engine's mistakes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def _sigmoid(z: Any) -> Any:
    return np.exp(-np.logaddexp(0, -z))


# Each activation f, with its derivative f′ in terms of z.
ACTIVATIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "linear": (lambda z: z, np.ones_like),
    "sigmoid": (_sigmoid, lambda z: _sigmoid(z) * (1 - _sigmoid(z))),
    "tanh": (np.tanh, lambda z: 1 / np.cosh(z) ** 2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: np.where(z > 0, 1.0, 0.0)),
    "leaky_relu": (lambda z: np.where(z > 0, z, 0.01 * z), lambda z: np.where(z > 0, 1.0, 0.01)),
    "softplus": (lambda z: np.logaddexp(0, z), _sigmoid),
}


@np.errstate(all="ignore")
def neuron_factors(w: Sequence[float], b: float, activation: str, x: Sequence[float], y: float) -> list[list[float]]:
    """dL/da, da/dz and dz/dθ for each weight and then the bias, where L = (a − y)², a = f(z), z = w·x + b."""
    f, f_prime = ACTIVATIONS[activation]
    z = np.dot(w, x) + b
    return [[float(2 * (f(z) - y)), float(f_prime(z)), dz] for dz in (*x, 1.0)]


@np.errstate(all="ignore")
def delta_rule(layers: Sequence[tuple[Any, Any, str]], x: Sequence[float], y: Sequence[float]) -> list[float]:
    """The gradient of L = mean (a − y)² for layers (W, b, activation), neuron by neuron, weights before bias.

    δ = dL/dz starts as (2/k)(a − y) ⊙ f′(z) and goes back as (Wᵀδ) ⊙ f′(z). Then dL/dW = δ aᵀ and dL/db = δ.
    """
    a, passed = np.array(x), []
    for W, b, activation in layers:
        f, f_prime = ACTIVATIONS[activation]
        z = np.array(W) @ a + b
        passed.append((np.array(W), a, f_prime(z)))
        a = f(z)
    dL_da = 2 * (a - y) / len(a)
    gradient: list[float] = []
    for W, a_in, da_dz in reversed(passed):
        delta = dL_da * da_dz
        gradient[:0] = np.outer(delta, [*a_in, 1.0]).ravel().tolist()
        dL_da = W.T @ delta
    return gradient
