import contextlib
import io
import re

import pytest

import nanobrain as nb


def printed(thing, encoding):
    with io.TextIOWrapper(io.BytesIO(), encoding, newline="\n") as stream, contextlib.redirect_stdout(stream):
        print(thing, end="", flush=True)
        return stream.buffer.getvalue().decode(encoding)


def derivation():
    neuron = nb.Neuron(2, seed=0)
    return nb.explain(nb.mse(neuron([2.0, -1.5]), 1.0).named("L"), neuron.w[0])


def listing():
    layer = nb.Layer(3, 3, "tanh", seed=0)
    f = nb.compile(lambda x: sum(layer(x[:3]) + layer(x[1:])))
    f([1, 2, 3, 4])
    return f


def divergence():
    neuron = nb.Neuron(1, "linear", seed=0)
    with pytest.raises(nb.DivergenceError) as caught:
        nb.fit(neuron, [[1.0]], [1.0], loss=lambda a, y: nb.log(-(a * a)), epochs=1)
    return caught.value


THINGS = {
    "weights": lambda: nb.MLP(2, [2, 1], seed=0).parameters(),
    "derivation": derivation,
    "derivation in a list": lambda: [derivation()],
    "fault": lambda: nb.find_nan(nb.log(nb.Value(-1.0).named("x₁"))),
    "report": lambda: nb.gradcheck(nb.Neuron(2, seed=0), [1.0, 2.0]),
    "listing": listing,
    "divergence": divergence,
}


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437", "cp932"])
@pytest.mark.parametrize("name", THINGS)
def test_our_symbols_are_spelled_out_and_never_escaped(name, encoding):
    text = printed(THINGS[name](), encoding)
    assert text
    assert not any(mark in text for mark in ("\\u", "\\x", "?"))


def test_a_derivation_reads_well_in_ascii():
    lines = printed(derivation(), "ascii").splitlines()
    assert lines[:2] == ["dL/dw1 = dL/da * da/dz * dz/dw1", "       = 2(a - y) * a(1 - a) * x1"]
    assert lines[5:7] == ["L = (a - y)^2 = 0.1044", "a = sigmoid(z) = 0.6769"]


def test_a_layers_number_does_not_look_like_a_power_and_the_signs_stay_in_line():
    w = nb.Value(3.0).named("w₁⁽²⁾")
    first, second, *_ = printed(nb.explain((nb.tanh(w) * 2).named("L"), w), "ascii").splitlines()
    assert first.startswith("dL/dw1[2] = ")
    assert second.index("=") == first.index("=")


@pytest.mark.parametrize(
    ("label", "encoding", "shown"),
    [("größe²", "cp1252", "größe²"), ("σ", "cp1252", r"\u03c3"), ("重み", "cp932", "重み"), ("w₁", "utf-8", "w₁")],
)
def test_a_label_is_kept_if_it_can_be_written_and_escaped_if_not(label, encoding, shown):
    x = nb.Value(1.0).named(label)
    assert printed(x, encoding) == f"Value(data=1.0, grad=0.0, label='{shown}')"
    assert x.label == label


@pytest.mark.parametrize("sizes", [[3, 1], [12, 12, 1], [2] * 12 + [1]])
def test_a_large_models_derivation_needs_no_escapes(sizes):
    model = nb.MLP(3, sizes, "tanh", "sigmoid", seed=0)
    text = printed(nb.explain(nb.mse(model([1.0, 2.0, 3.0]), 1.0), model.parameters()[0]), "ascii")
    assert not re.findall(r"\\[ux]\w+", text)
