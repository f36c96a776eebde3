"""One training job, written for each library as its experts would write it.

Each function takes a Job and a number of epochs, does its set-up, and returns a call that trains from the
start and gives each epoch's loss. Only that call is timed. Libraries are imported inside the functions, so
that the cold-start benchmark pays for just one.
"""

import warnings
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Job(NamedTuple):
    sizes: tuple
    activation: str
    solver: str
    batch: int
    X: np.ndarray
    y: np.ndarray  # class indices if there are several outputs, otherwise real targets

    @property
    def lr(self):
        return 1e-3 if self.solver == "adam" else 1e-2

    @property
    def steps(self):
        return -(-len(self.X) // self.batch)

    @property
    def classifies(self):
        return self.sizes[-1] > 1

    def weights(self):
        rng = np.random.default_rng(0)
        return [
            ((rng.normal(size=(n, k)) / np.sqrt(n)).astype(self.X.dtype), np.zeros(k, self.X.dtype))
            for n, k in pairwise(self.sizes)
        ]


def make_job(sizes, activation, solver, batch, rows, precision):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(rows, sizes[0])).astype(precision)
    scores = X @ rng.normal(size=(sizes[0], sizes[-1])) / np.sqrt(sizes[0])
    y = scores.argmax(1) if sizes[-1] > 1 else np.tanh(scores[:, 0]).astype(precision)
    return Job(sizes, activation, solver, batch, X, y)


def nanobrain(job, epochs, make_model=None, engine="auto"):
    import nanobrain as nb

    model = make_model(job) if make_model else nb.MLP(job.sizes[0], job.sizes[1:], job.activation, seed=0)
    params = model.parameters()
    start = [p.data for p in params]

    def train():
        optimizer = (nb.Adam if job.solver == "adam" else nb.SGD)(params, job.lr)
        loss = nb.cross_entropy if job.classifies else nb.mse
        settings = {"epochs": epochs, "batch_size": job.batch, "seed": 0, "precision": job.X.dtype.name}
        return nb.fit(
            model, job.X, job.y, loss=loss, optimizer=optimizer, engine=engine, progress=False, **settings
        ).loss

    def reset():
        for p, w in zip(params, start, strict=True):
            p.data = w

    train.reset = reset
    return train


