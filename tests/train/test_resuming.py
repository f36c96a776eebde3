"""A run that is saved and resumed has the bits of one that never stopped."""

import numpy as np
import pytest
from programs import leaves, share_out, weights

import nanobrain as nb
from nanobrain.runtime import machine
from nanobrain.train import native

RNG = np.random.default_rng(0)
EVEN, RAGGED = RNG.integers(5, size=(40, 3)), [RNG.integers(5, size=n) for n in RNG.integers(1, 6, size=40)]


class Noisy(nb.Module):
    def __init__(self):
        self.table, self.head = leaves(0, 5, 4), nb.MLP(4, [3, 1], "tanh", seed=0)

    def __call__(self, tokens):
        h = sum(nb.take(self.table, token) for token in tokens)
        return (self.head(nb.dropout(h, 0.25)) + 0.1 * nb.normal() - tokens[0] * nb.uniform()) ** 2


def schedule(steps):
    return 0.05 / (1 + steps)


def adamw(params):
    return nb.AdamW(params, schedule, clip=0.5)


def run(folder, stages, make=Noisy, optimizer=adamw, X=EVEN, **settings):
    model, losses = make(), []
    optimizer = optimizer(model.parameters())
    for epochs in stages:
        settings = {"y": None, "batch_size": 27, "seed": 3, "engine": "compiled"} | settings
        losses += nb.fit(model, X, optimizer=optimizer, epochs=epochs, **settings).loss
        nb.save(model, folder / "run.json", optimizer=optimizer)
        model = nb.load(folder / "run.json", into=make())
        optimizer = nb.load_optimizer(folder / "run.json", model, lr=optimizer.lr)
    return [*losses, *weights(model)]


@pytest.mark.parametrize("X", [EVEN, RAGGED], ids=["even", "ragged"])
@pytest.mark.parametrize(
    ("engine", "precision", "shares"), [("eager", "float64", 1), ("compiled", "float64", 2), ("compiled", "float32", 1)]
)
def test_draws_schedules_and_clipping_go_on_where_they_stopped(tmp_path, monkeypatch, X, engine, precision, shares):
    share_out(monkeypatch, shares)
    settings = {"X": X, "engine": engine, "precision": precision}
    assert run(tmp_path, [1, 2, 1], **settings) == run(tmp_path, [4], **settings)


def test_a_short_run_shares_its_batches_out_as_a_long_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 2)
    X = RNG.normal(size=(256, 32))
    settings = {"make": lambda: nb.MLP(32, [48, 1], seed=0), "X": X, "y": X[:, 0], "batch_size": None}
    assert run(tmp_path, [1, 39], **settings) == run(tmp_path, [40], **settings)


@pytest.mark.parametrize("X", [EVEN, RAGGED], ids=["even", "ragged"])
@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(("optimizer", "batch"), [(adamw, 7), (lambda params: nb.SGD(params, schedule), 1)])
def test_the_length_of_a_launch_changes_no_weight(tmp_path, monkeypatch, X, shuffle, optimizer, batch):
    settings = {"X": X, "shuffle": shuffle, "optimizer": optimizer, "batch_size": batch}
    expected = run(tmp_path, [3], **settings)
    monkeypatch.setattr(native, "MOST_STEPS", 7)
    got = run(tmp_path, [3], **settings)
    assert got[3:] == expected[3:]
    assert got[:3] == pytest.approx(expected[:3], rel=1e-13)


def test_a_saved_schedule_must_be_given_again(tmp_path):
    model = Noisy()
    nb.save(model, tmp_path / "run.json", optimizer=adamw(model.parameters()))
    with pytest.raises(nb.LoadError, match="lr was a function"):
        nb.load_optimizer(tmp_path / "run.json", model)
