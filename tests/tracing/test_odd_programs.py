"""Programs at the edge of what can be shown to be pure. The eager engine says what each must give."""

import array
import functools
import json
import operator
import re
import types
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from programs import weights
from scipy.sparse import csr_matrix
from sklearn.preprocessing import StandardScaler

import nanobrain as nb
from nanobrain.train import choice

X = np.random.default_rng(0).normal(size=(12, 2))
RAGGED = [list(row[: 1 + (i % 5 == 4)]) for i, row in enumerate(X)]


@pytest.fixture(autouse=True)
def every_job_is_worth_compiling(monkeypatch):
    monkeypatch.setattr(choice, "LOAD_SECONDS", 0)


class Job:
    """The arguments of one call to fit. A program sets those that it needs."""

    def __init__(self, engine):
        self.engine, self.X, self.effects = engine, X, []
        self.model = self.net = nb.MLP(2, [3, 1], "tanh", seed=0)
        self.loss, self.optimizer, self.on_epoch = nb.mse, nb.Adam(self.net.parameters(), 0.05), None

    def then(self, f):
        net = self.net
        self.model = lambda x: f(net(x))

    def run(self):
        settings = {name: getattr(self, name) for name in ("loss", "optimizer", "on_epoch", "engine")}
        history = nb.fit(self.model, self.X, X[:, 0], epochs=4, batch_size=4, shuffle=False, **settings)
        grads = [p.grad for p in self.net.parameters()]
        return history.engine, [*history.loss, *weights(self.net), *grads, *self.effects]


def warnings_of(program):
    """The engine that ran, and what it said. It also asserts that the two engines end alike."""
    results = {}
    for engine in ("eager", "auto"):
        program(job := Job(engine))
        with warnings.catch_warnings(record=True, action="always") as caught:
            ran, results[engine] = job.run()
    np.testing.assert_allclose(results["auto"], results["eager"], 1e-8, 1e-11)
    return ran, [str(warning.message) for warning in caught]


PURE, OBSTRUCTED = [], []


def compiles(program):
    PURE.append(program)
    return program


def falls_back(message):
    return lambda program: OBSTRUCTED.append(pytest.param(program, message, id=program.__name__))


# ---- Parameters that the optimiser lacks, and an on_epoch that meddles with it


@compiles
def trains_one_layer(job):
    job.optimizer = nb.SGD(job.net.layers[1].parameters(), 0.1)


@compiles
def trains_the_other_layer_in_on_epoch(job):
    job.optimizer, other = (nb.SGD(layer.parameters(), 0.1) for layer in job.net.layers)
    job.on_epoch = lambda history: other.step()


@compiles
def raises_a_lagrange_multiplier(job):
    lam = nb.Value(0.1)
    job.loss = lambda a, y: (a - y) ** 2 + lam * (a * a - 0.1)
    job.on_epoch = lambda history: setattr(lam, "data", lam.data + 0.1 * lam.grad)


@compiles
def takes_an_extra_step(job):
    job.on_epoch = lambda history: job.optimizer.step() or job.effects.append(job.optimizer.steps)


@compiles
def fits_within_on_epoch(job):
    def on_epoch(history):
        nb.fit(job.net, X[:3], X[:3, 1], optimizer=job.optimizer, epochs=1, engine=job.engine)

    job.on_epoch = on_epoch


@compiles
def resets_the_steps(job):
    job.on_epoch = lambda history: setattr(job.optimizer, "steps", 0)


@compiles
def makes_the_optimiser_anew(job):
    job.on_epoch = lambda history: job.optimizer.__init__(job.net.parameters(), 0.02)


@compiles
def rolls_the_optimiser_back(job):
    saved = {}
    job.on_epoch = lambda history: vars(job.optimizer).update(saved) if saved else saved.update(vars(job.optimizer))


@compiles
def swaps_the_class_of_the_optimiser(job):
    class Signs(nb.Adam):
        def step(self):
            for p in self.params:
                p.data -= 0.01 * np.sign(p.grad)

    job.on_epoch = lambda history: setattr(job.optimizer, "__class__", Signs)


@falls_back("uses `double`")
def first_calls_a_compiled_function_in_the_loss(job):
    double = nb.compile(lambda x: 2 * x[0])
    job.loss = lambda a, y: (a - y) ** 2 * double([1.0])


# ---- Objects that change as a whole


@compiles
def swaps_a_class(job):
    class Early:
        def __call__(self, a, y):
            return abs(a - y)

    class Late:
        def __call__(self, a, y):
            return (a - y) ** 2

    job.loss = Early()
    job.on_epoch = lambda history: setattr(job.loss, "__class__", Late)


@compiles
def replaces_a_dict(job):
    (settings := nb.Module()).k = 1.0
    job.then(lambda a: a * settings.k)
    job.on_epoch = lambda history: setattr(settings, "__dict__", {"k": settings.k / 2})


