import math
import re
from itertools import pairwise

import pytest
from programs import AWKWARD_LABELS, random_program

import nanobrain as nb


def test_a_neuron_reads_like_the_textbook():
    neuron = nb.Neuron(2)
    neuron.w[0].data, neuron.w[1].data, neuron.b.data = 0.5, 0, -1
    explanation = nb.explain(nb.mse(neuron([2, 3]), 1).named("L"), neuron.w[0])
    assert str(explanation).splitlines()[:4] == [
        "dL/dw₁ = dL/da · da/dz · dz/dw₁",
        "       = 2(a − y) · a(1 − a) · x₁",
        "       = (−1) · 0.25 · 2",
        "       = −0.5",
    ]
    assert r"\frac{dL}{dw_{1}} &= \frac{dL}{da} \cdot \frac{da}{dz}" in explanation.latex


def test_unnamed_nodes_get_names_and_factors_of_one_are_folded():
    w = nb.Value(0.5, label="w")
    text = str(nb.explain(nb.mse(nb.sigmoid(w * 2.0 - 1 + 0), 1.0), w))
    assert text.startswith("dL/dw = dL/da · da/dz · dz/dw\n")


def test_several_paths_are_summed():
    x = nb.Value(2, label="x")
    y = (nb.sin(x).named("s") * nb.exp(x).named("e")).named("y")
    assert str(nb.explain(y, x)).splitlines()[:2] == [
        "dy/dx = ∂y/∂s · ds/dx + ∂y/∂e · de/dx",
        "      = e · cos(x) + s · e",
    ]


@pytest.mark.parametrize("seed", range(40))
def test_the_value_and_the_printed_arithmetic_equal_backward(seed):
    xs = [nb.Value(x) for x in (0.3, -0.8, 1.1)]
    y = random_program(seed, length=1 + seed % 8)(xs)
    explanation = nb.explain(y, xs[0])
    y.backward()
    assert explanation.value == xs[0].grad
    lines = str(explanation).split("\nwhere")[0].replace("−", "-").replace("·", "*").splitlines()
    for line, following in pairwise(lines):
        if re.fullmatch(r" += [-+*()\d.e ]+", line) and re.fullmatch(r" += [-\d.e+]+", following):
            terms = [eval(term) for term in line.split("=")[1].split(" + ")]
            assert sum(terms) == pytest.approx(float(following.split("=")[1]), abs=3e-3 * sum(map(abs, terms)))


def test_very_many_paths_go_node_by_node():
    y = x = nb.Value(0.1)
    for _ in range(300):
        y = nb.sin(y) + nb.tanh(y)
    explanation = nb.explain(y, x)
    assert "one node at a time" in str(explanation)
    assert re.search(r"the steps to \d+ nodes are left out", str(explanation))
    assert len(str(explanation).splitlines()) < 50


def test_it_uses_the_forward_values_or_refuses():
    w = nb.Value(3, label="w")
    y = w * w
    w.data = 1
    assert nb.explain(y, w).value == 6
    with pytest.raises(ValueError, match="w was changed in the middle"):
        nb.explain(y * w, w)


def test_an_unrelated_value_has_derivative_zero():
    explanation = nb.explain(nb.Value(1) * 2, nb.Value(5))
    assert explanation.value == 0
    assert "No gradient flows" in str(explanation)


def test_it_says_where_a_nan_began():
    x = nb.Value(-1, label="x")
    assert "first gives nan at u₁: log(x = −1)" in str(nb.explain(nb.log(x) * 2, x))


def test_an_op_that_runs_on_floats_only_keeps_its_symbol():
    erf = nb.Op("erf", math.erf, lambda out, x: 2 / math.sqrt(math.pi) * math.exp(-x * x))
    x = nb.Value(0)
    assert str(nb.explain(erf(x), x)).startswith("dy/dx = 1.128")


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_stay_text(label):
    x = nb.Value(2, label=label)
    explanation = nb.explain(nb.sin(x) * 3, x)
    assert f"cos({label})" in str(explanation)
    unescaped = re.sub(r"\\[\\{}$%#_&]", "", explanation.latex)
    assert unescaped.count("{") == unescaped.count("}")
    assert not re.search(r"[$%#]|<[a-z/]", unescaped)
    assert all(row.count("&") == 1 for row in unescaped.splitlines()[1:-1])
    assert set(re.findall(r"\\([A-Za-z]+)", unescaped)) <= {
        "begin",
        "end",
        "frac",
        "cdot",
        "text",
        "left",
        "right",
        "backslash",
        "hat",
        "sim",
    }


def test_a_tiny_number_is_typeset_with_a_power_of_ten():
    x = nb.Value(1)
    assert r"-3 \times 10^{-7}" in nb.explain(x * -3e-7, x).latex


