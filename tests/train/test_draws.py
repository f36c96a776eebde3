"""`uniform`, `normal` and `dropout`. Each bound is five standard errors."""

import random

import numpy as np
import pytest
from programs import leaves
from scipy import stats

import nanobrain as nb

ENGINES = ["eager", "compiled"]
N = 40_000


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def draws(draw, places, rows=N, **settings):
    return nb.predict(lambda x: [draw() for _ in range(places)], np.zeros(rows), **{"engine": "compiled"} | settings)


def assert_independent(a, b):
    """Pearson's χ², over an 8 × 8 grid."""
    counts = np.histogram2d(a.ravel(), b.ravel(), 8, [[0, 1], [0, 1]])[0]
    assert stats.chisquare(counts.ravel()).pvalue > 1e-5


@pytest.mark.parametrize(("draw", "law"), [(nb.uniform, stats.uniform), (nb.normal, stats.norm)])
def test_draws_have_the_moments_and_the_distribution_of_their_law(draw, law):
    x = draws(draw, 5).ravel()
    for k in range(1, 5):
        assert abs(np.mean(x**k) - law.moment(k)) < 5 * ((law.moment(2 * k) - law.moment(k) ** 2) / len(x)) ** 0.5
    assert stats.kstest(x, law.cdf).pvalue > 1e-5


@pytest.mark.parametrize("lag", [1, 2, 16])
def test_draws_are_independent_between_rows_and_between_places(lag):
    u = draws(nb.uniform, 17)
    assert_independent(u[:-lag], u[lag:])
    assert_independent(u[:, :-lag], u[:, lag:])
    assert_independent(u[:-lag, lag:], u[lag:, :-lag])


def test_draws_are_independent_between_steps_and_between_seeds():
    def by_step(seed, row):
        """With one row that counts, each epoch's loss is one draw."""
        w = nb.Value(0)
        history = nb.fit(
            lambda x: w + 2 * x[0] * nb.uniform(),
            np.eye(2)[row],
            None,
            optimizer=nb.SGD([w], 0),
            epochs=N,
            seed=seed,
            engine="compiled",
        )
        return np.array(history.loss)

    u, next_row, next_seed = by_step(0, 0), by_step(0, 1), by_step(1, 0)
    for other in (u, next_row, next_seed):
        assert_independent(u[1:], other[:-1])
    for other in (next_row, next_seed):
        assert_independent(u, other)


def test_outside_fit_the_draws_follow_random_seed_on_both_engines_and_precisions():
    def seeded_draws(seed, **settings):
        random.seed(seed)
        return [*draws(nb.uniform, 3, 21, **settings).ravel().tolist(), nb.normal().data]

    assert seeded_draws(1) == seeded_draws(1, engine="eager") == seeded_draws(1, precision="float32") != seeded_draws(2)


@pytest.mark.parametrize("batch_size", [1, 5, None])
def test_in_fit_both_engines_get_the_same_draws_from_its_seed(batch_size):
    X = np.random.default_rng(0).normal(size=(19, 4))

    def run(engine, seed):
        w = leaves(0, 4)

        def model(x):
            return (nb.dot(w, nb.dropout(x, 0.3)) + w[0] * nb.normal() - nb.uniform()) ** 2

        settings = {"epochs": 3, "batch_size": batch_size, "seed": seed, "engine": engine, "validation": (X, None)}
        history = nb.fit(model, X, None, optimizer=nb.SGD(w, 0.05), shuffle=False, **settings)
        return [*history.loss, *history.val_loss, *(v.data for v in w)]

    assert run("compiled", 1) == pytest.approx(run("eager", 1), rel=1e-11)
    assert run("compiled", 1) != pytest.approx(run("compiled", 2), rel=1e-3)


@pytest.mark.parametrize("p", [0, 0.25, 1])
def test_dropout_zeroes_a_share_and_scales_the_rest(p):
    y, slopes = nb.compile(lambda x: nb.dropout(x, p)[0]).value_and_grad(np.full((N, 1), 3))
    assert abs(np.mean(y == 0) - p) <= 5 * (p * (1 - p) / N) ** 0.5
    np.testing.assert_allclose(y[y != 0] * (1 - p), 3)
    np.testing.assert_allclose(3 * slopes[:, 0], y)


@pytest.mark.parametrize("engine", ENGINES)
def test_dropout_does_nothing_in_predict_and_in_validation(engine):
    w = nb.Value(1)

    def model(x):
        return w * nb.dropout(x, 0.5)[0]

    settings = {"optimizer": nb.SGD([w], 0), "epochs": 1, "seed": 0, "engine": engine}
    history = nb.fit(model, [3] * 9, [3] * 9, validation=([3] * 9, [3] * 9), **settings)
    assert (history.loss, history.val_loss) == ([9], [0])
    assert nb.predict(model, [1, 2, 3], engine=engine).tolist() == [1, 2, 3]


def test_all_of_a_jacobian_sees_one_set_of_draws():
    for jacobian in nb.compile(lambda x: [nb.uniform() * x.sum()] * 3).jacobian(np.ones((4, 3))):
        assert len(set(jacobian.ravel())) == 1


def test_a_draw_from_random_names_uniform_and_dropout():
    with pytest.warns(nb.EagerWarning, match=r"nb\.uniform.*nb\.dropout"):
        nb.predict(lambda x: x[0] * random.random(), [1, 2])


def test_draws_work_in_grad_gradcheck_explain_draw_and_steps():
    x, u, z = nb.Value(2, label="x"), nb.uniform(), nb.normal()
    kept = nb.dropout([x], 1e-9)[0]
    y, slope = kept * z + u * x, pytest.approx(z.data + u.data)
    assert (nb.grad(y, x).data, nb.explain(y, x).value) == (slope, slope)
    assert nb.gradcheck(lambda v: sum(nb.dropout(v * v, 0.5)) + nb.normal() * v[0], [1.0, 2.0, 3.0, 4.0]).ok
    for shown in (nb.draw(y).source, str(nb.steps(y).frames)):
        assert "dropout" in shown
        assert "normal" in shown
