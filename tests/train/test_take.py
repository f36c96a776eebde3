"""`take` looks a row up, and a bad index is an error in every engine."""

import math

import numpy as np
import pytest
from programs import leaves

import nanobrain as nb
from nanobrain.compiler import goals
from nanobrain.compiler.graph import Graph
from nanobrain.compiler.lowering import lower
from nanobrain.compiler.weights import Weights
from nanobrain.runtime.trainer import Trainer

ENGINES = ["eager", "compiled"]
BAD = [0.5, -1, 5, 1e30, -1e30, math.inf, math.nan]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist])
def test_the_gradient_goes_to_the_chosen_rows(engine, form):
    values, tokens = leaves(0, 5, 3), [[0, 4], [4, 4], [2, 0]] * 7
    table, before = form(values), np.vectorize(lambda v: v.data)(values)

    def model(x):
        return nb.dot(nb.take(table, x[0]), [1, 2, 3]) + nb.take(table, x[1])[0]

    expected = [before[i] @ [1, 2, 3] + before[j, 0] for i, j in tokens]
    np.testing.assert_allclose(nb.predict(model, tokens, engine=engine), expected)
    nb.fit(model, tokens, None, optimizer=nb.SGD(values.ravel(), 3), epochs=1, engine=engine)
    moves = before - np.vectorize(lambda v: v.data)(values)
    np.testing.assert_allclose(moves, [[2, 2, 3], [0, 0, 0], [1, 2, 3], [0, 0, 0], [3, 2, 3]], atol=1e-14)


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("engine", ENGINES)
def test_a_bad_index_stops_fit_validation_and_predict_and_moves_no_weight(engine, bad):
    table, good = leaves(0, 5), [[1, 1]] * 20
    before, X = [v.data for v in table], [*good, [bad, 1] if math.isfinite(bad) else [bad == math.inf, 0], *good]

    def model(x):
        return nb.take(table, x[0] / x[1]) ** 2

    settings = {"optimizer": nb.SGD(table, 0.1), "epochs": 2, "batch_size": 4, "shuffle": False, "engine": engine}
    for job in (
        lambda: nb.fit(model, X, None, **settings),
        lambda: nb.fit(model, good, None, validation=(X, None), **settings),
        lambda: nb.predict(model, X, engine=engine),
    ):
        with pytest.raises(ValueError, match=r"(?s)whole number from 0 to 4.*row 20"):
            job()
        assert [v.data for v in table] == before


@pytest.mark.parametrize("bad", BAD)
@pytest.mark.parametrize("method", ["__call__", "value_and_grad", "jacobian", "backward"])
def test_a_compiled_function_refuses_a_bad_index_even_where_the_entry_is_dropped(method, bad):
    table = leaves(0, 5)
    f = nb.compile(lambda x: nb.where(x[1], nb.take(table, x[0]), table[0]))
    with pytest.raises(ValueError, match="whole number from 0 to 4"):
        getattr(f, method)([[1, 1], [bad, 0], [2, 1]])
    assert not any(v.grad for v in table)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_machine_code_keeps_a_bad_index_inside_the_table(dtype):
    before, table, after = leaves(0, 3, 5)
    (f := nb.compile(lambda x: nb.take(table, x[0])))([0])
    program = goals.training(lower(Graph(f._forms[1].trace), Weights([*before, *table, *after], 16)))
    trainer = Trainer(program, np.dtype(dtype), len(BAD), 1, is_ragged=False, is_stepwise=True)
    trainer.table.read()
    assert math.isnan(trainer.differentiate_rows(np.array(BAD, dtype)[:, None], 1.0, int))
    assert trainer.gradient().reshape(3, 5).sum(axis=1).tolist() == [0, len(BAD), 0]


def test_an_index_that_only_float32_makes_fractional_gives_the_right_entry():
    X = [[1, 1]] + [[i, j] for i in range(19) for j in range(1, 50) if i / j * j == i]
    with pytest.warns(nb.EagerWarning, match="rounds"):
        got = nb.predict(lambda x: nb.take(range(19), x[0] / x[1] * x[1]), X, precision="float32")
    assert got.tolist() == [i for i, _ in X]


def test_inputs_and_weights_may_share_a_table():
    w = nb.Value(7)
    assert nb.compile(lambda x: nb.take([w, x[0]], x[1]))([[1, 1], [2, 1], [3, 0]]).tolist() == [1, 2, 7]


def test_indexing_a_list_by_a_value_names_take():
    with pytest.raises(TypeError, match=r"nb\.take\(table, v\)"):
        nb.predict(lambda x: [1, 2][x[0]], [[0]])


def test_take_works_in_grad_gradcheck_explain_draw_and_steps():
    a, b = nb.Value(2, label="a"), nb.Value(3, label="b")
    y = nb.take([a, b * b * b], nb.Value(1))
    assert [v.data for v in (*nb.grad(y, [a, b]), nb.grad(nb.grad(y, b), b))] == [0, 27, 18]
    assert nb.gradcheck(lambda x: nb.take(x * x, x[0] > 0), [1.0, 2.0]).ok
    assert nb.explain(y, b).value == 27
    assert "take" in nb.draw(y).source
    assert "take" in str(nb.steps(y).frames)