def jax(job, epochs):
    """The whole run is one jitted scan. Its shuffles are drawn beforehand, outside the timing."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", job.X.dtype == np.float64)
    activate = {"relu": jax.nn.relu, "tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid}[job.activation]
    n, whole = len(job.X), len(job.X) // job.batch * job.batch

    def loss(params, x, y):
        for W, b in params[:-1]:
            x = activate(x @ W + b)
        z = x @ params[-1][0] + params[-1][1]
        if job.classifies:
            return -jnp.mean(jnp.sum(jax.nn.log_softmax(z) * jax.nn.one_hot(y, z.shape[1], dtype=z.dtype), axis=1))
        return jnp.mean((z[:, 0] - y) ** 2)

    def step(state, batch):
        params, m, v, t = state
        value, g = jax.value_and_grad(loss)(params, *batch)
        if job.solver == "sgd":
            return (jax.tree.map(lambda w, g: w - job.lr * g, params, g), m, v, t), value
        t += 1
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        rate, unbias = job.lr / (1 - 0.9**t), 1 / (1 - 0.999**t)
        params = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v * unbias) + 1e-8), params, m, v)
        return (params, m, v, t), value

    @jax.jit
    def run(params, X, y, orders):
        def epoch(state, order):
            if job.batch == n:
                return step(state, (X, y))
            rows = order[:whole].reshape(-1, job.batch)
            state, values = jax.lax.scan(lambda state, i: step(state, (X[i], y[i])), state, rows)
            if whole < n:
                state, _ = step(state, (X[order[whole:]], y[order[whole:]]))
            return state, values.mean()

        zeros = jax.tree.map(jnp.zeros_like, params) if job.solver == "adam" else None
        return jax.lax.scan(epoch, (params, zeros, zeros, jnp.zeros((), X.dtype)), orders)

    orders = np.random.default_rng(0).permuted(np.tile(np.arange(n, dtype=np.int32), (epochs, 1)), axis=1)
    args = jax.device_put((job.weights(), job.X, job.y, orders))
    return lambda: np.asarray(jax.block_until_ready(run(*args))[1])


def torch(job, epochs, compiled=False):
    import torch

    X, y = torch.from_numpy(job.X), torch.from_numpy(job.y)
    activate = getattr(torch, job.activation)
    params = [torch.tensor(w, requires_grad=True) for W, b in job.weights() for w in (W.T.copy(), b)]
    start = [p.detach().clone() for p in params]

    def loss(x, y):
        for W, b in zip(params[:-2:2], params[1:-2:2], strict=True):
            x = activate(torch.nn.functional.linear(x, W, b))
        z = torch.nn.functional.linear(x, *params[-2:])
        return torch.nn.functional.cross_entropy(z, y) if job.classifies else torch.nn.functional.mse_loss(z[:, 0], y)

    if compiled:
        torch.compiler.reset()
        loss = torch.compile(loss, dynamic=False)

    def train():
        optimizer = (torch.optim.Adam if job.solver == "adam" else torch.optim.SGD)(params, job.lr, fused=True)
        losses = []
        for _ in range(epochs):
            total = 0.0
            for rows in torch.randperm(len(X)).split(job.batch):
                optimizer.zero_grad()
                value = loss(X.index_select(0, rows), y.index_select(0, rows))
                value.backward()
                optimizer.step()
                total += value.item()
            losses.append(total / job.steps)
        return losses

    def reset():
        for p, w in zip(params, start, strict=True):
            p.data.copy_(w)

    train.reset, train.params = reset, params
    return train


def torch_compile(job, epochs):
    return torch(job, epochs, compiled=True)


def sklearn(job, epochs):
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    estimator = (MLPClassifier if job.classifies else MLPRegressor)(
        hidden_layer_sizes=job.sizes[1:-1],
        activation={"sigmoid": "logistic"}.get(job.activation, job.activation),
        solver=job.solver,
        batch_size=job.batch,
        learning_rate_init=job.lr,
        momentum=0,
        alpha=0,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )

    def train():
        with warnings.catch_warnings(action="ignore"):  # that max_iter was reached
            return estimator.fit(job.X, job.y).loss_curve_

    train.estimator = estimator
    return train


def casadi(job, epochs):
    """One step is an SX function; an epoch is its `mapaccum`, called through a buffer with no copies."""
    import casadi as ca

    shapes = list(pairwise(job.sizes))
    n_weights = sum((n + 1) * k for n, k in shapes)
    if job.X.dtype != np.float64 or n_weights * job.batch > 100_000:  # it has no float32; SX grows with both
        return None
    activate = {"relu": lambda z: ca.fmax(z, 0), "tanh": ca.tanh, "sigmoid": lambda z: 1 / (1 + ca.exp(-z))}
    adam, width = job.solver == "adam", job.sizes[0]
    state = ca.SX.sym("state", 3 * n_weights + 1 if adam else n_weights)
    targets = np.eye(job.sizes[-1])[job.y] if job.classifies else job.y[:, None]
    batch = ca.SX.sym("batch", width + targets.shape[1], job.batch)
    w, z, at = state[:n_weights], batch[:width, :], 0
    for i, (n, k) in enumerate(shapes):
        z = activate[job.activation](z) if i else z
        z = ca.reshape(w[at : at + n * k], k, n) @ z + ca.repmat(w[at + n * k : at + n * k + k], 1, job.batch)
        at += n * k + k
    if job.classifies:
        loss = ca.sum2(ca.log(ca.sum1(ca.exp(z))) - ca.sum1(z * batch[width:, :])) / job.batch
    else:
        loss = ca.sumsqr(z - batch[width:, :]) / job.batch
    g = ca.gradient(loss, w)
    after = w - job.lr * g
    if adam:
        m, v, t = (
            0.9 * state[n_weights : 2 * n_weights] + 0.1 * g,
            0.999 * state[2 * n_weights : -1] + 0.001 * g * g,
            state[-1] + 1,
        )
        after = ca.vertcat(w - job.lr / (1 - 0.9**t) * m / (ca.sqrt(v * (1 / (1 - 0.999**t))) + 1e-8), m, v, t)
    n_steps = len(job.X) // job.batch  # it is let off the short last batch
    states, losses = (
        ca.Function("step", [state, batch], [after, loss])
        .mapaccum(n_steps)
        .call(args := [ca.MX.sym("state", state.numel()), ca.MX.sym("data", batch.size1(), job.batch * n_steps)])
    )
    buffer, evaluate = ca.Function("epoch", args, [states[:, -1], ca.sum2(losses) / n_steps]).buffer()
    data = np.hstack([job.X, targets])
    shuffled = [data[np.random.default_rng(e).permutation(len(data))].ravel() for e in range(min(epochs, 8))]
    start = np.zeros(state.numel())
    start[:n_weights] = np.concatenate([part.ravel() for layer in job.weights() for part in layer])

    def train():
        now, following, value, curve = start.copy(), start.copy(), np.zeros(1), []
        buffer.set_arg(0, memoryview(now))
        buffer.set_res(0, memoryview(following))
        buffer.set_res(1, memoryview(value))
        for epoch in range(epochs):
            buffer.set_arg(1, memoryview(shuffled[epoch % len(shuffled)]))
            evaluate()
            now[:] = following
            curve.append(value[0])
        return curve

    return train