@compiles
def reads_through_a_view_and_a_getter(job):
    table, box, get = {"k": 1.0}, nb.Module(), operator.attrgetter("k")
    box.k, view = 1.0, table.values()
    job.then(lambda a: a * sum(view) + get(box))
    job.on_epoch = lambda history: table.update(k=0.5) if len(history.loss) == 1 else setattr(box, "k", box.k / 2)


# ---- A user's ops


@compiles
def has_an_op_that_adds_plain_comparisons(job):
    job.then(nb.Op("stairs", lambda x: x, lambda out, x: (x > 0) + (x > 0.1)))


@falls_back("computes with comparisons in a rule of the op stairs")
def has_an_op_that_adds_numpys_comparisons(job):
    job.then(nb.Op("stairs", lambda x: x, lambda out, x: (np.abs(x) > 0.5) + (np.abs(x) > 0.6)))


@falls_back("computes with comparisons")
def has_an_op_that_adds_masked_comparisons(job):
    levels = np.array([True, True])
    job.then(nb.Op("stairs", lambda x: x, lambda out, x: (x > 0) * levels[0] + (x > 0.4) * levels[1]))


@falls_back("computes with comparisons")
def has_an_op_that_subtracts_numpys_comparisons(job):
    job.then(nb.Op("box", lambda x: x, lambda out, x: np.diff([x > 0, x > 0.3])[0]))


@compiles
def has_a_numpy_op_that_scales_comparisons(job):
    job.then(nb.Op("leaky", lambda x: 0.55 * x + 0.45 * np.abs(x), lambda out, x: (x > 0) + 0.1 * (x <= 0)))


@falls_back("may tell a float from a Value")
def has_an_op_that_asks_for_identity(job):
    op = nb.Op("larger", lambda a, b: nb.where(a > b, a, b), lambda out, a, b: (1.0, 0.0) if out is a else (0.0, 1.0))
    job.then(lambda a: op(a, -a))


@falls_back("may tell a float from a Value")
def has_an_op_that_asks_for_a_type(job):
    job.then(nb.Op("pass", lambda x: x, lambda out, x: max(1 - x * x, 0.5) if np.isscalar(x) else 1 - x * x))


@falls_back("may tell a float from a Value")
def has_an_op_that_catches_an_error(job):
    def sinc(x):
        try:
            return nb.sin(x) / x
        except ZeroDivisionError:
            return 1.0

    op = nb.Op("sinc", sinc, lambda out, x: 0.0)
    job.then(lambda a: a + op(nb.relu(a)))


@compiles
def has_an_op_with_a_narrow_numpy_number(job):
    job.then(nb.Op("third", lambda x: np.float16(1) * x / 3, lambda out, x: 1 / 3))


@falls_back("reads `top` in a rule of the op cap, while the call changes it")
def sets_and_restores_what_an_op_reads(job):
    top = [9.0]
    op = nb.Op("cap", lambda x: nb.minimum(x, top[0]), lambda out, x: x < top[0])

    def capped(a):
        top[0] = 0.5
        result = op(a)
        top[0] = 9.0
        return result

    job.then(capped)


@falls_back("makes the op reversal anew at each call")
def makes_an_op_in_the_call(job):
    job.then(lambda a: nb.Op("reversal", lambda x: x, lambda out, x: -0.1)(a))


# ---- Names that only look dangerous, and their dangerous twins


class Wrapper(nb.Module):
    def __init__(self, net):
        self.net = net

    def __call__(self, x):
        return self.net(x)


@compiles
def has_a_method_called_grad(job):
    class Pinn(Wrapper):
        def grad(self, x):
            return nb.grad(self.net(x), x[0])

        def __call__(self, x):
            return self.grad(x)

    job.model = Pinn(job.net)


@compiles
def has_an_attribute_called_grad(job):
    class Slope(Wrapper):
        def __call__(self, x):
            return sum(self.net(x) * self.grad for _ in range(2))

    job.model = model = Slope(job.net)
    model.grad, job.loss = 0.5, lambda a, y: (a - y) ** 2 * model.grad


@falls_back("uses .grad")
def reads_a_gradient_beside_its_own_grad(job):
    class Nosy(Wrapper):
        def grad(self):
            return self.peek(self.net.layers[0].neurons[0].b)

        @staticmethod
        def peek(p):
            return p.grad

        def __call__(self, x):
            return self.net(x) + self.grad()

    job.model = Nosy(job.net)


@falls_back("uses .grad")
def reads_a_gradient_by_its_name(job):
    p, get = job.net.parameters()[0], operator.attrgetter("p.grad")
    box = types.SimpleNamespace(p=p)
    job.then(lambda a: a + get(box))


class Talkative(Wrapper):
    def __repr__(self):
        return json.dumps(self.n_calls)

    n_calls = 0


@compiles
def has_a_repr_that_is_never_called(job):
    job.model = Talkative(job.net)


@falls_back("uses `dumps` from json")
def calls_its_repr(job):
    model = Talkative(job.net)
    job.model = lambda x: model(x) * len(f"{model}")


@compiles
def keeps_a_path_among_its_settings(job):
    settings = {"k": 0.5, "folder": Path("runs")}
    job.then(lambda a: a * settings["k"])


