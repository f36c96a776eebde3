import subprocess
import sys

import numpy as np
import pytest
from programs import weights

import nanobrain as nb
from nanobrain import Value


class Mixed(nb.Module):
    def __init__(self):
        self.gain = Value(1)
        self.table = [[Value(i * 3 + j) for j in range(3)] for i in range(2)]
        self.heads = {"left": nb.Layer(3, 2)}
        self.cube = np.vectorize(Value)(np.zeros((2, 1, 2)))
        self.ragged = [[Value(1)], [Value(2), Value(3)], 0.5]
        self._frozen = nb.Neuron(2)
        self.mean = np.zeros(3)


def test_each_grid_of_weights_is_one_array():
    state = Mixed().state_dict()
    assert [(name, array.shape) for name, array in state.items()] == [
        *[("gain", ()), ("table", (2, 3)), ("heads.left.weight", (2, 3)), ("heads.left.bias", (2,))],
        *[("cube", (2, 1, 2)), ("ragged.0", (1,)), ("ragged.1", (2,)), ("_frozen.w", (2,)), ("_frozen.b", ())],
    ]
    assert state["table"].tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_layer_computes_weight_times_x_plus_bias():
    model = nb.MLP(3, [2], output="linear")
    model.load_state_dict({"layers.0.weight": [[1, 2, 3], [4, 5, 6]], "layers.0.bias": np.float32([0.5, -0.5])})
    assert [v.data for v in model([1, 10, 100])] == [321.5, 653.5]
    assert list(nb.Layer(3, 2).state_dict()) == ["weight", "bias"]


def test_the_arrays_are_copies_that_load_into_the_same_values():
    model, other = Mixed(), Mixed()
    params, state = other.parameters(), model.state_dict()
    other.load_state_dict(state)
    state["gain"] += 1
    assert [p.data for p in params] == weights(model)
    assert weights(other._frozen) == weights(model._frozen)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("bias"), r"lacks \['bias'\]"),
        (lambda state: state.update(scale=1), r"unknown \['scale'\]"),
        (lambda state: state.update(weight=state["weight"].T), r"\(3, 2\).*transpose"),
        (lambda state: state.update(bias=[0, np.nan]), "bias holds nan"),
        (lambda state: state.update(bias=["1", "2"]), "plain real numbers"),
        (lambda state: state.update(bias=np.ma.masked_equal([1, 2], 2)), "missing"),
        (lambda state: state.update(bias=[[1], [1, 2]]), "different lengths"),
    ],
)
def test_a_bad_state_changes_nothing(change, message):
    before = weights(layer := nb.Layer(3, 2))
    change(state := nb.Layer(3, 2).state_dict())
    with pytest.raises(ValueError, match=message):
        layer.load_state_dict(state)
    assert weights(layer) == before


def test_a_shared_weight_must_get_one_number():
    layer = nb.Layer(1, 2)
    layer.neurons[1].w = layer.neurons[0].w
    layer.load_state_dict({"weight": [[4], [4]], "bias": [1, 2]})
    assert weights(layer) == [4, 1, 2]
    with pytest.raises(ValueError, match="shared weight"):
        layer.load_state_dict({"weight": [[4], [5]], "bias": [1, 2]})


def test_only_state_dict_loads_numpy(tmp_path):
    code = "import sys, nanobrain as nb; nb.save(nb.Layer(1, 1), sys.argv[1]); m = nb.load(sys.argv[1]); m([1]);"
    code += "print('numpy' in sys.modules); m.state_dict(); print('numpy' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model.json"], text=True)
    assert printed.split() == ["False", "True"]
