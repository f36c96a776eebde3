"""By default a program gives what it gives eagerly, and has the same effects."""

import argparse
import collections
import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator
import random
import sys
import time
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from programs import weights

import nanobrain as nb
from nanobrain.tracing.trace import Trace
from nanobrain.train import choice

X = np.random.default_rng(0).normal(size=(7, 2))


@pytest.fixture(autouse=True)
def every_job_is_worth_compiling(monkeypatch):
    monkeypatch.setattr(choice, "LOAD_SECONDS", 0)


# Holders of one number. Each gives a function that reads it and one that writes it.


class Slotted:
    __slots__ = ("k",)


class Heir(Slotted):
    __slots__ = ("other",)


@dataclasses.dataclass
class Settings:
    k: float = 0.0
    folder: Path = Path("runs")


class Hidden:
    def __init__(self):
        self._store = [0.0]

    k = property(lambda self: self._store[0], lambda self, k: self._store.__setitem__(0, k))


def attribute(make):
    def holder():
        box = make()

        def write(k):
            box.k = k

        return lambda: box.k, write

    return holder


def item(make, key=0):
    def holder():
        box = make()
        return lambda: box[key], functools.partial(operator.setitem, box, key)

    return holder


def cell():
    number = 0.0

    def write(k):
        nonlocal number
        number = k

    return lambda: number, write


def global_name():
    scope = {"__name__": "student"}
    exec("def write(x):\n global k\n k = x\nread = lambda: k", scope)
    return scope["read"], scope["write"]


def by_name():
    box = Slotted()
    return lambda: getattr(box, "K".lower()), functools.partial(setattr, box, "k")


def default_argument():
    def read(box=[0.0]):  # noqa: B006
        return box[0]

    return read, functools.partial(operator.setitem, read.__defaults__[0], 0)


HOLDERS = [
    *map(attribute, [Slotted, Heir, Settings, Hidden, argparse.Namespace, types.SimpleNamespace, nb.Module]),
    *map(attribute, [lambda: nb.Value(0), lambda: type("Class", (), {}), lambda: types.ModuleType("config")]),
    attribute(lambda: lambda: None),
    *map(item, [dict, lambda: [0], lambda: np.zeros(3), lambda: np.zeros(2, object), lambda: collections.deque([0])]),
    *map(item, [collections.OrderedDict, collections.Counter, collections.UserDict, lambda: np.zeros(1_100_000)]),
    *(cell, global_name, by_name, default_argument),
]


class Program:
    """A model, a loss and an on_epoch, put together from parts. `effects` has a reader for all that they keep."""

    def __init__(self):
        self.net = nb.MLP(2, [3, 1], "tanh", seed=0)
        self.optimizer = nb.Adam(self.net.parameters(), 0.05)
        self.stages, self.hooks, self.effects = [], [], []

    def run(self, engine, batch_size):
        net, stages = self.net, self.stages

        def model(x):
            return functools.reduce(lambda y, stage: stage(y, x), stages, net(x))

        def on_epoch(history):
            for hook in self.hooks:
                hook(len(history.loss))

        random.seed(0)
        np.random.seed(0)
        settings = {"optimizer": self.optimizer, "batch_size": batch_size, "seed": 3, "on_epoch": on_epoch}
        with warnings.catch_warnings(record=True, action="always") as caught:
            history = nb.fit(model, X, X[:, 0], epochs=4, validation=(X[:2], X[:2, 0]), engine=engine, **settings)
            assert len(caught) == (history.engine == "eager" != engine)
            outputs = nb.predict(model, X, engine=engine)
        effects = [x for read in self.effects for x in read()] + [random.random(), np.random.rand()]
        return history.engine, [*weights(net), *history.loss, *history.val_loss, *outputs, *effects]


def held(program, holder):
    read, write = holder()
    write(0.5)
    program.effects.append(lambda: [read()])
    return read, write


def reads(program, holder):
    read, _ = held(program, holder)
    program.stages.append(lambda y, x: y * read())


def is_annealed(program, holder):
    read, write = held(program, holder)
    program.stages.append(lambda y, x: y * read())
    program.hooks.append(lambda epoch: write(1 / min(epoch, 3)))


def is_read_by_an_op(program, holder):
    read, write = held(program, holder)
    op = nb.Op("reversal", lambda y: y, lambda out, y: read())
    program.stages.append(lambda y, x: op(y))
    program.hooks.append(lambda epoch: write(-0.3 * epoch))


def logs(program, holder):
    program.net.log = log = []
    program.hooks.append(log.append)
    program.effects.append(lambda: log)


def swaps_a_part(program, holder):
    program.hooks.append(lambda epoch: setattr(program.net.layers[0].neurons[1], "activation", nb.sin))


def has_a_penalty(program, holder):
    net = program.net
    program.stages.append(lambda y, x: y + 0.01 * sum(p * p for p in net.parameters()))


def uses_numpy(program, holder):
    mix = np.array([[1.0, 0.5], [0.0, 2.0]])
    program.stages.append(lambda y, x: y + np.tanh(mix @ np.array(x)).mean() / math.sqrt(len(x)))