@falls_back("uses a Path's `.exists`")
def looks_for_a_file(job):
    folder = Path("runs")
    job.then(lambda a: a * (1 + (folder / "stop").exists()))


@compiles
def looks_up_its_functions(job):
    class Named(Wrapper):
        def __call__(self, x):
            return getattr(np, self.inner)(self.net(x)) + getattr(nb, outer)(x[0])

    job.model, outer = Named(job.net), "relu"
    job.model.inner = "tanh"
    job.on_epoch = lambda history: setattr(job.model, "inner", "sin")


@falls_back("uses `geterr`")
def looks_up_something_impure(job):
    name = "geterr"
    job.then(lambda a: a * len(getattr(np, name)()))


@falls_back("may take any name from the module numpy")
def works_out_a_name(job):
    job.then(lambda a: getattr(np, "Tanh".lower())(a))


@falls_back("changes `k`")
def fills_a_cached_property(job):
    class Lazy(Wrapper):
        k = functools.cached_property(lambda self: 2.0)

        def __call__(self, x):
            return self.net(x) * self.k

    job.model = Lazy(job.net)


@falls_back("under functools.singledispatch")
def dispatches(job):
    job.net.layers[0].neurons[0].activation = functools.singledispatch(lambda z: z.tanh())


@falls_back("uses `each`, a ufunc from np.frompyfunc")
def has_its_own_ufunc(job):
    each = np.frompyfunc(nb.tanh, 1, 1)
    job.then(lambda a: each(a))


# ---- Rows of different lengths, and schedules


@falls_back("changes `log`")
def has_an_effect_at_one_length(job):
    net, log = job.net, job.effects
    job.X, job.model = RAGGED, lambda x: net([x[0], x[-1]]) + (len(x) == 2 and len(log.append(1) or log) / 50)


@compiles
def meets_a_parameter_at_one_length(job):
    a, b = job.net.parameters()[:2]
    job.X, job.optimizer, job.model = RAGGED, None, lambda x: a * x[0] + (b * x[1] if len(x) == 2 else 0)


@compiles
def has_a_schedule_with_an_effect(job):
    log = job.effects
    job.optimizer.lr = lambda steps: log.append(steps) or 0.05


@compiles
def has_a_schedule_that_starts_to_read_a_weight(job):
    p, rates = job.net.parameters()[0], [lambda: 0.05]
    job.optimizer.lr = lambda steps: rates[0]()
    job.on_epoch = lambda history: rates.insert(0, lambda: 0.1 * abs(p.data))


@pytest.mark.parametrize("program", PURE)
def test_these_compile_without_a_word(program):
    assert warnings_of(program) == ("compiled", [])


@pytest.mark.parametrize(("program", "message"), OBSTRUCTED)
def test_these_run_eagerly_and_name_the_line(program, message):
    ran, (warning,) = warnings_of(program)
    assert ran == "eager"
    assert re.search(rf"test_odd_programs.py, line \d+, .*{message}", warning)


def test_a_schedule_that_fails_keeps_the_steps_before_it():
    rates, results = [0.05] * 7, []
    for engine in ("eager", "auto"):
        (job := Job(engine)).optimizer.lr = lambda steps: rates[steps]
        with pytest.raises(IndexError):
            job.run()
        results.append([job.optimizer.steps, *weights(job.net)])
    assert results[1] == pytest.approx([7, *results[0][1:]])


def test_an_input_that_a_layer_has_used_is_not_taken_for_a_weight():
    net = nb.MLP(2, [3, 1], seed=0)
    outputs = nb.predict(lambda x: [net(x), 7.0, x[0]], X, engine="compiled")
    assert outputs[:, 2].tolist() == X[:, 0].tolist()


def test_a_compiled_function_follows_a_swapped_class():
    part = type("First", (), {"f": lambda self, x: x[0]})()
    f = nb.compile(lambda x: part.f(x))
    assert f([1, 2]) == 1
    part.__class__ = type("Second", (), {"f": lambda self, x: x[1]})
    assert f([1, 2]) == 2


def set_first(data):
    data[0] = 5.0


@pytest.mark.parametrize(
    ("data", "read", "change"),
    [
        (pd.Series([1.0, 2.0]), lambda s: s.values[0], set_first),
        (pd.DataFrame({0: [1.0]}), lambda frame: frame[0].sum(), set_first),
        (np.ma.array([1.0]), lambda a: a.mean(), set_first),
        (array.array("d", [1.0]), lambda a: a[0], set_first),
        (csr_matrix([[1.0]]), lambda a: a.toarray()[0, 0], lambda a: set_first(a.data)),
        (StandardScaler().fit([[1.0]]), lambda scaler: scaler.mean_[0], lambda scaler: scaler.fit([[5.0]])),
    ],
)
def test_a_compiled_function_follows_another_librarys_data(data, read, change):
    f = nb.compile(lambda x: x[0] * read(data))
    assert f([2]) == 2
    change(data)
    assert f([2]) == 10
