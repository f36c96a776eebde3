import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import nanobrain as nb


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_loss_plot_draws_both_curves(ax):
    history = nb.fit(nb.Neuron(1), [0, 1], [0, 1], epochs=3, validation=([2], [1]))
    assert history.plot(ax) is ax
    assert [list(line.get_ydata()) for line in ax.lines] == [history.loss, history.val_loss]


def test_the_boundary_lies_where_the_output_is_halfway(ax):
    nb.plot_boundary(lambda x: nb.sigmoid(x[0] + x[1] - 1.5), [[0, 0], [0, 1], [1, 1]], [0, 0, 1], ax)
    assert ax.collections[1].get_paths()[0].vertices.sum(axis=1) == pytest.approx(1.5, abs=1e-4)


def test_class_and_column_names_stay_text(ax):
    X = pd.DataFrame({"$a^$": [0, 1, 2], "b": [0, 1, 0]})
    nb.plot_boundary(nb.MLP(2, [3], seed=0), X, ["$x^$", "_cat", "dog"], ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$x^$", "_cat", "dog"]


def test_gradient_sizes_go_by_layer(ax):
    model = nb.MLP(1, [1, 1], "linear")
    with pytest.raises(ValueError, match="no gradients yet"):
        nb.plot_gradients(model, ax)
    model.layers[0].neurons[0].w[0].data, model.layers[1].neurons[0].w[0].data = 2, -5
    model([3]).backward()
    assert np.array_equal(nb.plot_gradients(model, ax).lines[0].get_ydata(), [15, 6])


def test_any_modules_gradients_go_by_part(ax):
    model = nb.Module()
    model.gain, model.rows = nb.Value(2), {"$x^$": [nb.Value(3), nb.Value(-5)]}
    (model.gain * nb.dot(model.rows["$x^$"], [1, 4])).backward()
    nb.plot_gradients(model, ax).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_xticklabels()] == ["gain", "rows['$x^$']"]
    assert list(ax.lines[0].get_ydata()) == [17, 8]


def test_a_constant_model_has_no_boundary(ax):
    nb.plot_boundary(lambda x: (x[0] + 0.5 + x[1]) - x[0] - x[1], [[0, 0], [1, 1]], [0, 1], ax)
    assert [c.filled for c in ax.collections if hasattr(c, "filled")] == [True]
