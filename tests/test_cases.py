"""Cases that other libraries get wrong, on each engine that they can reach."""

import math
from math import inf, nan

import numpy as np
import pytest
from programs import eager

import nanobrain as nb
from nanobrain import Value


def by_grad(f, point):
    xs = [Value(x) for x in point]
    y = f(xs)
    return y.data, [g.data for g in nb.grad(y, xs)]


def compiled(f, point):
    value, gradient = nb.compile(f).value_and_grad(point)
    return value, gradient.tolist()


def second(f):
    return lambda x: nb.grad(f(x), x[0])


def polynomial(x):
    return 4 * x[0] ** 0 + 5 * x[0] ** 1 + 6 * x[0] ** 2


def branch(x):
    return nb.where(x[0] > 0, nb.sqrt(x[0]), x[0] * x[0])


TENTH = nb.Op("tenth", lambda x: x * np.float32(0.1), lambda out, x: 0.1)
CUBE_ROOT = nb.Op("cbrt", lambda x: nb.where(x > 0, x ** (1 / 3), -((-x) ** (1 / 3))), lambda out, x: out / x / 3)
INJECT = nb.Op("inject", lambda x: 0.0, lambda out, x: x)

CASES = {
    "shared node": (lambda x: (h := x[0] * x[0]) * (h + 1), [3], 90, [114]),
    "Value exponent": (lambda x: x[0] ** x[1], [3, 2], 9, [6, 9.887510598012987]),
    "negative base": (lambda x: x[0] ** 2, [-3], 9, [-6]),
    "negative base, Value exponent": (lambda x: x[0] ** x[1], [-3, 2], 9, [-6, nan]),
    "root of a negative": (lambda x: x[0] ** 0.5, [-4], nan, [nan]),
    "powers at zero": (polynomial, [0], 4, [5]),
    "powers at zero, again": (second(polynomial), [0], 5, [12]),
    "huge quotient": (lambda x: x[0] / x[1], [1e200, 1e200], 1, [1e-200, -1e-200]),
    "division by zero": (lambda x: 1 / x[0], [0], inf, [-inf]),
    "saturated tanh": (lambda x: nb.tanh(x[0]), [800], 1, [0]),
    "saturated sigmoid": (lambda x: nb.sigmoid(x[0]), [-800], 0, [0]),
    "overflow": (lambda x: nb.exp(x[0]), [800], inf, [inf]),
    "very wrong prediction": (lambda x: nb.binary_cross_entropy(nb.sigmoid(x[0]), 1), [-60], 60, [-1]),
    "very wrong the other way": (lambda x: nb.binary_cross_entropy(nb.sigmoid(x[0]), 0), [800], 800, [1]),
    "huge logits": (lambda x: nb.cross_entropy(x, 0), [1e17] * 3, math.log(3), [-2 / 3, 1 / 3, 1 / 3]),
    "distant logits": (lambda x: nb.cross_entropy(x, 0), [-1000, 1000], 2000, [-1, 1]),
    "masked logit": (lambda x: nb.cross_entropy(x, 0), [0, -inf, 0], math.log(2), [-0.5, 0, 0.5]),
    "log of softmax": (lambda x: -nb.log(nb.softmax(x)[0]), [0, 800], 800, [-1, 1]),
    "dL/dp of a sigmoid": (lambda x: nb.grad(-nb.log(p := nb.sigmoid(x[0])), p), [0], -2, [1]),
    "dL/dp of a softmax": (lambda x: nb.grad(-nb.log(p := nb.softmax(x)[0]), p), [0, 0], -2, [1, -1]),
    "sum of negative zeros": (lambda x: nb.arctan(1 / sum(-v for v in x)), [0, 0, 0], math.pi / 2, [0, 0, 0]),
    "sum of one negative zero": (lambda x: nb.sigmoid(1 / sum([-2 * x[0]])), [0], 1, [0]),
    "float32 in a rule": (lambda x: TENTH(x[0]), [123456789], 123456789 * float(np.float32(0.1)), [0.1]),
    "complex root in a rule": (lambda x: CUBE_ROOT(x[0]), [8], 2, [1 / 12]),
    "a slope with no value": (lambda x: INJECT(x[0] * 2) + x[1], [3, 1], 1, [12, 1]),
    "log_softmax": (lambda x: -nb.log_softmax(x)[0], [0, 800], 800, [-1, 1]),
    "log of sigmoid": (lambda x: nb.sigmoid(x[0]).log(), [-800], -800, [1]),
    "clip at its bounds": (lambda x: nb.clip(x[0], 0, 1) + nb.clip(x[1], 0, 1), [0, 2], 1, [1, 0]),
    "tie": (lambda x: nb.maximum(x[0], x[1]), [2, 2], 2, [0.5, 0.5]),
    "tie in minimum": (lambda x: nb.minimum(x[0], x[1]), [2, 2], 2, [0.5, 0.5]),
    "nan in maximum": (lambda x: nb.maximum(x[0], x[1]), [2, nan], nan, [0, 0]),
    "relu at 0": (lambda x: nb.relu(x[0]), [0], 0, [0]),
    "leaky_relu at 0": (lambda x: nb.leaky_relu(x[0]), [0], 0, [0.01]),
    "abs at 0": (lambda x: abs(x[0]), [0], 0, [0]),
    "relu of nan": (lambda x: nb.relu(x[0]), [nan], nan, [0]),
    "dropped branch": (branch, [-1], 1, [-2]),
    "dropped branch, again": (second(branch), [-1], -2, [2]),
    "dropped branch under a square": (second(lambda x: branch(x) ** 2), [-1], -4, [12]),
    "singular point": (lambda x: nb.sqrt(x[0]) ** 2, [0], 0, [0]),
    "root of a dead relu": (lambda x: nb.sqrt(nb.relu(x[0])), [-1], 0, [0]),
    "second derivative": (second(lambda x: x[0] ** 4), [2], 32, [48]),
    "gradient that is zero only here": (second(lambda x: nb.sin(x[0]) ** 2), [0], 0, [2]),
    "detach": (lambda x: x[0] * x[0].detach(), [3], 9, [3]),
}


