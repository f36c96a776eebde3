import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import ALL_OPS, EDGES, arity, call, eager, random_program
from scipy import optimize

import nanobrain as nb

RNG = np.random.default_rng(0)


def assert_like_eager(f, points, rtol=1e-12, atol=1e-13, precision="float64"):
    values, gradients = nb.compile(f, precision=precision).value_and_grad(points)
    expected = np.array([[value, *gradient] for value, gradient in (eager(f, point) for point in points)])
    np.testing.assert_allclose(np.column_stack([values, gradients]), expected, rtol, atol)


@pytest.mark.parametrize("op", ALL_OPS, ids=repr)
def test_every_op_agrees_with_the_eager_engine_on_edge_values(op):
    points = list(itertools.product(EDGES, repeat=arity(op)))
    assert_like_eager(
        lambda x: call(op, list(x)),
        points[:: 1 if len(points) < 5000 else 37],
        atol=1e-300 if arity(op) < 4 and op.name not in ("tanh", "sigmoid") else 1e-15,
    )


@pytest.mark.parametrize("exponent", [-8, -2, -1.5, -0.5, 0, 0.5, 1, 2, 2.5, 3, 7, 0.3, 20])
def test_constant_powers_agree_on_edge_values(exponent):
    assert_like_eager(lambda x: x[0] ** exponent, [[x] for x in EDGES], atol=1e-300)


@pytest.mark.parametrize("seed", range(60))
def test_generated_programs_agree_with_the_eager_engine(seed):
    points = np.random.default_rng(seed).normal(size=(1 + seed % 20, 3))
    assert_like_eager(random_program(seed), points)
    assert_like_eager(random_program(seed), points, 1e-3, 1e-3, "float32")
    short = random_program(seed, 5)
    assert_like_eager(lambda x: nb.grad(short(x), x[0]), points, 1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_generated_programs_agree_on_edge_values(seed):
    points = np.random.default_rng(seed).choice([0, 1, -1, 0.5, 2, -3, math.inf, -math.inf, math.nan], (40, 3))
    program = random_program(seed, 4, tame=False, without=("cross_entropy", "softmax"))  # for those, see the next test
    assert_like_eager(program, points, 1e-9, 1e-12)


@pytest.mark.xfail(strict=True, reason="compiled, they are spelled out, and an infinite gradient gives inf − inf")
@pytest.mark.parametrize("f", [lambda x: nb.cross_entropy(x, 0), lambda x: 1 - nb.softmax(x)[0]])
def test_an_infinite_gradient_stops_at_a_saturated_softmax(f):
    assert_like_eager(lambda x: nb.sqrt(f(x)), [[0, -math.inf]])


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh", "sin", "cos"])
def test_vector_functions_are_good_to_a_few_units_in_the_last_place(name, precision):
    tiny, huge = np.log10([np.finfo(precision).smallest_subnormal, np.finfo(precision).max / 2])
    x = np.concatenate([RNG.uniform(-2, 2, 20_000), RNG.uniform(-750, 750, 20_000), np.arange(2000) * np.pi / 2])
    x = np.concatenate([x, 10 ** RNG.uniform(tiny, huge, 20_000) * RNG.choice([-1, 1], 20_000)]).astype(precision)
    got = nb.compile(lambda v: getattr(nb, name)(v[0]), precision=precision)(x[:, None])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(float)).astype(precision)
    np.testing.assert_allclose(got, expected, 4 * np.finfo(precision).eps, 2 * np.finfo(precision).smallest_subnormal)


@pytest.mark.parametrize(("log", "base"), [(nb.log2, 2), (nb.log10, 10)])
def test_the_logarithm_of_a_power_is_exact(log, base):
    assert nb.compile(lambda x: log(x[0]))([[float(base**k)] for k in range(23)]).tolist() == list(range(23))


@pytest.mark.parametrize(("n", "k"), [(2, 9), (9, 2), (11, 11)])
@pytest.mark.parametrize("count", [1, 5])
def test_jacobians_follow_the_formula(n, k, count):
    W, x = RNG.normal(size=(k, n)), RNG.normal(size=(count, n))
    got = nb.compile(lambda v: nb.tanh(W @ v + v[0] + 1)).jacobian(x)
    np.testing.assert_allclose(
        got, (1 - np.tanh(x @ W.T + x[:, :1] + 1) ** 2)[:, :, None] * (W + np.eye(n)[0]), atol=1e-14
    )


