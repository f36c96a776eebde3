"""Rows of different lengths, and outputs that are nested."""

import math

import numpy as np
import pytest
from programs import leaves, share_out

import nanobrain as nb
from nanobrain.train import choice, lengths
from nanobrain.train.samples import Samples

ENGINES = ["eager", "compiled"]
RNG = np.random.default_rng(0)


def rows(sizes):
    return [RNG.normal(size=n) for n in sizes]


X, Y = rows(RNG.integers(1, 6, size=53)), rows(RNG.integers(1, 4, size=53))


def counted(monkeypatch, owner, name):
    """A list that gets the arguments of each call."""
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or original(*args))
    return calls


def descend(X, y, engine, make=lambda params: nb.SGD(params, 0.01), **settings):
    W, u = leaves(0, 3, 3), leaves(1, 3)

    def model(x):
        h = np.zeros(3)
        for v in x:
            h = nb.tanh(W @ h + u * v)
        return list(h)

    def loss(h, y):
        return sum((a - b) ** 2 for a, b in zip(h, y, strict=False))

    params, settings = [*W.flat, *u], {"epochs": 2, "seed": 0, "batch_size": 9} | settings
    history = nb.fit(model, X, y, loss=loss, optimizer=make(params), engine=engine, **settings)
    return [*history.loss, *history.val_loss, *(p.data for p in params), *(p.grad for p in params)]


class Own(nb.Adam):
    """A subclass has its step called in Python."""


@pytest.mark.parametrize(
    ("X", "y", "settings"),
    [
        (X, Y, {"batch_size": 1}),
        (X, Y, {"batch_size": None, "make": nb.AdamW}),
        (X, Y, {"make": Own, "shuffle": False}),
        (X, rows([3] * 53), {"batch_size": 26}),
        (rows([2] * 53), Y, {"batch_size": 26}),
    ],
)
def test_both_engines_train_and_validate_alike_on_mixed_lengths(monkeypatch, X, y, settings):
    share_out(monkeypatch, 3)
    settings = {"validation": ([*X[:5], np.ones(7)], y[:6])} | settings
    assert descend(X, y, "compiled", **settings) == pytest.approx(descend(X, y, "eager", **settings), 1e-9)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_row_counts_once_whatever_its_length(engine):
    w = nb.Value(1)
    settings = {"loss": lambda out, y: out * sum(y), "optimizer": nb.SGD([w], 1), "epochs": 1, "engine": engine}
    history = nb.fit(lambda x: w * sum(x), [[1], [1, 2, 3]], [[1, 1], [3]], validation=([[1, 1]], [[2]]), **settings)
    assert (history.loss, w.data, history.val_loss) == ([10], -9, [-36])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_functions_weight_that_only_longer_rows_use_is_trained(engine):
    w = [nb.Value(0), nb.Value(0), nb.Value(0)]
    settings = {"epochs": 2, "batch_size": 1, "shuffle": False, "engine": engine}
    nb.fit(lambda x: nb.dot(w[: len(x)], x), [[1], [1, 1], [1, 1, 1]], None, **settings)
    assert [v.data for v in w] == pytest.approx([-0.6, -0.4, -0.2])


@pytest.mark.parametrize("engine", ENGINES)
def test_predict_gives_an_array_if_the_shapes_agree_and_otherwise_a_list(engine):
    np.testing.assert_allclose(nb.predict(sum, X, engine=engine), [x.sum() for x in X])
    nested = nb.predict(lambda x: [[x[0], 1], [x[-1], 2], [0, 3]], X, engine=engine)
    assert nested.tolist() == [[[x[0], 1], [x[-1], 2], [0, 3]] for x in X]
    ragged = nb.predict(lambda x: [[v, -v] for v in x], X, engine=engine)
    assert [out.tolist() for out in ragged] == [[[v, -v] for v in x] for x in X]


def test_a_nested_output_keeps_its_shape_in_a_jacobian():
    jacobian = nb.compile(lambda x: [[a * b for b in x] for a in x[:2]]).jacobian(x := np.array([2.0, 3.0, 5.0]))
    assert jacobian.tolist() == (np.einsum("ik,j->ijk", np.eye(3), x) + np.einsum("i,jk", x, np.eye(3)))[:2].tolist()


def test_each_length_is_compiled_once(monkeypatch):
    programs, calls = counted(monkeypatch, lengths, "lower"), counted(monkeypatch, Samples, "_call")
    descend(X, rows([3] * 53), "auto", epochs=200)
    assert (len(programs), len(calls)) == (5, 6)  # the first is confirmed on another row


def test_lengths_that_seldom_repeat_get_no_more_calls_than_the_eager_engine_makes(monkeypatch):
    programs = counted(monkeypatch, lengths, "lower")
    calls, many, w = counted(monkeypatch, Samples, "_call"), rows(range(1, 201)), nb.Value(0.1)
    nb.fit(lambda x: w * sum(x), many, None, optimizer=nb.SGD([w], 0.01), epochs=3)
    nb.predict(lambda x: w * sum(x), many)
    assert (programs, len(calls)) == ([], 4 * 200)


@pytest.mark.parametrize("make", [nb.Adam, Own])
def test_past_the_limit_on_nodes_training_goes_on_eagerly_from_the_middle_of_a_batch(monkeypatch, make):
    monkeypatch.setattr(lengths, "MOST_NODES", 200)
    monkeypatch.setattr(choice, "LOAD_SECONDS", -math.inf)
    programs = counted(monkeypatch, lengths, "lower")
    with pytest.warns(nb.EagerWarning, match="so many lengths"):
        got = descend(X, Y, "auto", make, batch_size=27)
    assert 1 <= len(programs) <= 4
    assert got == pytest.approx(descend(X, Y, "eager", make, batch_size=27), 1e-9)
    with pytest.raises(nb.NotReplayable, match="so many lengths"):
        descend(X, Y, "compiled")


def test_past_the_limit_on_nodes_predict_goes_on_eagerly(monkeypatch):
    monkeypatch.setattr(lengths, "MOST_NODES", 8)
    monkeypatch.setattr(choice, "LOAD_SECONDS", -math.inf)
    with pytest.warns(nb.EagerWarning, match="so many lengths"):
        np.testing.assert_allclose(nb.predict(sum, X), [x.sum() for x in X])


def test_a_compiled_function_keeps_only_its_latest_lengths():
    f = nb.compile(sum)
    assert [f([1] * n) for n in [*range(1, 80), 1]] == [*range(1, 80), 1]
    assert len(f._forms) == 64
