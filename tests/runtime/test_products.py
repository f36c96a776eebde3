"""Matrix products past every tile, block and packing size, against NumPy's formulas."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import leaves, share_out

import nanobrain as nb
from nanobrain.runtime.target import processor

# (rows, columns, uses, batch). Tiles are 6, 4, 2 and 1 high; a block is 256 deep; 24 rows make packing worthwhile.
SIZES = [(1, 300, 1, 1), (8, 1, 1, 9), (7, 9, 3, 1), (14, 17, 2, 5), (23, 33, 1, 67), (25, 128, 1, 300)]
SIZES += [(29, 259, 1, 1), (31, 263, 1, 130), (270, 13, 5, 57), (3, 530, 2, 19), (5, 3, 9, 513), (10, 256, 1, 40)]


def numbers(values, name):
    return np.vectorize(lambda v: float(getattr(v, name)))(values)


def check(m, n, uses, batch, precision):
    """Σ sin(Wᵀ tanh(W x + b)), where x is each of several windows of a row."""
    W, b, X = leaves(m, m, n), leaves(n, m), np.random.default_rng(batch).normal(size=(batch, n + uses - 1)) / n**0.5
    rows, columns, biases = W.tolist(), W.T.tolist(), b.tolist()

    def f(x):
        hs = [[nb.tanh(nb.dot(ws, x[i : i + n]) + c) for ws, c in zip(rows, biases, strict=True)] for i in range(uses)]
        return sum(nb.sin(nb.dot(ws, h)) for h in hs for ws in columns)

    A, x = numbers(W, "data"), np.lib.stride_tricks.sliding_window_view(X, n, axis=1)
    h = np.tanh(x @ A.T + numbers(b, "data"))
    values, dy = np.sin(h @ A).sum(axis=(1, 2)), np.cos(h @ A)
    dz, dX = dy @ A.T * (1 - h**2), np.zeros_like(X)
    for i in range(uses):
        dX[:, i : i + n] += dz[:, i] @ A
    dW = np.tensordot(dz, x, [(0, 1), (0, 1)]) + np.tensordot(h, dy, [(0, 1), (0, 1)])

    compiled, tolerance = nb.compile(f, precision=precision), 1e-11 if precision == "float64" else 1e-3
    got = [*compiled.value_and_grad(X), compiled.backward(X), numbers(W, "grad"), numbers(b, "grad")]
    for ours, theirs in zip(got, [values, dX, values.mean(), dW / batch, dz.sum(axis=(0, 1)) / batch], strict=True):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance * max(1, np.abs(theirs).max()))


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("size", SIZES, ids=str)
def test_a_tied_layer_has_the_gradients_of_its_formula(size, precision, monkeypatch):
    share_out(monkeypatch, 1 + sum(size) % 3)
    check(*size, precision)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="it names x86 processors")
@pytest.mark.parametrize("name", ["x86-64", "haswell"])
def test_narrower_vectors_give_those_gradients_too(name):
    if name == "haswell" and not {"+avx2", "+fma"} <= set(processor().features.split(",")):
        pytest.skip("this processor cannot run AVX2")
    tests = Path(__file__).parents[1]
    folders = os.pathsep.join(map(str, [Path(nb.__file__).parents[1], tests, tests / "runtime", tests / "compiler"]))
    script = """
import pytest, test_generated, test_products
for i, size in enumerate(test_products.SIZES):
    test_products.check(*size, ["float64", "float32"][i % 2])
for seed in range(24, 33):
    test_generated.test_gradients_by_the_weights_are_the_eager_ones(seed, pytest.MonkeyPatch())
"""
    environment = os.environ | {"NANOBRAIN_CPU": name, "PYTHONPATH": folders}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
