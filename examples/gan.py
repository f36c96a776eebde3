"""A generative adversarial network, in a loop of its own, learns to draw points from a Gaussian cloud."""

import random

import numpy as np

import nanobrain as nb

MEAN, SPREAD = [2.0, -1.0], [0.5, 0.25]
STEPS, BATCH = 3000, 64

generator = nb.MLP(2, [16, 2], "tanh", seed=0)
critic = nb.MLP(2, [32, 1], "tanh", seed=1)  # its output is the logit that a point is real


def fake():
    return generator([nb.normal(), nb.normal()])


def critic_loss(real):
    return -nb.log(nb.sigmoid(critic(real))) - nb.log(nb.sigmoid(-critic(fake())))


def generator_loss(real):
    """The generator never sees the real point."""
    return -nb.log(nb.sigmoid(critic(fake())))


def adam(player, rate):
    return nb.Adam(player.parameters(), lr=lambda step: rate * (1 - step / STEPS), betas=(0.5, 0.999))


if __name__ == "__main__":
    random.seed(0)
    rng = np.random.default_rng(0)
    # The critic learns faster, or the generator would outrun it and shrink the cloud.
    players = [(nb.compile(critic_loss), adam(critic, 0.02)), (nb.compile(generator_loss), adam(generator, 0.002))]
    for _ in range(STEPS):
        real = rng.normal(MEAN, SPREAD, (BATCH, 2))
        for loss, optimizer in players:
            optimizer.zero_grad()  # the other player's loss has added to these gradients too
            loss.backward(real)
            optimizer.step()

    points = nb.predict(generator, rng.normal(size=(5000, 2)))
    print(f"mean {points.mean(axis=0).round(2)} (truly {MEAN}), spread {points.std(axis=0).round(2)} (truly {SPREAD})")
