import pytest

import nanobrain as nb

# w after three steps on w² from w = 1, with lr = 0.1, from PyTorch in float64.
PYTORCH = [
    (nb.SGD, {}, 0.512),
    (nb.SGD, {"momentum": 0.9}, 0.0619999999999999),
    (nb.SGD, {"momentum": 0.9, "weight_decay": 0.1, "nesterov": True}, -0.14046839900000005),
    (nb.Adam, {}, 0.7015862729460302),
    (nb.Adam, {"betas": (0.5, 0.8), "eps": 0.01, "weight_decay": 0.3}, 0.7061823807727943),
]


@pytest.mark.parametrize(("kind", "settings", "expected"), PYTORCH)
@pytest.mark.parametrize("engine", ["by hand", "eager", "compiled"])
def test_steps_give_pytorchs_numbers(kind, settings, expected, engine):
    w = nb.Value(1)
    optimizer = kind([w], 0.1, **settings)
    if engine == "by hand":
        for _ in range(3):
            optimizer.zero_grad()
            (w * w).backward()
            optimizer.step()
    else:
        nb.fit(lambda x: w, [0], [0], optimizer=optimizer, epochs=3, engine=engine)
    assert w.data == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda w: nb.SGD([w], -1), "lr"),
        (lambda w: nb.SGD([w], 0.1, 0.9, 0.5), "positional"),
        (lambda w: nb.SGD([], 1), "empty"),
        (lambda w: nb.SGD([w, w], 1), "twice"),
        (lambda w: nb.SGD([w * 2], 1), "leaf"),
        (lambda w: nb.SGD(nb.Neuron(1), 1), "parameters"),
        (lambda w: nb.Adam([w], betas=(0.9, 1)), "betas"),
        (lambda w: nb.Adam([w], weight_decay=[1, 2]), "weight_decay"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make(nb.Value(1))
