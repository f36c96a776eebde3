"""A physics-informed network solves u″ = −π² sin(πx), with u(0) = u(1) = 0, from the equation alone."""

import numpy as np

import nanobrain as nb


class PINN(nb.Module):
    def __init__(self, hidden=(32, 32)):
        self.net = nb.MLP(1, [*hidden, 1], "tanh", seed=0)

    def __call__(self, row):
        [x] = row
        return x * (1 - x) * self.net([x])  # 0 at both ends, whatever the weights

    def squared_residual(self, row):
        [x] = row
        slope = nb.grad(self(row), x)
        curvature = nb.grad(slope, x)
        return (curvature + np.pi**2 * nb.sin(np.pi * x)) ** 2


if __name__ == "__main__":
    model, xs = PINN(), np.linspace(0, 1, 64)
    adam = nb.Adam(model.parameters(), lr=lambda step: 0.01 * 0.998**step)
    nb.fit(model.squared_residual, xs, None, optimizer=adam, epochs=2000)

    between = np.linspace(0, 1, 1000)
    error = np.abs(nb.predict(model, between) - np.sin(np.pi * between)).max()
    print(f"The network is within {error:.1e} of the solution, sin(πx)")
