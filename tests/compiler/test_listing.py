"""Scalar code becomes a short program in matrix form, and printing shows it."""

import cProfile
import pstats
import re

import numpy as np
import pytest
from programs import leaves

import nanobrain as nb


def passes(f, n):
    """The forward and the backward steps of f's program for n inputs, each as its shape and its text."""
    compiled = nb.compile(f)
    compiled(np.ones(n))
    return [re.findall(r"^ +([\d×]+)  (.*)", part, re.M) for part in str(compiled).split("backward")]


def shapes(steps, word):
    return [shape for shape, text in steps if word in text]


def test_an_mlp_is_about_a_dozen_lines_with_shapes_and_the_parameters_names():
    model = nb.MLP(20, [30, 10], "tanh", seed=0)
    forward, backward = passes(model, 20)
    assert [text for _, text in forward] == ["x = input", "h1 = W1 @ x + b1", "h2 = tanh(h1)", "y = W2 @ h2 + b2"]
    assert len(backward) <= 7
    assert {("30×20", "dW1 += dh1 @ xᵀ"), ("10×30", "dW2 += dy @ h2ᵀ"), ("30", "dh2 = W2ᵀ @ dy")} <= set(backward)
    (f := nb.compile(model))(np.ones(20))
    assert {"W1 is layers[0].neurons[0:30].w[0:20]", "b2 is layers[1].neurons[0:10].b"} <= set(str(f).splitlines())


def test_all_uses_of_one_matrix_make_one_product():
    W = leaves(0, 4, 3)
    forward, backward = passes(lambda x: sum(nb.tanh(W @ x[i : i + 3]).sum() for i in range(7)), 9)
    assert (shapes(forward, "@"), shapes(backward, "@")) == (["4×7"], ["4×3"])


def test_a_gather_has_the_shape_of_the_product_that_reads_it_and_a_sum_shows_no_zero():
    W = leaves(0, 4, 3)
    forward, backward = passes(lambda x: sum(sum(nb.tanh(W @ x[i : i + 3])) for i in range(7)), 9)
    assert shapes(forward, "gather(x)") == ["3×7"]
    assert shapes(backward, "gather(")[-1] == "4×7"
    assert not [text for _, text in forward if re.search(r"\b0\)", text)]


def test_a_lone_bias_gets_a_symbol_like_any_other():
    (f := nb.compile(nb.MLP(2, [3, 1], seed=0)))([1, 2])
    assert "db2 += sum(dy)" in str(f)
    assert "b2 is layers[1].neurons[0].b" in str(f).splitlines()


def test_weights_with_no_labels_are_known_by_their_numbers_and_kept_apart():
    A, B = (np.array([[nb.Value(i - j) for j in range(3)] for i in range(3)]) for _ in "AB")
    gain = nb.Value(0.5)
    (f := nb.compile(lambda x: gain * (B @ nb.tanh(A @ x))))([1, 2, 3])
    assert str(f).splitlines()[-3:] == [
        "W1 is 9 Values with no label: 0, −1, −2, …",
        "W2 is 9 Values with no label: 0, −1, −2, …",
        "b1 is a Value with no label: 0.5",
    ]


def test_a_recurrent_matrix_takes_a_product_for_each_turn_but_one_for_its_gradient():
    W = leaves(0, 5, 5)
    forward, backward = passes(lambda x: nb.tanh(W @ nb.tanh(W @ nb.tanh(W @ x))), 5)
    assert (shapes(forward, "@"), shapes(backward, "dW1")) == (["5"] * 3, ["5×5"])


def test_the_dots_of_attention_are_one_step_for_the_scores_and_one_for_the_mixture():
    Q, K, V = leaves(0, 3, 4, 4)

    def attention(x):
        qs, ks, vs = ([M @ token for token in x.reshape(6, 4)] for M in (Q, K, V))
        return [[nb.dot(nb.softmax([nb.dot(q, k) for k in ks]), column) for column in np.transpose(vs)] for q in qs]

    assert shapes(passes(attention, 24)[0], "dots(") == ["36", "24"]


def test_grad_keeps_matrix_form():
    def steps(width):
        model = nb.MLP(3, [width, width, 1], "tanh", seed=0)
        return passes(lambda x: nb.grad(nb.grad(model(x), x[0]), x[0]), 3)

    narrow, wide = steps(12), steps(24)
    assert list(map(len, narrow)) == list(map(len, wide))
    assert max(int(shape) for shape, _ in wide[0] + wide[1] if "×" not in shape) < 24 * 24 / 4
    assert "24×24" in shapes(wide[1], "+=")


def test_an_l1_penalty_keeps_matrix_form_and_is_not_repeated_for_each_sample():
    model = nb.MLP(8, [16, 4], "tanh", seed=0)
    plain = passes(lambda x: sum(model(x)), 8)
    penalised = passes(lambda x: sum(model(x)) + 0.01 * sum(abs(p) for p in model.parameters()), 8)
    assert [sorted(shapes(steps, "@")) for steps in penalised] == [sorted(shapes(steps, "@")) for steps in plain]
    assert shapes(penalised[0], "abs(") == [str(len(model.parameters()))]
    assert set(shapes(penalised[0], "for each sample")) <= {"1"}


@pytest.mark.parametrize("f", [nb.softmax, nb.log_softmax, lambda z: nb.cross_entropy(z, 1)])
def test_softmax_takes_no_more_steps_for_more_classes_and_compiles_in_linear_time(f):
    def cost(k):
        with cProfile.Profile() as profile:
            steps = sum(map(len, passes(f, k)))
        return steps, pstats.Stats(profile).total_calls

    passes(f, 100)  # the kernels are built once
    (few_steps, few_calls), (many_steps, many_calls) = cost(100), cost(800)
    assert many_steps == few_steps < 25
    assert many_calls < 10 * few_calls
