"""What each platform must do. `check.py compiled` is for one that has LLVM, and `check.py eager` for one without.

Add `no-graphviz` where pictures come as DOT. It needs only nanobrain, and writes into the current folder.
"""

import contextlib
import hashlib
import io
import platform
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import nanobrain as nb

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
ROWS = np.random.default_rng(0).uniform(0.1, 0.9, (70, 5))
FUNCTIONS = "exp expm1 log log1p log2 log10 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh"


def readme_example():
    code, shown = re.search(r"```python\n(import nanobrain.*?)```\s*```text\n(.*?)```", README, re.S).groups()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exec(code, {})  # into the real output, in whatever encoding that has
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, {})
    assert printed.getvalue() == shown, printed.getvalue()
    print(*{str(warning.message) for warning in caught}, sep="\n")
    assert "<svg" in Path("neuron.svg").read_text("utf-8") if can_draw() else Path("neuron.svg.dot").exists()


def can_draw():
    return sys.argv[2:] != ["no-graphviz"]


def steps_page():
    with warnings.catch_warnings(record=True, action="always") as caught:
        nb.steps(nb.Value(1.0) * 2).save("steps.html")
    assert len(caught) == (0 if can_draw() else 1)
    assert Path("steps.html" if can_draw() else "steps.html.dot").exists()


def printing():
    neuron = nb.Neuron(2, seed=0)
    print(neuron.w[0], nb.check_closed_form(neuron, [1, 1], 1), sep="\n")


def saving():
    model = nb.Neuron(2, seed=0)
    nb.save(model, "model.json")
    assert nb.predict(nb.load("model.json"), [[1, 2]]) == nb.predict(model, [[1, 2]])
    if sys.platform == "win32":
        with open("model.json"):
            message = error_of(lambda: nb.save(model, "model.json"), PermissionError)
        assert "model.json" in message and "another program" in message and ".nanobrain" not in message, message


def error_of(action, kind):
    try:
        action()
    except kind as error:
        return str(error)
    raise AssertionError(f"there was no {kind.__name__}")


def fitted(engine, precision="float64"):
    model = nb.MLP(5, [9, 3], "tanh", "linear", seed=0)
    optimizer = nb.Adam(model.parameters(), lr=0.01)
    options = {"engine": engine, "precision": precision}
    history = nb.fit(model, ROWS, ROWS[:, :3], optimizer=optimizer, epochs=2, batch_size=32, seed=0, **options)
    assert history.engine == engine
    return nb.predict(model, ROWS, **options)


def compiled_fit_beside_eager():
    eager = fitted("eager")
    assert "llvmlite" not in sys.modules
    np.testing.assert_allclose(fitted("compiled"), eager, atol=1e-12)
    np.testing.assert_allclose(fitted("compiled", "float32"), eager, atol=1e-4)


def every_function(x):
    return [*(getattr(nb, name)(x[0]) for name in FUNCTIONS.split()), x[0] ** x[1], nb.sin(x[0] * 1e9)]


def bits():
    return hashlib.sha256(nb.predict(every_function, ROWS, engine="compiled").tobytes()).hexdigest()


def functions_beside_eager():
    compiled, eager = (nb.predict(every_function, ROWS, engine=engine) for engine in ("compiled", "eager"))
    np.testing.assert_allclose(compiled, eager, rtol=1e-13)
    from_c = [FUNCTIONS.split().index("arctan"), -2]
    np.testing.assert_array_equal(compiled[:, from_c], eager[:, from_c])


def same_bits_from_the_cache():
    first = bits()
    warm = subprocess.run([sys.executable, __file__, "bits"], capture_output=True, text=True, check=True)
    assert warm.stdout.strip() == first


def own_loop():
    model = nb.MLP(5, [40, 1], "relu", "sigmoid", seed=0)
    (sum(model(row) for row in ROWS[:8].tolist()) / 8).backward()
    eager = [p.grad for p in model.parameters()]
    model.zero_grad()
    nb.compile(model).backward(ROWS[:8])
    np.testing.assert_allclose([p.grad for p in model.parameters()], eager, atol=1e-13)


def falling_back():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        history = nb.fit(nb.MLP(5, [9, 1], seed=0), ROWS, ROWS[:, 0], epochs=30)
    assert history.engine == "eager" and history.loss[-1] < history.loss[0]
    assert [warning.category for warning in caught] == [nb.EagerWarning]
    assert "llvmlite" in error_of(lambda: fitted("compiled"), ImportError)
    assert "llvmlite" in error_of(lambda: nb.compile(sum)([1, 2]), ImportError)
    assert np.isfinite(fitted("eager")).all()


EVERYWHERE = [readme_example, steps_page, printing, saving]
CHECKS = {
    "compiled": [compiled_fit_beside_eager, functions_beside_eager, same_bits_from_the_cache, own_loop, *EVERYWHERE],
    "eager": [falling_back, *EVERYWHERE],
}

if sys.argv[1] == "bits":
    print(bits())
else:
    print(sys.platform, platform.machine(), platform.python_version(), sys.stdout.encoding)
    for check in CHECKS[sys.argv[1]]:
        start = time.monotonic()
        check()
        print(f"ok: {check.__name__}, {time.monotonic() - start:.0f} s", flush=True)
