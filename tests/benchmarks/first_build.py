"""The first compiled `fit` of a new process, with an empty cache and then with a full one. Imports are included."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial

import isa
from timing import header, race, row, seconds

SCRIPT = """
import sys, nanobrain as nb
model = nb.MLP(2, [8, 2], "tanh", seed=0)
nb.fit(model, [[0, 1], [1, 0]], [0, 1], loss=nb.cross_entropy, optimizer=nb.Adam(model.parameters()), epochs=1,
       engine="compiled", precision=sys.argv[1])
"""

if __name__ == "__main__":
    isa.parse(argparse.ArgumentParser(description=__doc__))
    header("Seconds", "Empty cache", "Full cache", "The build")
    for precision in ("float64", "float32"):
        with tempfile.TemporaryDirectory() as folder:
            command, env = [sys.executable, "-c", SCRIPT, precision], os.environ | {"NANOBRAIN_CACHE": folder}
            process = partial(subprocess.run, command, env=env, check=True)
            first, later = seconds(process), race({0: process}, 3)[0]
        row(precision, first, later, first - later)
