"""The training of an MLP, written for each library as its experts would write it.

Each function takes a Job and a number of epochs, does its set-up, and returns a call that trains from the
start and gives each epoch's loss. Only that call is timed. Libraries are imported inside the functions, so
that the cold-start benchmark pays for just one.
"""

import warnings
from functools import partial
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


def nanobrain(job, epochs, model=None):
    from fitting import Fit

    import nanobrain as nb

    model = model or nb.MLP(job.sizes[0], job.sizes[1:], job.activation, seed=0)
    loss, optimizer = nb.cross_entropy if job.classifies else nb.mse, nb.Adam if job.solver == "adam" else nb.SGD
    return Fit(model, job.X, job.y, job.batch, epochs, job.X.dtype.name, loss, optimizer=optimizer, lr=job.lr)


def jax(job, epochs):
    from jax_models import mlp_loss
    from jax_training import Form, Run, use

    use(job.X.dtype)
    form = Form(partial(mlp_loss, job.activation), job.weights(), (job.X, job.y))
    return Run(form, job.solver, job.lr, job.batch, epochs)


def torch(job, epochs):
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
