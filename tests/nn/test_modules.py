import copy
import math
import pickle
import random

import numpy as np
import pytest
from programs import weights

import nanobrain as nb
from nanobrain import Value


def test_parameters_are_found_once_wherever_they_are():
    class Odd(nb.Module):
        def __init__(self):
            self.a = Value(1)
            self.things = {"k": (self.a, [Value(2)]), "self": self}
            self.grid = np.array([[Value(3), Value(4)]])
            self.child = nb.Neuron(1)
            self._frozen = Value(5)
            self.inner, self.constant = self.a * 2, self.a.detach()
            self.row = self.child([7.0]).inputs[0].inputs[0].inputs[1]

    names = [name for name, _ in Odd().named_parameters()]
    assert names == ["a", "things['k'][1][0]", "grid[0][0]", "grid[0][1]", "child.w[0]", "child.b"]


def test_parameters_go_by_layer_then_neuron_with_the_bias_last():
    model = nb.MLP(2, [2, 1])
    assert model.parameters() == [p for layer in model.layers for n in layer.neurons for p in (*n.w, n.b)]


def test_a_neuron_computes_its_formula():
    neuron = nb.Neuron(2)
    neuron.w[0].data, neuron.w[1].data, neuron.b.data = 0.5, -1, 0.25
    assert neuron([2, 3]).data == pytest.approx(1 / (1 + math.exp(1.75)))


def test_a_layer_always_gives_a_list_and_an_mlp_only_for_several():
    assert isinstance(nb.Layer(2, 1)([1, 2]), list)
    assert isinstance(nb.MLP(2, [3, 1])(np.ones(2)), Value)


def test_without_a_seed_weights_follow_random_seed():
    def draw(seed):
        random.seed(seed)
        return weights(nb.MLP(2, [3, 1]))

    assert draw(1) == draw(1) != draw(2)


@pytest.mark.parametrize(("activation", "variance"), [("relu", 2 / 200), (nb.relu, 2 / 200), ("tanh", 1 / 200)])
def test_initial_weights_suit_the_activation(activation, variance):
    layer = nb.Layer(200, 50, activation, seed=0)
    assert np.var([w.data for n in layer.neurons for w in n.w]) == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize(
    "make", [lambda: nb.Neuron(0), lambda: nb.MLP(2, []), lambda: nb.MLP(2, [2.5]), lambda: nb.MLP(2, [1], "rleu")]
)
def test_bad_settings_are_refused(make):
    with pytest.raises(ValueError, match=r"whole number|empty|unknown activation"):
        make()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_model_and_optimiser_carry_on_alike(clone):
    def train(model, optimizer):
        nb.fit(model, [[0, 1], [1, 0]], [0, 1], optimizer=optimizer, epochs=3)
        return weights(model)

    pair = (model := nb.MLP(2, [3, 1], nb.sin, seed=0)), nb.Adam(model.parameters())
    train(*pair)
    assert train(*clone(pair)) == train(*pair)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nb.MLP(10**9, [1]),
        lambda: nb.MLP(1000, [10_000] + [1000] * 100),
        lambda: nb.Layer(1, 10**9),
        lambda: nb.Neuron(10**400),
    ],
)
def test_a_model_that_would_fill_the_memory_is_refused_at_once(make):
    with pytest.raises(ValueError, match="limit of 20,000,000 weights"):
        make()


@pytest.mark.parametrize("engine", ["eager", "compiled"])
@pytest.mark.parametrize("bound", [lambda h: np.clip(h, 0.1, 0.5), lambda h: np.maximum(h, 0.1)])
def test_numpy_bounds_a_hidden_layer(bound, engine):
    layer, X = nb.Layer(2, 3, "tanh", seed=0), np.array([[1, 2], [-1, 0.5], [0, -3]])
    expected = np.log(bound(np.tanh(X @ layer.state_dict()["weight"].T)))
    np.testing.assert_allclose(nb.predict(lambda x: np.log(bound(layer(x))), X, engine=engine), expected)


def test_a_layers_output_adds_an_array_and_appends_a_list():
    layer = nb.Layer(1, 2, "linear")
    added, longer = layer([0]), layer([0])
    added += np.array([1, 2])
    longer += layer([0])
    assert ([v.data for v in added], len(longer)) == ([1, 2], 4)
