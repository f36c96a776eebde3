import _thread
import gc
import math
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from programs import weights

import nanobrain as nb
from nanobrain.train import progress

GATE, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
engines = pytest.mark.parametrize("engine", ["eager", "compiled"])


@engines
def test_the_default_is_one_step_of_gradient_descent_per_epoch(engine):
    neuron = nb.Neuron(1, "linear")
    neuron.w[0].data = 1
    history = nb.fit(neuron, [1, 2], [0, 0], epochs=1, validation=([1], [0]), engine=engine)
    assert (neuron.w[0].grad, neuron.b.grad) == (5, 3)
    assert [*weights(neuron), *history.loss, *history.val_loss] == pytest.approx([0.5, -0.3, 2.5, 0.04])


def test_auto_compiles_only_a_job_that_is_worth_it():
    assert [nb.fit(nb.Neuron(2), GATE, XOR, epochs=n).engine for n in (100, 100_000)] == ["eager", "compiled"]


def test_xor_is_solved_on_at_least_49_of_50_seeds():
    def solved(seed):
        model = nb.MLP(2, [8, 1], "tanh", "sigmoid", seed=seed)
        nb.fit(model, GATE, XOR, loss=nb.binary_cross_entropy, optimizer=nb.Adam(model.parameters(), 0.05), epochs=500)
        return nb.predict(model, GATE).round().tolist() == XOR

    assert sum(map(solved, range(50))) >= 49


@engines
def test_on_epoch_sees_the_weights_changes_the_rate_and_stops(engine):
    w, seen = nb.Value(1), []
    optimizer = nb.SGD([w], 0.25)

    def on_epoch(history):
        seen.append(w.data)
        optimizer.lr /= 2
        return len(history.loss) == 3

    history = nb.fit(lambda x: w, [0], [0], optimizer=optimizer, epochs=9, on_epoch=on_epoch, engine=engine)
    assert (seen, len(history.loss), optimizer.steps) == ([0.5, 0.375, 0.328125], 3, 3)


@engines
def test_on_epoch_may_change_weights_plain_numbers_and_momentum(engine):
    w, scale = nb.Value(1), 1.0
    optimizer = nb.SGD([w], 0.0)

    def on_epoch(history):
        nonlocal scale
        if len(history.loss) == 1:
            w.data = 2
        elif len(history.loss) == 2:
            scale = 3.0
        else:
            optimizer.momentum, optimizer.lr = 0.5, 0.01

    history = nb.fit(lambda x: w * scale, [0], [0], optimizer=optimizer, epochs=5, on_epoch=on_epoch, engine=engine)
    assert history.loss == pytest.approx([1, 4, 36, 36, (3 * 1.64) ** 2])
    assert w.data == pytest.approx(1.64 - 0.01 * (18 + 18 * 1.64))


@engines
@pytest.mark.parametrize("batch_size", [1, 7, None])
def test_divergence_names_the_epoch_and_op_and_keeps_finite_weights(engine, batch_size):
    def diverge(engine):
        model, X = nb.MLP(8, [1], seed=0), np.linspace(0, 1e4, 160).reshape(20, 8)
        optimizer = nb.SGD(model.parameters(), 10)
        with pytest.raises(nb.DivergenceError, match=r"diverged at epoch \d+\..*power\(.*smaller lr") as caught:
            nb.fit(model, X, X[:, 0], optimizer=optimizer, epochs=500, batch_size=batch_size, seed=0, engine=engine)
        assert f"epoch {len(caught.value.history.loss) + 1}." in str(caught.value)
        return [optimizer.steps, *weights(model)]

    assert all(map(math.isfinite, result := diverge(engine)))
    assert result == pytest.approx(diverge("eager"), rel=1e-9)


@engines
def test_an_infinite_gradient_is_divergence_too(engine):
    w = nb.Value(0, label="w")
    with pytest.raises(nb.DivergenceError, match=r"backward pass.*sqrt\(w = 0\)"):
        nb.fit(lambda x: nb.sqrt(w), [1], [1], epochs=1, engine=engine)
    assert w.data == 0


@engines
@pytest.mark.parametrize("rows", [64, 200_000])
def test_ctrl_c_leaves_a_whole_step(engine, rows):
    ws = [nb.Value(0) for _ in range(300)]
    optimizer, X = nb.SGD(ws, 1), np.ones((rows, 1))
    nb.compile(sum)([1.0])  # so that the interrupt does not land in the first build
    (timer := threading.Timer(0.25, _thread.interrupt_main)).start()
    with pytest.raises(KeyboardInterrupt):  # every gradient is exactly 1, so each weight counts the steps
        nb.fit(
            lambda x: nb.dot(ws, x * 300), X, X, loss=lambda a, y: a, optimizer=optimizer, epochs=10**9, engine=engine
        )
    timer.join()
    assert [w.data for w in ws] == pytest.approx([-optimizer.steps] * 300, abs=1e-6)


