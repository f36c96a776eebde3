"""Find a pendulum's length and damping from noisy angles, by differentiating a simulation. Needs SciPy."""

import numpy as np
from scipy.optimize import least_squares

import nanobrain as nb

GRAVITY, DT = 9.81, 0.005


def swing(length, damping):
    """The angle at every twentieth of 1,000 steps. It runs on plain numbers and on Values alike."""
    angle, speed, angles = 1.0, 0.0, []
    for _ in range(1000):
        speed -= DT * (GRAVITY / length * nb.sin(angle) + damping * speed)
        angle += DT * speed
        angles.append(angle)
    return np.array(angles[::20])


measured = swing(1.3, 0.25) + np.random.default_rng(0).normal(0, 0.02, 50)
residuals = nb.compile(lambda p: swing(p[0], p[1]) - measured)
length, damping = least_squares(residuals, [1.1, 0.5], jac=residuals.jacobian).x
print(f"length {length:.3f} m (truly 1.3), damping {damping:.3f} per second (truly 0.25)")
