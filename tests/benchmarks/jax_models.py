"""The benchmark's models in JAX. Each function takes nanobrain's job, and gives its forms by name, with its weights."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax_training import Form

ACTIVATIONS = {"relu": jax.nn.relu, "tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid}


def weights_of(fit):
    return {name: array.astype(fit.precision) for name, array in fit.start.items()}


def layer(weights, name):
    return weights[f"{name}.weight"].T.copy(), weights[f"{name}.bias"]


def layers(weights, stem):
    return [layer(weights, f"{stem}.{i}") for i in range(sum(name.startswith(stem) for name in weights) // 2)]


def forward(params, x, activate):
    for W, b in params[:-1]:
        x = activate(x @ W + b)
    return x @ params[-1][0] + params[-1][1]


def surprise(logits, y):
    return -jnp.sum(jax.nn.log_softmax(logits) * jax.nn.one_hot(y, logits.shape[-1], dtype=logits.dtype), axis=-1)


def mlp_loss(activation, params, x, y):
    z = forward(params, x, ACTIVATIONS[activation])
    return jnp.mean(surprise(z, y) if z.shape[1] > 1 else (z[:, 0] - y) ** 2)


def mlp(fit):
    activation = fit.model.layers[0].neurons[0].activation.replace("linear", "relu")  # one layer has no use for it
    return {"arrays": Form(partial(mlp_loss, activation), layers(weights_of(fit), "layers"), (fit.X, fit.y))}


def convolution(fit):
    weights, side = weights_of(fit), fit.model.side
    channels, n = len(weights["biases"]), side - 2
    W, b = layer(weights, "hidden")
    W = W.reshape(channels, -1, len(b)).swapaxes(0, 1).reshape(W.shape)  # channels last, as XLA likes them
    params = weights["kernels"].T.copy(), weights["biases"], [(W, b), layer(weights, "readout")]

    def by_patches(images, kernels):
        return jnp.stack([images[:, i : i + n, j : j + n] for i in range(3) for j in range(3)], axis=-1) @ kernels

    def by_conv(images, kernels):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            images[..., None], kernels.reshape(3, 3, 1, -1), (1, 1), "VALID", dimension_numbers=layout
        )

    def loss(convolve, params, x, y):
        kernels, biases, dense = params
        maps = convolve(x.reshape(-1, side, side), kernels).reshape(-1, n // 2, 2, n // 2, 2, channels)
        pooled = jnp.maximum(maps[:, :, 0], maps[:, :, 1])
        pooled = jnp.maximum(pooled[:, :, :, 0], pooled[:, :, :, 1])
        return mlp_loss("relu", dense, jax.nn.relu(pooled + biases).reshape(len(x), -1), y)

    ways = {"patches": by_patches, "lax.conv": by_conv}
    return {name: Form(partial(loss, way), params, (fit.X, fit.y)) for name, way in ways.items()}


def lstm(fit):
    weights, width, size = weights_of(fit), fit.model.width, fit.model.size
    gates = [layer(weights, name) for name in ("enter", "forget", "show", "propose")]
    W, b = (np.concatenate(parts, axis=-1) for parts in zip(*gates, strict=True))
    params = W[:width], W[width:], b, layer(weights, "readout")

    def loss(params, x, y):
        from_x, from_h, b, (W, c) = params

        def cell(state, z):
            i, f, o, g = jnp.split(z + state[0] @ from_h, 4, axis=1)
            memory = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            return (jax.nn.sigmoid(o) * jnp.tanh(memory), memory), None

        zeros, sequence = jnp.zeros((len(x), size), x.dtype), x.reshape(len(x), -1, width).swapaxes(0, 1)
        (h, _), _ = jax.lax.scan(cell, (zeros, zeros), sequence @ from_x + b)
        return jnp.mean(surprise(h @ W + c, y))

    return {"scan": Form(loss, params, (fit.X, fit.y))}  # unrolled, it is slower to compile and to run


def pinn(fit):
    # Each u depends on its own x alone, so one pass gives the derivatives of the whole batch.
    def forward_mode(f):
        return lambda x: jax.jvp(f, (x,), (jnp.ones_like(x),))[1]

    def reverse_mode(f):
        return jax.grad(lambda x: f(x).sum())

    def loss(derivative, params, x):
        curvature = derivative(derivative(lambda x: x * (1 - x) * forward(params, x, jnp.tanh)))(x)
        return jnp.mean((curvature + jnp.pi**2 * jnp.sin(jnp.pi * x)) ** 2)

    params, ways = layers(weights_of(fit), "net.layers"), {"forward": forward_mode, "reverse": reverse_mode}
    return {name: Form(partial(loss, way), params, (fit.X,)) for name, way in ways.items()}


def embedding(fit):
    def loss(params, tokens, y):
        table, dense = params
        return mlp_loss("tanh", dense, table[tokens].reshape(len(tokens), -1), y)

    def picking(params, tokens, y):
        table, dense = params
        logits = forward(dense, table[tokens].reshape(len(tokens), -1), jnp.tanh)
        return jnp.mean(jax.nn.logsumexp(logits, axis=1) - logits[jnp.arange(len(y)), y])

    weights = weights_of(fit)
    params, data = (weights["embedding"], layers(weights, "mlp.layers")), (fit.X, fit.y)
    return {"one-hot label": Form(loss, params, data), "indexed label": Form(picking, params, data)}


def gpt_loss(n_heads, params, tokens, lengths):
    """`tokens` is padded, and `lengths` counts the tokens of each row that are to be guessed."""

    def rmsnorm(x):
        return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)

    batch, block = len(tokens), tokens.shape[1] - 1
    x = rmsnorm(params["token"][tokens[:, :-1]] + params["position"][:block]).reshape(batch * block, -1)
    q, k, v = (rmsnorm(x) @ params["qkv"]).reshape(batch, block, 3, n_heads, -1).transpose(2, 0, 3, 1, 4)
    scores = jnp.where(np.tri(block, dtype=bool), q @ k.swapaxes(2, 3) * q.shape[-1] ** -0.5, -jnp.inf)
    x += (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape) @ params["mix"]
    x += jax.nn.relu(rmsnorm(x) @ params["up"]) @ params["down"]
    nats = surprise(x @ params["readout"], tokens[:, 1:].ravel()).reshape(batch, block)
    return jnp.sum(jnp.where(jnp.arange(block) < lengths[:, None], nats, 0)) / batch


def gpt(fit):
    weights, loss = weights_of(fit), partial(gpt_loss, len(fit.model.heads))
    params = {name: weights[name] for name in ("token", "position")}
    params |= {name: weights[name].T.copy() for name in ("mix", "up", "down", "readout")}
    params["qkv"] = np.concatenate([weights[name] for name in ("query", "key", "value")]).T.copy()
    lengths = np.array([len(row) - 1 for row in fit.X], np.int32)
    tokens = np.array([row + [0] * (lengths.max() + 1 - len(row)) for row in fit.X], np.int32)

    # Three sizes, which hold half of the batches, nine in ten, and all. Each batch is padded to the least that fits.
    longest = lengths[: len(lengths) // fit.batch * fit.batch].reshape(-1, fit.batch).max(axis=1)
    blocks = np.unique([*np.quantile(longest, [0.5, 0.9], method="higher"), lengths.max()])

    def cut_to(block, params, tokens, lengths):
        return jax.value_and_grad(loss)(params, tokens[:, : block + 1], lengths)

    def bucketed(params, tokens, lengths):
        branches = [partial(cut_to, block) for block in blocks]
        return jax.lax.switch(jnp.sum(lengths.max() > blocks), branches, params, tokens, lengths)

    return {
        "padded": Form(loss, params, (tokens, lengths)),
        "bucketed": Form(loss, params, (tokens, lengths), bucketed),
    }
