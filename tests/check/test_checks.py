import math
import random

import numpy as np
import pytest
from programs import random_program

import nanobrain as nb
from nanobrain.core import ops
from nanobrain.nn.layers import ACTIVATIONS


@pytest.mark.parametrize("seed", range(40))
def test_automatic_gradients_equal_the_closed_forms(seed):
    rng = random.Random(seed)
    n, sizes = rng.randint(1, 5), [rng.randint(1, 5) for _ in range(rng.randint(1, 4))]
    hidden, output = rng.choices(list(ACTIVATIONS), k=2)
    x = [rng.gauss(0, 1) for _ in range(n)]
    for model, y in (
        (nb.Neuron(n, hidden, seed=seed), 0.3),
        (nb.MLP(n, sizes, hidden, output, seed=seed), [0.3] * sizes[-1]),
    ):
        for p in model.parameters():
            p.data += rng.gauss(0, 0.2)
        report = nb.check_closed_form(model, x, y)
        assert report.ok
        assert report.max_error < 1e-12


def test_a_neurons_table_shows_the_three_factors_and_leaves_grad_alone():
    neuron = nb.Neuron(1)
    neuron.w[0].data, neuron.b.data, neuron.b.grad = 0.5, -1, 7.0
    heading, first, *_ = map(str.split, str(nb.check_closed_form(neuron, [2], 1)).splitlines())
    assert (heading[:3], first[:6]) == (["dL/da", "da/dz", "dz/dw"], ["w[0]", "-1", "0.25", "2", "-0.5", "-0.5"])
    assert neuron.b.grad == 7


@pytest.mark.parametrize(
    "slope", [lambda out, x: out * (1 + out), lambda out, x: out * (1 - out) * 1.0001, lambda out, x: math.nan]
)
def test_a_planted_wrong_derivative_fails_both_checks(monkeypatch, slope):
    monkeypatch.setattr(ops.sigmoid, "slopes", slope)
    assert not nb.check_closed_form(nb.Neuron(2, seed=0), [1, 2], 0).ok
    assert not nb.check_closed_form(nb.MLP(2, [3, 1], "sigmoid", seed=0), [1, 2], 0).ok
    assert "WRONG" in str(nb.gradcheck(nb.sigmoid, 0.3))


@pytest.mark.parametrize("seed", range(25))
def test_gradcheck_passes_generated_programs(seed):
    assert nb.gradcheck(random_program(seed, without=["detach", "peak", "normal"]), [0.3, -0.8, 1.1]).ok


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (nb.log, 1e-12),
        (nb.log, 1e12),
        (nb.exp, 1e-12),
        (nb.exp, 300),
        (nb.sin, 1e5),
        (nb.relu, 1e-7),
        (lambda x: x * x, 0),
        (lambda x: x + 1e6, 1),
    ],
)
def test_the_step_suits_the_input(f, x):
    report = nb.gradcheck(f, x)
    assert report.ok
    assert "kink" not in str(report)


@pytest.mark.parametrize(
    "f", [nb.relu, abs, lambda x: nb.maximum(nb.exp(x), 1 - x), lambda x: nb.relu(x) + 100 + nb.sin(x)]
)
def test_a_kink_is_reported_as_a_kink(f):
    report = nb.gradcheck(f, 0)
    assert report.ok
    assert "kink" in str(report)


def test_nan_is_never_ok():
    report = nb.gradcheck(lambda x: x[0] + nb.log(x[1]), [1, -1])
    assert not report.ok
    assert math.isnan(report.max_error)


def test_gradcheck_takes_a_models_parameters_and_restores_them():
    model = nb.MLP(2, [3, 1], lambda z: z * nb.sigmoid(z), seed=0)
    before = repr(model.parameters())
    assert nb.gradcheck(lambda _: nb.mse(model([1, 2]), 0), model.parameters()).ok
    assert repr(model.parameters()) == before


S = 1 / (1 + math.exp(-2.1))  # σ(3w) at w = 0.7


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (2 * (S - 1) * S * (1 - S) * 3 + math.cos(0.7), "All agree"),
        (-(2 * (S - 1) * S * (1 - S) * 3 + math.cos(0.7)), "wrong sign"),
        (round(2 * (S - 1) * S * (1 - S) * 3 + math.cos(0.7), 3), "was a number rounded"),
        (2 * (S - 1) * 3 + math.cos(0.7), "missing the local derivative of σ(3·w) by 3·w: 0.09719"),
        (2 * (S - 1) * S * (1 - S) * 3, "missing a path from w to sin(w)"),
        (0, "your answer is 0, but the gradient is not"),
        (1e-40, "your answer is nearly 0"),
        (123.456, "go through the chain rule link by link"),
    ],
)
def test_a_students_slip_is_named(answer, words):
    report = nb.gradcheck(lambda w: (nb.sigmoid(3 * w) - 1) ** 2 + nb.sin(w), 0.7, expected=lambda w: answer)
    assert words in " ".join(str(report).split())
    assert report.ok == (words == "All agree")


@pytest.mark.parametrize(
    ("f", "at", "names"),
    [
        (lambda w: w * w, 1, ["w"]),
        (lambda k: k[0] * k[1], [1, 2], ["k[0]", "k[1]"]),
        (lambda k: k[0] * k[1], [nb.Value(1, label="gain"), 2], ["gain", "k[1]"]),
        (lambda *args: args[0], 1, ["x"]),
        (nb.sin, 1, ["x"]),
        (nb.Neuron(1, seed=0), [1], ["x[0]"]),
    ],
)
def test_an_input_is_named_as_the_function_names_it(f, at, names):
    assert [entry.name for entry in nb.gradcheck(f, at).entries] == names


