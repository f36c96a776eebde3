"""Named columns from end to end: fit, predict, compile and files."""

import numpy as np
import pandas as pd
import pytest
from programs import weights

import nanobrain as nb

X = pd.DataFrame({"a": [0.1, 0.2, 0.9], "b": [0.7, -0.4, 0.3]})
SWAPPED, Y = X[["b", "a"]], [1, 0, 2]
pytestmark = pytest.mark.parametrize("engine", ["eager", "compiled"])


def test_every_way_to_call_a_fitted_model_goes_by_name(engine, tmp_path):
    nb.fit(model := nb.Neuron(2, "linear"), X, Y, epochs=2, engine=engine)
    a, b, bias = weights(model)
    expected = pytest.approx((a * X.a + b * X.b + bias).tolist())
    nb.save(model, tmp_path / "model.json")
    for each in (model, nb.load(tmp_path / "model.json")):
        assert nb.predict(each, SWAPPED, engine=engine) == expected
        assert nb.compile(each)(SWAPPED) == expected
        assert [nb.compile(each)(row) for _, row in SWAPPED.iterrows()] == expected


def test_a_plain_function_goes_by_name(engine):
    w = nb.Value(1)
    nb.fit(f := lambda x: w * x[0] + x[1], X, Y, epochs=2, engine=engine)
    assert nb.predict(f, SWAPPED, engine=engine) == pytest.approx((w.data * X.a + X.b).tolist())


def test_validation_and_a_second_fit_go_by_name(engine):
    def run(later):
        model = nb.Neuron(2, "linear", seed=0)
        first = nb.fit(model, X, Y, epochs=2, validation=(later, Y), engine=engine)
        second = nb.fit(model, later, Y, epochs=2, validation=(later, Y), engine=engine)
        return first.val_loss, second.val_loss, weights(model)

    assert run(SWAPPED) == run(X)


def test_a_refused_fit_leaves_no_names(engine):
    with pytest.raises(ValueError, match="epochs"):
        nb.fit(model := nb.Neuron(2, "linear"), X, Y, epochs=0, engine=engine)
    assert np.array_equal(nb.predict(model, SWAPPED), nb.predict(model, SWAPPED.to_numpy()))


def test_a_function_around_a_fitted_model_refuses_another_order(engine):
    nb.fit(model := nb.Neuron(2, "linear"), X, Y, epochs=2, engine=engine)
    for f in (lambda x: model(x), lambda x: model(np.array(x) * 1)):
        assert nb.predict(f, X, engine=engine) == pytest.approx(nb.predict(model, X))
        for call in (nb.predict, lambda f, X: nb.compile(f)(X), lambda f, X: nb.fit(f, X, Y, epochs=1)):
            with pytest.raises(ValueError, match=r"`model` was fitted.*\[\['a', 'b'\]\]"):
                call(f, SWAPPED)


def test_a_second_fit_takes_its_targets_by_name(engine, tmp_path):
    targets = pd.DataFrame({"u": Y, "v": [5, 6, 7]})

    def run(later):
        nb.fit(model := nb.Layer(2, 2, "linear", seed=0), X, targets, epochs=2, engine=engine)
        nb.fit(model, X, later, epochs=2, engine=engine)
        nb.save(model, tmp_path / "model.json")
        model = nb.load(tmp_path / "model.json")
        history = nb.fit(model, X, later, epochs=2, validation=(X, later), engine=engine)
        return history.val_loss, weights(model)

    assert run(targets[["v", "u"]]) == run(targets) == run(targets.set_axis(["p", "q"], axis=1))
    with pytest.raises(ValueError, match="y lacks 'u'"):
        run(targets.set_axis(["v", "w"], axis=1))
