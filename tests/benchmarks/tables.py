"""The tables of training.py. Each side's times are in microseconds a step."""

import math
import random
from dataclasses import replace
from functools import partial

import cases
import isa
import numpy as np
import peers
from fitting import Fit
from timing import header, race, row, seconds

import nanobrain as nb

PAUSE = 0.15
TOLERANCE = {"float64": 1e-9, "float32": 1e-4}


def chosen(rows, options):
    return {name: item for name, item in rows.items() if options.only.lower() in name.lower()}


def set_up_seconds(fit):
    """A fit of one step. The first of them also loads the engine, which a process does once."""
    return race({0: fit.one_step()}, 2)[0]


def first_batch_loss(fit):
    """The compiled engine's loss on the first batch, from the starting weights."""
    fit.reset()
    y = None if fit.y is None else fit.y[: fit.batch]
    return replace(fit, X=fit.X[: fit.batch], y=y, epochs=1, engine="compiled")()[0]


def require_equal(ours, theirs, precision, peer):
    assert math.isclose(ours, theirs, rel_tol=TOLERANCE[precision]), f"our loss is {ours}, and that of {peer} {theirs}"


def keeping_losses(call):
    """The same call, which also checks that it learns, and keeps its last epoch's loss."""

    def kept():
        losses = call()
        assert losses[-1] < losses[0], f"{type(call).__name__} did not learn"
        kept.loss = float(losses[-1])

    kept.reset = getattr(call, "reset", lambda: None)
    return kept


