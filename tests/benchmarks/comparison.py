"""The README's table: a training step of three models in four libraries, in float32 and in microseconds."""

import argparse
import random
from dataclasses import replace

import isa
from timing import header, race, row

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--words", metavar="FILE", help="for the GPT; by default, made-up words")
options = isa.parse(parser)

import cases  # noqa: E402  (these load NumPy, and so must follow the choice of instructions)
import comparison_peers  # noqa: E402
import peers  # noqa: E402
import tables  # noqa: E402

MODELS = {  # the rows that micrograd is timed on, and the epochs that PyTorch is; the MLP's sizes, batch and rows
    "MLP 64-32-10, relu, adam, batch 32": (32, 50, ((64, 32, 10), "relu", "adam", 32, 1437)),
    "GPT, batch 16": (16, 1, None),
    "MLP 784-512-256-10, relu, adam, batch 256": (1, 3, cases.WIDE[1]),
}

header("Step", "nanobrain", "micrograd", "PyTorch", "JAX", "JAX compile, ms")
all_cases = cases.all_cases(cases.read_words(options.words))
for name, (n_rows, epochs, spec) in MODELS.items():
    random.seed(0)
    fit = all_cases[name].make("float32")
    jax, _ = tables.fastest_jax(all_cases[name].kind, fit)
    if spec:
        torch = peers.torch(peers.make_job(*spec, "float32"), epochs)
    else:
        torch, loss = comparison_peers.in_pytorch(fit, epochs)
        tables.require_equal(tables.first_batch_loss(fit), loss, "float32", "PyTorch")
    best = race({"nanobrain": fit, "torch": torch, "jax": jax}, 3, tables.PAUSE)

    fit.reset()
    micrograd = comparison_peers.in_micrograd(fit, n_rows)
    tables.require_equal(tables.first_batch_loss(replace(fit, batch=n_rows)), micrograd(), "float32", "micrograd")
    a_step = race({0: micrograd}, 1)[0] * fit.batch / n_rows
    del micrograd
    steps = [best["nanobrain"] / fit.steps, a_step, best["torch"] / fit.steps * fit.epochs / epochs]
    row(name, *(1e6 * t for t in (*steps, best["jax"] / fit.steps)), 1e3 * jax.compile_seconds)
