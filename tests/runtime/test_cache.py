import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nanobrain

SCRIPT = """
import sys, numpy as np, nanobrain as nb
print(*nb.compile(lambda x: nb.sigmoid(x[0])).value_and_grad([0]))
for batch in (1, 5, 37):
    X, results = np.random.default_rng(0).normal(size=(37, 11)), []
    for engine, precision in (("eager", "float64"), ("compiled", "float64"), ("compiled", "float32")):
        model = nb.MLP(11, [13, 35, 1], "tanh", seed=0)
        settings = {"batch_size": batch, "seed": 0, "engine": engine, "precision": precision}
        results.append(nb.fit(model, X, X[:, 0], optimizer=nb.Adam(model.parameters()), epochs=2, **settings).loss)
    np.testing.assert_allclose(results[1], results[0], 1e-10)
    np.testing.assert_allclose(results[2], results[0], 1e-4)
print("built" if "nanobrain.runtime.kernels" in sys.modules else "loaded")
"""


def run(folder, **variables):
    environment = os.environ | {"NANOBRAIN_CACHE": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


def test_the_code_is_built_once_outside_the_package_and_follows_an_edited_rule(tmp_path):
    package = Path(shutil.copytree(Path(nanobrain.__file__).parent, tmp_path / "nanobrain"))
    files = set(package.rglob("*"))
    assert run(tmp_path) == "0.5 [0.25] built"
    assert run(tmp_path) == "0.5 [0.25] loaded"
    damaged = max((tmp_path / "cache").iterdir(), key=lambda path: path.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert run(tmp_path) == "0.5 [0.25] built"
    table = package / "core" / "ops.py"
    table.write_text(table.read_text("utf-8").replace("div(1.0, 1 + exp(-x))", "div(1.0, 3 + exp(-x))"), "utf-8")
    assert run(tmp_path, PYTHONPATH=str(tmp_path)) == "0.25 [0.1875] built"
    assert set(package.rglob("*")) == files


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="it names an x86 processor")
def test_it_works_on_a_plain_processor_with_nowhere_to_write(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert run(tmp_path, NANOBRAIN_CPU="x86-64") == "0.5 [0.25] built"