def logits():
    """Their softmax is 1/8, 2/8 and 5/8."""
    return [nb.Value(math.log(n), label=f"z{i}") for n, i in zip((1, 2, 5), "₁₂₃", strict=True)]


@pytest.mark.parametrize(
    ("f", "j", "formula", "number"),
    [
        (lambda z: nb.softmax(z)[1], 1, "dp₂/dz₂ = p₂(1 − p₂)", 3 / 16),
        (lambda z: nb.softmax(z)[1], 2, "dp₂/dz₃ = −p₂·p₃", -5 / 32),
        (lambda z: nb.log_softmax(z)[1], 1, "dy/dz₂ = 1 − p₂", 3 / 4),
        (lambda z: nb.log_softmax(z)[1], 0, "dy/dz₁ = −p₁", -1 / 8),
        (lambda z: nb.cross_entropy(z, 2), 2, "dL/dz₃ = p₃ − [y = 2]", -3 / 8),
        (nb.logsumexp, 2, "dy/dz₃ = p₃", 5 / 8),
    ],
)
def test_softmax_and_its_kin_have_their_textbook_slopes(f, j, formula, number):
    z = logits()
    y = f(z)
    z[0].data = 99  # which the probabilities must not follow
    explanation = nb.explain(y, z[j])
    lines = str(explanation).splitlines()
    assert (lines[0], explanation.value) == (formula, pytest.approx(number))
    assert f"p{'₁₂₃'[j]} = softmax(z₁, z₂, z₃)[{j}] = {(1, 2, 5)[j] / 8}" in lines


def test_a_probability_keeps_the_name_that_it_was_given():
    z = logits()
    cat, dog, _ = nb.softmax(z)
    assert "dog·cat" in str(nb.explain(nb.sin(cat.named("cat")) + nb.sin(dog.named("dog")), z[0]))


def test_a_second_derivative_is_written_as_a_sum_of_products():
    x = nb.Value(0.5, label="x")
    explanation = nb.explain(nb.grad(x * nb.sin(x), x).named("g"), x)
    assert explanation.value == pytest.approx(2 * math.cos(0.5) - 0.5 * math.sin(0.5))
    assert "g = sin(x) + x·u₁ = 0.9182\nu₁ = cos(x)" in str(explanation)


def test_the_derivative_of_a_power_has_a_plain_exponent():
    x = nb.Value(2, label="x")
    assert str(nb.explain(nb.grad(x**4, x), x)).splitlines()[1] == "      = 4 · 3·x²"


def test_in_a_notebook_each_path_has_its_own_row():
    x = nb.Value(2, label="x")
    rows = nb.explain(nb.sin(x) * nb.exp(x), x).latex.splitlines()[1:3]
    assert [row.count(r"\partial y") for row in rows] == [1, 1]


def test_an_mlp_is_explained_in_matrix_form():
    model = nb.MLP(2, [4, 8, 1], "tanh", seed=0)
    loss = nb.mse(model([1, 2]), 0)
    lines = str(nb.explain(loss, model.parameters()[0])).splitlines()
    loss.backward()
    deltas = lines[lines.index("δ⁽¹⁾ = (W⁽²⁾ᵀ δ⁽²⁾) ⊙ f′(z⁽¹⁾)") + 1].replace("−", "-").split("= ")[1]
    assert eval(deltas) == pytest.approx([neuron.b.grad for neuron in model.layers[0].neurons], rel=1e-3)


def test_a_skip_connection_goes_by_part_since_the_matrix_form_would_be_false():
    model = nb.MLP(2, [20, 20, 1], "tanh", seed=0)
    hidden = model.layers[0]([1, 2])
    text = str(nb.explain(model.layers[2](model.layers[1](hidden))[0] + hidden[0], model.parameters()[0]))
    assert "δ" not in text
    assert "    layers.2: 1\n" in text


def test_a_long_sum_shows_its_largest_terms_and_accounts_for_the_rest():
    x = nb.Value(1, label="x")
    text = str(nb.explain(sum((x * k).named(f"t{k}") for k in range(2, 1001)), x))
    assert "1 · 1000 + 1 · 999 + 1 · 998 + 4.975e+5" in text
    assert "996 smaller terms" in text
    assert len(text.splitlines()) < 60


def test_a_normal_draw_is_a_given_number():
    x, noise = nb.Value(2, label="x"), nb.normal()
    text = str(nb.explain(x * noise, x))
    assert (text.splitlines()[0], "normal" in text) == ("dy/dx = u₁", False)


def test_nodes_that_share_a_name_are_numbered_and_it_says_so():
    w = nb.Value(2, label="w")
    explanation = nb.explain(w * nb.Value(1, label="x₁") + w * nb.Value(0, label="x₁"), w)
    assert str(explanation).endswith("Nodes that share a name are numbered in order, as in x₁[2].")
    assert "x_{1}[2]" in explanation.latex