def rosenbrock(x):
    return sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def test_grad_inside_gives_hessians():
    x = RNG.normal(size=5)
    np.testing.assert_allclose(nb.compile(lambda v: nb.grad(rosenbrock(v), v)).jacobian(x), optimize.rosen_hess(x))


def test_it_plugs_into_scipy():
    assert optimize.minimize(nb.compile(rosenbrock).value_and_grad, [-1, 1, 0], jac=True).x == pytest.approx(
        1, abs=1e-5
    )
    t = np.linspace(0, 1, 30)
    residuals = nb.compile(lambda p: p[0] * nb.exp(p[1] * t) - 2 * np.exp(-3 * t))
    assert optimize.least_squares(residuals, [1, 0], residuals.jacobian).x == pytest.approx([2, -3])


def test_each_call_sees_the_present_leaves_and_plain_numbers():
    w, k = nb.Value(2), 10
    f = nb.compile(lambda x: w * x[0] + k)
    assert f([1]) == 12
    w.data = 5
    assert f([1]) == 15
    k = 1000
    assert f([1]) == 1005


def test_a_zero_weight_blocks_an_infinite_gradient_in_a_matrix_product():
    W = np.vectorize(nb.Value)(np.eye(4))
    for points in ([[0, 1, 4, 9]], [[0, 1, 4, 9]] * 3):
        assert nb.compile(lambda x: nb.sqrt(W @ x).sum()).value_and_grad(points)[1][0].tolist() == [
            math.inf,
            0.5,
            0.25,
            1 / 6,
        ]


@pytest.mark.parametrize(
    "layer",
    [
        lambda W, x: W @ x,
        lambda W, x: [nb.dot(x, ws) for ws in W],
        lambda W, x: [1 + sum(v * w for w, v in zip(ws, x, strict=True)) + x[0] for ws in W],
    ],
)
def test_printing_shows_that_hand_written_layers_became_one_product(layer):
    W = np.vectorize(nb.Value)(RNG.normal(size=(5, 6)))
    f = nb.compile(lambda x: layer(W, x))
    np.testing.assert_allclose(f(np.arange(6)), [v.data for v in layer(W, np.arange(6.0))])
    forward = str(f).partition("backward")[0]
    assert (forward.count("W1 @ x"), forward.count("·")) == (1, 0)


def test_a_vector_may_mix_inputs_and_weights():
    w = [nb.Value(i) for i in range(9)]
    f = nb.compile(lambda x: [nb.dot(w[:3], x), *(np.array([w[2], x[0]]) ** 2)])
    assert f([[1, 2, 3], [4, 5, 6]]).tolist() == [[8, 4, 1], [17, 4, 16]]


def test_threads_may_share_a_compiled_function():
    f, batches = nb.compile(rosenbrock), [RNG.normal(size=(n, 4)) for n in (1, 30_000, 77, 30_000) * 5]
    with ThreadPoolExecutor(3) as pool:
        for got, x in zip(pool.map(f, batches), batches, strict=True):
            np.testing.assert_allclose(got, optimize.rosen(x.T))


@pytest.mark.parametrize("x", [1.0, [], ["a"], [[[1.0]]], [nb.Value(1)]])
def test_a_bad_point_is_refused(x):
    with pytest.raises(ValueError, match="plain numbers"):
        nb.compile(sum)(x)


def test_a_new_op_takes_one_declaration():
    cube = nb.Op("cube", lambda x: x * x * x, lambda out, x: 3 * x * x)
    straight_through = nb.Op("step", lambda x: x > 0, lambda out, x: 1.0)
    assert nb.compile(lambda x: cube(x[0]) + straight_through(x[0])).value_and_grad([2]) == (9, [13])


@pytest.mark.parametrize("value", [math.erf, lambda x: x if x > 0 else -x])
def test_an_op_that_cannot_be_compiled_says_so(value):
    odd = nb.Op("odd", value, lambda out, x: 1.0)
    with pytest.raises(nb.NotReplayable, match="op odd"):
        nb.compile(lambda x: odd(x[0]))([1])
