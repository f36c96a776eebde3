import copy
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

import nanobrain as nb
from nanobrain.train.columns import in_fitted_order, in_order_of, remember_columns

X = pd.DataFrame({"a": [1.0, 2.0], "b": [30.0, 40.0]})


def fitted(model=None, data=X):
    remember_columns(model := model or nb.Neuron(2, "linear", seed=0), data)
    return model


def arranged(model, data):
    return np.asarray(in_fitted_order(model, data)).tolist()


@pytest.mark.parametrize("labels", [["a", "b"], [0, 1], [7, 3], [("a", 1), ("a", 2)], pd.date_range("2020", periods=2)])
@pytest.mark.parametrize("clone", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), "file"])
def test_columns_are_put_in_the_order_of_fitting(labels, clone, tmp_path):
    frame = X.set_axis(labels, axis=1)
    nb.save(model := fitted(data=frame), tmp_path / "model.json")
    model = nb.load(tmp_path / "model.json") if clone == "file" else clone(model)
    assert arranged(model, frame.iloc[:, ::-1]) == [[1, 30], [2, 40]]


def test_functions_and_methods_remember_too():
    for model in (lambda x: x[0], partial(max)):
        assert arranged(fitted(model), X[["b", "a"]]) == [[1, 30], [2, 40]]
    fitted((neuron := nb.Neuron(2)).__call__)
    assert arranged(neuron.__call__, X[["b", "a"]]) == [[1, 30], [2, 40]]


def test_a_model_that_cannot_remember_says_so():
    with pytest.warns(UserWarning, match="by position"):
        fitted(type("Sealed", (), {"__slots__": ()})())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X[["a"]], "columns 'a', 'b', but X lacks 'b'"),
        (X.assign(c=1), "also has 'c'"),
        (X.rename(columns={"a": "A"}), "lacks 'a' and also has 'A'"),
        (X[["a", "b", "a"]], "repeated names"),
    ],
)
def test_other_columns_are_an_error_that_names_them(data, message):
    with pytest.raises(ValueError, match=message):
        in_fitted_order(fitted(), data)


def test_repeated_names_must_come_in_the_same_order():
    model = fitted(data=X[["a", "a", "b"]])
    assert arranged(model, X[["a", "a", "b"]]) == [[1, 1, 30], [2, 2, 40]]
    with pytest.raises(ValueError, match="repeated names"):
        in_fitted_order(model, X[["a", "b", "a"]])


def test_unnamed_data_goes_by_position_and_leaves_the_names():
    for data in ([[3, 4]], np.array([[3, 4]]), pd.DataFrame([[3, 4]])):
        assert in_fitted_order(model := fitted(), data) is data
        assert arranged(fitted(model, data), X[["b", "a"]]) == [[1, 30], [2, 40]]
    model = fitted(data=pd.DataFrame([[3, 4]]))
    assert arranged(model, X[["b", "a"]]) == [[30, 1], [40, 2]]
    assert arranged(fitted(model), X[["b", "a"]]) == [[1, 30], [2, 40]]


def test_validation_data_follows_the_training_data():
    assert in_order_of(X, X[["b", "a"]], "validation X").equals(X)
    with pytest.raises(ValueError, match="validation X lacks 'b'"):
        in_order_of(X, X[["a"]], "validation X")


def test_a_series_is_a_row_unless_the_model_has_one_input():
    assert arranged(fitted(), [row for _, row in X[["b", "a"]].iterrows()]) == [[1, 30], [2, 40]]
    assert arranged(fitted(data=X[["a"]]), pd.Series([5, 6], index=[9, 8])) == [5, 6]


@pytest.mark.parametrize("model", [nb.Neuron(2, "linear"), nb.Layer(2, 1, "linear"), nb.MLP(2, [3, 1], "tanh")])
def test_a_built_in_model_takes_a_series_by_name(model):
    assert repr(fitted(model)(pd.Series({"b": 0.3, "a": 0.1}))) == repr(model([0.1, 0.3]))
    with pytest.raises(ValueError, match="the row lacks 'b'"):
        model(pd.Series({"a": 1, "c": 2}))
