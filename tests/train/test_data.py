from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from programs import weights

import nanobrain as nb

X, Y = np.array([[0, 1], [1, 1], [1, 0]]), np.array([1, 0, 1])
engines = pytest.mark.parametrize("engine", ["eager", "compiled"])
FORMS = [
    lambda a: a.tolist(),
    lambda a: tuple(a),
    lambda a: iter(a.tolist()),
    *(lambda a, dtype=dtype: a.astype(dtype) for dtype in (bool, "uint8", "float16", ">f8", object)),
    lambda a: np.asfortranarray(a, float),
    lambda a: np.repeat(a.astype(float), 2, axis=0)[::2],
    lambda a: np.broadcast_to(a.astype(float), a.shape),
    lambda a: a.reshape(3, -1),
    lambda a: np.vectorize(Decimal)(a.astype(object)),
    np.ma.masked_array,
    lambda a: pd.DataFrame(a, index=[7, 3, 5]),
    lambda a: pd.DataFrame(a).astype({0: bool}),
    lambda a: pd.DataFrame(a).astype("Int64"),
    lambda a: pd.DataFrame(a).astype("category").squeeze(),
]


def trained(X, y, engine, width=2):
    model = nb.MLP(width, [4, 1], seed=0)
    nb.fit(model, X, y, epochs=2, engine=engine)
    return weights(model)


@engines
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_data_gives_the_same_result(form, engine):
    assert trained(form(X), form(Y), engine) == trained(X.astype(float), Y.astype(float), engine)
    model = nb.Neuron(2, seed=0)
    assert np.array_equal(nb.predict(model, form(X), engine=engine), nb.predict(model, X, engine=engine))


@engines
def test_a_flat_x_is_one_input(engine):
    assert trained(pd.Series([1, 2, 3]), Y, engine, 1) == trained([[1], [2], [3]], Y, engine, 1)


@engines
@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0, 1], [1, np.nan], [1, 0]], Y, "X, row 1, column 1 is missing"),
        ([[0, 1], [1, 1], [None, 0]], Y, "X, row 2, column 0 is missing"),
        (np.ma.masked_equal(X, 0), Y, "X, row 0, column 0 is missing"),
        (pd.DataFrame({"a": [1, 2, 3], "age": pd.array([1, None, 3], "Int64")}), Y, "row 1, column 'age' is missing"),
        (pd.DataFrame({"a": [1, 2, 3], "town": ["x", "y", "z"]}), Y, "row 0, column 'town' is the text 'x'"),
        (pd.DataFrame({"a": [1, 2, 3], "day": pd.date_range("2020", periods=3)}), Y, "column 'day'.*not a plain real"),
        ([[0, 1], [1, "2"], [1, 0]], Y, "row 1, column 1 is the text '2'"),
        (X * 1j, Y, "not a plain real"),
        (X, [1, np.inf, 0], "y, row 1, column 0 is inf"),
        (X, ["cat", "dog", "cat"], "y, row 0, column 0 is the text 'cat'"),
        ([[0, 1], [1], [1, 0]], Y, "row 0 has 2 items and row 1 has 1"),
        ([], [], "X is empty"),
        (np.ones((3, 2, 2)), Y, "reshape"),
        (X, [1, 0], "3 rows but y has 2"),
        (X, [1, 0, 2], "y, row 2, column 0: .* from 0 to 1, got 2"),
        (X, [1, 0.5, 0], "y, row 1, column 0: .*whole number"),
        (X, np.eye(2)[Y], "one-hot"),
        ({"a": 1}, Y, "must be a list"),
    ],
)
def test_bad_data_is_refused_before_any_weight_changes(X, y, message, engine):
    before = weights(model := nb.MLP(2, [2], seed=0))
    with pytest.raises((TypeError, ValueError), match=message):
        nb.fit(model, X, y, loss=nb.cross_entropy, epochs=1, batch_size=1, shuffle=False, engine=engine)
    assert weights(model) == before


def test_validation_data_is_checked_too():
    frame = pd.DataFrame(X, columns=["a", "b"])
    for validation, message in [
        ((X, [0, 1, 5]), "validation y, row 2"),
        ((frame[["b", "a"]], Y), "columns"),
        ((X[:, :1], Y), "columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            nb.fit(nb.Neuron(2), frame, Y, loss=nb.binary_cross_entropy, epochs=1, validation=validation)
