"""Every engine takes the same steps."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import leaves, weights

import nanobrain as nb
from nanobrain.core.hashing import places, shuffle
from nanobrain.runtime import machine

X = np.random.default_rng(0).normal(size=(45, 6))


class HandWritten(nb.Module):
    def __init__(self, forward):
        self.W, self.U, self.b, self.unused = leaves(1, 6, 6), leaves(2, 6, 1), leaves(3, 6), nb.Value(1)
        self._forward, self._frozen = forward, leaves(4, 6, 6)

    def __call__(self, x):
        return self._forward(self, np.array(x))


def recurrent(m, x):
    h = np.zeros(6)
    for v in x:
        h = nb.tanh(m.W @ h + m.U @ [v] + m.b)
    return h[0]


FORWARDS = {
    "recurrent": recurrent,
    "tied": lambda m, x: (m.W.T @ nb.tanh(m.W @ x + m.b)).sum(),
    "skip": lambda m, x: nb.dot(m.b, x + m.W @ nb.relu(m.W @ x + x)),
    "frozen": lambda m, x: (m._frozen @ nb.tanh(m.W @ x) + m.b).mean(),
    "penalised": lambda m, x: (m.W @ x).sum() + 0.1 * (m.W * m.W).sum(),
    "convolution": lambda m, x: sum(nb.tanh(m.W[:, :3] @ x[i : i + 3]).sum() for i in range(4)),
    "repeated weight": lambda m, x: nb.dot([m.b[0]] * 12, [*x, *x**2]),
    "dropped nan": lambda m, x: nb.where(x[0] > 0, (m.W @ ([nb.sqrt(x[0])] * 6)).sum(), m.b[0]),
    "input gradient": lambda m, x: nb.grad(nb.tanh(m.W @ x).sum(), x[0]),
}


def outcome(make, y, optimizer, engine, data=X, **settings):
    model = make()
    settings = {"epochs": 2, "seed": 1, "validation": (data[:9], y[:9])} | settings
    history = nb.fit(model, data, y, optimizer=optimizer(model.parameters()), engine=engine, **settings)
    assert history.engine == engine
    return [*weights(model), *(p.grad for p in model.parameters()), *history.loss, *history.val_loss]


def assert_engines_agree(*args, tolerance=1e-10, precision="float64", **settings):
    got = outcome(*args, "compiled", precision=precision, **settings)
    np.testing.assert_allclose(got, outcome(*args, "eager", **settings), tolerance, tolerance)


def momentum(params):
    return nb.SGD(params, 0.003, 0.5, weight_decay=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_generated_networks(seed):
    rng = random.Random(seed)
    k, activation = rng.randint(1, 4), rng.choice(["relu", "tanh", "sigmoid", "softplus", "leaky_relu"])
    sizes = [rng.choice([1, 2, 7, 8, 17, 33]) for _ in range(rng.randint(0, 2))] + [k]
    tasks = [(nb.mse, "linear", X[:, :k]), (nb.binary_cross_entropy, "sigmoid", X[:, :k] > 0)]
    loss, output, y = rng.choice(tasks + [(nb.cross_entropy, "linear", X[:, :k].argmax(1))] * 2 * (k > 1))
    settings = {"loss": loss, "batch_size": rng.choice([1, 2, 8, 11, 22, None])}

    def make():
        return nb.MLP(6, sizes, activation, output, seed=seed)

    assert_engines_agree(make, y, rng.choice([nb.Adam, momentum]), **settings)
    assert_engines_agree(make, y, momentum, tolerance=1e-4, precision="float32", **settings)


@pytest.mark.parametrize("batch_size", [1, 16])
@pytest.mark.parametrize("name", FORWARDS)
def test_hand_written_models(name, batch_size):
    assert_engines_agree(lambda: HandWritten(FORWARDS[name]), X[:, 0], momentum, batch_size=batch_size, data=X)


class Clipped(nb.SGD):
    def step(self):
        for p in self.params:
            p.grad = max(-0.1, min(0.1, p.grad))
        super().step()


class Foreign:
    def __init__(self, params):
        self.mine = params

    def step(self):
        for p in self.mine:
            p.data -= 0.01 * p.grad


@pytest.mark.parametrize("optimizer", [lambda params: Clipped(params, 0.1), Foreign])
def test_other_optimisers_have_their_step_called(optimizer):
    arguments = lambda: HandWritten(FORWARDS["tied"]), X[:, 0]
    assert_engines_agree(*arguments, optimizer, batch_size=16)
    assert outcome(*arguments, optimizer, "compiled") != outcome(*arguments, lambda p: nb.SGD(p, 0.1), "compiled")


def test_only_the_optimisers_parameters_move():
    for engine in ("eager", "compiled"):
        before = weights(model := nb.MLP(6, [9, 1], "tanh", seed=0))
        nb.fit(model, X, X[:, 0], optimizer=nb.Adam(model.parameters()[3:20]), epochs=2, engine=engine)
        assert np.nonzero(np.subtract(weights(model), before))[0].tolist() == list(range(3, 20))


@pytest.mark.parametrize("threads", [2, 3])
@pytest.mark.parametrize("optimizer", [nb.Adam, Foreign])
def test_several_threads_and_several_blocks_give_the_same_steps(monkeypatch, threads, optimizer):
    for name, value in {"cores": lambda: threads, "WORTH_A_BARRIER": 1, "WORTH_A_THREAD": 1, "MOST_LANES": 16}.items():
        monkeypatch.setattr(machine, name, value)
    data = np.tile(X, (3, 1))
    assert_engines_agree(lambda: HandWritten(FORWARDS["tied"]), data[:, 0], optimizer, data=data, batch_size=67)


def test_two_threads_may_train_two_models():
    data = np.tile(X, (40, 1))

    def train(seed):
        return outcome(
            lambda: nb.MLP(6, [64, 64, 1], seed=seed), data[:, 0], nb.Adam, "compiled", data, batch_size=256, epochs=20
        )

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(train, range(4))) == list(map(train, range(4)))


def test_shuffles_are_uniform_permutations():
    counts = {}
    for seed in range(40):
        for steps in range(120):
            shuffle(order := [0] * 4, range(4), places(seed, steps))
            counts[tuple(order)] = counts.get(tuple(order), 0) + 1
    assert len(counts) == 24
    assert sum((n - 200) ** 2 / 200 for n in counts.values()) < 49.7  # χ² with 23 degrees of freedom, at p = 0.001
