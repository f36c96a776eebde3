"""Hand-written models beside the built-in MLP, set-up times, and time and memory at ten times the size."""

import tempfile
from pathlib import Path

import numpy as np
import peers
from timing import header, peak_megabytes, race, row, seconds

import nanobrain as nb


class ByHand(nb.Module):
    def __init__(self, job, style):
        self.layers = [(np.vectorize(nb.Value)(W.T), np.vectorize(nb.Value)(b)) for W, b in job.weights()]
        self.style = style

    def __call__(self, x):
        for i, (W, b) in enumerate(self.layers):
            h = nb.relu(x) if i else x
            if self.style == "sum":
                z = [sum(w * v for w, v in zip(ws, h, strict=True)) + c for ws, c in zip(W, b, strict=True)]
            else:
                z = W @ h + b
            x = z + h if self.style == "@ with a skip" and len(z) == len(h) else z
        return x


def fit_once(model, rows=256, width=784):
    X, y = np.ones((rows, width)), np.zeros(rows)
    return lambda: nb.fit(model, X, y, loss=nb.cross_entropy, epochs=1, engine="compiled")


def chain(n):
    def f(x):
        y = x[0]
        for _ in range(n):
            y = nb.sin(y) * x[0]
        return y

    return lambda: nb.compile(f).value_and_grad([1.0])


header("64-32-32-10 written with", "Seconds for 30,000 steps", "Over the built-in MLP")
job = peers.make_job((64, 32, 32, 10), "relu", "adam", 32, 1600, "float64")
calls = {"nb.MLP": peers.nanobrain(job, 600)}
calls |= {s: peers.nanobrain(job, 600, ByHand(job, s)) for s in ("sum", "@", "@ with a skip")}
for style, t in (best := race(calls)).items():
    row(style, t, t / best["nb.MLP"])

header("Work", "Usual size", "Ten times that")
models = [nb.MLP(784, [128, 10]), nb.MLP(784, [1280, 10])]
row("`fit`, one step of 784-128-10: tracing, lowering and all, s", *race({m: fit_once(m) for m in models}, 3).values())
by_hand = ByHand(peers.make_job((784, 128, 10), "relu", "sgd", 1, 1, "float64"), "@")
row("The same written with `@`, which makes 200,000 nodes, s", race({0: fit_once(by_hand)}, 2)[0], None)
row("`compile` and first gradient of 10,000 ops, s", *race({n: chain(n) for n in (5000, 50_000)}, 2).values())
model = nb.MLP(64, [32, 10])
row(
    "Memory beyond the data, `fit` on one batch of 100,000 rows, MB",
    *(peak_megabytes(fit_once(model, n, 64)) for n in (10**5, 10**6)),
)
with tempfile.TemporaryDirectory() as folder:
    paths = [Path(folder, name) for name in ("a.json", "b.json")]
    row(
        "`save`, 101,770 weights, s",
        *(seconds(lambda m=m, p=p: nb.save(m, p)) for m, p in zip(models, paths, strict=True)),
    )
    row("`load`, s", *(seconds(lambda p=p: nb.load(p)) for p in paths))
