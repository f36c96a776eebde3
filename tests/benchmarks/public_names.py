"""Every public name on a small and a large input. This looks for gaps; it has no peer.

A cost per item that grows with the input is worse than linear. To time only some rows, give words from their names.
"""

import copy
import gc
import operator
import pickle
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from timing import header, race, row

import nanobrain as nb
from nanobrain.sklearn import MLPClassifier, MLPRegressor

SMALL, LARGE = (7, 13, 211, 301), (333, 171, 5_003, 30_011)  # inputs, hidden neurons, rows of data, Values in a list
UNARY = "exp expm1 log log1p log2 log10 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh sigmoid relu leaky_relu"
UNARY = [*UNARY.split(), "softplus"]
INTERNAL = {"node", "partials", "each", "coefficients", "rule", "check", "rate", "decay", "propose", "commit"}


def by_value(length):
    numbers = np.random.default_rng(0).uniform(0.1, 0.9, length)
    xs = [nb.Value(x) for x in numbers]
    total, cube = sum(x * x for x in xs), nb.Op("cube", lambda x: x**3, lambda out, x: 3 * x * x)
    methods = dict.fromkeys([*UNARY, "fabs", "conjugate", "detach"], ()) | {"clip": (0, 1), "hypot": (2,), "named": "x"}
    return {
        "Value": lambda: [nb.Value(0.5) for _ in xs],
        **{f"Value.{m}": lambda m=m, args=args: [getattr(x, m)(*args) for x in xs] for m, args in methods.items()},
        **{f"Value, {f}": lambda f=f: [*map(getattr(operator, f), xs, xs)] for f in ("add", "truediv", "pow", "lt")},
        "Value.backward": total.backward,
        "Value, pickled": lambda: pickle.loads(pickle.dumps(total)),
        "grad": lambda: nb.grad(total, xs),
        "Op": lambda: cube(xs),
        **{f: partial(getattr(nb, f), xs) for f in [*UNARY, "logsumexp", "softmax", "log_softmax"]},
        **{f: partial(getattr(nb, f), xs, xs) for f in ("maximum", "minimum", "dot", "mse", "binary_cross_entropy")},
        **{f: partial(getattr(nb, f), xs, xs, 1) for f in ("where", "clip")},
        **{f: lambda f=f: [getattr(nb, f)() for _ in xs] for f in ("uniform", "normal")},
        "exp, of an array of numbers": lambda: nb.exp(numbers),
        "cross_entropy": lambda: nb.cross_entropy(xs, 1).backward(),
        "take": lambda: [nb.take(xs, nb.Value(i)) for i in range(length)],
        "dropout": lambda: nb.dropout(xs, 0.3),
        "find_nan": lambda: nb.find_nan(total),
        "explain, a long sum": lambda: str(nb.explain(total, xs[0])),
        "draw, a long sum": lambda: nb.draw(total).source,
        **{f: lambda f=f: [getattr(nb, f)("why") for _ in xs] for f in ("EagerWarning", "LoadError", "NotReplayable")},
        "DivergenceError": lambda: [nb.DivergenceError("why", None) for _ in xs],
    }


def by_weight(X, y, hidden, folder):
    n, path = X.shape[1], folder / "model.json"
    makers = {"Neuron": lambda: nb.Neuron(n * hidden), "Layer": lambda: nb.Layer(n, hidden)}
    makers |= {"MLP": lambda: nb.MLP(n, [hidden, 3]), "Module": lambda: Own(n, hidden)}
    calls = dict(makers)
    for name, make in makers.items():
        made = make()
        calls |= {
            f"{name}.{m}": getattr(made, m) for m in ("parameters", "named_parameters", "zero_grad", "state_dict")
        }
        calls[f"{name}.load_state_dict"] = partial(made.load_state_dict, made.state_dict())
    model, own = makers["MLP"](), makers["Module"]()
    for kind in (nb.SGD, nb.Adam, nb.AdamW):
        calls[kind.__name__] = make = partial(kind, own.parameters(), 1e-9)
        calls |= {f"{kind.__name__}.{m}": getattr(make(), m) for m in ("step", "zero_grad")}
    loss, adam, recorder = nb.cross_entropy(model(X[0]), 0), nb.Adam(model.parameters()), nb.watch(model, X, y)
    nb.save(model, path)
    nb.save(model, folder / "adam.json", optimizer=adam)
    loss.backward()
    return calls | {
        "MLP, called": lambda: model(X[0]),
        "MLP, copied": lambda: copy.deepcopy(model),
        "grad, of a loss": lambda: nb.grad(loss, adam.params),
        "save": lambda: nb.save(model, path),
        "save, with Adam": lambda: nb.save(model, folder / "adam.json", optimizer=adam),
        "load": lambda: nb.load(path),
        "load, into a model": lambda: nb.load(path, into=model),
        "load_optimizer": lambda: nb.load_optimizer(folder / "adam.json", model),
        "compile": lambda: nb.compile(model)(X[0]),
        "check_closed_form": lambda: str(nb.check_closed_form(model, X[0], [0, 0, 1])),
        "explain": lambda: str(nb.explain(loss, adam.params[0])),
        "draw, a model": lambda: nb.draw(model).save(folder / "a.svg"),
        "draw, a loss": lambda: nb.draw(loss).save(folder / "a.svg"),
        "watch": lambda: (recorder(loss), recorder.save(folder / "a.html")),
        "plot_gradients": lambda: nb.plot_gradients(model, Figure().subplots()),
    }


