"""What cannot be replayed is detected, and named by its line."""

import copy
import functools
import inspect
import itertools
import random

import numpy as np
import pytest
from programs import weights

import nanobrain as nb

calls = 0


class Base(nb.Module):
    def __init__(self):
        self.w, self.count, self.h, self.tally = nb.Value(0.5), 0, None, np.zeros(1)
        self.rng, self.py_rng, self.ticks = np.random.default_rng(0), random.Random(0), itertools.count()
        self.old, self.past = self.w * 2, []


class Branches(Base):
    def __call__(self, x):
        return self.w * max(x[0], 0)  # here: branches on a Value


class ReadsData(Base):
    def __call__(self, x):
        return self.w * x[0].data  # here: reads a Value's .data


class WritesData(Base):
    def __call__(self, x):
        self.old.data = 3  # here: writes a Value's .data
        return self.w * x[0]


class CallsBackward(Base):
    def __call__(self, x):
        (x[0] * 2).backward()  # here: calls backward
        return self.w * x[0]


class SkipsRarely(Base):
    def __call__(self, x):
        skip = random.random() < 1e-9  # here: draws random numbers
        return x[0] if skip else self.w * x[0]


class OwnGenerator(Base):
    def __call__(self, x):
        skip = self.rng.random() < 1e-9  # here: draws random numbers
        return x[0] if skip else self.w * x[0]


class OwnPythonGenerator(Base):
    def __call__(self, x):
        return self.w * x[0] + self.py_rng.gauss(0, 1)  # here: draws random numbers


class GlobalNumpyGenerator(Base):
    def __call__(self, x):
        return self.w * x[0] * (np.random.rand() < 2)  # here: draws random numbers


class FreshGenerator(Base):
    def __call__(self, x):
        return self.w * x[0] * (np.random.default_rng().random() < 2)  # here: draws random numbers


class Counts(Base):
    def __call__(self, x):
        self.count += 1  # here: changes `count`
        return self.w * x[0] * (self.count < 5)


class CountsInAnArray(Base):
    def __call__(self, x):
        self.tally[0] += 1  # here: changes `tally`
        return self.w * x[0] * (self.tally[0] < 5)


class CountsGlobally(Base):
    def __call__(self, x):
        global calls
        calls += 1  # here: changes `calls`
        return self.w * x[0]


class UsesAnOldNode(Base):
    def __call__(self, x):
        return self.old * x[0]  # here: uses a Value, `old`, that was computed before


class Remembers(Base):
    def __call__(self, x):
        h = 0 if self.h is None else self.h  # here: changes `h`
        y = self.w * x[0] + h
        self.h = y.detach()
        return y


class Ticks(Base):
    def __call__(self, x):
        return self.w * x[0] * next(self.ticks)  # here: (computes something else each time|uses `ticks`)


class Collects(Base):
    def __call__(self, x):
        self.past.append(x[0])  # here: changes `past`
        return self.w * x[0]


class CopiesItsInput(Base):
    def __call__(self, x):
        return self.w * copy.deepcopy(x)[0]  # here: reads a Value's .data


class ReadsGrad(Base):
    def __call__(self, x):
        return self.w * x[0] * (self.w.grad < 1e9)  # here: uses .grad


OFFENDERS = Base.__subclasses__()


def complaint(kind):
    lines, first = inspect.getsourcelines(kind)
    return next(
        f"test_obstacles.py, line {first + i}, {line.split('# here: ')[1].strip()}"
        for i, line in enumerate(lines)
        if "# here" in line
    )


@pytest.mark.parametrize("kind", OFFENDERS)
def test_demanding_the_compiled_engine_raises(kind):
    for attempt in (lambda m: nb.compile(m)([1.0]), lambda m: nb.fit(m, [1], [1], epochs=1, engine="compiled")):
        with pytest.raises(nb.NotReplayable, match=complaint(kind)):
            attempt(model := kind())
        assert weights(model) == [0.5]


@pytest.mark.parametrize("kind", OFFENDERS)
def test_fit_and_predict_warn_once_and_run_eagerly(kind):
    X, model, twin = [1.0, -2.0, 3.0], kind(), kind()
    with pytest.warns(nb.EagerWarning, match=complaint(kind)) as caught:
        history = nb.fit(model, X, X, optimizer=nb.SGD([model.w], 1e-3), epochs=3)
    assert (len(caught), caught[0].filename, history.engine) == (1, __file__, "eager")
    for _ in range(3):
        twin.zero_grad()
        for x in X:
            (nb.mse(twin([nb.Value(x)]), x) / 3).backward()
        twin.w.data -= 1e-3 * twin.w.grad
    assert model.w.data == pytest.approx(twin.w.data)
    with pytest.warns(nb.EagerWarning, match="To compile it"):
        assert nb.predict(model, X).shape == (3,)


def test_the_user_may_vouch_for_what_cannot_be_seen_through():
    w, table = nb.Value(1), functools.cache(lambda i: 2.0 * i)
    with pytest.warns(nb.EagerWarning, match='cannot see through.*engine="compiled"'):
        nb.fit(lambda x: w * table(1), [1], [0], epochs=1)
    assert nb.fit(lambda x: w * table(1), [1], [0], epochs=1, engine="compiled").engine == "compiled"
    assert w.data == pytest.approx(0.04)


def test_a_first_call_may_fill_a_cache_if_the_user_vouches():
    scales = {}
    assert nb.compile(lambda x: x[0] * scales.setdefault(len(x), 3.0))([2]) == 6


def test_a_stock_model_with_a_computed_weight_is_caught_too():
    neuron = nb.Neuron(1)
    neuron.w[0] = neuron.w[0] * 2
    with pytest.raises(nb.NotReplayable, match="computed before the call"):
        nb.predict(neuron, [1], engine="compiled")
