"""A variational autoencoder learns to draw scikit-learn's 8×8 digits. Needs the `sklearn` extra. Writes vae.png."""

import random

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import nanobrain as nb


class VAE(nb.Module):
    def __init__(self, pixels=64, hidden=48, latent=2):
        self.encoder = nb.Layer(pixels, hidden, "relu")
        self.mean = nb.Layer(hidden, latent, "linear")
        self.log_sigma = nb.Layer(hidden, latent, "linear")
        self.decoder = nb.MLP(latent, [hidden, pixels], "relu", "sigmoid")

    def __call__(self, x):
        """Minus the evidence lower bound: −log p(x | z) for one draw of z, plus KL(q(z | x) ‖ N(0, 1))."""
        h = self.encoder(x)
        z, divergence = [], 0
        for mean, log_sigma in zip(self.mean(h), self.log_sigma(h), strict=True):
            sigma = nb.exp(log_sigma)
            z.append(mean + sigma * nb.normal())  # written so, a draw has a slope by its mean and its sigma
            divergence += (mean**2 + sigma**2 - 1) / 2 - log_sigma
        return sum(map(nb.binary_cross_entropy, self.decoder(z), x)) + divergence


if __name__ == "__main__":
    random.seed(0)
    X, model = load_digits().data / 16, VAE()
    history = nb.fit(model, X, None, optimizer=nb.Adam(model.parameters(), lr=0.003), epochs=60, batch_size=32)
    print(f"The loss fell from {history.loss[0]:.1f} to {history.loss[-1]:.1f} nats an image")

    axis = np.linspace(-2, 2, 12)
    digits = nb.predict(model.decoder, [[a, b] for a in axis for b in axis]).reshape(12, 12, 8, 8)
    plt.imsave("vae.png", np.block([list(row) for row in digits]).repeat(6, 0).repeat(6, 1), cmap="gray_r")
