import subprocess
import sys

import numpy as np
import pytest

import nanobrain as nb
from nanobrain.runtime.target import load_llvm

X = np.random.default_rng(0).uniform(size=(40, 3))


@pytest.fixture
def no_llvm(monkeypatch):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    monkeypatch.setitem(sys.modules, "llvmlite.binding", None)
    load_llvm.cache_clear()


def fit(**options):
    return nb.fit(nb.MLP(3, [8, 1], seed=0), X, X[:, 0], epochs=40, seed=0, **options)


def test_the_default_runs_eagerly_with_one_warning(no_llvm):
    with pytest.warns(nb.EagerWarning, match="llvmlite") as caught:
        history = fit(on_epoch=lambda history: None, validation=(X, X[:, 0]))
    assert [warning.filename for warning in caught] == [__file__]
    assert (history.engine, history.loss) == ("eager", fit(engine="eager").loss)


def test_predict_runs_eagerly_with_one_warning(no_llvm):
    model = nb.Neuron(3, seed=0)
    with pytest.warns(nb.EagerWarning, match="llvmlite") as caught:
        outputs = nb.predict(model, X, precision="float32")
    assert len(caught) == 1
    np.testing.assert_allclose(outputs, [model(row).data for row in X.tolist()], rtol=1e-6)


def test_the_compiled_engine_says_what_is_missing(no_llvm):
    with pytest.raises(ImportError, match="needs llvmlite"):
        fit(engine="compiled")
    with pytest.raises(ImportError, match="needs llvmlite"):
        nb.predict(nb.Neuron(3), X, engine="compiled")


def test_only_compiling_loads_llvm():
    script = """
import sys
from nanobrain import *
model = Neuron(1)
fit(model, [[1.0]], [1.0], epochs=2, engine="eager")
predict(model, [[1.0]])
print("llvmlite" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
