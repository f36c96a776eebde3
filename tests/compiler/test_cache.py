import os
import shutil
import subprocess
import sys
from pathlib import Path

import nanobrain

SCRIPT = """
import sys, numpy as np, nanobrain as nb
print(*nb.compile(lambda x: nb.sigmoid(x[0])).value_and_grad([0]), "numba" in sys.modules)
for batch in (1, 5, 37):
    X, results = np.random.default_rng(0).normal(size=(37, 11)), []
    for engine in ("eager", "compiled"):
        model = nb.MLP(11, [13, 5, 1], "tanh", seed=0)
        results.append(nb.fit(model, X, X[:, 0], epochs=2, batch_size=batch, seed=0, engine=engine).loss)
    np.testing.assert_allclose(*results, 1e-10)
"""


def run(folder, **variables):
    environment = os.environ | {"NANOBRAIN_CACHE": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr.count("building the compiled engine")


def test_the_routine_is_built_once_outside_the_package_and_follows_an_edited_rule(tmp_path):
    package = Path(shutil.copytree(Path(nanobrain.__file__).parent, tmp_path / "nanobrain"))
    files = set(package.rglob("*"))
    assert run(tmp_path) == ("0.5 [0.25] True", 1)
    assert run(tmp_path) == ("0.5 [0.25] False", 0)
    table = package / "core" / "ops.py"
    table.write_text(table.read_text("utf-8").replace("div(1.0, 1 + exp(-x))", "div(1.0, 3 + exp(-x))"), "utf-8")
    assert run(tmp_path) == ("0.25 [0.1875] True", 1)
    assert set(package.rglob("*")) == files


def test_it_works_on_a_plain_processor_with_nowhere_to_write(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert run(tmp_path, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="") == ("0.5 [0.25] True", 1)


def test_a_damaged_cache_file_is_built_again(tmp_path, monkeypatch):
    from nanobrain.compiler.native import cache

    monkeypatch.setenv("NANOBRAIN_CACHE", str(tmp_path))

    def build():
        return "f", "define void @f() { ret void }"

    code = cache._object_code("name", build)
    (tmp_path / "name").write_bytes((tmp_path / "name").read_bytes()[:-9])
    assert cache._object_code("name", build) == code