def counts(program, holder):
    read, write = held(program, holder)
    program.stages.append(lambda y, x: (write(read() + 1), y * (1 + (read() > 12)))[1])


def starts_counting_late(program, holder):
    (read, write), on = held(program, holder), []
    program.stages.append(lambda y, x: (write(read() + 1), y * read() / 9)[1] if on else y)
    program.hooks.append(lambda epoch: on.extend([1] * (epoch == 2)))


def keeps_a_running_mean(program, holder):
    box = [nb.Value(0).detach()]

    def centre(y, x):
        box[0] = (0.9 * box[0] + 0.1 * x[0]).detach()
        return y - box[0]

    program.stages.append(centre)
    program.effects.append(lambda: [box[0].data])


def collects_activations(program, holder):
    seen = []
    program.net.layers[0].neurons[0].activation = lambda z: seen.append(z) or z.tanh()
    program.effects.append(lambda: [z.data for z in seen])


def hooks_a_slope_rule(program, holder):
    seen = []
    op = nb.Op("spy", lambda y: y, lambda out, y: seen.append(y) or 1.0)
    program.stages.append(lambda y, x: op(y))
    program.effects.append(lambda: seen)


def iterates(program, holder):
    ticks, flips = itertools.count(), itertools.cycle([1, 1, 1, 2])
    program.stages.append(lambda y, x: y * (1 + (next(ticks) > 10)) * next(flips))
    program.effects.append(lambda: [next(ticks)])


def draws(program, holder):
    own = np.random.default_rng(0)
    for draw in random.random, np.random.rand, own.random:
        program.stages.append(lambda y, x, draw=draw: y * (draw() > 0.1))


def reads_a_clock(program, holder):
    clock = iter(range(10**6)).__next__
    program.stages.append(lambda y, x: y * (time.time() > 0) * (1 + (clock() > 9)))


def warms_up(program, holder):
    optimizer = program.optimizer
    program.stages.append(lambda y, x: y * min(1, 0.1 + optimizer.steps / 5))


def reads_a_gradient(program, holder):
    p = program.net.parameters()[0]
    program.stages.append(lambda y, x: y * (1 + (p.grad > 0)))


def reads_its_state_dict(program, holder):
    net = program.net
    program.stages.append(lambda y, x: y / sum(abs(a).sum() for a in net.state_dict().values()))


def resets_its_weights(program, holder):
    net, saved = program.net, program.net.state_dict()
    program.stages.append(lambda y, x: (net.load_state_dict(saved), y)[1])


def looks_at_a_node(program, holder):
    program.stages.append(lambda y, x: y + nb.log(nb.sigmoid(y)).inputs[0])


def steps_a_detached_value(program, holder):
    q = nb.Value(0.5).detach()
    program.stages.append(lambda y, x: y * q)
    program.hooks.append(lambda epoch: setattr(q, "data", q.data - 0.1 * q.grad))


def has_a_rule_that_asks_if_true(program, holder):
    op = nb.Op("leak", lambda y: y, lambda out, y: 1 if (y > -0.2) is True else 0.1)
    program.stages.append(lambda y, x: op(y))


def copies_its_input(program, holder):
    program.stages.append(lambda y, x: y + copy.deepcopy(x)[1])


def catches_an_error(program, holder):
    def forgive(y, x):
        try:
            return y + nb.binary_cross_entropy(nb.sigmoid(y), x[0] / 4 + 0.3)
        except ValueError:
            return y

    program.stages.append(forgive)


def has_an_optimiser_that_counts(program, holder):
    (read, write), inner = held(program, holder), program.optimizer
    program.optimizer = types.SimpleNamespace(steps=0, step=lambda: (inner.step(), write(read() + 0.1)))
    program.stages.append(lambda y, x: y * read())


PURE = [reads, is_annealed, is_read_by_an_op, logs, swaps_a_part, has_a_penalty, uses_numpy, steps_a_detached_value]
IMPURE = [
    *(counts, starts_counting_late, keeps_a_running_mean, collects_activations, hooks_a_slope_rule, iterates, draws),
    *(reads_its_state_dict, resets_its_weights, looks_at_a_node, has_a_rule_that_asks_if_true),
    *(reads_a_clock, warms_up, reads_a_gradient, copies_its_input, catches_an_error, has_an_optimiser_that_counts),
]


def engine_that_ran(parts, batch_size=3):
    """It also asserts that the default engine and the eager one end alike."""
    results = {}
    for engine in ("eager", "auto"):
        program = Program()
        for part, holder in parts:
            part(program, holder)
        ran, results[engine] = program.run(engine, batch_size)
    np.testing.assert_allclose(results["auto"], results["eager"], 1e-8, 1e-11)
    return ran


@pytest.mark.parametrize("part", PURE + IMPURE)
def test_pure_parts_compile_and_the_others_do_not(part):
    assert engine_that_ran([(part, cell)]) == ("compiled" if part in PURE else "eager")


