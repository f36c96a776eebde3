import gc
import json
import math
import os
import random
import tracemalloc
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import weights
from sklearn.preprocessing import StandardScaler

import nanobrain as nb
from nanobrain.nn.column_order import fitted_columns

VERSION_1 = Path(__file__).with_name("version1.json")
VERSION_2 = Path(__file__).with_name("version2.json")
pytestmark = pytest.mark.filterwarnings("error")
quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.json"


class Custom(nb.Module):
    def __init__(self, n=2):
        self.gain, self.table, self.cell = (
            nb.Value(random.random()),
            {0: nb.Value(1), "k": nb.Value(2)},
            nb.Layer(n, 2),
        )


def bits(model):
    return [w.hex() for w in weights(model)]


@quick
@given(st.data(), st.sampled_from(["relu", "tanh", nb.softplus]), st.lists(st.integers(1, 3), min_size=1, max_size=3))
def test_saving_and_loading_is_exact(path, data, activation, sizes):
    model = data.draw(
        st.sampled_from(
            [nb.MLP(2, sizes, activation, "sigmoid"), nb.Layer(2, sizes[0], activation), nb.Neuron(2, activation)]
        )
    )
    for p in model.parameters():
        p.data = data.draw(st.floats(allow_nan=False, allow_infinity=False))
    nb.save(model, path)
    loaded = nb.load(path)
    assert (repr(loaded), bits(loaded)) == (repr(model), bits(model))


def test_a_version_1_file_opens_whole():
    stored = json.loads(VERSION_1.read_text())
    w = [
        np.array([stored["parameters"][f"layers[{i}].neurons[{j}].w"] for j in range(n)]) for i, n in enumerate((2, 1))
    ]
    b = [
        np.array([stored["parameters"][f"layers[{i}].neurons[{j}].b"] for j in range(n)]) for i, n in enumerate((2, 1))
    ]
    model = nb.load(VERSION_1)
    optimizer = nb.load_optimizer(VERSION_1, model)
    assert model([1, 2]).data == pytest.approx(1 / (1 + math.exp(-(w[1] @ np.tanh(w[0] @ [1, 2] + b[0]) + b[1])[0])))
    assert (optimizer.steps, optimizer.lr, optimizer.weight_decay) == (3, 0.1, 0.01)
    assert optimizer.state[1][-1] == stored["optimizer"]["moments"][1]["layers[1].neurons[0].b"]


def test_adam_resumes_between_steps(path):
    class Square(nb.Module):
        def __init__(self):
            self.w = nb.Value(1)

    model = Square()
    optimizer = nb.Adam(model.parameters(), 0.1)
    for _ in range(3):
        (model.w * model.w).backward()
        optimizer.step()
        nb.save(model, path, optimizer=optimizer)
        model = nb.load(path, into=Square())
        optimizer = nb.load_optimizer(path, model)
    assert model.w.data == pytest.approx(0.7015862729460302, rel=1e-15)


@pytest.mark.parametrize("engine", ["eager", "compiled"])
@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("make", [nb.Adam, lambda params: nb.SGD(params, 0.01, 0.9, weight_decay=0.1, nesterov=True)])
def test_shuffled_training_resumes_as_if_it_had_not_stopped(path, engine, make, batch_size):
    X = np.random.default_rng(0).normal(size=(20, 3))

    def train(model, optimizer, epochs):
        nb.fit(model, X, X[:, 0], optimizer=optimizer, epochs=epochs, batch_size=batch_size, seed=3, engine=engine)

    straight, stopped = nb.MLP(3, [5, 1], seed=0), nb.MLP(3, [5, 1], seed=0)
    train(straight, make(straight.parameters()), 5)
    train(stopped, optimizer := make(stopped.parameters()), 2)
    nb.save(stopped, path, optimizer=optimizer)
    train(resumed := nb.load(path), nb.load_optimizer(path, resumed), 3)
    assert bits(resumed) == bits(straight)


def test_a_custom_module_loads_into_its_like_or_not_at_all(path):
    nb.save(model := Custom(), path)
    assert bits(nb.load(path, into=Custom())) == bits(model)
    with pytest.raises(nb.LoadError, match="into="):
        nb.load(path)
    before = bits(other := Custom(3))
    with pytest.raises(nb.LoadError, match=r"lacks parameter cell.neurons\[0\].w\[2\]"):
        nb.load(path, into=other)
    assert bits(other) == before


def test_into_must_have_the_same_activations(path):
    nb.save(nb.MLP(2, [2, 1], "tanh"), path)
    with pytest.raises(nb.LoadError, match="relu"):
        nb.load(path, into=nb.MLP(2, [2, 1], "relu"))


