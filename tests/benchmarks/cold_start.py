"""A new process, from import to a digits model (64-32-10, Adam, 50 epochs, batches of 32)."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from timing import header, race, row, seconds

SCRIPT = """
import sys, numpy as np, peers
data = np.load(sys.argv[1])
job = peers.Job((64, 32, 10), "relu", "adam", 32, data["X"].astype(sys.argv[3]), data["y"])
losses = getattr(peers, sys.argv[2])(job, 50)()
assert losses[-1] < losses[0] / 5
"""

with tempfile.TemporaryDirectory() as folder:
    X, y = load_digits(return_X_y=True)
    np.savez(data := Path(folder, "digits.npz"), X=X / 16, y=y)  # so that nobody imports scikit-learn for the data
    env = os.environ | {"NANOBRAIN_CACHE": folder, "PYTHONPATH": str(Path(__file__).parent)}

    def process(name, precision):
        return lambda: subprocess.run([sys.executable, "-c", SCRIPT, data, name, precision], env=env, check=True)

    names = ["nanobrain", "sklearn", "jax", "torch"]
    header("Seconds", *names, "Ratio", "nanobrain's first run ever")
    for precision in ("float64", "float32"):
        first = seconds(process("nanobrain", precision))
        ours, *theirs = race({name: process(name, precision) for name in names}, 3).values()
        row(precision, ours, *theirs, min(theirs) / ours, first)
