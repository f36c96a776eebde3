"""Training in JAX, with the whole run as one jitted scan."""

import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np


class Form(NamedTuple):
    """One way to write a model in JAX."""

    loss: Callable  # (params, *batch) → the mean loss
    params: object
    data: tuple  # arrays with a row for each sample
    value_and_grad: Callable | None = None  # if there is a quicker way than to differentiate `loss`


def use(precision):
    jax.config.update("jax_enable_x64", np.dtype(precision) == np.float64)


def adam(lr, params, g, m, v, t):
    t += 1
    m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
    v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
    rate, unbias = lr / (1 - 0.9**t), 1 / (1 - 0.999**t)
    return jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v * unbias) + 1e-8), params, m, v), m, v, t


def sgd(lr, params, g):
    return (jax.tree.map(lambda w, g: w - lr * g, params, g),)


class Run:
    """Making it shuffles and compiles. Calling it trains from the start, and gives each epoch's loss."""

    def __init__(self, form, solver, lr, batch, epochs):
        n = len(form.data[0])
        whole, update = n // batch * batch, adam if solver == "adam" else sgd
        value_and_grad = form.value_and_grad or jax.value_and_grad(form.loss)

        def run(params, data, orders):
            def step(state, rows):
                value, g = value_and_grad(state[0], *(array[rows] for array in data))
                return update(lr, state[0], g, *state[1:]), value

            def epoch(state, order):
                state, values = jax.lax.scan(step, state, order[:whole].reshape(-1, batch))
                if whole < n:
                    state, _ = step(state, order[whole:])
                return state, values.mean()

            zeros = jax.tree.map(jnp.zeros_like, params)
            count = jnp.zeros((), jax.tree.leaves(params)[0].dtype)
            return jax.lax.scan(epoch, (params, zeros, zeros, count) if solver == "adam" else (params,), orders)

        orders = np.random.default_rng(0).permuted(np.tile(np.arange(n, dtype=np.int32), (epochs, 1)), axis=1)
        self.arguments = jax.device_put((form.params, form.data, orders))
        start = time.perf_counter()
        self.compiled = jax.jit(run).lower(*self.arguments).compile()
        self.compile_seconds = time.perf_counter() - start

    def __call__(self):
        return np.asarray(jax.block_until_ready(self.compiled(*self.arguments))[1])
