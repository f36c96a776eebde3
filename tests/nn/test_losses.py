import math

import mpmath
import pytest

import nanobrain as nb


def test_mse_has_no_half_and_averages_sequences():
    assert nb.mse(3, 1).data == 4
    assert nb.mse([1, 2], [0, 0]).data == 2.5


@pytest.mark.parametrize(("prediction", "target"), [([[2], [6]], [2, 6]), ([1, 2], 1), ([1, 2], [1, 2, 3])])
def test_shapes_never_broadcast(prediction, target):
    with pytest.raises(ValueError, match="shape"):
        nb.mse(prediction, target)


@pytest.mark.parametrize("z", [-700, -40, -10.1, -9.9, 0.3, 9.9, 10.1, 40])
@pytest.mark.parametrize("y", [0, 0.25, 1])
def test_binary_cross_entropy_is_exact_at_any_logit(z, y):
    x = nb.Value(z)
    loss = nb.binary_cross_entropy(nb.sigmoid(x), y)
    loss.backward()
    with mpmath.workdps(400):
        p = mpmath.sigmoid(z)
        expected = [float(-y * mpmath.log(p) - (1 - y) * mpmath.log(1 - p)), float(p - y)]
    assert [loss.data, x.grad] == pytest.approx(expected, rel=1e-10, abs=0)


def test_short_of_saturation_the_gradient_flows_through_p():
    p = nb.sigmoid(nb.Value(0))
    nb.binary_cross_entropy(p, 1).backward()
    assert p.grad == -2


def test_a_certain_and_right_prediction_costs_nothing():
    assert [nb.binary_cross_entropy(p, p).data for p in (0, 1)] == [0, 0]


def test_cross_entropy_is_minus_log_softmax():
    assert nb.cross_entropy([1, 2, 3], 1).data == pytest.approx(math.log(math.e + math.e**2 + math.e**3) - 2)


@pytest.mark.parametrize("label", [-1, 0.5, 3, math.nan])
def test_a_bad_class_index_is_an_error_in_every_engine(label):
    for run in (
        lambda f, x: f(x),
        lambda f, x: nb.compile(f)([[1, 2, 3, 0], x]),
        lambda f, x: nb.compile(f).jacobian(x),
    ):
        with pytest.raises(ValueError, match="whole number from 0 to 2"):
            run(lambda x: nb.cross_entropy(x[:3], x[3]), [1, 2, 3, label])


@pytest.mark.parametrize(("p", "y"), [(1.5, 1), (-0.1, 0), (0.5, 2), (0.5, -1)])
def test_binary_cross_entropy_takes_only_probabilities(p, y):
    with pytest.raises(ValueError, match="from 0 to 1"):
        nb.binary_cross_entropy(p, y)