def by_row(X, y, hidden):
    model, plane = nb.MLP(X.shape[1], [hidden, 3], seed=0), nb.MLP(2, [hidden, 3], seed=0)
    fit = partial(nb.fit, model, X, y, loss=nb.cross_entropy, epochs=3, batch_size=29, engine="compiled")
    history, f = fit(), nb.compile(lambda x: nb.logsumexp(model(x)))
    calls = {
        "fit": fit,
        "fit, with on_epoch": partial(fit, on_epoch=lambda history: None),
        "predict": lambda: nb.predict(model, X),
        "Compiled": lambda: f(X),
        **{f"Compiled.{m}": partial(getattr(f, m), X) for m in ("value_and_grad", "jacobian", "backward")},
        "History": lambda: repr(history),
        "History.plot": lambda: history.plot(Figure().subplots()),
        "plot_boundary": lambda: nb.plot_boundary(plane, X[:, :2], y, Figure().subplots()),
    }
    for kind in (MLPClassifier, MLPRegressor):
        calls[kind.__name__] = make = partial(kind, (hidden,), max_iter=3, random_state=0)
        fitted = make().fit(X, y)
        for m in {"score", *methods_of(kind)}:
            calls[f"{kind.__name__}.{m}"] = partial(getattr(fitted, m), *([X] if "predict" in m else [X, y]))
    return calls


def by_neuron(n_neurons, folder):
    model, path = nb.MLP(3, [n_neurons, 1]), folder / "narrow.json"
    output = model([1, 2, 3])
    nb.save(model, path)
    return {
        **{f"MLP.{m}, narrow": getattr(model, m) for m in ("parameters", "state_dict")},
        "save, narrow": lambda: nb.save(model, path),
        "load, narrow": lambda: nb.load(path),
        "compile, narrow": lambda: nb.compile(model)([1, 2, 3]),
        "draw, narrow": lambda: nb.draw(output).source,
    }


def by_input(hidden, folder):
    loss = nb.mse(nb.Neuron(hidden // 6)(range(hidden // 6)), 0)
    return {
        "gradcheck": lambda: str(nb.gradcheck(nb.logsumexp, np.linspace(0, 1, hidden))),
        "steps, of a sixth as many": lambda: nb.steps(loss).save(folder / "a.html"),
    }


class Own(nb.Module):
    def __init__(self, n, hidden):
        self.rows = [[nb.Value(0.1) for _ in range(n)] for _ in range(hidden)]


def calls_of(n, hidden, n_rows, length, folder):
    """For each row of the table: its call, what it counts as an item, and how many there are."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, n)), rng.integers(0, 3, n_rows)
    yield by_value(length), "Value", length
    yield by_weight(X, y, hidden, folder), "weight", n * hidden
    yield by_row(X, y, hidden), "row", n_rows
    yield by_neuron(n_rows, folder), "neuron", n_rows
    yield by_input(hidden, folder), "input", hidden


def methods_of(kind):
    """Those that nanobrain defines, other than refusals and what only its own code calls."""
    members = {name: getattr(kind, name) for name in dir(kind) if name[0] != "_" and name not in INTERNAL}
    ours = [name for name, f in members.items() if callable(f) and getattr(f, "__module__", "").startswith("nanobrain")]
    return [name for name in ours if name != "as_integer_ratio" and not name.endswith("_request")]


def main(words, folder):
    public = [getattr(nb, name) for name in nb.__all__] + [type(nb.compile(sum)), MLPClassifier, MLPRegressor]
    classes = [kind for kind in public if isinstance(kind, type)]
    missing = {*nb.__all__, *(f"{kind.__name__}.{m}" for kind in classes for m in methods_of(kind))}
    header("Name", "Item", "Small, ms", "µs an item", "Large, ms", "µs an item")
    groups = zip(calls_of(*SMALL, folder / "small"), calls_of(*LARGE, folder / "large"), strict=True)
    for (small, item, few), (large, _, many) in groups:
        for name in small:
            missing.discard(name.partition(",")[0])
            if not words or any(word in name for word in words):
                gc.collect()  # so that no row pays for the garbage of those before it
                a, b = race({"small": small[name], "large": large[name]}, 2).values()
                row(name, item, 1e3 * a, 1e6 * a / few, 1e3 * b, 1e6 * b / many)
    if missing:
        sys.exit(f"these names have no row: {sorted(missing)}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="nanobrain.sklearn|__main__|timing")  # three epochs do not converge
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1:], Path(temporary))
