"""XOR and two moons, which no straight line separates. Writes boundaries.png."""

import matplotlib.pyplot as plt
import numpy as np

import nanobrain as nb

rng = np.random.default_rng(0)
side, angle = np.arange(200) % 2, rng.uniform(0, np.pi, 200)
moons = np.column_stack([np.cos(angle) + side, np.where(side, 0.5 - np.sin(angle), np.sin(angle))])
problems = {
    "XOR": ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
    "Two moons": (moons + rng.normal(0, 0.1, moons.shape), side),
}

figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
accuracy = {}
for ax, (name, (X, y)) in zip(axes, problems.items(), strict=True):
    model = nb.MLP(2, [8, 1], "tanh", "sigmoid", seed=0)
    nb.fit(model, X, y, loss=nb.binary_cross_entropy, optimizer=nb.Adam(model.parameters(), lr=0.05), epochs=500)
    accuracy[name] = np.mean(nb.predict(model, X).round() == y)
    nb.plot_boundary(model, X, y, ax).set_title(name)
    print(f"{name}: {accuracy[name]:.0%} right")
figure.savefig("boundaries.png")
