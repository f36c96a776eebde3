import json
import math
import os
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import weights

import nanobrain as nb

VERSION_1 = Path(__file__).with_name("version1.json")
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
    model._frozen, model.mean = nb.Layer(1, 1), np.ones(2)
    with pytest.warns(UserWarning, match="not _frozen, mean"):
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
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade"),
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


@pytest.mark.parametrize("junk", [None, True, -1, 0.5, 1e300, "", "Layer", [], [[]], [1], {}, {"a": 1}, ...])
def test_damage_to_any_field_gives_only_the_documented_error(path, junk):
    def places(item, trail=()):
        children = item.items() if isinstance(item, dict) else enumerate(item) if isinstance(item, list) else ()
        for key, child in children:
            yield *trail, key
            yield from places(child, (*trail, key))

    for *trail, last in places(json.loads(VERSION_1.read_text())):
        parent = document = json.loads(VERSION_1.read_text())
        for key in trail:
            parent = parent[key]
        if junk is ...:
            del parent[last]
        else:
            parent[last] = junk
        path.write_text(json.dumps(document))
        assert loads_or_is_refused(path), (trail, last)