@pytest.mark.parametrize("engine", [eager, by_grad, compiled])
@pytest.mark.parametrize("name", CASES)
def test_value_and_gradient(name, engine):
    f, point, value, gradient = CASES[name]
    got, got_gradient = engine(f, point)
    assert [got, *got_gradient] == pytest.approx([value, *gradient], rel=1e-14, abs=0, nan_ok=True)


@pytest.mark.parametrize("engine", [eager, compiled])
def test_a_number_divided_by_itself_is_exactly_one(engine):
    assert engine(lambda x: x[0] / x[1], [49, 49])[0] == 1


@pytest.mark.parametrize("engine", [eager, compiled])
def test_softmax_twice_is_an_error(engine):
    with pytest.raises(ValueError, match="pass the logits"):
        engine(lambda z: nb.cross_entropy(list(nb.softmax(z)), 0), [1, 2])


@pytest.mark.parametrize("engine", [eager, compiled])
@pytest.mark.parametrize("lose", [math.exp, float, int])
def test_losing_a_gradient_is_an_error_that_names_the_cure(engine, lose):
    with pytest.raises(TypeError, match=r"nb\.exp"):
        engine(lambda x: lose(x[0]), [1])


@pytest.mark.parametrize(
    "run", [lambda n, x: n(x), lambda n, x: nb.compile(n)(x), lambda n, x: nb.predict(n, [x], engine="compiled")]
)
@pytest.mark.parametrize("width", [2, 4])
def test_a_row_of_the_wrong_width_gives_both_widths(run, width):
    with pytest.raises(ValueError, match=f"3 inputs.* {width}"):
        run(nb.Neuron(3), [1.0] * width)


def test_a_narrow_layer_still_feeds_the_next():
    model = nb.MLP(3, [1, 2], seed=0)
    assert len(model([1, 2, 3])) == len(nb.compile(model)([1, 2, 3])) == 2


def test_one_seed_gives_the_same_bits_every_time():
    def gradients():
        model = nb.MLP(3, [8, 8, 1], "tanh", seed=5)
        sum(nb.mse(model([i, 1, -2]), 1) for i in range(4)).backward()
        return tuple(p.grad for p in model.parameters())

    assert len({gradients() for _ in range(20)}) == 1
