from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from programs import weights

import nanobrain as nb
from nanobrain.train.data import as_points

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
        ((frame.rename(columns={"b": "c"}), Y), "columns"),
        ((X[:, :1], Y), "columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            nb.fit(nb.Neuron(2), frame, Y, loss=nb.binary_cross_entropy, epochs=1, validation=validation)


def test_the_same_index_in_another_order_is_refused():
    frame, y = pd.DataFrame(X, columns=["a", "b"]), pd.Series(Y)
    shuffled = frame.sort_values("b")
    with pytest.raises(ValueError, match=r"row 0 is 2 in X but 0 in y.*y.loc\[X.index\]"):
        trained(shuffled, y, "eager")
    with pytest.raises(ValueError, match="validation X and validation y have the same index"):
        nb.fit(nb.Neuron(2), frame, y, epochs=1, validation=(shuffled, y))
    assert trained(shuffled, y.loc[shuffled.index], "eager") == trained(X[[2, 0, 1]], Y[[2, 0, 1]], "eager")
    assert trained(frame.set_axis([7, 1, 0]), y, "eager") == trained(X, Y, "eager")


@pytest.mark.parametrize("name", ["filled", "toarray", "columns", "column_names", "iloc", "mask", "tolist"])
def test_a_column_may_have_any_name(name):
    frame = pd.DataFrame(X, columns=[name, "b"])
    assert trained(frame, pd.Series(Y, index=[name, "b", "c"]), "eager") == trained(X, Y, "eager")


def test_a_frame_is_never_read_as_its_column_labels():
    frame = pd.DataFrame([[5.0, 7.0]])
    with pytest.raises(TypeError, match="one row at a time"):
        nb.Neuron(2)(frame)
    assert nb.mse([[nb.Value(4), nb.Value(4)]], frame).data == (1 + 9) / 2


MASKED = np.ma.masked_equal([[1, 2], [9, 4]], 9)
GAPS = [
    *(MASKED, MASKED / 2, list(MASKED), [list(row) for row in MASKED], [[1, 2], MASKED[1]]),
    *([list(row) for row in MASKED / 2], list(MASKED[:, 0]), tuple(MASKED[:, 0] / 2)),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "data", [*GAPS, pd.DataFrame({0: pd.Categorical([1, None]), 1: [1, 2]}), pd.Categorical([1, None])]
)
def test_a_hidden_gap_is_missing(data):
    with pytest.raises(ValueError, match="X, row 1, column 0 is missing"):
        nb.predict(sum, data)


@pytest.mark.parametrize("row", [MASKED[1], list(MASKED[1]), [pd.NA, 1]])
def test_a_gap_in_one_row_is_missing(row):
    with pytest.raises(TypeError, match=r"x\[0\] is missing"):
        nb.Neuron(2)(row)


@pytest.mark.parametrize("digits", [400, 5000])
def test_a_huge_integer_is_refused_with_its_place(digits):
    with pytest.raises(ValueError, match="X, row 1, column 0 is too large"):
        nb.predict(sum, [[1, 2], [-(10**digits), 2]])


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, np.ma.masked_array, lambda x: np.array(x, object)])
def test_a_point_may_hold_nan_and_inf(form):
    points, single = as_points(form([1, np.nan, -np.inf]), np.float32)
    assert (repr(points.tolist()), points.dtype, single) == ("[[1.0, nan, -inf]]", np.float32, True)


def test_a_batch_of_points_comes_in_c_order():
    points, single = as_points(np.asfortranarray(X), np.float64)
    assert (points.tolist(), points.flags.c_contiguous, single) == (X.tolist(), True, False)


@pytest.mark.parametrize("data", GAPS)
def test_a_masked_point_is_missing(data):
    with pytest.raises(ValueError, match="is missing"):
        as_points(data, np.float64)


@pytest.mark.parametrize("x", [3.0, [], "12", ["1"], [1j], [nb.Value(1)], [[1], [1, 2]], np.ones((1, 1, 1)), None])
def test_points_are_plain_numbers(x):
    with pytest.raises(ValueError, match="plain numbers"):
        as_points(x, np.float64)


def test_one_flat_row_is_told_how_to_write_a_table():
    with pytest.raises(ValueError, match=r"one row is written \[\["):
        nb.predict(nb.Neuron(2), [0.3, 0.1])