@pytest.mark.parametrize("answer", [None, [None]])
def test_an_answer_with_no_return_is_told_so(answer):
    with pytest.raises(TypeError, match="lack a return"):
        nb.gradcheck(nb.sin, 1, expected=lambda x: answer)


def notes(f, at, expected):
    return [entry.note for entry in nb.gradcheck(f, at, expected).entries]


def test_a_forgotten_inner_derivative_is_named():
    [note] = notes(lambda x: nb.sin(x * x + 2 * x), 0.7, lambda x: math.cos(x * x + 2 * x))
    assert note == "your answer is missing the inner derivative, of x² + 2·x by x: 3.4"


def test_a_forgotten_slope_of_a_long_formula_is_named_by_its_function():
    row = np.array([1.0, -2.0, 0.5])
    found = notes(lambda w: nb.tanh(row @ w), [0.1, 0.2, 0.3], lambda w: row)
    slope = 1 - math.tanh(-0.15) ** 2
    assert all(f"missing the local derivative of tanh(u) by u: {slope:.4g}" in note for note in found)


def test_a_note_speaks_of_your_answer_in_formulas_and_fits_a_notebook():
    text = str(nb.gradcheck(lambda x: nb.sin(3 * x), 0.5, lambda x: math.cos(3 * x)))
    assert "x: your answer is missing the local derivative of 3·x by x: 3;" in text
    assert "expected" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_note_uses_labels_as_typed_and_the_name_of_the_row():
    [note] = notes(lambda w: w * nb.sin(w).named("{sin w}"), nb.Value(2), lambda w: math.sin(w.data))
    assert note == "your answer is missing a path from w to {sin w}"


def test_an_answer_that_counts_one_use_of_many_is_told_so():
    [note] = notes(lambda x: nb.sin(x) + nb.exp(x) + x**3, 0.5, math.exp)
    assert note == "your answer counts only one of the 3 uses of x, in exp(x)"


def test_a_small_omission_is_not_taken_for_rounding():
    [note] = notes(lambda x: nb.tanh(x), 0.02, lambda x: 1)
    assert "missing the local derivative of tanh(x) by x" in note


@pytest.mark.parametrize("at", [0.7, 0, nb.Value(0.7)])
def test_a_factor_in_one_row_is_named_if_it_holds_at_a_second_point(at):
    before = repr(at)
    assert notes(nb.exp, at, lambda x: nb.exp(x) / 2) == [
        "your answer is off by a factor: it is 1/2 times the gradient"
    ]
    assert repr(at) == before


@pytest.mark.parametrize("kind", [list, tuple, np.array])
def test_a_factor_in_one_row_of_several_is_named(kind):
    first, second = notes(lambda x: x[0] * x[1], kind([2, 3]), lambda x: [x[1], -5 * x[0]])
    assert (first, second) == ("", "your answer is off by a factor: it is −5 times the gradient")


@pytest.mark.parametrize(
    ("f", "at", "answer"),
    [
        (lambda x: x**3, 2, lambda x: 3 * x**3),  # twice the gradient, but only at 2
        (lambda x: x**3, 2, lambda x: {2: 24}[x]),  # no answer at any other point
        (lambda x: x[0] / x[1], [3, 2], lambda x: [1 / x[1], -(x[0] ** 2) / x[1] ** 3]),  # x[0]/x[1] times too much
        (lambda x: x[0] * x[1], [5, 2], lambda x: x),  # 5/2 times in one row, and 2/5 in the other
    ],
)
def test_a_factor_that_is_a_coincidence_is_not_named(f, at, answer):
    report = nb.gradcheck(f, at, answer)
    assert not report.ok
    assert "factor" not in str(report)


def test_a_factor_that_all_rows_share_is_named_though_it_is_no_fraction():
    found = notes(lambda x: x[0] * x[1], [5, 2], lambda x: [0.4576 * x[1], 0.4576 * x[0]])
    assert found == ["your answer is off by a factor: it is 0.4576 times the gradient"] * 2


def test_a_transposed_answer_is_told_so():
    def f(w):
        return np.array([1, 10]) @ np.reshape(w, (2, 3)) @ np.array([1, 2, 3])

    assert nb.gradcheck(f, [0.5] * 6, lambda w: [[1, 2, 3], [10, 20, 30]]).ok
    found = notes(f, [0.5] * 6, lambda w: [[1, 10], [2, 20], [3, 30]])
    assert found == ["", *["your answer is transposed: swap its rows and its columns"] * 4, ""]


def test_rows_with_one_note_share_it():
    text = str(nb.gradcheck(lambda w: w[0] * w[1], [1, 2], lambda w: [0, 0]))
    assert text.count("WRONG") == 2
    assert "w[0], w[1]: your answer is 0, but the gradient is not" in text.splitlines()


def test_find_nan_names_the_op_and_operands():
    x = nb.Value(-1, label="x")
    fault = nb.find_nan(nb.exp(bad := nb.log(x)) + 1)
    assert (fault.node, fault.phase) == (bad, "forward")
    assert "log(x = −1)" in str(fault)
    fault = nb.find_nan((root := nb.sqrt((x + 1).named("h"))) * 2)
    assert (fault.node, fault.phase) == (root, "backward")
    assert "sqrt(h = 0) has slope inf" in str(fault)


def test_find_nan_ignores_a_dropped_branch():
    x = nb.Value(-1)
    assert nb.find_nan(nb.where(x > 0, nb.sqrt(x), x)) is None


def test_an_infinite_plain_number_is_a_fault_only_where_it_spoils_a_node():
    x = nb.Value(2, label="x")
    assert nb.find_nan(nb.softmax([x, 1])[0]) is None
    assert nb.find_nan(nb.minimum(x, math.inf)) is None
    assert "mul(x = 2, inf)" in str(nb.find_nan(x * math.inf + 1))
