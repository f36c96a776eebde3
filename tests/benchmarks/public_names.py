"""Every public name on a small and a large input, in milliseconds. This looks for gaps; it has no peer."""

import copy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from timing import header, race, row

import nanobrain as nb

UNARY = ["exp", "log", "log1p", "sqrt", "sin", "cos", "arctan", "tanh", "sigmoid", "relu", "leaky_relu", "softplus"]


def calls(n_inputs, hidden, n_rows, length, folder):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, n_inputs)), rng.integers(0, 3, n_rows)
    model, plane = nb.MLP(n_inputs, [hidden, 3], seed=0), nb.MLP(2, [hidden, 3], seed=0)
    params, xs = model.parameters(), [nb.Value(x) for x in rng.uniform(0.1, 0.9, length)]
    still = copy.deepcopy(model)  # one that no step changes
    adam, sgd, loss = nb.Adam(params), nb.SGD(params, 1e-3), nb.cross_entropy(still(X[0]), 0)
    batch = sum(nb.cross_entropy(model(x), 0) for x in X[:16])
    history, compiled = nb.fit(model, X, y, loss=nb.cross_entropy, epochs=1), nb.compile(model)
    path = folder / "model.json"
    small = nb.mse(nb.MLP(2, [min(hidden, 12), 1], seed=0)([1, 2]), 0)
    return {
        "Value": lambda: [nb.Value(0.5) for _ in xs],
        **{name: lambda name=name: getattr(nb, name)(xs) for name in UNARY},
        "exp, on an array of numbers": lambda: nb.exp(X[: length // n_inputs + 1]),
        **{name: lambda name=name: getattr(nb, name)(xs, xs) for name in ("maximum", "minimum", "dot", "mse")},
        "where": lambda: nb.where(xs, xs, 0),
        "logsumexp": lambda: nb.logsumexp(xs).backward(),
        "softmax": lambda: nb.softmax(xs),
        "cross_entropy": lambda: nb.cross_entropy(xs, 1).backward(),
        "binary_cross_entropy": lambda: nb.binary_cross_entropy(xs, xs),
        "MLP": lambda: nb.MLP(n_inputs, [hidden, 3]),
        "a forward pass": lambda: model(X[0]),
        "backward": loss.backward,
        "grad": lambda: nb.grad(loss, still.parameters()),
        "parameters": model.parameters,
        "zero_grad": model.zero_grad,
        "SGD.step": sgd.step,
        "Adam.step": adam.step,
        "deepcopy": lambda: copy.deepcopy(model),
        "fit": lambda: nb.fit(model, X, y, loss=nb.cross_entropy, epochs=5, batch_size=29),
        "fit, with on_epoch": lambda: nb.fit(
            model, X, y, loss=nb.cross_entropy, epochs=5, batch_size=29, on_epoch=lambda h: None
        ),
        "predict": lambda: nb.predict(model, X),
        "compile": lambda: nb.compile(model)(X),
        "jacobian": lambda: compiled.jacobian(X[:100]),
        "save": lambda: nb.save(model, path, optimizer=adam),
        "load": lambda: nb.load(path),
        "load_optimizer": lambda: nb.load_optimizer(path, model),
        "check_closed_form": lambda: str(nb.check_closed_form(model, X[0], [0, 0, 1])),
        "gradcheck": lambda: nb.gradcheck(nb.logsumexp, np.linspace(0, 1, hidden)),
        "explain": lambda: str(nb.explain(loss, still.layers[0].neurons[0].w[0])),
        "find_nan": lambda: nb.find_nan(loss),
        "draw, a model": lambda: nb.draw(model).save(folder / "a.svg"),
        "draw, a loss": lambda: nb.draw(loss).save(folder / "a.svg"),
        "draw, a loss of 16 rows": lambda: nb.draw(batch).save(folder / "a.svg"),
        "steps": lambda: nb.steps(small).save(folder / "a.html"),
        "History.plot": lambda: history.plot(Figure().subplots()),
        "plot_boundary": lambda: nb.plot_boundary(plane, X[:, :2], y, Figure().subplots()),
        "plot_gradients": lambda: nb.plot_gradients(still, Figure().subplots()),
    }


with tempfile.TemporaryDirectory() as name:
    header("Name", "3-5-3, 50 rows, 10 Values", "333-171-3, 20,000 rows, 30,000 Values")
    small, large = (race(calls(*size, Path(name)), 2) for size in [(3, 5, 50, 10), (333, 171, 20_000, 30_000)])
    for key in small:
        row(key, 1e3 * small[key], 1e3 * large[key])
scripts = ["pass", "import nanobrain", "from nanobrain import fit", "from nanobrain import draw"]
for script, t in race({s: lambda s=s: subprocess.run([sys.executable, "-c", s]) for s in scripts}).items():
    row(f"`python -c '{script}'`", 1e3 * t, "")
