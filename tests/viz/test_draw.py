import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from programs import AWKWARD_LABELS

import nanobrain as nb
from nanobrain.viz.heatmap import as_map


def render(picture):
    return ElementTree.fromstring(picture._svg())


def texts(picture):
    return [t.text.replace("\xa0", " ").strip() for t in render(picture).iterfind(".//{*}text")]


def neuron_loss():
    neuron = nb.Neuron(2, seed=0)
    return neuron, nb.mse(neuron([1, 0.5]), 1).named("L")


@pytest.mark.parametrize(
    ("name", "start"), [("g.png", b"\x89PNG"), ("g.PDF", b"%PDF"), ("g.svg", b"<?xml"), ("g.dot", b"digraph")]
)
def test_saving_writes_that_one_file_with_no_dot_on_the_path(tmp_path, monkeypatch, name, start):
    monkeypatch.setenv("PATH", "")
    nb.draw(neuron_loss()[1]).save(tmp_path / name)
    assert os.listdir(tmp_path) == [name]
    assert (tmp_path / name).read_bytes().startswith(start)


def test_without_graphviz_the_dot_is_still_written(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise ImportError('libglib is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(shutil, "which", lambda name: None)
    picture = nb.draw(nb.Value(1))
    with pytest.warns(RuntimeWarning, match="apt install graphviz"):
        picture.save(tmp_path / "g.svg")
    assert (tmp_path / "g.svg.dot").read_text("utf-8") == picture.source


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_labels_are_drawn_as_typed(label):
    assert set(label.split("\n")) <= set(texts(nb.draw(nb.Value(2, label=label) * 3)))


def test_a_square_has_two_edges_that_carry_the_local_derivative():
    x = nb.Value(3)
    assert len(re.findall(r'n0 -> n1 \[label=" 3 "', nb.draw(x * x).source)) == 2


def test_no_gradient_yet_differs_from_zero():
    y = nb.relu(nb.Value(-1)) * 1e-9
    assert texts(nb.draw(y)).count("none yet") == 3
    y.backward()
    assert "none yet" not in texts(nb.draw(y))
    assert "1e−9" in texts(nb.draw(y))


def test_it_shows_the_forward_values_after_a_step():
    w = nb.Value(3)
    y = w * 2
    w.data = 77
    assert "77" not in texts(nb.draw(y))


def test_a_neuron_is_legible_at_1000_pixels():
    _, loss = neuron_loss()
    loss.backward()
    assert 13 * 1000 / float(render(nb.draw(loss)).get("width").removesuffix("pt")) > 12  # pixels per 13 pt figure


def test_wrt_keeps_only_the_paths_from_one_value():
    neuron, loss = neuron_loss()
    shown = texts(nb.draw(loss, wrt=neuron.w[0], direction="TB"))
    assert {"w₁", "z", "L"} <= set(shown)
    assert not {"w₂", "b", "y"} & set(shown)


@pytest.mark.parametrize("direction", ["LR", "RL", "TB", "BT"])
def test_a_networks_loss_is_grouped_by_layer_and_neuron(direction):
    model = nb.MLP(2, [4, 4, 1], "tanh", seed=0)
    shown = texts(nb.draw(sum(nb.mse(model([i, 1]), 0) for i in range(10)), direction=direction))
    assert (shown.count("tanh"), shown.count("4 neurons"), shown.count("50 more nodes")) == (8, 2, 1)


def test_wide_layers_are_shortened():
    model = nb.MLP(784, [128, 10], seed=0)
    loss = nb.cross_entropy(model(np.ones(784)), 0)
    for picture in (nb.draw(model), nb.draw(loss)):
        assert {"778 more", "122 more"} <= set(texts(picture))


def test_a_models_edges_show_weights_or_gradients():
    neuron = nb.Neuron(1, "linear")
    neuron.w[0].data = 0.125
    neuron([7]).backward()
    assert "0.125" in texts(nb.draw(neuron))
    assert "7" in texts(nb.draw(neuron, edges="gradients"))


def test_a_long_chain_is_summarised_and_its_first_nan_marked():
    y = nb.Value(1)
    for i in range(50_000):
        y = nb.log(y - 9) if i == 100 else nb.sin(y)
    shown = texts(nb.draw(y))
    assert {"49,996 more nodes", "first nan or inf", "log", "parameter"} <= set(shown)


def test_thousands_of_edges_between_two_nodes_are_drawn_once():
    v = nb.Value(1)
    source = nb.draw(nb.dot([v] * 5000, [v] * 5000)).source
    assert (source.count("->"), "10,000" in source) == (1, True)


@pytest.mark.parametrize(("direction", "axis"), [("LR", "y"), ("TB", "x")])
def test_a_layers_neurons_stand_across_the_direction_of_flow(direction, axis):
    picture = nb.draw(nb.mse(nb.MLP(2, [4, 4, 1], "tanh", seed=0)([1, 2]), 0), direction=direction)
    places = [t.get(axis) for t in render(picture).iterfind(".//{*}text") if t.text == "tanh"]
    assert len(set(places[:4])) == 4


def test_softmax_is_one_box_over_its_logits():
    picture = nb.draw(nb.softmax([nb.Value(0), nb.Value(0)])[1])
    assert picture.source.count("->") == 2
    assert {"softmax[1]", "0.5", "0.25", "−0.25"} <= set(texts(picture))


def test_a_sum_of_products_from_grad_is_drawn_as_a_dot():
    x = nb.Value(0.5)
    assert "dot" in texts(nb.draw(nb.grad(x * nb.sin(x), x)))


def test_a_custom_activation_is_not_named_after_its_last_op():
    shown = texts(nb.draw(nb.MLP(2, [4, 4, 1], lambda z: z * nb.sigmoid(z), seed=0)([1, 2])))
    assert (shown.count("custom"), shown.count("w·x + b"), shown.count("×")) == (8, 1, 0)


class Tagger(nb.Module):
    def __init__(self):
        self.table = [[nb.Value(0.1 * i - 0.05 * j) for j in range(30)] for i in range(3)]
        self.head = nb.Layer(30, 2, "linear", seed=0)

    def __call__(self, x):
        return self.head(nb.tanh(nb.take(self.table, x[0])))


def test_any_module_is_drawn_by_its_parts():
    model = Tagger()
    assert {"table", "3 × 30", "−1.45 to 0.2", "head", "2 × 30, bias 2"} <= set(texts(nb.draw(model)))
    assert texts(nb.draw(model, edges="gradients")).count("none yet") == 2


def test_a_heat_map_keeps_the_largest_entry_of_each_patch():
    matrix = np.ones((100, 100))
    matrix[99, 0] = -7
    small = as_map(matrix.ravel(), matrix.shape)
    assert (small.shape, small[-1, 0], small.sum()) == ((16, 24), -7, 16 * 24 - 8)


def test_a_large_loss_is_grouped_by_part_with_the_gradients_size_on_the_arrows():
    model = Tagger()
    a, b = model([nb.Value(1)])
    loss = 3 * a - 4 * b
    loss.backward()
    into_head = np.array([3, -4]) @ model.state_dict()["head.weight"]
    assert {"table", "tanh", "head", "5", f"{np.linalg.norm(into_head):.3g}"} <= set(texts(nb.draw(loss)))


@pytest.mark.parametrize("label", AWKWARD_LABELS)
def test_a_parts_name_is_drawn_as_typed(label):
    model = nb.Module()
    setattr(model, label, [nb.Value(1) for _ in range(70)])
    for subject in (model, nb.dot(model.parameters(), range(70)) * 2):
        assert set(label.split("\n")) <= set(texts(nb.draw(subject)))


def xor_loss(model):
    loss = sum(nb.mse(model([a, b]), a ^ b) for a in (0, 1) for b in (0, 1))
    loss.backward()
    return loss


def test_a_batch_shows_the_range_over_its_rows():
    model = nb.MLP(2, [4, 4, 1], seed=0)
    w1, w2 = model.layers[0].neurons[0].w
    assert {"0 to 1", f"0 to {w1.data + w2.data:.3g}"} <= set(texts(nb.draw(xor_loss(model))))


def test_a_trained_nets_arrows_are_not_all_hairlines():
    model = nb.MLP(2, [4, 4, 1], "tanh", seed=0)
    nb.fit(model, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], epochs=1000)
    widths = [float(w) for w in re.findall(r"penwidth=([\d.]+)", nb.draw(xor_loss(model)).source)]
    assert np.median(widths) > 1.5


def test_an_untrusted_notebook_gets_a_png():
    assert nb.draw(nb.Value(1))._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")


def test_a_sigmoid_that_the_loss_goes_round_is_not_called_linear():
    model = nb.MLP(2, [8, 1], "tanh", "sigmoid", seed=0)
    z = model.layers[1].neurons[0]
    for w in z.w:
        w.data = 0
    z.b.data = 25  # where the sigmoid is all but 1, the loss is worked out from z
    shown = texts(nb.draw(sum(nb.binary_cross_entropy(model([i, 1]), 0) for i in range(3))))
    assert ({"w·x + b", "25"} <= set(shown), "linear" in shown) == (True, False)


def test_a_target_stands_beside_the_last_layer_and_not_among_its_arrows():
    picture = nb.draw(nb.cross_entropy(nb.MLP(4, [8, 10], seed=0)([1, 2, 3, 4]), 3))
    x = {t.text: float(t.get("x")) for t in render(picture).iterfind(".//{*}text")}
    assert abs(x["y"] - x["layer 2"]) < 40


def test_only_a_recurrent_layer_has_an_arrow_to_itself():
    model = nb.Module()
    model.cell, model.readout = nb.Layer(8, 8, "tanh", seed=0), nb.Neuron(8, seed=1)
    once = model.cell(range(8))
    loops = [re.findall(r"(s\d) -> \1", nb.draw(2 * model.readout(h)).source) for h in (once, model.cell(once))]
    assert loops == [[], ["s0"]]


def test_two_models_of_one_kind_are_numbered_as_they_were_made():
    first, second = nb.MLP(2, [8, 2], seed=0), nb.MLP(2, [32, 1], seed=0)
    names = [text for text in texts(nb.draw(2 * second(first([1, 2])))) if "MLP" in text]
    assert names == ["MLP₁.layers.0", "MLP₁.layers.1", "MLP₂.layers.0", "MLP₂.layers.1"]
