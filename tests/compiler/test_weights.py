"""However a program's leaves are mixed, shared or frozen, each gets one place in the table."""

import numpy as np
import pytest

import nanobrain as nb

X = np.random.default_rng(0).normal(size=(9, 4))
PROGRAMS = {
    "rows of two matrices and numbers": lambda W, V, x: sum(
        nb.tanh(nb.dot([w[0], v[1], 0.5, v[3]], x)) for w, v in zip(W, V, strict=True)
    ),
    "a row used twice": lambda W, V, x: sum(nb.tanh(nb.dot(W[i // 2], x) + V[0][i]) for i in range(3)),
    "a matrix and its transpose": lambda W, V, x: sum(
        nb.dot(column, [nb.tanh(nb.dot(w, x)) for w in W]) ** 2 for column in zip(*W, strict=True)
    ),
    "a softmax of leaves": lambda W, V, x: nb.dot(nb.softmax(W[0]), x) * nb.dot(W[0], x) + nb.cross_entropy(W[0], 1),
    "a softmax of numbers": lambda W, V, x: nb.dot(nb.softmax([1, 2, 3, 4]), x) * W[0][1] + nb.logsumexp([1, V[0][0]]),
    "a table of leaves and numbers": lambda W, V, x: nb.dot(nb.take([W[0], [1, *V[0][1:]]], x[0] > 0), x),
    "dots with themselves": lambda W, V, x: nb.dot(W[0], W[0]) + nb.dot(h := [v * x[0] for v in V[0]], h),
}


@pytest.mark.parametrize("trained", [slice(None), slice(None, None, -2), slice(20)], ids=["all", "half", "one matrix"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_training_takes_the_eager_steps(name, trained):
    def train(engine):
        leaves = list(map(nb.Value, np.random.default_rng(1).normal(size=40)))
        W, V = np.reshape(leaves, (2, 5, 4)).tolist()
        program, optimizer = PROGRAMS[name], nb.SGD(leaves[trained], 0.01)
        history = nb.fit(lambda x: program(W, V, x), X, None, optimizer=optimizer, epochs=3, engine=engine)
        return [*history.loss, *(leaf.data for leaf in leaves)]

    assert train("compiled") == pytest.approx(train("eager"), 1e-12)
