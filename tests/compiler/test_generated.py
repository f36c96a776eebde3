"""Programs that use their weights in every way give the numbers of the eager engine."""

import numpy as np
import pytest
from programs import Generated, share_out, weights

import nanobrain as nb

TOLERANCES = {"float64": 1e-9, "float32": 3e-3}
BATCHES = [1, 2, 3, 7, 8, 13, 16, 33, 49, 70, 261]


def close(got, expected, precision):
    tolerance = TOLERANCES[precision]
    np.testing.assert_allclose(got, expected, tolerance, tolerance * max(1, np.abs(expected).max()))


def setting(seed):
    """A model, three different points, which of them is in each row of a batch, and a precision."""
    rng = np.random.default_rng(seed)
    model = Generated(seed, depth=rng.integers(1, 7), widest=rng.choice([3, 5, 8, 9, 13, 17]))
    points = rng.normal(size=(3, rng.choice([2, 3, 6, 19])))
    return model, points, rng.integers(3, size=rng.choice(BATCHES)), "float32" if seed % 3 == 0 else "float64"


def by_backward(y, xs):
    for x in xs:
        x.grad = 0.0
    y.backward()
    return [x.grad for x in xs]


@pytest.mark.parametrize("seed", range(24))
def test_values_and_jacobians_are_the_eager_ones(seed, monkeypatch):
    share_out(monkeypatch, 1 + seed // 3 % 3)
    model, points, rows, precision = setting(seed)
    rows_of_values = [[nb.Value(v) for v in point] for point in points]
    outputs = [model(xs) for xs in rows_of_values]
    jacobians = np.array([[by_backward(y + 0, xs) for y in ys] for xs, ys in zip(rows_of_values, outputs, strict=True)])
    f, n = nb.compile(model, precision=precision), points.shape[1]
    close(f(points[rows]), np.array([[(y + nb.Value(0)).data for y in ys] for ys in outputs])[rows], precision)
    close(f.jacobian(points[rows]), jacobians[rows], precision)
    # Few outputs make it go backward, and many forward.
    kept = [0] if len(outputs[0]) >= n else [i % len(outputs[0]) for i in range(n)]
    other_way = nb.compile(lambda x: np.array(model(x))[kept], precision=precision)
    close(other_way.jacobian(points[rows]), jacobians[rows][:, kept], precision)


@pytest.mark.parametrize("seed", range(24, 60))
def test_gradients_by_the_weights_are_the_eager_ones(seed, monkeypatch):
    share_out(monkeypatch, 1 + seed // 3 % 3)
    model, points, rows, precision = setting(seed)
    everything = [*model.parameters(), *model._frozen.flat]
    mean = sum(model.loss([nb.Value(v) for v in point]) * np.mean(rows == i) for i, point in enumerate(points))
    expected = np.array(by_backward(mean, everything))
    close(nb.compile(model.loss, precision=precision).backward(points[rows]), mean.data, precision)
    close([p.grad for p in everything], 2 * expected, precision)


@pytest.mark.parametrize("seed", range(60, 84))
def test_training_takes_the_eager_steps(seed, monkeypatch):
    share_out(monkeypatch, 1 + seed // 3 % 3)
    results = []
    for engine in ("eager", "compiled"):
        model, points, _, precision = setting(seed)
        X = [*points, *(points[:2, 1:] if seed % 4 == 1 else -points[:2])]
        trained = model.parameters()[:: 1 if seed % 5 else 2]
        optimizer = nb.SGD(trained, 0.003) if seed % 2 else nb.SGD(trained, 0.003, 0.5, weight_decay=0.1, clip=2)
        settings = {"epochs": 2, "batch_size": [1, 2, 5][seed % 7 % 3], "seed": seed, "validation": (X[-2:], None)}
        history = nb.fit(model.loss, X, None, optimizer=optimizer, engine=engine, precision=precision, **settings)
        results.append([*history.loss, *history.val_loss, *weights(model), *(p.grad for p in trained)])
    close(results[1], results[0], precision)
