import pytest

import nanobrain as nb
from nanobrain.core.graph import ancestors
from nanobrain.explanation.units import find_units


def grouping(y):
    """Each neuron's layer, output label and number of uses; and the ops that lie outside the neurons."""
    nodes = ancestors(y)
    owner = find_units(nodes)
    units = [(unit.layer, unit.uses[0].output.label, len(unit.uses)) for unit in dict.fromkeys(owner.values())]
    return units, [v.op.name for v in nodes if v.inputs and v not in owner]


@pytest.mark.parametrize("activation", ["tanh", "leaky_relu", "linear", lambda z: z * nb.sigmoid(1.7 * z)])
@pytest.mark.parametrize("n_rows", [1, 3])
def test_an_mlps_neurons_are_found_whatever_their_activation(activation, n_rows):
    model, a = nb.MLP(2, [2, 1], activation, seed=0), "z" if activation == "linear" else "a"
    units, outside = grouping(nb.logsumexp([model([i, 1]) for i in range(n_rows)]))
    assert units == [(1, f"{a}₁⁽¹⁾", n_rows), (1, f"{a}₂⁽¹⁾", n_rows), (2, "z₁⁽²⁾", n_rows)]
    assert outside == ["logsumexp"]


@pytest.mark.parametrize("name", ["L", "avg", "z"])
def test_a_named_loss_is_no_part_of_a_linear_output(name):
    loss = ((nb.Neuron(2, "linear")([1, 2]) - 1) ** 2).named(name)
    assert grouping(loss * 2) == ([(1, "z", 1)], ["sub", "power", "mul"])


@pytest.mark.parametrize("activation", ["linear", "sigmoid"])
def test_a_renamed_output_stays_with_its_neuron(activation):
    assert grouping(nb.Neuron(2, activation)([1, 2]).named("out")) == ([(1, "out", 1)], [])


def test_a_recurrent_layer_counts_once():
    cell, head, state = nb.Layer(3, 2, "tanh"), nb.Neuron(2), [0, 0]
    for x in range(20):
        state = cell([x, *state])
    assert grouping(head(state)) == ([(1, "a₁", 20), (1, "a₂", 20), (2, "a", 1)], [])
