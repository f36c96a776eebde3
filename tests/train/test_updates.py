"""AdamW, clipping and schedules give PyTorch's numbers, however the steps are taken."""

import numpy as np
import pytest
from programs import share_out

import nanobrain as nb

X, Y = np.array([[1, 2], [-3, 0.5], [0.5, -1]]), np.array([3, -1, 2])


def falling(steps):
    return 0.1 / (1 + steps)


# A line's weights and bias after six steps on its mean squared error, from PyTorch in float64 with clip_grad_norm_.
PYTORCH = [
    (lambda p: nb.AdamW(p, 0.1), [0.865320020666, 0.322452109124, 0.690240989351]),
    (lambda p: nb.AdamW(p, falling, (0.8, 0.9), 1e-3, 0.3, clip=1.5), [0.693241570872, 0.005509420824, 0.331450817971]),
    (lambda p: nb.Adam(p, 0.1, weight_decay=0.2, clip=5), [0.827480838387, 0.320959627804, 0.690965670664]),
    (lambda p: nb.SGD(p, 0.1, clip=2), [0.795804555363, 0.349510732771, 1.011266013849]),
    (lambda p: nb.SGD(p, falling), [0.724280245727, 0.247086852674, 0.726557959763]),
    (
        lambda p: nb.SGD(p, falling, 0.9, weight_decay=0.1, nesterov=True, clip=2),
        [0.829287688404, 0.473282771544, 1.125712003282],
    ),
]


@pytest.mark.parametrize(("make", "expected"), PYTORCH)
@pytest.mark.parametrize("way", ["eager", "compiled", "three shares", "own loop"])
def test_six_steps_give_pytorchs_numbers(monkeypatch, make, expected, way):
    w = [nb.Value(0.5), nb.Value(-0.25), nb.Value(0.1)]
    rows = np.column_stack([X, Y])
    optimizer = make(w + [nb.Value(0) for _ in range(50 * (way != "eager"))])  # many parameters take NumPy's path

    def loss(row):
        return (nb.dot(w[:2], row[:2]) + w[2] - row[2]) ** 2

    if way == "own loop":
        f = nb.compile(loss)
        for _ in range(6):
            optimizer.zero_grad()
            f.backward(rows)
            optimizer.step()
    elif way == "three shares":
        share_out(monkeypatch, 3)
        nb.fit(loss, np.tile(rows, (11, 1)), None, optimizer=optimizer, epochs=6, engine="compiled")
    else:
        nb.fit(loss, rows, None, optimizer=optimizer, epochs=6, engine=way)
    assert [v.data for v in w] == pytest.approx(expected, abs=1e-11)


def test_clipping_and_a_schedule_run_inside_the_compiled_step(monkeypatch):
    monkeypatch.setattr(nb.AdamW, "propose", None)  # which every step in Python calls
    model = nb.Neuron(2, "linear", seed=0)
    optimizer = nb.AdamW(model.parameters(), falling, clip=1)
    nb.fit(model, X, Y, optimizer=optimizer, epochs=50, engine="compiled")
    assert optimizer.steps == 50


@pytest.mark.parametrize("engine", ["eager", "compiled"])
def test_a_schedule_with_effects_is_called_once_for_each_step(engine):
    asked, model = [], nb.Neuron(2, "linear", seed=0)
    optimizer = nb.SGD(model.parameters(), lambda steps: asked.append(steps) or 0.01)
    for _ in range(2):
        nb.fit(model, X, Y, optimizer=optimizer, epochs=2, batch_size=2, engine=engine)
    assert asked == list(range(8))
