"""Fifteen epochs of 784-128-10 on Fashion-MNIST in float32, with Adam and batches of 128."""

import numpy as np
import peers
from timing import example, header, race, row

import nanobrain as nb

read = example("fashion_mnist").read
job, (X, y) = peers.Job((784, 128, 10), "relu", "adam", 128, *read("train")), read("t10k")
model = nb.MLP(784, [128, 10], seed=0)
calls = {
    "nanobrain": peers.nanobrain(job, 15, model),
    "PyTorch": peers.torch(job, 15),
    "scikit-learn": peers.sklearn(job, 15),
}
best = race(calls, 2, 0.2)

W1, b1, W2, b2 = (p.detach().numpy() for p in calls["PyTorch"].params)
guesses = [
    nb.predict(model, X).argmax(1),
    (np.maximum(X @ W1.T + b1, 0) @ W2.T + b2).argmax(1),
    calls["scikit-learn"].estimator.predict(X),
]
header("Library", "Seconds", "Test accuracy")
for (name, t), guess in zip(best.items(), guesses, strict=True):
    row(name, t, f"{np.mean(guess == y):.1%}")