def test_what_cannot_be_restored_is_said_when_saving(path):
    with pytest.warns(UserWarning, match="custom activation"):
        nb.save(model := nb.Neuron(2, lambda z: z * z), path)
    assert bits(nb.load(path, into=nb.Neuron(2, lambda z: z * z))) == bits(model)
    tied = nb.MLP(2, [2, 1])
    tied.layers[0].neurons[1].w = tied.layers[0].neurons[0].w
    with pytest.warns(UserWarning, match="altered structure"):
        nb.save(tied, path)
    model = Custom()
    model.table, model.scaler = pd.DataFrame([[1.0]]), StandardScaler().fit([[1.0], [2.0]])
    with pytest.warns(UserWarning, match="cannot hold table, scaler"):
        nb.save(model, path)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    nb.save(model := nb.Neuron(1), path := tmp_path / "model.json")
    before = path.read_bytes()
    model.b.data = math.nan
    with pytest.raises(ValueError, match="b is nan"):
        nb.save(model, path)

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        nb.save(nb.Neuron(5), path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_reformatted_file_loads_the_same(path, encoding):
    model = nb.MLP(1, [11, 1], seed=0)
    model.layers[0].neurons[0].b.data = -0.0
    nb.save(model, path)
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True)
    path.write_bytes(text.replace("0.0,", "0,").replace("\n", "\r\n").encode(encoding))
    assert bits(nb.load(path)) == bits(model)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: '{"weights": []}', "not a nanobrain file"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "upgrade"),
        (lambda text: text.replace('"inputs": 2', '"inputs": 1000000000000', 1), "parameters, but it holds 9"),
        (lambda text: text.replace('"tanh"', '"os.system"'), "activation 'os.system' is unknown"),
        (lambda text: text.replace('.w": [', '.w": [NaN, ', 1), "finite number"),
        (lambda text: text.replace('"version": 1', '"version": 1, "version": 1'), "twice"),
        (lambda text: "[" * 1_000_000, "nested too deeply"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_cause(path, damage, message):
    path.write_text(damage(VERSION_1.read_text()))
    with pytest.raises(nb.LoadError, match=message):
        nb.load(path)


def test_a_list_of_weights_may_be_given_entry_by_entry_but_not_twice(path):
    model = nb.Neuron(2)
    nb.save(model, path)
    document = json.loads(path.read_text())
    document["parameters"] = {"w[1]": 2, "b": 3, "w": [1]}
    path.write_text(json.dumps(document))
    assert [p.data for p in nb.load(path).parameters()] == [1, 2, 3]

    document["parameters"]["w"] = [1, 2]
    path.write_text(json.dumps(document))
    with pytest.raises(nb.LoadError, match=r"gives w\[1\] twice"):
        nb.load(path, into=model)


def test_the_collector_runs_again_after_a_refusal(path):
    path.write_text("{}")
    with pytest.raises(nb.LoadError):
        nb.load(path)
    assert gc.isenabled()


def loads_or_is_refused(path):
    try:
        model = nb.load(path)
        nb.load_optimizer(path, model).step()
    except nb.LoadError as error:
        return str(path) in str(error)
    return len(model.parameters()) == 9


@quick
@given(st.integers(0, VERSION_1.stat().st_size), st.integers(0, 30), st.binary(max_size=4))
def test_damaged_bytes_give_only_the_documented_error(path, start, length, junk):
    content = VERSION_1.read_bytes()
    path.write_bytes(content[:start] + junk + content[start + length :])
    assert loads_or_is_refused(path)


def damaged(fixture, junk):
    """The file's text with each field in turn replaced by the junk, or removed for `...`."""

    def places(item, trail=()):
        children = item.items() if isinstance(item, dict) else enumerate(item) if isinstance(item, list) else ()
        for key, child in children:
            yield *trail, key
            yield from places(child, (*trail, key))

    for *trail, last in places(json.loads(fixture.read_text())):
        parent = document = json.loads(fixture.read_text())
        for key in trail:
            parent = parent[key]
        if junk is ...:
            del parent[last]
        else:
            parent[last] = junk
        yield json.dumps(document)


junk = pytest.mark.parametrize("junk", [None, True, -1, 0.5, 1e300, "", "Layer", [], [[]], [1], {}, {"a": 1}, ...])


@junk
def test_damage_to_any_field_gives_only_the_documented_error(path, junk):
    for text in damaged(VERSION_1, junk):
        path.write_text(text)
        assert loads_or_is_refused(path), text


class Scaled(nb.Module):
    """The model of version2.json."""

    def __init__(self, activation="tanh", hidden=2):
        self.mean, self.power, self.codes = np.zeros(2), 1, {}
        self._base = nb.Layer(2, hidden, activation)
        self.parts = SimpleNamespace(head=nb.Neuron(2, "linear"))

    def __call__(self, x):
        return self.parts.head(self._base([v - m for v, m in zip(x, self.mean, strict=True)])) ** self.power


def test_a_version_2_file_opens_whole():
    model = nb.load(VERSION_2, into=Scaled())
    expected = (np.tanh(np.array([[0.5, -1], [2, 0.25]]) @ [3 - 1.5, 4 - 2.5] + [0.125, 0]) @ [1, -2] + 0.75) ** 2
    assert nb.predict(model, [[3, 4]]) == pytest.approx([expected])
    assert (model.codes, fitted_columns(model)) == ({"north": 0, "south": 1}, ("area", "age"))
    assert nb.load_optimizer(VERSION_2, model).momentum == 0.9


@junk
def test_a_damaged_version_2_file_fills_the_model_or_leaves_it_alone(path, junk):
    for text in damaged(VERSION_2, junk):
        path.write_text(text)
        before = bits(model := Scaled())
        try:
            with warnings.catch_warnings(action="ignore"):
                nb.load(path, into=model)
        except nb.LoadError:
            assert (bits(model), model.mean.tolist(), model.power) == (before, [0, 0], 1), text
        else:
            assert bits(model) != before, text


def test_a_custom_module_must_have_the_same_activations_and_frozen_sizes():
    with pytest.raises(nb.LoadError, match=r"tanh as _base.neurons\[0\].activation, but the model has relu"):
        nb.load(VERSION_2, into=Scaled("relu"))
    with pytest.raises(nb.LoadError, match="a function of your own"):
        nb.load(VERSION_2, into=Scaled(lambda z: z))
    for hidden, message in [(1, "unknown frozen weight _base"), (3, "lacks frozen weight _base")]:
        with pytest.raises(nb.LoadError, match=message):
            nb.load(VERSION_2, into=Scaled(hidden=hidden))


@pytest.mark.parametrize(("saved", "other"), [(nb.tanh, nb.relu), ("tanh", "relu"), (nb.Value.sin, nb.Value.cos)])
def test_an_activation_in_an_attribute_must_be_the_same(path, saved, other):
    model = Custom()
    model.squash = saved
    nb.save(model, path)
    model.squash = other
    with pytest.raises(nb.LoadError, match="as squash"):
        nb.load(path, into=model)


def test_a_subclass_must_have_the_activations_of_a_built_in_model():
    class Mine(nb.MLP):
        pass

    assert bits(nb.load(VERSION_1, into=Mine(2, [2, 1], "tanh", "sigmoid"))) == bits(nb.load(VERSION_1))
    with pytest.raises(nb.LoadError, match="relu"):
        nb.load(VERSION_1, into=Mine(2, [2, 1], "relu", "sigmoid"))


def test_a_version_1_file_loads_without_the_weights_that_it_had_no_place_for():
    model, slope = nb.MLP(2, [2, 1], "tanh", "sigmoid"), nb.Value(3)
    model.parts, model._scale, model.w = SimpleNamespace(gain=nb.Value(7)), nb.Value(2), nb.Value(1) * 0.1
    model.bend = lambda z: slope * z
    with pytest.warns(UserWarning, match="does not hold parts.gain, _scale, bend.slope, w;"):
        nb.load(VERSION_1, into=model)
    assert (model([1, 2]).data, model.parts.gain.data) == (nb.load(VERSION_1)([1, 2]).data, 7)
    assert len(nb.load_optimizer(VERSION_1, model).params) == 9
    model.gain = nb.Value(1)
    with pytest.raises(nb.LoadError, match="lacks parameter gain"):
        nb.load(VERSION_1, into=model)


def test_a_plain_built_in_model_is_still_written_as_version_1(path):
    nb.save(model := nb.load(VERSION_1), path, optimizer=nb.load_optimizer(VERSION_1, model))
    assert json.loads(path.read_text()) == json.loads(VERSION_1.read_text())


@pytest.mark.parametrize("section", ["parameters", "frozen"])
def test_a_long_key_over_a_long_list_is_refused_in_little_memory(path, section):
    document = json.loads(VERSION_2.read_text())
    document[section]["_base." + "k" * 100_000] = [0] * 50_000
    path.write_text(json.dumps(document))
    model = Scaled()
    tracemalloc.start()
    try:
        with pytest.raises(nb.LoadError, match="unknown") as error:
            nb.load(path, into=model)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    assert len(str(error.value)) < 1000


@pytest.mark.parametrize("make", [nb.AdamW, lambda ps: nb.SGD(ps, 0.1, clip=1), lambda ps: nb.Adam(ps, lambda t: 0.1)])
def test_an_optimiser_that_version_1_cannot_describe_makes_a_version_2_file(path, make):
    nb.save(model := nb.Neuron(2), path, optimizer=make(model.parameters()))
    assert json.loads(path.read_text())["version"] == 2


def test_a_class_as_into_is_told_to_make_a_model(tmp_path):
    with pytest.raises(TypeError, match=r"write into=MLP\(…\)"):
        nb.load(tmp_path / "model.json", into=nb.MLP)
