"""The eager engine beside micrograd: forward plus backward, garbage collection included."""

import gc
import random
import sys
import tracemalloc

import micrograd.engine
import micrograd.nn
from timing import header, race, row

import nanobrain as nb

sys.setrecursionlimit(1_000_000)  # micrograd's backward recurses


def mixed(Value, rounds):
    """Ten operators a round: every kind that micrograd has."""
    a, b, x = Value(0.7), Value(-1.3), Value(0.4)
    for _ in range(rounds):
        h = (a * x + b).relu() + x * 0.5
        x = (h - a) / (b**2 + h * h)
    x.backward()
    return x


def sums_and_products(Value, rounds):
    """Only + and *, where micrograd makes exactly as many nodes as nanobrain."""
    a, b, x = Value(0.7), Value(-0.3), Value(0.4)
    for _ in range(rounds * 5):
        x = a * x + b
    x.backward()
    return x


def repeated(call, times):
    def run():
        for _ in range(times):
            call()
        gc.collect()

    return run


def mlp_steps(n_inputs, sizes, batch):
    X = [[random.gauss(0, 1) for _ in range(n_inputs)] for _ in range(batch)]
    theirs, ours = micrograd.nn.MLP(n_inputs, sizes), nb.MLP(n_inputs, sizes)
    optimizer = nb.SGD(ours.parameters(), lr=1e-4)

    def their_step():
        loss = sum((theirs(list(map(micrograd.engine.Value, x))) - 1.0) ** 2 for x in X) / batch
        theirs.zero_grad()
        loss.backward()
        for p in theirs.parameters():
            p.data -= 1e-4 * p.grad

    def our_step():
        loss = sum((ours(x) - 1.0) ** 2 for x in X) / batch
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return their_step, our_step


def compare(name, theirs, ours, times):
    best = race({"theirs": repeated(theirs, times), "ours": repeated(ours, times)}, rounds=7)
    row(name, *(1e6 * t / times for t in best.values()), best["theirs"] / best["ours"])


def bytes_per_node(Value):
    gc.collect()
    tracemalloc.start()
    kept = sums_and_products(Value, 1000)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del kept
    return size / 10_000


header("Work", "micrograd, µs", "nanobrain, µs", "Ratio")
for program in (mixed, sums_and_products):
    for rounds in (5, 100, 2000):
        calls = [lambda V=V, p=program, n=rounds: p(V, n) for V in (micrograd.engine.Value, nb.Value)]
        compare(f"{program.__name__.replace('_', ' ')}, {10 * rounds:,} operators", *calls, 10_000 // rounds)
for n_inputs, sizes, batch in [(2, [16, 16, 1], 100), (64, [32, 1], 32)]:
    name = "-".join(map(str, [n_inputs, *sizes]))
    compare(f"MLP step, {name}, batch {batch}", *mlp_steps(n_inputs, sizes, batch), 3)
theirs, ours = bytes_per_node(micrograd.engine.Value), bytes_per_node(nb.Value)
row("bytes per node", theirs, ours, theirs / ours)