@engines
def test_a_computed_label_that_is_out_of_range_is_an_error(engine):
    with pytest.raises(ValueError, match="whole number from 0 to 2, got -1"):
        nb.fit(
            nb.MLP(1, [3]), [1, 2, 3], [1, 2, 0], loss=lambda z, y: nb.cross_entropy(z, y - 1), epochs=1, engine=engine
        )


@engines
def test_an_optimiser_of_another_model_is_refused(engine):
    with pytest.raises(ValueError, match="does not depend on the optimiser's parameters"):
        nb.fit(nb.Neuron(2), GATE, XOR, optimizer=nb.Adam(nb.Neuron(2).parameters()), epochs=1, engine=engine)


def test_a_loss_that_drops_the_graph_is_refused():
    with pytest.raises(ValueError, match=r"not from their \.data"):
        nb.fit(nb.Neuron(2), GATE, XOR, loss=lambda a, y: (a.data - y.data) ** 2, epochs=2, engine="eager")


@pytest.mark.parametrize(
    "setting",
    [
        {"epochs": 0},
        {"epochs": 1.5},
        {"batch_size": 0},
        {"engine": "gpu"},
        {"precision": "half"},
        {"optimizer": nb.Adam},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        nb.fit(nb.Neuron(2), GATE, XOR, **{"epochs": 1} | setting)


@pytest.mark.parametrize(
    ("wanted", "terminal", "shown"),
    [(None, False, False), (None, True, True), (False, True, False), (True, False, True)],
)
def test_the_bar_shows_for_a_long_run_in_a_terminal(capsys, monkeypatch, wanted, terminal, shown):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    nb.fit(nb.Neuron(2), GATE, XOR, epochs=3, progress=wanted)
    assert ("100%" in capsys.readouterr().err) == shown


def test_memory_does_not_grow_with_the_batch():
    X, y, model = np.ones((200_000, 4)), np.ones(200_000), nb.MLP(4, [50, 1], seed=0)
    nb.fit(model, X[:9], y[:9], epochs=1, engine="compiled")
    tracemalloc.start()
    nb.fit(model, X, y, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


@engines
def test_predict_follows_the_model_through_every_change(engine):
    model, X = nb.MLP(3, [9, 2], seed=0), np.random.default_rng(0).normal(size=(21, 3))
    neuron = model.layers[1].neurons[0]
    for owner, name, value in [
        (neuron.b, "data", 4.0),
        (neuron, "activation", "tanh"),
        (neuron, "b", nb.Value(-1)),
        (model, "layers", model.layers[:1]),
    ]:
        nb.predict(model, X, engine=engine)
        setattr(owner, name, value)
        np.testing.assert_allclose(
            nb.predict(model, X, engine=engine), [[v.data for v in model(x)] for x in X], atol=1e-14
        )
    assert nb.predict(nb.Layer(3, 1), X, engine=engine).shape == (21,)


def test_a_frozen_weights_gradient_does_not_pile_up():
    neuron = nb.Neuron(1, "linear")
    nb.fit(neuron, [3], [0], loss=lambda a, y: a, optimizer=nb.SGD([neuron.b], 0.1), epochs=5, engine="eager")
    assert neuron.w[0].grad == 3


@pytest.mark.filterwarnings("ignore::nanobrain.EagerWarning")
@pytest.mark.parametrize("engine", ["eager", "auto"])
def test_a_weight_that_the_first_row_skips_is_trained(engine):
    a, b = nb.Value(0), nb.Value(0)
    nb.fit(lambda x: a * x[0] if x[0] > 0 else b * x[0], [1, -1], [2, 3], epochs=300, engine=engine)
    assert (a.data, b.data) == pytest.approx((2, -3))


@engines
def test_a_gradient_whose_square_overflows_is_clipped(engine):
    w = nb.Value(0)
    nb.fit(lambda x: w * x[0], [1e200], None, optimizer=nb.SGD([w], 1, clip=0.5), epochs=1, engine=engine)
    assert w.data == pytest.approx(-0.5)


@engines
def test_the_gradient_of_a_weight_that_on_epoch_brings_does_not_pile_up(engine):
    w, extras = nb.Value(0), []

    def bring(history):
        extras[:] = extras or [nb.Value(0)]

    nb.fit(lambda x: w + 3 * sum(extras), [1], None, optimizer=nb.SGD([w], 1), epochs=5, on_epoch=bring, engine=engine)
    assert extras[0].grad == 3


@pytest.mark.parametrize("make", [lambda: nb.Neuron(2), lambda: nb.MLP(2, [3, 1])])
def test_predict_does_not_keep_a_model_alive(make):
    nb.predict(model := make(), GATE, engine="compiled")
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
