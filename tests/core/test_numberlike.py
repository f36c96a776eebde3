"""A Value behaves as the plain number would, or raises an error that says what to write."""

import copy
import math
import statistics

import numpy as np
import pytest

import nanobrain as nb
from nanobrain import Value

engines = pytest.mark.parametrize("engine", ["eager", "compiled"])


@engines
def test_equality_in_arithmetic_compares_the_numbers(engine):
    outputs = nb.predict(lambda x: [nb.where(x[0] == x[1], 1, 0), x[0] != x[1]], [[3, 3], [3, 4]], engine=engine)
    assert outputs.tolist() == [[1, 0], [0, 1]]
    assert nb.where(Value(3) == Value(3), 1, 0).data == 1


@pytest.mark.filterwarnings("ignore::nanobrain.EagerWarning")
@pytest.mark.parametrize("engine", ["eager", "auto"])
class TestWrappedData:
    @pytest.mark.parametrize(
        "f", [lambda x: 5 if x[0] == x[1] else 7, lambda x: x.count(x[1]), lambda x: x[0] in [2], lambda x: len(x)]
    )
    def test_it_branches_as_plain_numbers_do(self, engine, f):
        rows = [[3, 3], [2, 3]]
        assert nb.predict(lambda x: f(x) * 1, rows, engine=engine).tolist() == [f(row) for row in rows]

    @pytest.mark.parametrize(
        "f", [lambda x: x[0] in {2}, lambda x: {0: 1, 2: 10}.get(x[0] * 1, 1), lambda x: len({*x})]
    )
    def test_a_lookup_is_an_error_and_never_a_miss(self, engine, f):
        with pytest.raises(TypeError, match=r"Look up v\.data"):
            nb.predict(f, [[2, 2]], engine=engine)
        with pytest.raises(TypeError, match=r"Look up v\.data"):
            nb.fit(nb.Neuron(1), [1], [2], loss=lambda a, y: a * f([y, y]), epochs=1, engine=engine)

    def test_a_branch_that_could_mean_two_things_is_an_error(self, engine):
        with pytest.raises(TypeError, match="`a is b`"):
            nb.predict(lambda x: 1 if 2 * x[0] == x[1] else 0, [[1, 2]], engine=engine)


@engines
def test_parameters_go_by_identity_inside_a_model_too(engine):
    a, b = Value(1), Value(1)
    assert nb.predict(lambda x: x[0] * (a in [b]) + 2 * (a in {a}), [1], engine=engine) == 2


def test_nodes_go_by_identity():
    x = Value(1)
    one, other = x * 2, x + 1
    assert (one in {other}, one in [other], one in [other, one]) == (False, False, True)


def test_a_step_that_would_only_rebind_is_an_error():
    p, total = Value(3), Value(0)
    total += p * p
    total += 1
    total.backward()
    with pytest.raises(TypeError, match=r"p\.data -= "):
        p -= 0.1 * p.grad
    assert (total.data, p.data) == (10, 3)


def test_a_value_can_carry_a_note_and_a_copy_keeps_it():
    p = Value(1)
    p.m = 0.5
    assert copy.deepcopy(p).m == 0.5


@pytest.mark.parametrize(
    ("use", "cure"),
    [
        (lambda v: round(v, 2), r"round\(v\.data"),
        (math.floor, r"round\(v\.data"),
        (lambda v: v % 2, r"v\.data % n"),
        (lambda v: 2 // v, r"v\.data // n"),
        (lambda v: statistics.mean([v, v]), r"sum\(vs\)"),
        (lambda v: [1, 2, 3][v], r"nb\.take"),
        (lambda v: nb.grad(v * v, 0.3), r"nb\.Value\(0\.3\)"),
    ],
)
def test_what_a_value_cannot_do_is_an_error_that_fits(use, cure):
    with pytest.raises(TypeError, match=cure):
        use(Value(2.567))


@engines
def test_numpy_works_where_clipping_mixes_in_plain_numbers(engine):
    def f(x):
        return np.log(np.clip(x, 0.01, 1)).sum()

    assert nb.predict(f, [[0, 0.5]], engine=engine) == pytest.approx(-5.298317366548036)
    assert nb.compile(f).value_and_grad([0, 0.5])[1].tolist() == [0, 2]
    assert [entry.numbers[0] for entry in nb.gradcheck(f, [0, 0.5]).entries] == [0, 2]


def test_a_rule_that_would_raise_on_floats_gives_what_values_give():
    reciprocal = nb.Op("reciprocal", lambda x: 1 / x, lambda out, x: -1 / x**2)
    (y := reciprocal(x := Value(0))).backward()
    assert (y.data, x.grad) == (math.inf, -math.inf)


@engines
@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.logaddexp(x[0], x[1]),
        lambda x: np.logaddexp(0, x),
        lambda x: np.hypot(x[0], x[1]),
        lambda x: np.hypot(1, x[0]),
        lambda x: np.hypot(x, 2),
        lambda x: np.fabs(x[0]),
        lambda x: np.clip(x[0], -1, 1),
        lambda x: np.maximum(x[0], 0),
        lambda x: np.float64(2) / x[1] - np.ones(2) * x[1],
    ],
)
def test_numpys_functions_give_what_they_give_for_numbers(engine, f):
    rows = np.array([[-3, 4], [0, 0.5], [1e200, -1e200]])
    np.testing.assert_allclose(nb.predict(f, rows, engine=engine), [f(row) for row in rows], 1e-14)


def test_hypot_has_the_gradient_of_a_length():
    x, y = Value(3), Value(-4)
    np.hypot(x, y).backward()
    assert (x.grad, y.grad) == pytest.approx((0.6, -0.8))


@pytest.mark.parametrize(
    "f", [nb.softmax, nb.log_softmax, nb.sigmoid, lambda z: nb.dropout(z, 0), lambda z: nb.take([z], 0)]
)
def test_a_list_that_a_function_returns_can_be_clipped_by_numpy(f):
    values = f([Value(-9), Value(0.5)])
    expected = np.log(np.clip([v.data for v in values], 0.01, 0.9))
    assert [v.data for v in np.log(np.clip(values, 0.01, 0.9))] == pytest.approx(expected)
