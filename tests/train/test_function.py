"""A compiled function in a loop of one's own, and in other processes."""

import math
import multiprocessing
import pickle

import joblib
import numpy as np
import pytest
from scipy import optimize

import nanobrain as nb


def test_backward_returns_the_mean_and_adds_its_gradient_to_the_leaves_that_are_used():
    w, unused = nb.Value(2), nb.Value(1)
    f = nb.compile(lambda x: w * w * sum(x))
    assert (f.backward([[1, 2], [3, 4]]), w.grad, unused.grad) == (20, 20, 0)
    w.data = 1
    assert (f.backward([[1], [1, 2, 3], [5], [4, 4]]), w.grad) == (5, 30)


def test_backward_needs_one_output():
    with pytest.raises(ValueError, match="one output, but f has 2"):
        nb.compile(lambda x: x).backward([[1, 2]])


@pytest.mark.parametrize("outputs", [1, 4])
def test_zero_times_infinity_in_a_product_of_grads_does_not_hide_behind_a_kink(outputs):
    W, b = np.eye(4), nb.Value(0)

    def f(x):
        """Σ 1 / (2√xᵢ), but for the first, which is infinite."""
        return sum(map(abs, nb.grad(nb.sqrt(W @ x).sum(), x)[1:])) + b

    jacobian = nb.compile(lambda x: [f(x)] * outputs).jacobian([0, 1, 4, 9])
    np.testing.assert_allclose(jacobian, [[0, -1 / 4, -1 / 32, -1 / 108]] * outputs)
    assert nb.compile(f).backward([[0, 1, 4, 9]]) == pytest.approx(1 / 2 + 1 / 4 + 1 / 6)


def test_a_pickle_keeps_the_weights_and_the_precision():
    neuron = nb.Neuron(2, "tanh", seed=0)
    (f := nb.compile(neuron, precision="float32"))([0, 0])
    got = pickle.loads(pickle.dumps(f))([[1, 0]])
    assert (got.dtype, got[0]) == (np.float32, pytest.approx(math.tanh(neuron.w[0].data)))


def test_joblibs_workers_take_a_compiled_lambda():
    w = nb.Value(3)
    (f := nb.compile(lambda x: w * x[0] ** 2))([0])
    assert joblib.Parallel(2)(joblib.delayed(f.value_and_grad)([x]) for x in (1, 2)) == [(3, [6]), (12, [12])]


def test_scipys_workers_take_a_compiled_model():
    neuron = nb.Neuron(1, nb.cosh, seed=0)
    neuron.w[0].data, neuron.b.data = 1, -0.5
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert optimize.brute(nb.compile(neuron), [(-1, 1)], Ns=5, finish=None, workers=pool.map) == 0.5