@pytest.mark.parametrize("holder", range(len(HOLDERS)))
def test_a_number_is_followed_in_any_holder(holder):
    assert engine_that_ran([(is_annealed, HOLDERS[holder])]) == "compiled"
    assert engine_that_ran([(counts, HOLDERS[holder])]) == "eager"


@pytest.mark.parametrize("seed", range(40))
def test_generated_programs_end_as_they_do_eagerly(seed):
    rng = random.Random(seed)
    parts = rng.sample(PURE, 3) + rng.sample(IMPURE, rng.choice([0, 1, 1, 2]))
    rng.shuffle(parts)
    ran = engine_that_ran([(part, rng.choice(HOLDERS)) for part in parts], rng.choice([1, 3, None]))
    assert ran == "compiled" or not set(parts) <= set(PURE)


class Mode(enum.Enum):
    SOFT = 1


Shape = collections.namedtuple("Shape", "width")


class Ordinary(nb.Module):
    """A pure model among the clutter that real ones have."""

    def __init__(self):
        self.W = np.vectorize(nb.Value)(np.random.default_rng(0).normal(size=(3, 2)))
        self.settings, self.mode, self.shape = Settings(2.0), Mode.SOFT, Shape(2)
        self.log, self.training, self.rng = sys.stdout, False, np.random.default_rng(0)

    def __call__(self, x):
        if len(x) != self.shape.width:
            raise ValueError(f"{self!r} takes {self.shape.width} inputs")
        h = np.vectorize(nb.softplus if self.mode is Mode.SOFT else nb.relu)(self.W @ x)
        h = h * (self.rng.random(3) > 0.5) if self.training else h
        return sum(np.maximum(x, 0)) + h.sum() / self.settings.k + sys.float_info.epsilon

    def __repr__(self):
        return type(self).__name__

    def report(self):
        print([p.grad for p in self.parameters()], file=self.log)


def test_what_the_call_does_not_use_does_not_matter():
    assert nb.fit(Ordinary(), X, X[:, 0], epochs=2).engine == "compiled"


def test_an_on_epoch_that_changes_nothing_costs_no_trace_however_much_the_model_holds(monkeypatch):
    model, traces = Ordinary(), []
    model.rows, model.losses = [[1.0, 2.0]] * 50_000, []
    run = Trace.run
    monkeypatch.setattr(Trace, "run", lambda *args: traces.append(args[0].rows) or run(*args))
    nb.fit(model, X, X[:, 0], epochs=50, on_epoch=lambda history: model.losses.append(history.loss[-1]))
    assert sum(len(rows) == 2 for rows in traces) == 2


@pytest.mark.parametrize("engine", ["auto", "compiled"])
def test_rows_without_a_label_are_not_trained_on(engine):
    def lenient(logits, label):
        try:
            return nb.cross_entropy(logits, label)
        except ValueError:
            return 0.0

    def train(engine):
        nb.fit(model := nb.MLP(2, [2], seed=0), X, [0, 1, -1, 1, -1, 0, 1], loss=lenient, epochs=3, engine=engine)
        return weights(model)

    if engine == "compiled":
        with pytest.raises(nb.NotReplayable, match="catches an error"):
            train(engine)
    else:
        with pytest.warns(nb.EagerWarning, match="catches an error"):
            assert train(engine) == pytest.approx(train("eager"), rel=1e-12)


def test_a_compiled_function_follows_a_replaced_part():
    f = nb.compile(model := nb.MLP(2, [3, 1], seed=0))
    f([1, 2])
    model.layers[-1] = nb.Layer(3, 1, "linear", seed=5)
    assert f([1, 2]) == pytest.approx(model([1, 2]).data)


@pytest.mark.parametrize("engine", ["eager", "compiled"])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32])
def test_data_is_read_once_whatever_its_form(engine, form):
    data, w = form([[1.0, 1.0], [1.0, 1.0]]), nb.Value(1)
    nb.fit(lambda x: w * x[0], data, [0, 0], epochs=2, on_epoch=lambda history: data.fill(0), engine=engine)
    assert w.data == pytest.approx(0.8**2)


@pytest.mark.filterwarnings("ignore::nanobrain.EagerWarning")
@pytest.mark.parametrize("engine", ["eager", "auto"])
def test_other_threads_keep_their_writes_and_their_draws(engine):
    model, results = Ordinary(), {}
    model.results = results

    def work(i):
        draw = np.random.rand()
        nb.fit(Ordinary(), X, X[:, 0], epochs=1, engine=engine)
        model.results[i] = draw, nb.predict(model, X, engine=engine)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(40)))
    assert len({draw for draw, _ in results.values()}) == 40


def test_a_debugger_sees_the_lines_that_follow():
    lines = []

    def caller():
        nb.predict(lambda x: x[0] * 2, X)
        return "done"

    def debugger(frame, event, arg):
        lines.extend([event] * (frame.f_code is caller.__code__))
        return debugger if frame.f_code is caller.__code__ else None

    previous = sys.gettrace()
    sys.settrace(debugger)
    try:
        caller()
    finally:
        sys.settrace(previous)
    assert lines == ["call", "line", "line", "return"]
