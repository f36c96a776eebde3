"""A file holds all of a model's numbers, and not only its parameters."""

import json
import math
from argparse import Namespace
from collections import deque
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import nanobrain as nb
from nanobrain import Value

pytestmark = pytest.mark.filterwarnings("error")


class Bag(nb.Module):
    def __init__(self, **attributes):
        self.w = Value(1)
        vars(self).update(attributes)


@pytest.fixture
def carry(tmp_path):
    def save_and_load(model, fresh):
        nb.save(model, tmp_path / "model.json")
        return nb.load(tmp_path / "model.json", into=fresh)

    return save_and_load


DATA = [
    *(2.5, -0.0, math.inf, 3, 10**30, True, np.float32(0.1), np.int64(4)),
    *([1, 2], [[0.5, math.nan], [1, None]], (1, 2.0), {"a": 0, (1, 2): "b"}, {3, 4}, deque([1.0], maxlen=5)),
    *(np.array([[1.5, -math.inf]]), np.array([2**62 + 1]), np.array([True]), np.array(["cat"]), np.empty((0, 3))),
    pd.Series({"area": 1.5, "age": 2.5}),
]


@pytest.mark.parametrize("fresh", [{}, {"mean": None}, {"mean": 0.0}, {"mean": np.zeros(2)}], ids=repr)
@pytest.mark.parametrize("data", DATA, ids=lambda data: type(data).__name__)
def test_plain_data_comes_back_with_its_type(carry, data, fresh):
    loaded = carry(Bag(mean=data), Bag(**fresh)).mean
    assert (type(loaded), repr(loaded)) == (type(data), repr(data))


def test_a_frozen_layer_comes_back_and_stays_frozen(carry):
    model, fresh = Bag(_base=nb.Layer(2, 3, "tanh"), _mask=Value(-math.inf)), Bag(_base=nb.Layer(2, 3, "tanh"))
    fresh._mask = Value(0)
    carry(model, fresh)
    assert nb.predict(fresh._base, [[1, 2]]).tolist() == nb.predict(model._base, [[1, 2]]).tolist()
    assert (fresh._mask.data, fresh.parameters()) == (-math.inf, [fresh.w])


def test_a_built_in_model_keeps_what_was_put_on_it(carry):
    model = nb.Neuron(2)
    model.mean = np.array([1.0, 2.0])
    assert carry(model, None).mean.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("saved", "fresh"),
    [(Value(2) * 3, Value(0)), (Value(2) * 3, 0.0), (Value(6), Value(1) * 2), (Value(6).detach(), Value(0).detach())],
)
def test_a_running_mean_comes_back_however_it_began(carry, saved, fresh):
    assert carry(Bag(_mean=saved), Bag(_mean=fresh))._mean.data == 6


def test_the_callers_array_is_not_written_to(carry):
    mine = np.zeros(2)
    assert (carry(Bag(mean=np.ones(2)), Bag(mean=mine)).mean.tolist(), mine.tolist()) == ([1, 1], [0, 0])


def test_a_helpers_arrays_come_back(carry):
    @dataclass(frozen=True, slots=True)
    class Scaler:
        mean: object

    assert carry(Bag(scaler=Scaler(np.ones(1))), Bag(scaler=Scaler(None))).scaler.mean.tolist() == [1]


def test_a_shared_configuration_is_compared_and_not_overwritten(carry):
    args = Namespace(epochs=100, lr=0.1)
    with pytest.warns(UserWarning, match=r"in pool \(saved as 'max'\), args.epochs \(saved as 10\), which"):
        loaded = carry(Bag(args=Namespace(epochs=10, lr=0.1), pool="max"), Bag(args=args, pool="mean"))
    assert (args.epochs, loaded.pool) == (100, "mean")


def test_what_load_cannot_set_is_named(carry):
    def centred(mean):
        return Bag(centre=lambda x: x - mean)

    carry(centred(np.ones(2)), centred(np.ones(2)))
    with pytest.warns(UserWarning, match="in centre.mean"):
        carry(centred(np.ones(2)), centred(np.zeros(2)))
    with pytest.warns(UserWarning, match="the function tanh"):
        carry(Bag(f=np.tanh), Bag(f=np.sin))
    with pytest.warns(UserWarning, match="in _cache,"):
        assert carry(Bag(w=Value(5), _cache=[Value(1)]), Bag()).w.data == 5


def test_a_part_is_saved_without_its_owner(carry):
    def whole(gain):
        owner = Bag(gain=Value(gain), part=Bag(w=Value(gain)))
        owner.part._owner = owner
        return owner

    carry(whole(2).part, (other := whole(3)).part)
    assert (other.part.w.data, other.gain.data) == (2, 3)


@pytest.mark.parametrize("name", ["parameters", "__class__", "w", "w.data", "_fitted_columns"])
def test_a_file_cannot_replace_a_method_or_a_weight(tmp_path, name):
    nb.save(Bag(), path := tmp_path / "model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"attributes": {name: 5.0}}))
    with pytest.warns(UserWarning, match="does not set"):
        model = nb.load(path, into=Bag())
    assert (list(vars(model)), [p.data for p in model.parameters()]) == (["w"], [1])


def test_a_layers_last_output_comes_back(carry):
    last = nb.Layer(1, 2, "tanh", seed=0)([1.0])
    assert [v.data for v in carry(Bag(last=last), Bag()).last] == [v.data for v in last]
