"""Warm training beside the peers, in microseconds per step. Name peers as arguments to run only those."""

import sys
from itertools import pairwise

import numpy as np
import peers
from timing import header, race, row, seconds

SMALL = [  # sizes, activation, solver, batch, rows
    ((2, 1), "relu", "adam", 4, 1024),
    ((2, 1), "relu", "sgd", 256, 2048),
    ((2, 16, 16, 1), "tanh", "adam", 100, 1000),
    ((2, 16, 16, 1), "relu", "sgd", 1, 1000),
    ((64, 32, 10), "relu", "adam", 32, 1437),
    ((64, 32, 10), "sigmoid", "adam", 1, 1437),
    ((64, 32, 10), "tanh", "sgd", 256, 1437),
    ((13, 37, 19, 3), "sigmoid", "sgd", 7, 1000),
    ((30, 101, 53, 7), "tanh", "adam", 77, 2000),
    ((80, 110, 10), "relu", "sgd", 1, 1000),
    ((80, 110, 10), "relu", "adam", 16, 2000),
    ((80, 110, 10), "relu", "adam", 256, 2000),
]
WIDE = [((784, 128, 10), "relu", "adam", 128, 12_800), ((784, 512, 256, 10), "relu", "adam", 256, 12_800)]
NAMES = [
    name for name in ("jax", "torch", "torch_compile", "sklearn", "casadi") if name in sys.argv or len(sys.argv) == 1
]


def weights_in(job):
    return sum(n * k for n, k in pairwise(job.sizes))


def compare(job):
    """nanobrain and JAX run the same epochs. The slow peers run fewer, which leaves their time per step as it is."""
    guess = 2e-7 + weights_in(job) * (job.batch + 16) * 6e-11
    epochs = max(10, round(0.15 / guess / job.steps))
    counts = {
        name: epochs if name in ("nanobrain", "jax") else max(2, min(epochs, 1000 // job.steps))
        for name in ["nanobrain", *NAMES]
    }
    calls = {name: call for name, n in counts.items() if (call := getattr(peers, name)(job, n))}
    first = {}
    for name, call in calls.items():  # the warm-up, which leaves compiling out
        first[name] = seconds(lambda call=call, name=name: check_that_it_learns(name, call()))
    best = race(calls, 3, pause=0.15)
    per_step = {name: 1e6 * t / counts[name] / job.steps for name, t in best.items()}
    ours = per_step.pop("nanobrain")
    one_step = peers.nanobrain(job._replace(X=job.X[:1], y=job.y[:1]), 1, engine="compiled")
    set_up, compiling = race({0: one_step}, 3)[0], first["jax"] - best["jax"] if "jax" in best else 0
    activation = f", {job.activation}" * (len(job.sizes) > 2)
    title = f"{'-'.join(map(str, job.sizes))}{activation}, {job.solver}, {job.batch}"
    ratio = min(per_step.values()) / ours
    return (
        title,
        epochs * job.steps,
        ours,
        *map(per_step.get, NAMES),
        ratio,
        1e3 * set_up,
        1e3 * compiling if compiling > 0 else None,
    )


def check_that_it_learns(name, losses):
    assert losses[-1] < losses[0], f"{name} did not learn"


def share_of_blas(job, microseconds):
    """Our rate over the whole step, as a share of NumPy's on one large square product."""
    a = np.ones((2048, 2048), job.X.dtype)
    rate = 2 * 2048**3 / min(seconds(lambda: a @ a) for _ in range(4))
    flops = 2 * job.batch * (3 * weights_in(job) - job.sizes[0] * job.sizes[1])
    return f"{flops / (microseconds * 1e-6) / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"


if __name__ == "__main__":
    for precision in ("float64", "float32"):
        header(precision, "Steps", "nanobrain", *NAMES, "Ratio", "Set-up, ms", "JAX compile, ms")
        shares = []
        for spec in SMALL + WIDE:
            job = peers.make_job(*spec, precision)
            row(*(cells := compare(job)))
            shares += [f"{cells[0]}: {share_of_blas(job, cells[2])}"] if spec in WIDE else []
        print("\nShare of the BLAS's rate:", "; ".join(shares))
