import math
import random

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
        ((2 * (S - 1) * S * (1 - S) * 3 + math.cos(0.7)) / 2, "constant factor: it is 1/2 times"),
        (2 * (S - 1) * 3 + math.cos(0.7), "missing the local derivative of sigmoid"),
        (2 * (S - 1) * S * (1 - S) * 3, "missing a path: from w through sin"),
        (0, "expected is 0, but the gradient is not"),
        (1e-40, "expected is nearly 0"),
        (123.456, "differs from both"),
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


def test_an_answer_with_no_return_is_told_so():
    with pytest.raises(TypeError, match="lack a return"):
        nb.gradcheck(nb.sin, 1, expected=lambda x: None)


def test_a_forgotten_inner_derivative_is_named():
    assert "inner add" in str(nb.gradcheck(lambda x: nb.sin(x * x + 2 * x), 0.7, lambda x: math.cos(x * x + 2 * x)))


def test_a_note_says_what_its_made_up_names_stand_for_and_fits_a_notebook():
    text = str(nb.gradcheck(lambda x: nb.sin(3 * x), 0.5, lambda x: math.cos(3 * x)))
    assert "du₁/dx = 3" in text
    assert "where u₁ = 3·x" in text
    assert max(map(len, text.splitlines())) <= 80


def test_rows_with_one_note_share_it():
    text = str(nb.gradcheck(lambda w: w[0] * w[1], [1, 2], lambda w: [0, 0]))
    assert text.count("WRONG") == 2
    assert "w[0], w[1]: expected is 0, but the gradient is not" in text.splitlines()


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
