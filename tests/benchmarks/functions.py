"""`predict` beside scikit-learn, and `value_and_grad` of a simulation beside CasADi and JAX."""

import copy

import casadi as ca
import jax
import jax.numpy as jnp
import numpy as np
import peers
from sklearn.neural_network import MLPRegressor
from timing import header, race, row, seconds

import nanobrain as nb

STEPS, DT = 1000, 0.01


def pendulum(p, state, sin):
    angle, speed, cost = state
    speed = speed - DT * (p[0] * sin(angle) + p[1] * speed)
    angle = angle + DT * speed
    return angle, speed, cost + angle * angle


def predators(p, state, sin):
    prey, hunters, cost = state
    meetings = prey * hunters
    prey, hunters = prey + DT * (p[0] * prey - meetings), hunters + DT * (meetings - p[1] * hunters)
    return prey, hunters, cost + prey * prey


def simulate(step, p, sin):
    state = p[2], p[3], 0.0
    for _ in range(STEPS):
        state = step(p, state, sin)
    return state[2]


def with_casadi(step, points):
    """SX, mapped over the points on both cores, and called through a buffer with no copies."""
    p = ca.SX.sym("p", 4)
    cost = simulate(step, p, ca.sin)
    f = ca.Function("f", [p], [ca.vertcat(cost, ca.gradient(cost, p))], {"cse": True})
    buffer, evaluate = (f.map(len(points), "thread", 2) if len(points) > 1 else f).buffer()
    given, out = points.astype(float).ravel(), np.zeros(5 * len(points))
    buffer.set_arg(0, memoryview(given))
    buffer.set_res(0, memoryview(out))

    def call(keep=(buffer, given)):
        evaluate()
        return out.reshape(-1, 5)[:, 1:]

    return call


def with_jax(step, points):
    jax.config.update("jax_enable_x64", points.dtype == np.float64)

    def cost(p):
        p = list(p)
        start = p[2], p[3], jnp.zeros_like(p[0])
        return jax.lax.scan(lambda state, _: (step(p, state, jnp.sin), None), start, length=STEPS)[0][2]

    f, given = jax.jit(jax.vmap(jax.value_and_grad(cost))), jnp.asarray(points)
    return lambda: f(given)[1].block_until_ready()


def times(call, n):
    return lambda: [call() for _ in range(n)]


def simulation(step, count, precision):
    points = np.random.default_rng(0).uniform(0.5, 1.5, (count, 4)).astype(precision)
    f = nb.compile(lambda p: simulate(step, p, nb.sin), precision=precision)
    x = points if count > 1 else points[0]
    calls = {"ours": lambda: f.value_and_grad(x)[1], "casadi": with_casadi(step, points), "jax": with_jax(step, points)}
    first = {name: seconds(call) for name, call in calls.items()}
    for call in calls.values():
        assert np.allclose(call(), calls["casadi"](), rtol=1e-8, atol=1e-8 if precision == "float64" else 5)
    n = 200 if count == 1 else 5
    best = {
        name: 1e6 * t / n for name, t in race({name: times(call, n) for name, call in calls.items()}, 7, 0.05).items()
    }
    eager = race({0: lambda: simulate(step, [nb.Value(v) for v in points[0]], nb.sin).backward()})[0] * 1e6 * count
    ratios = [t / best["ours"] for t in (best["casadi"], best["jax"], eager)]
    row(f"{step.__name__}, {count:,}, {precision}", *best.values(), *ratios, first["ours"], first["jax"])


def prediction(sizes, activation, precision):
    job = peers.make_job(sizes, activation, "adam", 200, 10_000, precision)
    estimator = MLPRegressor(hidden_layer_sizes=sizes[1:-1], activation=activation.replace("sigmoid", "logistic"))
    theirs = estimator.partial_fit(job.X, job.X[:, : sizes[-1]].squeeze()).predict  # raw outputs, like ours
    model = nb.MLP(sizes[0], sizes[1:], activation)
    calls = {
        "first": lambda: nb.predict(copy.copy(model), job.X, precision=precision),  # a new model is traced
        "again": lambda: nb.predict(model, job.X, precision=precision),
        "sklearn": lambda: theirs(job.X),
    }
    best = race({name: times(call, 10) for name, call in calls.items()}, 7, 0.15)
    row(
        f"{'-'.join(map(str, sizes))}, {activation}, {precision}",
        *(100 * t for t in best.values()),
        best["sklearn"] / best["first"],
        best["sklearn"] / best["again"],
    )


if __name__ == "__main__":
    header("`predict` on 10,000 rows", "With tracing, ms", "Again, ms", "scikit-learn, ms", "Ratio", "Ratio again")
    for precision in ("float64", "float32"):
        for network in [
            ((2, 1), "relu"),
            ((2, 16, 16, 1), "tanh"),
            ((64, 32, 10), "relu"),
            ((30, 101, 53, 7), "sigmoid"),
            ((80, 110, 10), "relu"),
        ]:
            prediction(*network, precision)
    header(
        "Simulation, points",
        "nanobrain, µs",
        "CasADi, µs",
        "JAX, µs",
        "× CasADi",
        "× JAX",
        "× eager",
        "First call, s",
        "JAX's, s",
    )
    for precision in ("float64", "float32"):
        for step in (pendulum, predators):
            for count in (1, 1000):
                simulation(step, count, precision)