def fastest_jax(kind, fit):
    """JAX's run in the form that wins a short trial, and a note on that trial."""
    import jax
    import jax_models
    from jax_training import Run, use

    use(fit.precision)
    forms, ours = getattr(jax_models, kind)(fit), first_batch_loss(fit)
    for name, form in forms.items():
        arguments = form.params, *(array[: fit.batch] for array in form.data)
        theirs = (
            jax.jit(form.loss)(*arguments) if not form.value_and_grad else jax.jit(form.value_and_grad)(*arguments)[0]
        )
        require_equal(ours, float(theirs), fit.precision, f"JAX's form {name!r}")

    run = partial(Run, solver="sgd" if fit.optimizer is nb.SGD else "adam", lr=fit.lr, batch=fit.batch)
    if len(forms) == 1:
        return run(*forms.values(), epochs=fit.epochs), None
    times = race({name: run(form, epochs=fit.epochs // 10) for name, form in forms.items()}, 3)
    best, other = sorted(times, key=times.get)
    return run(forms[best], epochs=fit.epochs), f"{best}; {other} takes {times[other] / times[best]:.2f}×"


def models(options, precision):
    rows = chosen(cases.all_cases(cases.read_words(options.words)), options)
    if not rows:
        return
    theirs = [] if options.alone else ["JAX, µs", "Ratio", "JAX compile, ms", "Ratio counting that"]
    theirs += [] if options.alone else ["JAX's last loss", "JAX's form"]
    header(precision, "Steps", "nanobrain, µs", "Set-up, ms", "Last loss", *theirs)
    shares = []
    for name, case in rows.items():
        random.seed(0)
        fit = case.make(precision)
        set_up, calls = set_up_seconds(fit), {"nanobrain": keeping_losses(fit)}
        if not options.alone:
            run, form = fastest_jax(case.kind, fit)
            calls["jax"] = keeping_losses(run)
        best = {side: 1e6 * t / fit.steps for side, t in race(calls, options.rounds, PAUSE).items()}
        cells = [name, fit.steps, best["nanobrain"], 1e3 * set_up, calls["nanobrain"].loss]
        if not options.alone:
            cold = best["jax"] + 1e6 * run.compile_seconds / fit.steps
            cells += [best["jax"], best["jax"] / best["nanobrain"], 1e3 * run.compile_seconds, cold / best["nanobrain"]]
            cells += [calls["jax"].loss, form]
        row(*cells)
        if case.flops:
            rate = isa.gigaflops(precision)
            shares.append(f"{name}: {case.flops / best['nanobrain'] / 1e3 / rate:.0%} of the BLAS's {rate:.0f} GFLOP/s")
    if shares:
        print("", *shares, sep="\n")


def own_loop(fit):
    """The same training as a loop of `backward(rows)` and `step()`. As in `fit`, compiling is inside the call."""
    table = np.column_stack([fit.X, fit.y]).astype(fit.precision)

    def train():
        model, rng, losses = fit.model, np.random.default_rng(0), []
        loss = nb.compile(lambda row: nb.cross_entropy(model(row[:-1]), row[-1]), precision=fit.precision)
        optimizer = nb.Adam(fit.parameters, fit.lr)
        for _ in range(fit.epochs):
            shuffled, total = rng.permutation(table), 0.0
            for start in range(0, len(table), fit.batch):
                optimizer.zero_grad()
                total += loss.backward(shuffled[start : start + fit.batch])
                optimizer.step()
            losses.append(total * fit.batch / len(table))
        return losses

    train.reset = fit.reset
    return train


def beside_pytorch(options, precision):
    rows = {  # sizes, batch, rows, our epochs, PyTorch's
        "Own loop, 20-64-10 (1,994 weights), batch 32": ((20, 64, 10), 32, 1600, 100, 100),
        "Own loop, 64-64-10 (4,810 weights), batch 32": ((64, 64, 10), 32, 1600, 100, 100),
    }
    if not options.alone:  # PyTorch runs fewer epochs, which leaves its time for a step as it is
        rows["PyTorch and fit, 64-32-10, batch 32"] = (64, 32, 10), 32, 1437, 500, 50
        rows["PyTorch and fit, 784-512-256-10, batch 256"] = (784, 512, 256, 10), 256, 12_800, 10, 3
    if rows := chosen(rows, options):
        header(precision, "Steps", "nanobrain, µs", "Set-up, ms", *([] if options.alone else ["PyTorch, µs", "Ratio"]))
    for name, (sizes, batch, count, epochs, their_epochs) in rows.items():
        job, model = peers.make_job(sizes, "relu", "adam", batch, count, precision), nb.MLP(sizes[0], sizes[1:])
        model.load_state_dict(
            dict(zip(model.state_dict(), (a for W, b in job.weights() for a in (W.T, b)), strict=True))
        )
        fit, way = peers.nanobrain(job, epochs, model), own_loop if name.startswith("Own loop") else lambda fit: fit
        one_step = way(fit.one_step())
        first_loss, calls = one_step()[0], {"nanobrain": keeping_losses(way(fit))}
        set_up = seconds(one_step)
        if not options.alone:
            [theirs] = peers.torch(job._replace(X=job.X[:batch], y=job.y[:batch]), 1)()
            require_equal(first_loss, theirs, precision, "PyTorch")
            calls["torch"] = keeping_losses(peers.torch(job, their_epochs))
        best = race(calls, options.rounds, PAUSE)
        cells = [name, fit.steps, ours := 1e6 * best["nanobrain"] / fit.steps, 1e3 * set_up]
        if not options.alone:
            cells += [theirs := 1e6 * best["torch"] / their_epochs / job.steps, theirs / ours]
        row(*cells)


class Dropping(nb.Module):
    def __init__(self, p):
        self.hidden, self.readout, self.p = nb.Layer(64, 64, seed=0), nb.Layer(64, 10, "linear", seed=1), p

    def __call__(self, x):
        return self.readout(nb.dropout(self.hidden(x), self.p))


def extras(options, precision):
    """What dropout, AdamW, clipping and a schedule cost together."""
    for name, batch in chosen({"Dropout, AdamW, clipping and a schedule, 64-64-10, batch 32": 32}, options).items():
        job = peers.make_job((64, 64, 10), "relu", "adam", batch, 1600, precision)
        plain = Fit(Dropping(0), job.X, job.y, batch, 1000, precision)
        steps, optimizer = plain.steps, partial(nb.AdamW, clip=1.0)
        full = replace(plain, model=Dropping(0.1), optimizer=optimizer, lr=lambda t, n=steps: 1e-3 * (1 - t / n))
        set_up = set_up_seconds(full)
        best = race({"full": keeping_losses(full), "plain": keeping_losses(plain)}, options.rounds)
        header(precision, "Steps", "nanobrain, µs", "Set-up, ms", "Plain Adam, µs", "Times plain Adam's")
        row(
            name,
            steps,
            1e6 * best["full"] / steps,
            1e3 * set_up,
            1e6 * best["plain"] / steps,
            best["full"] / best["plain"],
        )
